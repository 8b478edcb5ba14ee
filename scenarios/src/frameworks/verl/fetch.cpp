// The GPUs, rollouts and passes of one fetch, in all of verl's trainers. Its batch sizes count prompts.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "frameworks/saves.hpp"
#include "frameworks/verl/verl.hpp"

namespace grposim::verl {
namespace {

constexpr const char* kRemovePadding = "actor_rollout_ref.model.use_remove_padding";
constexpr const char* kTensorParallel = "actor_rollout_ref.rollout.tensor_model_parallel_size";
constexpr const char* kDataParallel = "actor_rollout_ref.rollout.data_parallel_size";
constexpr const char* kPipelineParallel = "actor_rollout_ref.rollout.pipeline_model_parallel_size";
constexpr const char* kAssistantTurns = "actor_rollout_ref.rollout.multi_turn.max_assistant_turns";
constexpr const char* kUserTurns = "actor_rollout_ref.rollout.multi_turn.max_user_turns";
constexpr const char* kExpertParallel = "actor_rollout_ref.actor.megatron.expert_model_parallel_size";
constexpr std::array kMegatronSizes = {"actor_rollout_ref.actor.megatron.tensor_model_parallel_size",
                                       "actor_rollout_ref.actor.megatron.pipeline_model_parallel_size",
                                       kContextParallel};
constexpr std::array kOffloadOptions = {
    "actor_rollout_ref.actor.fsdp_config.param_offload", "actor_rollout_ref.actor.fsdp_config.optimizer_offload",
    "actor_rollout_ref.actor.megatron.param_offload", "actor_rollout_ref.actor.megatron.optimizer_offload"};

std::int64_t gpus_in(const Config& config, Pool pool) {
  return product({config.integer(pool.nodes),
                  config.optional_integer(pool.gpus_per_node).value_or(config.integer(kTrainerPool.gpus_per_node))});
}

void place_servers(const Config& config, Plan& plan, std::optional<Pool> servers) {
  Deployment& deployment = plan.deployment;
  deployment.colocated = !servers;
  deployment.uses_sglang = config.text("actor_rollout_ref.rollout.name") == "sglang";
  deployment.generation_gpus = gpus_in(config, servers.value_or(kTrainerPool));
  if (servers && deployment.generation_gpus == 0) {
    stop_at_start_up(
        fmt::format("this trainer needs GPUs for generation; set {} and {}", servers->nodes, servers->gpus_per_node),
        config.integer(servers->nodes) == 0 ? servers->nodes : servers->gpus_per_node, 1.0);
  }
  deployment.tensor_parallel = config.integer(kTensorParallel);
  std::int64_t count = plan.model.generation.replicas =
      exact_quotient(deployment.generation_gpus, *deployment.tensor_parallel, kTensorParallel,
                     "the rollout GPUs must be a multiple of tensor_model_parallel_size");
  for (const char* size : {kDataParallel, kPipelineParallel}) {
    count = exact_quotient(count, config.integer(size), size, fmt::format("the replicas must divide by {}", size));
  }
  // A pipeline keeps one batch in each stage, and each takes as long as it would on one stage with all the layers.
  deployment.max_num_seqs = std::max<std::int64_t>(1, config.integer(kMaxNumSeqs) / config.integer(kPipelineParallel));
  deployment.gpu_memory_utilization = config.number("actor_rollout_ref.rollout.gpu_memory_utilization");
  deployment.max_num_batched_tokens = config.integer("actor_rollout_ref.rollout.max_num_batched_tokens");
  deployment.prefix_caching = config.flag("actor_rollout_ref.rollout.enable_prefix_caching");
  deployment.kv_cache_dtype = config.text("actor_rollout_ref.rollout.engine_kwargs.vllm.kv_cache_dtype");
  deployment.sleeps = deployment.colocated && config.flag("actor_rollout_ref.rollout.free_cache_engine");
}

void place_trainer(const Config& config, Plan& plan) {
  Deployment& deployment = plan.deployment;
  deployment.training_nodes = config.integer(kTrainerPool.nodes);
  deployment.training_gpus = gpus_in(config, kTrainerPool);
  deployment.lora |= config.integer("actor_rollout_ref.model.lora_rank") > 0 ||
                     config.integer("actor_rollout_ref.model.lora.rank") > 0;
  deployment.gradient_checkpointing = config.flag("actor_rollout_ref.model.enable_gradient_checkpointing");
  deployment.offloads = std::ranges::any_of(kOffloadOptions, [&](const char* key) { return config.flag(key); });

  plan.model.policies.batching.rows = deployment.training_gpus;
  // Older configurations hold the options of both back ends.
  const std::string strategy = config.text("actor_rollout_ref.actor.strategy");
  const auto divides = [&](const char* size) { return config.integer(size) > 1; };
  deployment.uses_megatron = strategy.empty() ? std::ranges::any_of(kMegatronSizes, divides) || divides(kExpertParallel)
                                              : strategy == "megatron";
  if (strategy != "megatron")
    share_rows(config, plan, config.integer(kSequenceParallel) > 1 ? kSequenceParallel : kFsdpSequenceParallel);
  if (strategy.starts_with("fsdp")) return;
  for (const char* size : kMegatronSizes) share_rows(config, plan, size);
}

void configure_turns(const Config& config, Plan& plan) {
  const std::int64_t cap = config.integer("data.max_response_length");
  // A turn's own limit also has room for the part of max_prompt_length that the prompt left free.
  plan.model.policies.client.response_cap =
      Client::ResponseCap{.tokens = cap, .overrun_context_tokens = cap + config.integer("data.max_prompt_length")};
  if (const auto turns = config.optional_integer(kAssistantTurns); turns > 0) limit_tool_calls(plan, *turns - 1);
  if (const auto turns = config.optional_integer(kUserTurns); turns > 0) limit_tool_calls(plan, *turns);
}

void put_nodes(Scenario& scenario, Pool pool, std::int64_t gpus) {
  const std::int64_t per_node = gpus_per_node(gpus);
  put_config(scenario, pool.nodes, gpus / per_node);
  put_config(scenario, pool.gpus_per_node, per_node);
}

}  // namespace

std::int64_t padded_width_tokens(const Config& config) {
  return config.integer("data.max_prompt_length") + config.integer("data.max_response_length");
}

std::int64_t replicas_per_server(const Config& config) {
  return product({config.integer(kDataParallel), config.integer(kPipelineParallel)});
}

void configure_fetch(const Config& config, Plan& plan, std::int64_t groups, std::optional<Pool> servers,
                     std::optional<std::int64_t> steps) {
  plan.names.length_cap = "data.max_response_length";
  set_basics(config, plan, config.integer("actor_rollout_ref.rollout.n"), config.integer("data.max_response_length"),
             steps);
  plan.model.schedule.save_every_steps = steps_between_saves(config.integer("trainer.save_freq"));
  plan.model.schedule.evaluate_every_steps = std::max<std::int64_t>(0, config.integer("trainer.test_freq"));
  // A log's clock starts after the first validation.
  if (config.flag("trainer.val_before_train") && !config.is_from_log())
    plan.model.training.startup_s += plan.model.training.evaluation_s.mean();
  plan.widest_sample_tokens = padded_width_tokens(config);
  place_servers(config, plan, servers);
  place_trainer(config, plan);
  configure_turns(config, plan);

  Policies& policies = plan.model.policies;
  policies.client.routing = Client::Routing::least_loaded;
  policies.sync.evaluates_on_servers = true;
  policies.sync.shared_gpus = plan.deployment.colocated;
  policies.sync.running = Sync::Running::recompute;
  if (!config.flag(kRemovePadding)) {
    policies.batching.layout = Batching::Layout::padded;
    policies.batching.least_width_tokens = padded_width_tokens(config);
  }
  policies.batching.samples = product({config.integer(kMiniBatch), plan.model.workload.group_size});
  Consumption& consumption = policies.consumption;
  consumption.micro_batches_per_fetch = consumption.micro_batches_per_pass = exact_quotient(
      groups, config.integer(kMiniBatch), kMiniBatch, "the batch must be a multiple of ppo_mini_batch_size");
  consumption.passes = config.integer("actor_rollout_ref.actor.ppo_epochs");
  consumption.updates_per_step = policies.sync.every_updates =
      product({consumption.micro_batches_per_fetch, consumption.passes});
  plan_passes(config, plan,
              std::max({config.number(kSequenceParallel), config.number(kFsdpSequenceParallel),
                        config.number(kContextParallel)}));
}

std::int64_t adopt_fetch(const BatchShape& shape, Scenario& scenario, std::optional<Pool> servers) {
  const std::int64_t mini_batch = std::max<std::int64_t>(1, shape.samples_per_update / shape.group_size);
  put_config(scenario, kMiniBatch, mini_batch);
  put_config(scenario, "actor_rollout_ref.rollout.n", shape.group_size);
  put_config(scenario, "actor_rollout_ref.actor.ppo_epochs", shape.passes);
  put_config(scenario, kTensorParallel, shape.tensor_parallel);
  put_config(scenario, "data.max_response_length", shape.length_cap);
  put_config(scenario, "trainer.save_freq", shape.save_every_steps > 0 ? shape.save_every_steps : -1);
  put_config(scenario, "trainer.test_freq", shape.evaluate_every_steps > 0 ? shape.evaluate_every_steps : -1);
  scenario.settings.erase(key_of(Cost::tensor_parallel));
  if (servers) {
    put_nodes(scenario, kTrainerPool, shape.training_gpus);
    put_nodes(scenario, *servers, shape.replicas * shape.tensor_parallel);
  } else {
    // Colocated engines need a whole number of replicas on the trainer's GPUs.
    const std::int64_t replicas = (shape.training_gpus + shape.tensor_parallel - 1) / shape.tensor_parallel;
    put_nodes(scenario, kTrainerPool, replicas * shape.tensor_parallel);
  }
  return mini_batch;
}

}  // namespace grposim::verl
