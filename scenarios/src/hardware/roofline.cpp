// Efficiencies and checks that the server's and the trainer's estimates share.
#include "hardware/roofline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/statistics.hpp"

namespace grposim {

double Estimate::low() const { return value * std::exp(-kZ90 * sigma); }
double Estimate::high() const { return value * std::exp(kZ90 * sigma); }

}  // namespace grposim

namespace grposim::hw {
namespace {

constexpr double kStreamedShare = 0.81;
constexpr double kTensorCoreShare = 0.95;
constexpr double kMatmulFlopsPerByte = 730;
constexpr double kAttentionShareOfMatmul = 0.65;
constexpr double kLinkShare = 0.7;
constexpr double kBetweenNodesBytesPerS = 100e9;

}  // namespace

double streamed_bytes_per_s(const Gpu& gpu) { return kStreamedShare * gpu.bytes_per_s; }

double matmul_flops(const Gpu& gpu, int bits) {
  const double peak = bits == 4 ? gpu.fp4_flops : bits == 8 ? gpu.fp8_flops : gpu.bf16_flops;
  if (peak == 0) return matmul_flops(gpu, 2 * bits);
  // Feeding the tensor cores takes time too, so a GPU with much arithmetic for its bandwidth reaches less of its peak.
  return 1 / (1 / (kTensorCoreShare * peak) + bits / 16.0 / (kMatmulFlopsPerByte * gpu.bytes_per_s));
}

double attention_flops(const Gpu& gpu) { return kAttentionShareOfMatmul * matmul_flops(gpu); }

double ring_s_per_byte(const Gpu& gpu, double gpus, bool spans_nodes) {
  const double link = spans_nodes || gpus > kGpusPerNode ? std::min(gpu.link_bytes_per_s, kBetweenNodesBytesPerS)
                                                         : gpu.link_bytes_per_s;
  return (gpus - 1) / gpus / (kLinkShare * link);
}

void check_range(const char* name, double value, double lowest, double highest) {
  if (std::isnan(value) || value < lowest || value > highest) {
    throw InputError(fmt::format("{} must be from {} to {}, not {}", name, lowest, highest, value));
  }
}

void check_ranges(const Hardware& hardware) {
  check_range("tensor_parallel", hardware.tensor_parallel, 1, 1024);
  check_range("gpu_memory_utilization", hardware.gpu_memory_utilization.value_or(1), 0.01, 1);
  check_range("the number of training GPUs", hardware.training_gpus, 1, 1e6);
  check_range("the number of data-parallel rows", hardware.training_rows, 1, hardware.training_gpus);
  for (const int size :
       {hardware.training_tensor_parallel, hardware.training_pipeline_parallel, hardware.training_expert_parallel})
    check_range("each kind of the trainer's parallelism", size, 1, 1e6);
  check_range("the passes of an update", hardware.passes_per_update, 1, 1e18);
  if (std::ranges::count(std::array{"bf16", "fp8", "int4"}, hardware.training_dtype) == 0)
    throw InputError(fmt::format("unknown training_dtype '{:.40}'; use bf16, fp8 or int4", hardware.training_dtype));
  check_range("the number of generation GPUs", hardware.generation_gpus, 1, 1e6);
  check_range("the mean sequence length", hardware.mean_sequence_tokens, 1, 1e9);
  check_range("the mean prompt length", hardware.mean_prompt_tokens.value_or(0), 0, hardware.mean_sequence_tokens);
  check_range("the typical concurrency", hardware.typical_concurrency.value_or(0), 0, 1e9);
}

}  // namespace grposim::hw
