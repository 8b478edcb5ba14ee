// What a GPU achieves of its data sheet. Serving and training share these terms, and so do all models.
#pragma once

#include "grposim/scenarios/hardware.hpp"
#include "hardware/gpu.hpp"

namespace grposim::hw {

constexpr int kGpusPerNode = kUsualGpusPerNode;

/// Python's time to launch one layer of a transformers model. Qwen's speed benchmark has `generate` at 21 to 25 ms a
/// token for 24 to 28 layers, whatever their size.
constexpr double kEagerLayerLaunchS = 0.8e-3;

/// bitsandbytes reads 4 bits of a weight, writes it at 16, and reads that again.
constexpr double kWidenedWeightBytes = 4.5;

/// For weights and activations.
double streamed_bytes_per_s(const Gpu& gpu);

/// For large matrix products on operands of 16, 8 or 4 bits. A format that the GPU lacks runs as the next wider one.
double matmul_flops(const Gpu& gpu, int bits = 16);

/// For attention over whole sequences.
double attention_flops(const Gpu& gpu);

/// The time to pass a byte round a ring of `gpus`: once for a gather or a scatter, twice for an all-reduce.
double ring_s_per_byte(const Gpu& gpu, double gpus, bool spans_nodes = false);

/// Throws InputError for a count or a length that is out of range.
void check_ranges(const Hardware& hardware);
void check_range(const char* name, double value, double lowest, double highest);

}  // namespace grposim::hw
