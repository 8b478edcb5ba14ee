// How NeMo-RL is started: one of its example scripts, with a YAML file and overrides on top of it.
#include <fmt/core.h>

#include <algorithm>

#include "frameworks/launcher.hpp"

namespace grposim {
namespace {

const std::string kNemoEngine = "policy.generation.vllm_cfg.";
const std::vector<EngineKey> kNemoEngineKeys = {
    {Cost::tensor_parallel, kNemoEngine + "tensor_parallel_size"},
    {Cost::gpu_memory_utilization, kNemoEngine + "gpu_memory_utilization"},
    {Cost::max_model_len, kNemoEngine + "max_model_len"},
    {Cost::kv_cache_dtype, kNemoEngine + "kv_cache_dtype"},
    {Cost::max_num_seqs, "policy.generation.vllm_kwargs.max_num_seqs"},
    {Cost::max_num_batched_tokens, "policy.generation.vllm_kwargs.max_num_batched_tokens"}};

bool is_nemo_rl(const Invocation& call) {
  const auto has_block = [&](std::string_view block) {
    const auto next = call.options.lower_bound(block);
    return next != call.options.end() && next->first.starts_with(block);
  };
  // The single controller is another scheduler.
  return call.program != "run_grpo_single_controller.py" &&
         (has_block("grpo.num_") || has_block("grpo.max_num_") || has_block("grpo.async_grpo.") ||
          (call.program.starts_with("run_grpo") && (has_block("policy.") || has_block("cluster."))));
}

/// The stock file works these out with a function of its own, to what their defaults are here.
void complete_nemo_rl(const Invocation& /*call*/, Launch& launch) {
  std::erase_if(launch.options, [](const auto& option) {
    return option.first.ends_with(".train_mb_tokens") &&
           option.second.text == "${mul:${policy.max_total_sequence_length}, ${policy.train_micro_batch_size}}";
  });
}

void write_nemo_rl(const Config& config, const Plan& plan, Draft& draft) {
  draft.trainer = {{"uv run python examples/run_grpo.py"},
                   {"--config ", draft.blank("CONFIG", "your YAML file, such as examples/configs/grpo_math_1B.yaml")}};
  draft.notes.emplace_back(config.integer("cluster.num_nodes") > 1
                               ? "Start it in NeMo-RL's folder, on a Ray cluster such as its ray.sub makes."
                               : "Start it in NeMo-RL's folder.");
  draft.set_model("policy.model_name");
  const double context = config.number("policy.max_total_sequence_length");
  for (const std::string& key : {std::string("policy.generation.max_new_tokens"), kNemoEngine + "max_model_len"})
    draft.set(key, config.optional_number(key).value_or(context));
  const bool is_megatron = config.flag("policy.megatron_cfg.enabled");
  draft.drop(is_megatron ? "policy.dtensor_cfg." : "policy.megatron_cfg.");
  draft.set("policy.dtensor_cfg.enabled", !is_megatron);
  draft.set("policy.megatron_cfg.enabled", is_megatron);
  if (plan.deployment.lora)
    draft.set(is_megatron ? "policy.megatron_cfg.peft.enabled" : "policy.dtensor_cfg.lora_cfg.enabled", true);
  if (config.flag("policy.dynamic_batching.enabled")) draft.set("policy.sequence_packing.enabled", false);
  if (config.flag("grpo.async_grpo.enabled")) {
    // Async GRPO does not start without these.
    draft.set(kNemoEngine + "async_engine", true);
    draft.set("loss_fn.use_importance_sampling_correction", true);
  }
  set_engine_options(plan, kNemoEngineKeys, draft);
  // Most of its options take no null, and those that do have it in the stock file.
  std::erase_if(draft.entries,
                [](const Draft::Entry& entry) { return entry.value.index() == 0 && entry.blank.empty(); });
}

void lay_out_nemo_rl(const Config& config, const Plan& plan, hw::TrainerLayout& layout) {
  if (config.flag("policy.megatron_cfg.enabled")) {
    layout.sharded = hw::TrainerLayout::Sharded::optimizer;
    layout.precision = hw::TrainerLayout::Precision::master_copy;
    layout.tensor_parallel = config.number("policy.megatron_cfg.tensor_model_parallel_size");
    layout.pipeline_parallel = config.number("policy.megatron_cfg.pipeline_model_parallel_size");
    layout.expert_parallel = config.number("policy.megatron_cfg.expert_model_parallel_size");
    layout.sequence_parallel = config.number("policy.megatron_cfg.context_parallel_size");
  } else {
    layout.weights_on_host = layout.optimizer_on_host = plan.deployment.offloads;
  }
  layout.rests_on_host |= plan.deployment.colocated;
  const Batching& batching = plan.model.policies.batching;
  const double samples = config.number("policy.train_micro_batch_size");
  const char* budget = config.flag("policy.dynamic_batching.enabled") ? "policy.dynamic_batching.train_mb_tokens"
                                                                      : "policy.sequence_packing.train_mb_tokens";
  const bool packs = batching.layout == Batching::Layout::packed;
  layout.row_tokens = samples * config.number("policy.max_total_sequence_length");
  if (packs) layout.row_tokens = config.optional_number(budget).value_or(layout.row_tokens);
  layout.least_row_tokens = (packs ? 1 : samples) * expected_sample_tokens(plan.model.workload);
}

}  // namespace

Launcher nemo_rl_launcher() {
  return {.framework = "nemo-rl",
          .recognises = is_nemo_rl,
          .complete = complete_nemo_rl,
          .stock_configs = {"grpo_math_1B.yaml"},
          .model_options = {"policy.model_name"},
          .batch_options = {"grpo.num_prompts_per_step", "grpo.num_generations_per_prompt"},
          .memory_options = {define::integer("policy.megatron_cfg.expert_model_parallel_size", 1.0, 1, "GPUs",
                                             "For the memory check")},
          .overrides_a_file = true,
          .write = write_nemo_rl,
          .lay_out = lay_out_nemo_rl};
}

}  // namespace grposim
