// What training needs of one GPU's memory.
#pragma once

#include "grposim/scenarios/memory.hpp"
#include "hardware/gpu.hpp"
#include "hardware/model.hpp"

namespace grposim::hw {

/// How a trainer spreads its state over its GPUs.
struct TrainerLayout {
  /// What is divided among the data-parallel processes. Each also divides those before it, as ZeRO's stages do.
  enum class Sharded { nothing, optimizer, gradients, weights };
  enum class Precision {
    wide_weights,  ///< FSDP: 32-bit weights, which are narrowed as they are gathered.
    master_copy,   ///< DeepSpeed and Megatron: 16-bit weights, and a 32-bit copy in the optimizer.
    as_loaded,     ///< transformers: all is as wide as the model was loaded, which no timing option says.
  };

  double gpus = 1;
  Sharded sharded = Sharded::weights;
  Precision precision = Precision::wide_weights;
  double shard_gpus = 0;  ///< 0: all of the data-parallel processes.
  double tensor_parallel = 1;
  double pipeline_parallel = 1;
  double expert_parallel = 1;
  double sequence_parallel = 1;
  bool optimizer_on_host = false;  ///< Even during the update.
  bool weights_on_host = false;    ///< Brought in layer by layer.
  bool rests_on_host = false;      ///< The state leaves while an engine on the same GPU generates.
  bool holds_reference = false;    ///< A frozen copy stays on the GPUs.
  bool lora = false;
  bool gradient_checkpointing = true;
  double row_tokens = 0;
  double least_row_tokens = 0;  ///< Of a row that is sure to occur.
  double engine_share = 0;      ///< Of the GPU, for an engine beside the trainer.
  bool engine_sleeps = false;
};

/// Fills in the figures and the verdict.
MemoryCheck training_memory(const TrainerLayout& layout, const Gpu& gpu, const Model& model);

}  // namespace grposim::hw
