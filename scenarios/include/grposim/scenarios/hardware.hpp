// Costs from a GPU's data sheet and a model's shape, for use before any log exists (docs/hardware.md).
// Every function here is cheap and thread-safe. An unknown name or a value out of range throws InputError.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "grposim/scenarios/deployment.hpp"

namespace grposim {

struct Hardware {
  std::string gpu;             ///< A known name as people type it, or the path of a YAML file that describes one.
  std::string model;           ///< A known name, or the path of a config.json or of its folder.
  std::string dtype = "bf16";  ///< Of the served weights. A quantised checkpoint keeps its own format under 16 bits.
  int tensor_parallel = 1;
  std::optional<double> gpu_memory_utilization;  ///< Unset: all that is free, as in vLLM.
  int training_gpus = 1;
  int training_rows = 1;  ///< Data-parallel rows; training_gpus / training_rows GPUs share one.
  int generation_gpus = 1;
  bool colocated = false;
  bool lora = false;
  bool gradient_checkpointing = true;
  double mean_sequence_tokens = 1024;        ///< Prompt and completion together.
  std::optional<double> mean_prompt_tokens;  ///< Unset: half of the sequence.
  /// Running sequences per replica, around which a mixture of experts is linearised. Unset: 64.
  std::optional<double> typical_concurrency;
  std::string kv_cache_dtype = "auto";  ///< Or `bf16` or `fp8`. `auto` is whatever the checkpoint declares.
  Decoding decoding = Decoding::graphs;
  bool syncs_adapter = false;  ///< A sync sends only the LoRA adapter.
  // The other GPUs that share a row divide its sequences.
  int training_tensor_parallel = 1;
  int training_pipeline_parallel = 1;
  int training_expert_parallel = 1;
  bool gathers_weights = true;   ///< Each pass gathers the rows' shards of the weights, as in FSDP and not in Megatron.
  double passes_per_update = 1;  ///< A pipeline fills and empties once for this many.
  std::string training_dtype = "bf16";  ///< Or `fp8`, or `int4` under an adapter.
  bool shares_process = false;          ///< The engine runs inside the trainer's process.
  bool shares_weights = false;
  bool quantises_at_sync = false;  ///< The served format is made from the trainer's weights, and is no checkpoint's.
  bool syncs_through_disk = false;
  bool trainer_sleeps = false;
  bool is_checked_apart = false;      ///< The caller checks the trainer's memory itself, and wants no warning of it.
  bool training_spans_nodes = false;  ///< Even where its GPUs are few enough for one.
};

struct Estimate {
  double value = 0;  ///< The median.
  double sigma = 0;  ///< The standard deviation of the natural log.

  /// The ends of the 90% interval.
  double low() const;
  double high() const;
};

/// One replica. An iteration costs the base, and each other term times its count.
struct ServerEstimate {
  Estimate base_s, per_sequence_s, per_context_token_s, per_prefill_token_s, kv_cache_tokens;
  std::int64_t max_num_seqs = 0;
  std::int64_t max_num_batched_tokens = 0;
  std::vector<std::string> warnings;
};

/// A micro-batch costs (forward_base_s + forward_per_token_s * tokens of the slowest row) * (1 + backward_ratio).
struct TrainerEstimate {
  Estimate forward_base_s, forward_per_token_s, backward_ratio, optimizer_s, sync_s, checkpoint_s;
  std::vector<std::string> warnings;
  Estimate switch_s;  ///< Waking colocated engines and putting them to sleep.
  Estimate offload_s;
  Estimate host_optimizer_s;  ///< Added to an update that the CPU computes.
};

struct ServingLoad {
  int concurrency = 1;
  double input_tokens = 0;
  double output_tokens = 0;
};

struct ServingEstimate {
  Estimate seconds_per_output_token, output_tokens_per_second, kv_cache_tokens;
  std::vector<std::string> warnings;
};

/// Throws WouldFail where the server could not start: the weights do not fit, or the heads cannot be split.
ServerEstimate estimate_server(const Hardware& hardware);

/// Training state that cannot fit is only a warning, because frameworks can offload it.
TrainerEstimate estimate_trainer(const Hardware& hardware);

/// One replica under a steady load, with prefill interleaved and the batch limited by the KV cache.
ServingEstimate estimate_serving(const Hardware& hardware, const ServingLoad& load);

/// What the names were taken to mean: "Qwen3-8B (8.19B parameters, bf16) on 1 x H100-SXM-80GB".
std::string describe_server(const Hardware& hardware);

/// The longest context that the model allows, where its config.json or the table of known models says.
std::optional<std::int64_t> model_context_tokens(const std::string& model);

std::vector<std::string> known_gpus();
std::vector<std::string> known_models();

}  // namespace grposim
