// Where and how a run's work is done, which decides what it costs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace grposim {

/// Where the run's work goes. Unset server limits fall to the `generation` block, the hardware or vLLM's defaults.
struct Deployment {
  std::int64_t training_gpus = 1;
  std::int64_t generation_gpus = 0;  ///< 0: `generation.replicas` says.
  bool colocated = false;
  std::optional<std::int64_t> tensor_parallel;
  std::optional<double> gpu_memory_utilization;
  std::optional<std::int64_t> max_num_seqs;
  std::optional<std::int64_t> max_num_batched_tokens;
  bool prefix_caching = true;
  bool lora = false;
  bool gradient_checkpointing = true;
  bool has_engine = true;         ///< Otherwise the trainer's own model generates, without vLLM or the like.
  std::int64_t gpus_per_row = 1;  ///< Training GPUs that share each sample.
  std::string dtype;              ///< Of the served weights.

  std::int64_t gpus() const { return colocated ? training_gpus : training_gpus + generation_gpus; }
};

}  // namespace grposim
