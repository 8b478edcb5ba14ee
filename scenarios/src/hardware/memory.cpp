// Counts the bytes of training, once as they usually are and once at their least.
//
// State is counted as in ZeRO (Rajbhandari et al., 2019): 16 bytes a parameter under Adam in mixed precision.
#include "hardware/memory.hpp"

#include <algorithm>

namespace grposim::hw {
namespace {

// Assumed.
constexpr double kTrainerRuntimeBytes = 3 * kGib;  // CUDA's context, NCCL's buffers and the allocator's slack.
constexpr double kLeastRuntimeBytes = 0.5 * kGib;
constexpr double kLogitBytes = 6;  // In 16 bits, and again in 32 for the loss. A fused loss keeps none.
constexpr double kAdapterShare = 0.01;
constexpr double kFourBitWeightBytes = 0.5;

struct BytesPerParameter {
  double weight;
  double gradient;
  double optimizer;
};

BytesPerParameter state_widths(const TrainerLayout& layout, bool is_least) {
  using enum TrainerLayout::Precision;
  if (layout.lora) {
    const double frozen = is_least && layout.precision == as_loaded ? kFourBitWeightBytes : 2;
    return is_least ? BytesPerParameter{frozen, 0, 0}
                    : BytesPerParameter{frozen, 4 * kAdapterShare, 12 * kAdapterShare};
  }
  if (layout.precision == master_copy) return {2, is_least ? 2.0 : 4.0, 12};
  return is_least && layout.precision == as_loaded ? BytesPerParameter{2, 2, 4} : BytesPerParameter{4, 4, 8};
}

/// The parameters of which one GPU holds a part of the state that is divided from this stage on.
double held_parameters(const TrainerLayout& layout, const Model& model, TrainerLayout::Sharded from) {
  const double dense_gpus = layout.tensor_parallel * layout.pipeline_parallel;
  const double expert_gpus = std::max(layout.tensor_parallel, layout.expert_parallel) * layout.pipeline_parallel;
  if (layout.sharded >= from) return model.parameters() / (layout.shard_gpus > 0 ? layout.shard_gpus : layout.gpus);
  return (model.parameters() - model.expert_parameters) / dense_gpus + model.expert_parameters / expert_gpus;
}

double activation_bytes(const TrainerLayout& layout, const Model& model, bool is_least) {
  // In 16 bits a layer keeps about eight copies of the residual stream, and four of its gated MLP's width.
  const double layer_bytes = 16 * model.hidden + 8 * model.mlp_values / model.layers;
  // The first stage of a pipeline holds as many micro-batches as there are stages, so stages divide nothing.
  const double kept_bytes =
      layout.gradient_checkpointing ? 2 * model.hidden * model.layers + layer_bytes : layer_bytes * model.layers;
  const double token_bytes = kept_bytes + (is_least ? 0 : kLogitBytes * model.vocabulary);
  return (is_least ? layout.least_row_tokens : layout.row_tokens) * token_bytes /
         (layout.tensor_parallel * layout.sequence_parallel);
}

TrainingMemory fullest_moment(const TrainerLayout& layout, const Gpu& gpu, const Model& model, bool is_least) {
  using enum TrainerLayout::Sharded;
  const BytesPerParameter widths = state_widths(layout, is_least);
  const double weight_count = layout.weights_on_host ? 0 : held_parameters(layout, model, weights);
  const double reference_bytes = layout.holds_reference && !layout.lora ? 2 * weight_count : 0;
  // Shards are gathered a unit at a time, with its gradient. The embedding or one layer is the largest.
  const bool gathers = !is_least && layout.sharded == weights && (layout.gpus > 1 || layout.weights_on_host);
  const double gathered_bytes = gathers ? 4 * std::max(model.head_parameters(), model.parameters() / model.layers) : 0;
  const bool gradients_leave = layout.weights_on_host || (layout.optimizer_on_host && layout.sharded >= gradients);
  const TrainingMemory training{
      .weights_bytes = widths.weight * weight_count + reference_bytes + gathered_bytes,
      .gradients_bytes = gradients_leave ? 0 : widths.gradient * held_parameters(layout, model, gradients),
      .optimizer_bytes = layout.optimizer_on_host ? 0 : widths.optimizer * held_parameters(layout, model, optimizer),
      .activations_bytes = activation_bytes(layout, model, is_least),
      .engine_bytes = layout.engine_sleeps ? 0 : layout.engine_share * gpu.memory_bytes,
      .runtime_bytes = is_least ? kLeastRuntimeBytes : kTrainerRuntimeBytes};
  // Some releases of vLLM count what the trainer holds within the engine's share.
  if (is_least) {
    TrainingMemory alone = training;
    alone.engine_bytes = 0;
    return alone;
  }
  const TrainingMemory generating{.weights_bytes = layout.rests_on_host ? 0 : training.weights_bytes - gathered_bytes,
                                  .optimizer_bytes = layout.rests_on_host ? 0 : training.optimizer_bytes,
                                  .engine_bytes = layout.engine_share * gpu.memory_bytes,
                                  .runtime_bytes = training.runtime_bytes};
  return generating.total_bytes() > training.total_bytes() ? generating : training;
}

}  // namespace

MemoryCheck training_memory(const TrainerLayout& layout, const Gpu& gpu, const Model& model) {
  MemoryCheck check{.capacity_bytes = gpu.memory_bytes,
                    .usual = fullest_moment(layout, gpu, model, false),
                    .least = fullest_moment(layout, gpu, model, true),
                    .row_tokens = layout.row_tokens};
  if (check.usual.total_bytes() > gpu.memory_bytes) check.fit = Fit::doubtful;
  if (check.least.total_bytes() > gpu.memory_bytes) check.fit = Fit::cannot;
  return check;
}

}  // namespace grposim::hw
