// How AReaL is started: the user's script, with a YAML file and overrides on top of it.
#include <algorithm>

#include "frameworks/launcher.hpp"

namespace grposim {
namespace {

constexpr const char* kArealRowTokens = "actor.mb_spec.max_tokens_per_mb";

const std::vector<EngineKey> kArealSglangKeys = {{Cost::gpu_memory_utilization, "sglang.mem_fraction_static"},
                                                 {Cost::max_num_seqs, "sglang.max_running_requests"},
                                                 {Cost::max_model_len, "sglang.context_length"}};
const std::vector<EngineKey> kArealVllmKeys = {{Cost::gpu_memory_utilization, "vllm.gpu_memory_utilization"},
                                               {Cost::max_num_seqs, "vllm.max_num_seqs"},
                                               {Cost::max_model_len, "vllm.max_model_len"}};

bool is_areal(const Invocation& call) {
  return call.program.starts_with("areal.") || call.has("gconfig.n_samples") || call.has("allocation_mode") ||
         call.has("rollout.max_head_offpolicyness") || call.has("rollout.backend") || call.has("scheduler.type");
}

void write_areal(const Config& config, const Plan& plan, Draft& draft) {
  const bool is_older = config.is_set("allocation_mode") && !config.is_set("rollout.backend");
  const bool is_local = plan.deployment.gpus() <= kUsualGpusPerNode;
  const std::string scheduler = is_local ? "local" : "ray";
  draft.trainer = {{is_older ? "python3 -m areal.launcher." + scheduler : "python3"},
                   {"", draft.blank("TRAIN_SCRIPT", "your script, such as examples/math/gsm8k_rl.py of AReaL")},
                   {"--config ", draft.blank("CONFIG", "its YAML file, which the options here override")}};
  if (is_older) {
    for (const char* key : {"rollout.backend", "actor.backend", "rollout.scheduling_strategy."}) draft.drop(key);
  } else {
    draft.set("scheduler.type", scheduler);
    draft.drop("allocation_mode");
  }
  for (const char* key : {"actor.scheduling_strategy.", "rollout.scheduling_strategy."}) {
    if (!plan.deployment.colocated) draft.drop(key);
  }
  const std::int64_t gpus = plan.deployment.gpus();
  const std::int64_t nodes = (gpus - 1) / kUsualGpusPerNode + 1;
  draft.set("cluster.n_nodes", static_cast<double>(nodes));
  draft.set("cluster.n_gpus_per_node", static_cast<double>(std::min(gpus, kUsualGpusPerNode)));
  draft.set_model("actor.path");
  const bool is_vllm = config.text(is_older ? "allocation_mode" : "rollout.backend").starts_with("vllm");
  draft.drop(is_vllm ? "sglang." : "vllm.");
  set_engine_options(plan, is_vllm ? kArealVllmKeys : kArealSglangKeys, draft);
  // The file's own ref block would add a pass that was not simulated.
  if (!config.is_set("ref.path")) draft.drop("ref.path");
  if (!config.is_set("ref.path") && !config.is_from_log()) draft.set("actor.kl_ctl", 0.0).is_default = false;
  if (plan.deployment.lora) draft.set("actor.use_lora", true);
}

void lay_out_areal(const Config& config, const Plan& plan, hw::TrainerLayout& layout) {
  // Its layout names several kinds of parallelism at once; under any of them the state is divided among all the GPUs.
  layout.precision = hw::TrainerLayout::Precision::as_loaded;
  layout.holds_reference = config.is_set("ref.path") && config.number("actor.kl_ctl") > 0;
  layout.row_tokens = config.optional_number(kArealRowTokens).value_or(std::max(10240.0, longest_sample_tokens(plan)));
  layout.least_row_tokens = expected_sample_tokens(plan.model.workload);
}

}  // namespace

Launcher areal_launcher() {
  return {.framework = "areal",
          .recognises = is_areal,
          .model_options = {"actor.path"},
          .batch_options = {"train_dataset.batch_size", "gconfig.n_samples"},
          .memory_options = {define::integer(kArealRowTokens, define::kNull, 1, "tokens", "For the memory check")},
          .overrides_a_file = true,
          .write = write_areal,
          .lay_out = lay_out_areal};
}

}  // namespace grposim
