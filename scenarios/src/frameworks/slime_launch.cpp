// How slime is started: one of its two scripts with flags, on a Ray cluster.
#include <fmt/core.h>

#include <algorithm>

#include "frameworks/launcher.hpp"

namespace grposim {
namespace {

const std::vector<EngineKey> kSlimeEngineKeys = {{Cost::gpu_memory_utilization, "sglang_mem_fraction_static"},
                                                 {Cost::max_num_seqs, "sglang_max_running_requests"},
                                                 {Cost::max_num_batched_tokens, "sglang_chunked_prefill_size"},
                                                 {Cost::max_model_len, "sglang_context_length"}};

bool is_slime(const Invocation& call) { return call.has("hf_checkpoint") || call.has("rollout_max_response_len"); }

void write_slime(const char* script, const Config& config, const Plan& plan, Draft& draft) {
  const Deployment& deployment = plan.deployment;
  // These stand for many words, so they go without quotes.
  draft.blank("MODEL_ARGS", "the flags that describe the model to Megatron, as in scripts/models of slime");
  draft.blank("TASK_ARGS", "the flags of your data, reward and optimizer, and of saves and evaluations if any");
  draft.trainer = {{fmt::format("python3 {}", script)}, {"$MODEL_ARGS"}, {"$TASK_ARGS"}};
  const bool is_miles = std::ranges::any_of(draft.entries, [](const Draft::Entry& entry) {
    return entry.key == "fully_async" && entry.value == Value(true);
  });
  draft.notes.push_back(fmt::format("Start it in the folder of {}, on a Ray cluster that has {} GPU(s).",
                                    is_miles ? "miles" : "slime", deployment.gpus()));
  draft.set_model("hf_checkpoint");
  draft.fill_in("ref_load", "REF_LOAD", "the folder of the model as a Megatron checkpoint");
  for (const char* key : {"rollout_max_response_len", "actor_num_gpus_per_node"})
    draft.set(key, config.number(key)).is_default = false;
  if (!config.is_set("global_batch_size") && !config.is_set("num_steps_per_rollout"))
    draft.set("num_steps_per_rollout", 1.0);
  draft.set("rollout_num_gpus_per_engine", static_cast<double>(deployment.tensor_parallel.value_or(1)));
  if (deployment.colocated) {
    draft.drop("rollout_num_gpus");
    // Colocated engines are placed by this number, which is 8 unless it is given.
    if (config.integer("actor_num_gpus_per_node") < kUsualGpusPerNode)
      draft.set("num_gpus_per_node", config.number("actor_num_gpus_per_node"));
  } else {
    draft.set("rollout_num_gpus", static_cast<double>(deployment.generation_gpus));
  }
  if (deployment.gradient_checkpointing) {
    draft.set("recompute_method", std::string("uniform"));
    draft.set("recompute_num_layers", 1.0);
  }
  set_engine_options(plan, kSlimeEngineKeys, draft);
  if (!plan.model.generation.prefix_caching) draft.set("sglang_disable_radix_cache", true);
  if (deployment.lora && config.optional_integer("lora_rank").value_or(0) == 0)
    draft.notes.emplace_back("The plan trains an adapter, which miles can do (--lora-rank) and slime cannot.");
  // slime refuses the flags that only miles has, even at their defaults.
  std::erase_if(draft.entries, [](const Draft::Entry& entry) {
    return entry.is_default &&
           (entry.key == "async_data_buffer_capacity_factor" || entry.key == "pause_generation_mode");
  });
}

void lay_out_slime(const Config& config, const Plan& plan, hw::TrainerLayout& layout) {
  layout.sharded = hw::TrainerLayout::Sharded::optimizer;
  layout.precision = hw::TrainerLayout::Precision::master_copy;
  layout.tensor_parallel = config.number("tensor_model_parallel_size");
  layout.pipeline_parallel = config.number("pipeline_model_parallel_size");
  layout.expert_parallel = config.number("expert_model_parallel_size");
  layout.sequence_parallel = config.number("context_parallel_size");
  layout.optimizer_on_host = config.flag("optimizer_cpu_offload");
  layout.rests_on_host = plan.deployment.colocated;
  const bool packs = config.flag("use_dynamic_batch_size");
  const double samples = packs ? 1 : config.number("micro_batch_size");
  const double budget_tokens = packs ? config.optional_number("max_tokens_per_gpu").value_or(0) : 0;
  layout.row_tokens = std::max(samples * longest_sample_tokens(plan), budget_tokens * layout.sequence_parallel);
  layout.least_row_tokens = samples * expected_sample_tokens(plan.model.workload);
}

}  // namespace

Launcher slime_launcher() {
  const char* help = "For the memory check";
  return {.framework = "slime",
          .recognises = is_slime,
          .model_options = {"hf_checkpoint"},
          .batch_options = {"rollout_batch_size", "n_samples_per_prompt"},
          .memory_options = {define::integer("expert_model_parallel_size", 1.0, 1, "GPUs", help),
                             define::flag("optimizer_cpu_offload", false, help)},
          .write = [](const Config& config, const Plan& plan,
                      Draft& draft) { write_slime("train.py", config, plan, draft); },
          .lay_out = lay_out_slime,
          .code_base = "slime"};
}

Launcher slime_async_launcher() {
  Launcher launcher = slime_launcher();
  launcher.framework = "slime-async";
  launcher.recognises = [](const Invocation& call) { return is_slime(call) && call.program == "train_async.py"; };
  launcher.write = [](const Config& config, const Plan& plan, Draft& draft) {
    write_slime("train_async.py", config, plan, draft);
    // miles chooses the function by itself, and refuses to be told.
    if (config.flag("fully_async")) draft.drop("rollout_function_path");
    // slime's fully async function stops the run when it is asked to evaluate.
    if (plan.model.policies.slots.pool_groups && config.is_set("eval_interval"))
      draft.set("eval_function_path", std::string("slime.rollout.sglang_rollout.generate_rollout"));
  };
  return launcher;
}

}  // namespace grposim
