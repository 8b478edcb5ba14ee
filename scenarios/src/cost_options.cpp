#include "grposim/scenarios/option.hpp"
#include "option_builders.hpp"

namespace grposim {

std::span<const Option> cost_options() {
  using namespace define;
  static const std::vector<Option> options = {
      distribution("workload.prompt_tokens", 128.0, "tokens", "A group's prompt"),
      distribution("workload.completion_tokens", kNull, "tokens", "Generated per turn, up to the framework's cap"),
      distribution("workload.tools.calls", 0.0, "calls", "Tool calls per rollout, each followed by another turn"),
      distribution("workload.tools.seconds", 0.0, "seconds", "One tool call"),
      distribution("workload.tools.result_tokens", 0.0, "tokens", "What one call adds to the context"),
      distribution("workload.reset_s", 0.0, "seconds", "A rollout's time outside the server, such as reset()"),
      number("workload.zero_variance_fraction", 0.0, "", "Share of groups whose rewards are all equal", 1),
      integer("generation.replicas", kNull, 1, "servers", "Default: from the framework's GPU options, or 1"),
      number("generation.iteration.base_s", kNull, "seconds", "Fixed part of a server iteration"),
      number("generation.iteration.per_sequence_s", kNull, "seconds", "Added per running sequence"),
      number("generation.iteration.per_context_token_s", kNull, "seconds", "Added per token of running context"),
      number("generation.iteration.per_prefill_token_s", kNull, "seconds", "Added per prefilled token"),
      integer("generation.max_num_seqs", kNull, 1, "sequences", "Per replica. Default: the framework's, or 1024"),
      integer("generation.max_num_batched_tokens", kNull, 1, "tokens",
              "Per iteration. Default: the framework's, or 8192"),
      integer("generation.max_model_len", kNull, 2, "tokens", "Longest context. Default: no limit"),
      integer("generation.kv_cache_tokens", kNull, 2, "tokens", "Per replica. Default: no limit"),
      flag("generation.prefix_caching", kNull, "Default: the framework's"),
      number("generation.startup_s", 0.0, "seconds", "Until the servers first answer"),
      number("scoring.per_group_s", 0.0, "seconds", "Fixed part of scoring a group"),
      number("scoring.per_sample_s", 0.0, "seconds", "Added per sample of the group"),
      number("scoring.sigma", 0.0, "", "Spread of the log of the scoring time", 5),
      number("training.forward.base_s", kNull, "seconds", "Fixed part of a forward pass over a micro-batch"),
      number("training.forward.per_token_s", kNull, "seconds", "Added per token of the slowest process"),
      number("training.backward_ratio", 2.0, "", "Backward time over forward time", 1000),
      distribution("training.optimizer_s", 0.0, "seconds", "One optimizer update"),
      distribution("training.checkpoint_s", 0.0, "seconds", "One save"),
      distribution("training.evaluation_s", 0.0, "seconds", "One evaluation"),
      distribution("training.other_s", 0.0, "seconds", "Per step, after the sync, and in no metric"),
      number("training.switch_s", 0.0, "seconds", "Handing shared GPUs to the trainer and back"),
      number("training.startup_s", 0.0, "seconds", "Before generation starts"),
      number("training.warmup_s", 0.0, "seconds", "Extra in the first micro-batch"),
      distribution("weight_sync.seconds", 0.0, "seconds", "One weight sync"),
      number("weight_sync.paused_fraction", 1.0, "", "Share of a sync for which the servers stand still", 1),
      choice("weight_sync.kv_cache", {"default", "recompute", "keep", "drain"}, "What a sync does to running requests"),
      text("hardware.gpu", kNull, "A known GPU, or a YAML file that describes one"),
      text("hardware.model", kNull, "A known model, or the path of a config.json"),
      text("hardware.dtype", std::string("bf16"), "Of the served weights"),
      integer("hardware.tensor_parallel", kNull, 1, "GPUs", "Per replica. Default: the framework's, or 1"),
      number("hardware.gpu_memory_utilization", kNull, "", "Default: the framework's, or the server's", 1),
      flag("hardware.lora", kNull, "Train and sync an adapter. Default: the framework's options say"),
  };
  return options;
}

std::span<const Option> distribution_parts() {
  using namespace define;
  static const std::vector<Option> parts = {
      number("median", kNull, "", "Before the bounds", 1e8),
      number("mean", kNull, "", "After the bounds, as a log shows it", 1e8),
      number("mean_at_cap", kNull, "", "The length cap under which the mean was seen. Default: the scenario's", 1e9),
      number("prompt_sigma", kNull, "", "Spread of the log between groups", 5),
      number("sigma", kNull, "", "Spread of the log within a group", 5),
      number("min", kNull, "", "Lower bound", 1e8),
      number("max", kNull, "", "Upper bound", 1e9),
      list("values", "", "Recorded values to draw from"),
  };
  return parts;
}

}  // namespace grposim
