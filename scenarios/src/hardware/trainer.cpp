// What a micro-batch, an optimizer step, a weight sync and a checkpoint cost.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "hardware/model.hpp"
#include "hardware/roofline.hpp"

namespace grposim {
namespace {

constexpr double kAdapterLaunchFactor = 2.5;
constexpr double kExpertShareOfMatmul = 0.4;  // Many small products, with tokens sorted and exchanged around them.
constexpr double kDistributedTensorLaunchFactor = 2;  // Under FSDP, tensor parallelism wraps every operation in Python.
constexpr double kCastBytesPerValue = 12;             // Scaling the operands of each 8-bit product.
constexpr double kLossBytesPerLogit = 20;
constexpr double kExposedGatherShare = 0.3;  // The rest of the gathering of shards overlaps with arithmetic.
// Long sequences hold more of the tokens: lengths that vary by 45% put a token in one 1.2 times the mean.
constexpr double kLengthBias = 1.2;

constexpr double kAdamStateBytes = 16;    // 32-bit weights, gradients and two moments.
constexpr double kAdamTrafficBytes = 80;  // Unfused: several passes over that state, with clipping.
constexpr double kReducedBytes = 6;       // 32-bit gradients are scattered, and 16-bit weights gathered.
constexpr double kOptimizerLatencyS = 0.02;
constexpr double kRanksMeetS = 0.2;  // Processes wait for each other to clip the gradients and to gather metrics.
constexpr double kCheckpointBytes = 12;
constexpr double kCheckpointBytesPerS = 1e9;
constexpr double kCheckpointLatencyS = 1;

constexpr double kSyncLatencyS = 0.2;
constexpr double kSyncBytesPerS = 4e9;
constexpr double kInProcessSyncBytesPerS = 50e9;  // Tensor by tensor, from Python.
constexpr double kInProcessSyncLatencyS = 0.05;
// 68 GB took 52 to 83 s to write, and 1 GB took 5.5 s with its loading.
constexpr double kDiskSyncBytesPerS = 1e9;
constexpr double kDiskSyncLatencyS = 4;
constexpr double kAdapterSyncS = 1.5;  // Saved and loaded as a file, or merged into the weights.
// Memory is unmapped and mapped again, and its content crosses PCIe at a part of the link's 25 to 50 GB/s.
constexpr double kSleepLatencyS = 0.5;
// Published times for a Megatron trainer to sleep and wake run from 6.5 to 33 s.
constexpr double kTrainerSleepS = 15;
constexpr double kHostBytesPerS = 10e9;
// The ZeRO-Offload paper measured 0.22 s for a billion parameters with its own Adam, and 1.4 s with PyTorch's.
constexpr double kHostAdamSPerParameter = 0.6e-9;
constexpr double kHostAdamLinkBytes = 8;  // Gradients there, and weights back.

/// One token's forward pass, split by how the backward pass scales each part.
struct TokenForward {
  double layers_s = 0;
  double head_s = 0;
  double attention_s = 0;
  double traffic_s = 0;
  double loss_s = 0;

  double total_s() const { return layers_s + head_s + attention_s + traffic_s + loss_s; }
};

/// A token's traffic between the GPUs of a row and those of its experts. Each stage has its own layers, and each GPU
/// of a divided sequence its own tokens.
double exchange_s(const Hardware& hardware, const hw::Gpu& gpu, const hw::Model& model) {
  const double tensor = hardware.training_tensor_parallel;
  const double stages = hardware.training_pipeline_parallel;
  const double sequence =
      std::max(1.0, static_cast<double>(hardware.training_gpus) / hardware.training_rows / tensor / stages);
  const double token_bytes = 2 * model.hidden;
  // Two all-reduces a layer; the queries, keys, values and output; and each expert's copy there and back.
  const double tensor_s = 4 * model.layers * token_bytes * hw::ring_s_per_byte(gpu, tensor);
  const double sequence_s = 4 * model.layers * token_bytes / tensor * hw::ring_s_per_byte(gpu, sequence);
  const double experts_s = 2 * model.active_experts * model.expert_layers * token_bytes / tensor *
                           hw::ring_s_per_byte(gpu, hardware.training_expert_parallel);
  return (tensor_s + sequence_s + experts_s) / stages / sequence;
}

TokenForward token_forward(const Hardware& hardware, const hw::Gpu& gpu, const hw::Model& model) {
  const double gpus = static_cast<double>(hardware.training_gpus) / hardware.training_rows;
  const double flops = gpus * hw::matmul_flops(gpu);
  const double bandwidth = gpus * hw::streamed_bytes_per_s(gpu);
  const double earlier_tokens = kLengthBias * hardware.mean_sequence_tokens / 2;
  // Eager PyTorch makes a pass over memory for each step of a norm, a rotation or an activation, and so does an
  // adapter.
  const double traffic_bytes =
      (model.layers * (90 * model.hidden + 24 * model.heads * model.key_dim) + 10 * model.mlp_values) *
      (hardware.lora ? 2 : 1);
  const bool is_fp8 = hardware.training_dtype == "fp8" && gpu.fp8_flops > 0;
  const double cast_bytes = is_fp8 ? kCastBytesPerValue * (3 * model.layers * model.hidden + model.mlp_values) : 0;
  return {.layers_s = 2 *
                      (model.dense_parameters + model.active_share * model.expert_parameters / kExpertShareOfMatmul) /
                      (gpus * hw::matmul_flops(gpu, is_fp8 ? 8 : 16)),
          .head_s = 2 * model.head_parameters() / flops,
          .attention_s = model.attending_layers(earlier_tokens) * model.attention_flops() * earlier_tokens /
                         (gpus * hw::attention_flops(gpu)),
          .traffic_s = (traffic_bytes + cast_bytes) / bandwidth + exchange_s(hardware, gpu, model),
          .loss_s = kLossBytesPerLogit * model.vocabulary / bandwidth};
}

double token_backward_s(const Hardware& hardware, const TokenForward& forward) {
  // Frozen weights need no gradient of their own. Attention recomputes its scores.
  const double products = hardware.lora ? 1 : 2;
  const double recomputed_s =
      hardware.gradient_checkpointing ? forward.layers_s + forward.attention_s + forward.traffic_s : 0;
  return products * (forward.layers_s + forward.head_s) + 2.5 * forward.attention_s +
         2 * (forward.traffic_s + forward.loss_s) + recomputed_s;
}

/// The weights that one GPU computes with.
double parameters_on_a_gpu(const Hardware& hardware, const hw::Model& model) {
  const double tensor = hardware.training_tensor_parallel;
  const double experts = model.expert_parameters / std::max<double>(tensor, hardware.training_expert_parallel);
  return ((model.parameters() - model.expert_parameters) / tensor + experts) / hardware.training_pipeline_parallel;
}

/// What a forward pass costs however few tokens it has: launching a stage's layers, and fetching their weights.
double pass_base_s(const Hardware& hardware, const hw::Gpu& gpu, const hw::Model& model) {
  const double stages = hardware.training_pipeline_parallel;
  const bool wraps_operations = hardware.gathers_weights && hardware.training_tensor_parallel > 1;
  const double launch_s = hw::kEagerLayerLaunchS * (model.layers + model.expert_layers + model.state_layers) / stages *
                          (hardware.lora ? kAdapterLaunchFactor : 1) *
                          (wraps_operations ? kDistributedTensorLaunchFactor : 1);
  const double parameters = parameters_on_a_gpu(hardware, model);
  const double read_s = parameters * (hw::trains_on_4_bits(hardware, model) ? hw::kWidenedWeightBytes : 2) /
                        hw::streamed_bytes_per_s(gpu);
  const bool gathers = hardware.gathers_weights && hardware.training_gpus > hardware.training_tensor_parallel * stages;
  return launch_s + read_s +
         (gathers ? kExposedGatherShare * 2 * parameters *
                        hw::ring_s_per_byte(gpu, hardware.training_gpus, hardware.training_spans_nodes)
                  : 0);
}

/// More nodes bring more links and disks, though not in proportion.
double speedup_over_nodes(int gpus, double exponent) {
  return std::pow(std::ceil(static_cast<double>(gpus) / hw::kGpusPerNode), exponent);
}

double weight_sync_s(const Hardware& hardware, const hw::Gpu& gpu, const hw::Model& model) {
  if (hardware.shares_weights) return kInProcessSyncLatencyS;
  if (hardware.syncs_adapter) return kSyncLatencyS + kAdapterSyncS;
  const double bytes = 2 * model.parameters();
  if (hardware.syncs_through_disk) return kDiskSyncLatencyS + bytes / kDiskSyncBytesPerS;
  if (hardware.shares_process) {
    // An adapter is merged before the copy, and taken out again after it.
    return kInProcessSyncLatencyS +
           bytes * ((hardware.lora ? 3 : 1) / kInProcessSyncBytesPerS +
                    hw::ring_s_per_byte(gpu, hardware.training_gpus, hardware.training_spans_nodes));
  }
  const double speedup = speedup_over_nodes(std::min(hardware.training_gpus, hardware.generation_gpus), 0.75);
  return kSyncLatencyS + bytes / (kSyncBytesPerS * speedup) + (hardware.lora ? kAdapterSyncS : 0);
}

}  // namespace

TrainerEstimate estimate_trainer(const Hardware& hardware) {
  hw::check_ranges(hardware);
  const hw::Gpu gpu = hw::find_gpu(hardware.gpu);
  const hw::Model model = hw::find_model(hardware.model);
  const double gpus = hardware.training_gpus;
  const double trained = hardware.lora ? 0 : model.parameters();
  const double ring_s = hw::ring_s_per_byte(gpu, gpus, hardware.training_spans_nodes);

  const TokenForward forward = token_forward(hardware, gpu, model);
  const double bubble = 1 + (hardware.training_pipeline_parallel - 1) / hardware.passes_per_update;
  const double reduced = hardware.lora ? 0 : parameters_on_a_gpu(hardware, model);
  const double optimizer_s = (gpus > 1 ? kRanksMeetS : kOptimizerLatencyS) +
                             trained * kAdamTrafficBytes / gpus / hw::streamed_bytes_per_s(gpu) +
                             reduced * kReducedBytes * ring_s;
  const double checkpoint_s = kCheckpointLatencyS + kCheckpointBytes * trained / kCheckpointBytesPerS /
                                                        speedup_over_nodes(hardware.training_gpus, 0.5);
  const bool plain_layers = model.expert_layers == 0 && model.state_layers == 0;

  TrainerEstimate trainer{.forward_base_s = {bubble * pass_base_s(hardware, gpu, model), 0.6},
                          .forward_per_token_s = {bubble * forward.total_s(), plain_layers ? 0.25 : 0.5},
                          .backward_ratio = {token_backward_s(hardware, forward) / forward.total_s(), 0.15},
                          .optimizer_s = {optimizer_s, 0.8},
                          .sync_s = {weight_sync_s(hardware, gpu, model), 0.9},
                          .checkpoint_s = {checkpoint_s, 1.0},
                          .warnings = model.warnings};

  const double state_bytes = hardware.lora ? 2 * model.parameters() : kAdamStateBytes * trained;
  trainer.switch_s = {kSleepLatencyS + 2 * model.parameters() / hardware.tensor_parallel / kHostBytesPerS, 0.9};
  if (hardware.trainer_sleeps) trainer.switch_s = {trainer.switch_s.value + kTrainerSleepS, 0.6};
  // There and back, but a pass without gradients moves only the weights.
  trainer.offload_s = {state_bytes / gpus / kHostBytesPerS, 0.8};
  trainer.host_optimizer_s = {
      kOptimizerLatencyS + trained * (kHostAdamSPerParameter / std::ceil(gpus / hw::kGpusPerNode) +
                                      kHostAdamLinkBytes / gpus / kHostBytesPerS),
      0.8};
  if (hardware.training_dtype == "fp8" && gpu.fp8_flops == 0)
    trainer.warnings.push_back(gpu.name + " has no fp8 arithmetic, so training stays at 16 bits");
  if (!hardware.is_checked_apart && state_bytes > gpus * gpu.memory_bytes) {
    trainer.warnings.push_back(
        fmt::format("training {} takes {:.0f} GiB for {}, and {} x {} has {:.0f} GiB. Add GPUs or {}", model.name,
                    state_bytes / hw::kGib, hardware.lora ? "the weights" : "weights, gradients and optimizer state",
                    hardware.training_gpus, gpu.name, gpus * gpu.memory_bytes / hw::kGib,
                    hardware.lora ? "offload them" : "use LoRA; or offload the state"));
  }
  return trainer;
}

}  // namespace grposim
