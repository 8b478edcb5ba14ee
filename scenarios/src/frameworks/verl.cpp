// verl's trainers. Its batch sizes count prompts, and a step is everything between two weight syncs.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "frameworks/frameworks.hpp"
#include "grposim/engine/errors.hpp"

namespace grposim {
namespace {

constexpr const char* kMiniBatch = "actor_rollout_ref.actor.ppo_mini_batch_size";
constexpr const char* kMaxNumSeqs = "actor_rollout_ref.rollout.max_num_seqs";
constexpr const char* kThreshold = "async_training.staleness_threshold";
constexpr const char* kSyncFetches = "async_training.trigger_parameter_sync_step";
constexpr const char* kPerReplica = "async_training.concurrent_samples_per_replica";
constexpr const char* kSteps = "trainer.total_training_steps";
constexpr const char* kMode = "trainer.v1.trainer_mode";
constexpr const char* kColocatedWarmup = "trainer.v1.colocate_async.num_warmup_batches";
constexpr const char* kSeparateWarmup = "trainer.v1.separate_async.num_warmup_batches";
constexpr const char* kSeparateSyncStep = "trainer.v1.separate_async.parameter_sync_step";
constexpr const char* kTotalGroups = "rollout.total_rollout_steps";

constexpr const char* kRemovePadding = "actor_rollout_ref.model.use_remove_padding";
constexpr const char* kTensorParallel = "actor_rollout_ref.rollout.tensor_model_parallel_size";
constexpr const char* kSequenceParallel = "actor_rollout_ref.actor.ulysses_sequence_parallel_size";
constexpr std::array kOffloadOptions = {
    "actor_rollout_ref.actor.fsdp_config.param_offload", "actor_rollout_ref.actor.fsdp_config.optimizer_offload",
    "actor_rollout_ref.actor.megatron.param_offload", "actor_rollout_ref.actor.megatron.optimizer_offload"};

/// The options that count some GPUs.
struct Pool {
  const char* nodes;
  const char* gpus_per_node;
};

constexpr Pool kTrainerPool{"trainer.nnodes", "trainer.n_gpus_per_node"};
constexpr Pool kRolloutPool{"rollout.nnodes", "rollout.n_gpus_per_node"};
constexpr Pool kV1RolloutPool{"actor_rollout_ref.rollout.nnodes", "actor_rollout_ref.rollout.n_gpus_per_node"};

std::int64_t gpus_in(const Config& config, Pool pool) {
  return product({config.integer(pool.nodes), config.integer(pool.gpus_per_node)});
}

std::vector<Option> verl_options(bool bypass_mode) {
  using namespace define;
  std::vector<Option> options = {
      as(Role::batch, integer("data.train_batch_size", 1024.0, 0, "groups", "Per step; not used when fully async")),
      integer("data.max_prompt_length", 512.0, 1, "tokens", "What a prompt is padded to, without use_remove_padding"),
      integer("data.max_response_length", 512.0, 1, "tokens", "Cap on a response"),
      as(Role::batch, integer(kMiniBatch, 256.0, 1, "groups", "Per optimizer update")),
      integer("actor_rollout_ref.actor.ppo_epochs", 1.0, 1, "passes", "Over each batch"),
      as(Role::reference_pass, flag("actor_rollout_ref.actor.use_kl_loss", false, "Adds a reference pass"), true),
      integer(kSequenceParallel, 1.0, 1, "GPUs", "That share one row"),
      as(Role::gradient_checkpointing,
         flag("actor_rollout_ref.model.enable_gradient_checkpointing", true, "Changes the hardware estimate only")),
      as(Role::padding_removal, flag(kRemovePadding, true, "Otherwise every sample is padded to the two length caps"),
         true),
      integer("actor_rollout_ref.model.lora_rank", 0.0, 0, "", "Changes the hardware estimate only"),
      as(Role::group_size, integer("actor_rollout_ref.rollout.n", 1.0, 1, "samples", "Responses per prompt")),
      integer(kTensorParallel, 2.0, 1, "GPUs", "Per replica"),
      number("actor_rollout_ref.rollout.gpu_memory_utilization", 0.5, "", "Sets the estimate of the KV cache", 1),
      integer(kMaxNumSeqs, 256.0, 1, "sequences", "Per replica"),
      integer("actor_rollout_ref.rollout.max_num_batched_tokens", 8192.0, 1, "tokens", "Per iteration"),
      flag("actor_rollout_ref.rollout.enforce_eager", false, "Decode without CUDA graphs"),
      flag("actor_rollout_ref.rollout.free_cache_engine", true, "Colocated engines free their memory during training"),
      text("actor_rollout_ref.rollout.engine_kwargs.vllm.kv_cache_dtype", std::string("auto"), "auto, bf16 or fp8"),
      flag("actor_rollout_ref.rollout.enable_prefix_caching", true, "Share a group's prompt"),
      as(Role::reference_pass, flag("algorithm.use_kl_in_reward", false, "Adds a reference pass"), true),
      flag("algorithm.rollout_correction.bypass_mode", bypass_mode, "Skips the pass for the old log-probabilities"),
      integer("trainer.nnodes", 1.0, 1, "nodes", "For training"),
      integer("trainer.n_gpus_per_node", 8.0, 1, "GPUs", "For training"),
      integer(kSteps, kNull, 1, "steps", "Length of the run"),
      as(Role::save_interval, integer("trainer.save_freq", -1.0, -1, "steps", "Between saves")),
      as(Role::evaluation_interval, integer("trainer.test_freq", -1.0, -1, "steps", "Between validations")),
  };
  for (const char* key : kOffloadOptions)
    options.push_back(flag(key, false, "Keep it in the host's memory between uses"));
  return options;
}

/// For the two experimental trainers, whose servers always have their own GPUs.
std::vector<Option> separate_options() {
  using namespace define;
  return joined(verl_options(true),
                {integer(kRolloutPool.nodes, 1.0, 0, "nodes", "For generation"),
                 as(Role::generation_gpus, integer(kRolloutPool.gpus_per_node, 8.0, 0, "GPUs", "For generation"))});
}

std::vector<Option> v1_options() {
  using namespace define;
  return joined(verl_options(false),
                {choice(kMode, {"sync", "colocate_async", "separate_async"}, "The scheduler"),
                 integer(kColocatedWarmup, 1.0, 0, "batches", "Run-ahead of colocate_async"),
                 integer(kSeparateWarmup, 1.0, 0, "batches", "Run-ahead of separate_async"),
                 integer(kSeparateSyncStep, kNull, 1, "mini-batches", "Between syncs. Default: those of one batch"),
                 integer("trainer.v1.sampler.max_off_policy_threshold", 8.0, 1, "steps", "Of the async modes"),
                 choice("trainer.v1.sampler.max_off_policy_strategy", {"drop", "wait"}, "At that threshold"),
                 integer(kV1RolloutPool.nodes, 0.0, 0, "nodes", "For generation, with separate_async"),
                 as(Role::generation_gpus,
                    integer(kV1RolloutPool.gpus_per_node, 8.0, 0, "GPUs", "For generation, with separate_async"))});
}

/// Fully async counts the length of its run in groups.
std::optional<std::int64_t> fully_async_steps(const Config& config, std::int64_t groups_per_step) {
  const std::optional<std::int64_t> steps = config.optional_integer(kSteps);
  if (steps || !config.is_set(kTotalGroups)) return steps;
  return std::max<std::int64_t>(1, config.integer(kTotalGroups) / groups_per_step);
}

/// Without `servers` of their own, the engines run on the trainer's GPUs.
void place_verl(const Config& config, Plan& plan, std::optional<Pool> servers) {
  Deployment& deployment = plan.deployment;
  deployment.training_nodes = config.integer(kTrainerPool.nodes);
  deployment.training_gpus = gpus_in(config, kTrainerPool);
  deployment.colocated = !servers;
  deployment.generation_gpus = gpus_in(config, servers.value_or(kTrainerPool));
  if (servers && deployment.generation_gpus == 0) {
    throw Misconfigured(
        fmt::format("the run would stop at start-up: this trainer needs GPUs for generation; set {} and {}",
                    servers->nodes, servers->gpus_per_node),
        config.integer(servers->nodes) == 0 ? servers->nodes : servers->gpus_per_node, 1.0);
  }
  deployment.tensor_parallel = config.integer(kTensorParallel);
  plan.model.generation.replicas =
      exact_quotient(deployment.generation_gpus, *deployment.tensor_parallel, kTensorParallel,
                     "the rollout GPUs must be a multiple of tensor_model_parallel_size");
  deployment.gpu_memory_utilization = config.number("actor_rollout_ref.rollout.gpu_memory_utilization");
  deployment.max_num_seqs = config.integer(kMaxNumSeqs);
  deployment.max_num_batched_tokens = config.integer("actor_rollout_ref.rollout.max_num_batched_tokens");
  deployment.prefix_caching = config.flag("actor_rollout_ref.rollout.enable_prefix_caching");
  deployment.lora |= config.integer("actor_rollout_ref.model.lora_rank") > 0;
  deployment.gradient_checkpointing = config.flag("actor_rollout_ref.model.enable_gradient_checkpointing");
  if (config.flag("actor_rollout_ref.rollout.enforce_eager")) deployment.decoding = Decoding::eager;
  deployment.kv_cache_dtype = config.text("actor_rollout_ref.rollout.engine_kwargs.vllm.kv_cache_dtype");
  deployment.sleeps = deployment.colocated && config.flag("actor_rollout_ref.rollout.free_cache_engine");
  deployment.offloads = std::ranges::any_of(kOffloadOptions, [&](const char* key) { return config.flag(key); });
}

/// What all of verl's trainers share. A fetch is `groups`, trained on in mini-batches.
void configure_verl_fetch(const Config& config, Plan& plan, std::int64_t groups, std::optional<Pool> servers,
                          std::optional<std::int64_t> steps) {
  plan.names.length_cap = "data.max_response_length";
  plan.names.steps = kSteps;
  set_basics(config, plan, config.integer("actor_rollout_ref.rollout.n"), config.integer("data.max_response_length"),
             steps);
  plan.model.schedule.save_every_steps = std::max<std::int64_t>(0, config.integer("trainer.save_freq"));
  plan.model.schedule.evaluate_every_steps = std::max<std::int64_t>(0, config.integer("trainer.test_freq"));

  place_verl(config, plan, servers);
  const Deployment& deployment = plan.deployment;

  Policies& policies = plan.model.policies;
  policies.client.routing = Client::Routing::round_robin;
  policies.sync.evaluates_on_servers = true;
  policies.sync.shared_gpus = deployment.colocated;
  policies.sync.running = Sync::Running::recompute;
  policies.batching.rows =
      exact_quotient(deployment.training_gpus, config.integer(kSequenceParallel), kSequenceParallel,
                     "the training GPUs must be a multiple of ulysses_sequence_parallel_size");
  if (!config.flag(kRemovePadding)) {
    policies.batching.layout = Batching::Layout::padded;
    policies.batching.least_width_tokens =
        config.integer("data.max_prompt_length") + config.integer("data.max_response_length");
  }
  policies.batching.samples = product({config.integer(kMiniBatch), plan.model.workload.group_size});
  Consumption& consumption = policies.consumption;
  consumption.micro_batches_per_fetch = consumption.micro_batches_per_pass = exact_quotient(
      groups, config.integer(kMiniBatch), kMiniBatch, "the batch must be a multiple of ppo_mini_batch_size");
  consumption.passes = config.integer("actor_rollout_ref.actor.ppo_epochs");
  consumption.updates_per_step = policies.sync.every_updates =
      product({consumption.micro_batches_per_fetch, consumption.passes});
  const bool reference =
      config.flag("actor_rollout_ref.actor.use_kl_loss") || config.flag("algorithm.use_kl_in_reward");
  consumption.extra_forwards = (reference ? 1 : 0) + (config.flag("algorithm.rollout_correction.bypass_mode") ? 0 : 1);
}

void spread_step_over_fetches(Policies& policies, std::int64_t fetches) {
  policies.consumption.updates_per_step = policies.sync.every_updates = product({policies.sync.every_updates, fetches});
}

void configure_verl_batches(const Config& config, Plan& plan, bool one_ahead) {
  const std::int64_t groups = config.integer("data.train_batch_size");
  configure_verl_fetch(config, plan, groups, one_ahead ? std::optional(kRolloutPool) : std::nullopt,
                       config.optional_integer(kSteps));
  use_whole_batches(plan.model.policies, groups, one_ahead);
  if (!one_ahead) plan.model.policies.sync.point = Sync::Point::after_update;
  plan.names.credit = "the batch, which waits for its longest response";
  const auto share = static_cast<double>(product({groups, plan.model.workload.group_size})) /
                     static_cast<double>(plan.model.generation.replicas);
  plan.levers = {{kMaxNumSeqs, ladder(share / 8, 1.5 * share), config.number(kMaxNumSeqs)}};
}

void configure_verl_v1_async(const Config& config, Plan& plan, bool colocated) {
  const std::int64_t groups = config.integer("data.train_batch_size");
  const std::int64_t fetch_groups = colocated ? groups : config.integer(kMiniBatch);
  const std::int64_t fetches = exact_quotient(groups, std::max<std::int64_t>(1, fetch_groups), kMiniBatch,
                                              "train_batch_size must be a multiple of ppo_mini_batch_size");
  if (!colocated && config.optional_integer(kSeparateSyncStep).value_or(fetches) != fetches) {
    throw Misconfigured(
        fmt::format("the run would stop at start-up: train_batch_size must be parameter_sync_step times "
                    "ppo_mini_batch_size; set {}={}",
                    kSeparateSyncStep, fetches),
        kSeparateSyncStep, static_cast<double>(fetches));
  }
  configure_verl_fetch(config, plan, fetch_groups, colocated ? std::nullopt : std::optional(kV1RolloutPool),
                       config.optional_integer(kSteps));
  const char* warmup = colocated ? kColocatedWarmup : kSeparateWarmup;
  Policies& policies = plan.model.policies;
  spread_step_over_fetches(policies, fetches);
  policies.credit = Credit{.groups = static_cast<double>(groups),
                           .run_ahead = config.number(warmup),
                           .release = Credit::Release::fetch_start,
                           .fetches_per_release = fetches,
                           .refund = true};
  policies.queue.order = Queueing::Order::submission;
  const bool drops = config.text("trainer.v1.sampler.max_off_policy_strategy") == "drop";
  plan.names.staleness = "trainer.v1.sampler.max_off_policy_threshold";
  // verl counts the step in which a group was submitted as one.
  policies.staleness = {.rule = drops ? Staleness::Rule::drop : Staleness::Rule::wait,
                        .limit = config.integer(plan.names.staleness) - 1};
  plan.names.credit = warmup;
  plan.levers = {Lever::staler(warmup, {0, 1, 2, 3, 4}, config.number(warmup))};
}

void configure_verl(const Config& config, Plan& plan) {
  const std::string mode = config.text(kMode);
  if (mode == "sync") {
    configure_verl_batches(config, plan, false);
  } else {
    configure_verl_v1_async(config, plan, mode == "colocate_async");
  }
}

void configure_verl_fully_async(const Config& config, Plan& plan) {
  const std::int64_t fetch_groups =
      product({config.integer("async_training.require_batches"), config.integer(kMiniBatch)});
  const std::int64_t step_groups = product({fetch_groups, config.integer(kSyncFetches)});
  configure_verl_fetch(config, plan, fetch_groups, kRolloutPool, fully_async_steps(config, step_groups));
  Policies& policies = plan.model.policies;
  spread_step_over_fetches(policies, config.integer(kSyncFetches));
  policies.credit = Credit{.groups = static_cast<double>(step_groups), .run_ahead = config.number(kThreshold)};
  policies.slots = {.limit = product({config.integer(kPerReplica), plan.model.generation.replicas}),
                    .unit = Slots::Unit::group};
  if (!config.flag("async_training.partial_rollout")) policies.sync.running = Sync::Running::drain;
  plan.names.slots = kPerReplica;
  plan.names.credit = kThreshold;
  plan.levers = {Lever::staler(kThreshold, {0, 0.1, 0.25, 0.5, 0.75, 1, 2, 4}, config.number(kThreshold)),
                 {kPerReplica, {4, 8, 16, 24, 32, 48, 64, 128}, config.number(kPerReplica)}};
}

void put_nodes(Scenario& scenario, Pool pool, std::int64_t gpus) {
  const std::int64_t per_node = gpus <= 8 ? gpus : std::gcd<std::int64_t>(gpus, 8);
  put_config(scenario, pool.nodes, gpus / per_node);
  put_config(scenario, pool.gpus_per_node, per_node);
}

void adopt_verl(const BatchShape& shape, Scenario& scenario) {
  const std::int64_t mini_batch = std::max<std::int64_t>(1, shape.samples_per_update / shape.group_size);
  put_config(scenario, kMiniBatch, mini_batch);
  put_config(scenario, "actor_rollout_ref.rollout.n", shape.group_size);
  put_config(scenario, "actor_rollout_ref.actor.ppo_epochs", shape.passes);
  put_config(scenario, kTensorParallel, shape.tensor_parallel);
  put_config(scenario, "data.max_response_length", shape.length_cap);
  put_config(scenario, kSteps, shape.steps);
  put_config(scenario, "trainer.save_freq", shape.save_every_steps > 0 ? shape.save_every_steps : -1);
  put_config(scenario, "trainer.test_freq", shape.evaluate_every_steps > 0 ? shape.evaluate_every_steps : -1);
  scenario.settings.erase(key_of(Cost::tensor_parallel));
  const Config config(scenario);
  const bool v1 = scenario.framework == "verl";
  if (v1 && config.text(kMode) != "separate_async") {
    // Colocated engines need a whole number of replicas on the trainer's GPUs.
    const std::int64_t replicas = (shape.training_gpus + shape.tensor_parallel - 1) / shape.tensor_parallel;
    put_nodes(scenario, kTrainerPool, replicas * shape.tensor_parallel);
  } else {
    put_nodes(scenario, kTrainerPool, shape.training_gpus);
    put_nodes(scenario, v1 ? kV1RolloutPool : kRolloutPool, shape.replicas * shape.tensor_parallel);
    if (v1) put_config(scenario, kSeparateSyncStep, shape.updates_per_step);
  }
  if (scenario.framework != "verl-fully-async") {
    put_config(scenario, "data.train_batch_size", mini_batch * shape.updates_per_step);
    return;
  }
  const std::int64_t per_fetch = config.integer("async_training.require_batches");
  put_config(scenario, kSyncFetches, std::max<std::int64_t>(1, shape.updates_per_step / per_fetch));
}

}  // namespace

Framework verl_framework() {
  return {.name = "verl", .title = "verl", .options = v1_options(), .configure = configure_verl, .adopt = adopt_verl};
}

Framework verl_one_step_off_framework() {
  return {.name = "verl-one-step-off",
          .title = "verl one-step-off",
          .options = separate_options(),
          .configure = [](const Config& config, Plan& plan) { configure_verl_batches(config, plan, true); },
          .adopt = adopt_verl};
}

Framework verl_fully_async_framework() {
  using namespace define;
  return {.name = "verl-fully-async",
          .title = "verl fully async",
          .options = joined(
              {number(kThreshold, 0.1, "steps", "Run-ahead, as a share of the groups between two syncs", 1e4),
               integer(kSyncFetches, 4.0, 1, "fetches", "Between weight syncs"),
               integer("async_training.require_batches", 1.0, 1, "mini-batches", "Per fetch"),
               flag("async_training.partial_rollout", true, "Interrupt rollouts at a sync; otherwise drain"),
               integer(kPerReplica, 16.0, 1, "groups", "In flight per replica"),
               integer(kTotalGroups, kNull, 1, "groups", "Length of the run, unless total_training_steps is set")},
              separate_options()),
          .configure = configure_verl_fully_async,
          .adopt = adopt_verl};
}

}  // namespace grposim
