// slime and its fork miles: `train.py` and `train_async.py`. A step is one rollout with its updates.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "frameworks/frameworks.hpp"

namespace grposim {
namespace slime {
namespace {

constexpr const char* kGroups = "rollout_batch_size";
constexpr const char* kGroupSize = "n_samples_per_prompt";
constexpr const char* kUpdateSamples = "global_batch_size";
constexpr const char* kUpdates = "num_steps_per_rollout";
constexpr const char* kLengthCap = "rollout_max_response_len";
constexpr const char* kRollouts = "num_rollout";
constexpr const char* kNodes = "actor_num_nodes";
constexpr const char* kGpusPerNode = "actor_num_gpus_per_node";
constexpr const char* kServerGpus = "rollout_num_gpus";
constexpr const char* kEngineGpus = "rollout_num_gpus_per_engine";
constexpr const char* kColocate = "colocate";
constexpr const char* kConcurrency = "sglang_server_concurrency";
constexpr const char* kRunning = "sglang_max_running_requests";
constexpr const char* kBlock = "over_sampling_batch_size";
constexpr const char* kFilter = "dynamic_sampling_filter_path";
constexpr const char* kPartial = "partial_rollout";
constexpr const char* kFunction = "rollout_function_path";
constexpr const char* kDynamicBatch = "use_dynamic_batch_size";
constexpr const char* kRowTokens = "max_tokens_per_gpu";
constexpr const char* kSyncInterval = "update_weights_interval";
constexpr const char* kMilesAsync = "fully_async";
constexpr const char* kMilesSamples = "async_max_concurrent_samples";
constexpr const char* kMilesBuffer = "async_data_buffer_capacity_factor";
constexpr const char* kMilesPause = "pause_generation_mode";
constexpr const char* kMilesStaleness = "max_weight_staleness";

/// SGLang works both out from the GPU's memory. These are what it finds on a large one.
constexpr double kSglangMemoryShare = 0.85;
constexpr std::int64_t kSglangRunningRequests = 4096;
/// Of a pass, in slime's own scripts for small models.
constexpr std::int64_t kUsualRowTokens = 9216;
/// The loosest staleness limit that another framework has by default.
constexpr std::int64_t kUsualPoolSteps = 8;

std::vector<Option> batch_options() {
  using namespace define;
  return {
      as(Role::batch,
         integer(kGroups, 32.0, 1, "groups", "Per step. slime has no default, so its examples' value stands in")),
      as(Role::group_size, integer(kGroupSize, 1.0, 1, "samples", "Per prompt")),
      as(Role::batch, integer(kUpdateSamples, kNull, 1, "samples", "Per update")),
      integer(kUpdates, kNull, 1, "updates", "Per step, in place of global_batch_size"),
      integer(kLengthCap, 8192.0, 1, "tokens",
              "Cap on a completion. slime has no default, so its examples' value stands in"),
      integer(kBlock, kNull, 1, "groups", "Started at a time; what runs when the batch is full is aborted"),
      text(kFilter, kNull, "Any filter is taken to drop the groups whose rewards are all equal"),
      flag(kPartial, false, "Aborted groups go on from their tokens in the next step"),
      text(kFunction, kNull, "slime.rollout.fully_async_rollout.generate_rollout_fully_async is the fully async mode"),
      integer(kRollouts, kNull, 0, "steps", "Length of the run"),
      as(Role::save_interval, integer("save_interval", kNull, 1, "steps", "Between saves")),
      as(Role::evaluation_interval, integer("eval_interval", kNull, 1, "steps", "Between evaluations")),
  };
}

std::vector<Option> trainer_options() {
  using namespace define;
  return {
      integer(kNodes, 1.0, 1, "nodes", "For training"),
      integer(kGpusPerNode, 8.0, 1, "GPUs", "Of each node, for training"),
      flag(kColocate, false, "The engines share the training GPUs; train.py only"),
      integer("tensor_model_parallel_size", 1.0, 1, "GPUs", "That divide each layer"),
      integer("pipeline_model_parallel_size", 1.0, 1, "GPUs", "That take the layers in turn"),
      integer("context_parallel_size", 1.0, 1, "GPUs", "That divide each sample"),
      integer("micro_batch_size", 1.0, 1, "samples", "Of a pass, without use_dynamic_batch_size"),
      flag(kDynamicBatch, false, "Passes are filled up to max_tokens_per_gpu"),
      integer(kRowTokens, kNull, 1, "tokens", "Of a pass, with use_dynamic_batch_size"),
      as(Role::gradient_checkpointing, text("recompute_granularity", kNull, "With full, activations are recomputed"),
         std::string("full")),
      as(Role::reference_pass, flag("use_kl_loss", false, "Adds a reference pass"), true),
      as(Role::reference_pass, number("kl_coef", 0.0, "", "Above 0, adds a reference pass"), kSomeKlWeight),
      flag("use_rollout_logprobs", false, "Skips the pass for the old log-probabilities"),
      flag("get_mismatch_metrics", false, "The pass for the old log-probabilities is always made"),
      flag("keep_old_actor", false, "The old policy has its own pass even in a step of one update"),
      flag("skip_actor_forward_only", kNull,
           "miles: skips the old policy's pass. False stands for miles's default, which makes it"),
      as(Role::unmodelled, text("advantage_estimator", std::string("grpo"), "ppo's critic is not simulated"),
         std::string("ppo")),
      integer("lora_rank", kNull, 0, "", "miles: above 0, trains an adapter"),
      unmodelled(flag("use_opd", false, kNotSimulated)),
      unmodelled(flag("release_train", false, kNotSimulated)),
  };
}

std::vector<Option> server_options() {
  using namespace define;
  return {
      as(Role::generation_gpus, integer(kServerGpus, kNull, 0, "GPUs", "For generation. Unset: as many as train")),
      integer(kEngineGpus, 1.0, 1, "GPUs", "Tensor parallelism"),
      integer(kConcurrency, 512.0, 1, "rollouts", "In flight per engine; when fully async, also the pool's groups"),
      integer(kRunning, kNull, 1, "sequences", "Per engine"),
      number("sglang_mem_fraction_static", kNull, "", "Sets the estimate of the KV cache", 1),
      integer("sglang_context_length", kNull, 2, "tokens", "Longest context"),
      integer("sglang_chunked_prefill_size", kNull, -1, "tokens", "Prefilled in one iteration"),
      text("sglang_kv_cache_dtype", std::string("auto"), "Such as fp8_e4m3"),
      flag("sglang_disable_radix_cache", false, "A group's prompt is prefilled for each of its rollouts"),
      flag("sglang_disable_cuda_graph", false, "Makes each iteration slower"),
      unmodelled(text("sglang_speculative_algorithm", kNull, kNotSimulated)),
      unmodelled(flag("sglang_enable_dp_attention", false, kNotSimulated)),
      unmodelled(integer("prefill_num_servers", kNull, 0, "engines", kNotSimulated)),
  };
}

std::vector<Option> shared_options() {
  return define::joined(define::joined(batch_options(), trainer_options()), server_options());
}

std::vector<Option> async_options() {
  using namespace define;
  return joined({integer(kSyncInterval, 1.0, 1, "steps", "Between weight syncs"),
                 flag(kMilesAsync, false, "miles: its own fully async mode"),
                 integer(kMilesSamples, kNull, 1, "rollouts", "miles, fully async: in flight. Default: a step's"),
                 text("rollout_submission_granularity", kNull,
                      "miles, fully async: what frees a slot, a sample (default) or a group"),
                 number(kMilesBuffer, 2.0, "batches", "miles, fully async: the finished groups that may wait", 1e4),
                 integer(kMilesStaleness, kNull, 0, "syncs", "miles, fully async: older groups are dropped"),
                 choice(kMilesPause, {"retract", "in_place", "abort"}, "miles: what a sync does to running requests")},
                shared_options());
}

void place_trainer(const Config& config, Plan& plan) {
  Deployment& deployment = plan.deployment;
  deployment.training_nodes = config.integer(kNodes);
  deployment.training_gpus = product({deployment.training_nodes, config.integer(kGpusPerNode)});
  deployment.gradient_checkpointing = config.text("recompute_granularity") == "full";
  deployment.lora |= config.optional_integer("lora_rank") > 0;
  std::int64_t& rows = plan.model.policies.batching.rows = deployment.training_gpus;
  for (const char* size : {"tensor_model_parallel_size", "pipeline_model_parallel_size", "context_parallel_size"})
    rows = exact_quotient(rows, config.integer(size), size, fmt::format("the training GPUs must divide by {}", size));
}

void place_servers(const Config& config, Plan& plan) {
  Deployment& deployment = plan.deployment;
  deployment.colocated = deployment.sleeps = config.flag(kColocate);
  const std::int64_t gpus = config.optional_integer(kServerGpus).value_or(deployment.training_gpus);
  deployment.generation_gpus = deployment.colocated || gpus == 0 ? deployment.training_gpus : gpus;
  if (gpus != deployment.generation_gpus) {
    plan.warnings.add(WarningKind::ignored_option, fmt::format("{}={} is simulated as {}, the number of training GPUs",
                                                               kServerGpus, gpus, deployment.generation_gpus));
  }
  deployment.tensor_parallel = config.integer(kEngineGpus);
  plan.model.generation.replicas = exact_quotient(deployment.generation_gpus, *deployment.tensor_parallel, kEngineGpus,
                                                  "the engines must fill their GPUs");
  deployment.gpu_memory_utilization = config.optional_number("sglang_mem_fraction_static").value_or(kSglangMemoryShare);
  deployment.max_num_seqs = config.optional_integer(kRunning).value_or(kSglangRunningRequests);
  if (const auto tokens = config.optional_integer("sglang_chunked_prefill_size"); tokens > 0)
    deployment.max_num_batched_tokens = tokens;
  deployment.prefix_caching = !config.flag("sglang_disable_radix_cache");
  deployment.kv_cache_dtype = config.text("sglang_kv_cache_dtype").starts_with("fp8") ? "fp8" : "auto";
  if (config.flag("sglang_disable_cuda_graph")) deployment.decoding = Decoding::eager;
  limit_context(config, plan, {"sglang_context_length"});
}

std::int64_t stated_update_samples(const Config& config, Plan& plan, std::int64_t samples) {
  const std::optional<std::int64_t> stated = config.optional_integer(kUpdateSamples);
  if (const auto updates = config.optional_integer(kUpdates)) {
    const std::int64_t each = std::max<std::int64_t>(1, samples / *updates);
    if (stated.value_or(each) == each) return each;
    throw Misconfigured(fmt::format("the run would stop at start-up: with {}={}, {} must be {} or unset", kUpdates,
                                    *updates, kUpdateSamples, each),
                        kUpdateSamples, static_cast<double>(each));
  }
  if (stated > samples) {
    throw Misconfigured(fmt::format("the run would stop at its first step: {} is more than the {} samples of a rollout",
                                    kUpdateSamples, samples),
                        kUpdateSamples, static_cast<double>(samples));
  }
  if (stated) return *stated;
  plan.warnings.add(WarningKind::assumed_option,
                    fmt::format("neither {} nor {} is set, so one update a step is assumed", kUpdateSamples, kUpdates));
  return samples;
}

/// The old log-probabilities of a single update are those of its own forward pass, which slime reuses.
bool has_old_policy_pass(const Config& config, std::int64_t updates) {
  if (config.is_set("skip_actor_forward_only") && config.flag("skip_actor_forward_only")) return false;
  if (config.flag("get_mismatch_metrics")) return true;
  if (config.flag("use_rollout_logprobs")) return false;
  return updates > 1 || config.is_set("skip_actor_forward_only") || config.number("kl_coef") > 0 ||
         config.flag("keep_old_actor") || config.text("advantage_estimator") == "gspo";
}

void configure_updates(const Config& config, Plan& plan) {
  const std::int64_t samples = product({config.integer(kGroups), plan.model.workload.group_size});
  const std::int64_t each = stated_update_samples(config, plan, samples);
  std::int64_t updates = samples / each;
  // What does not fill an update is generated, and never trained on.
  if (samples % each != 0) {
    for (; samples % updates != 0; --updates) {
    }
    plan.warnings.add(WarningKind::ignored_option,
                      fmt::format("updates of {} leave {} of a step's {} samples unused; all are simulated, in {} "
                                  "update(s)",
                                  each, samples % each, samples, updates));
  }
  Policies& policies = plan.model.policies;
  policies.batching.samples = samples / updates;
  exact_quotient(each, policies.batching.rows, kGpusPerNode, "an update must divide among the data-parallel ranks");
  const bool reference = config.flag("use_kl_loss") || config.number("kl_coef") > 0;
  policies.consumption = {.micro_batches_per_fetch = updates,
                          .updates_per_step = updates,
                          .extra_forwards = (reference ? 1 : 0) + (has_old_policy_pass(config, updates) ? 1 : 0)};
  policies.sync.every_updates = updates;

  const double row_samples = static_cast<double>(each) / static_cast<double>(policies.batching.rows);
  const std::optional<double> row_tokens = config.optional_number(kRowTokens);
  plan.deployment.passes_per_micro_batch =
      config.flag(kDynamicBatch) && row_tokens
          ? packed_passes(plan.model, *row_tokens * config.number("context_parallel_size"))
          : std::ceil(row_samples / config.number("micro_batch_size"));
  if (config.flag(kDynamicBatch) && !row_tokens) warn_of_start_up(config, plan, fmt::format("set {}", kRowTokens));
}

void configure_shared(const Config& config, Plan& plan) {
  plan.names = {.slots = kConcurrency, .length_cap = kLengthCap, .steps = kRollouts};
  set_basics(config, plan, config.integer(kGroupSize), config.integer(kLengthCap), config.optional_integer(kRollouts));
  plan.model.schedule.save_every_steps = config.optional_integer("save_interval").value_or(0);
  plan.model.schedule.evaluate_every_steps = config.optional_integer("eval_interval").value_or(0);
  place_trainer(config, plan);
  place_servers(config, plan);
  configure_updates(config, plan);
  Policies& policies = plan.model.policies;
  policies.slots.limit = product({config.integer(kConcurrency), plan.model.generation.replicas});
  policies.sync.shared_gpus = plan.deployment.colocated;
  policies.sync.evaluates_on_servers = true;
}

/// The usual rollout function, which makes one batch at a time.
void configure_rounds(const Config& config, Plan& plan, bool one_ahead) {
  Policies& policies = plan.model.policies;
  const std::int64_t groups = config.integer(kGroups);
  const std::int64_t block = config.optional_integer(kBlock).value_or(groups);
  if (block < groups) {
    throw Misconfigured(fmt::format("the run would stop at start-up: {} must be at least {}", kBlock, kGroups), kBlock,
                        static_cast<double>(groups));
  }
  use_whole_batches(policies, groups, one_ahead);
  policies.scoring = {.drop_equal_rewards = config.is_set(kFilter)};
  policies.credit->refund = policies.scoring.drop_equal_rewards;
  if (block > groups || policies.scoring.drop_equal_rewards)
    policies.over_sampling = OverSampling{block, config.flag(kPartial)};
  plan.names.credit = "the batch, which waits for its longest response";
  const std::string function = config.text(kFunction);
  if (!function.empty() && !function.ends_with(".sglang_rollout.generate_rollout") &&
      !function.ends_with(".InferenceRolloutFn")) {
    plan.warnings.add(WarningKind::ignored_option,
                      fmt::format("{}={:.80} is simulated as the usual function, which makes one batch at a time",
                                  kFunction, function));
  }
  const auto share = static_cast<double>(product({block, plan.model.workload.group_size})) /
                     static_cast<double>(plan.model.generation.replicas);
  plan.levers = {{.key = kConcurrency,
                  .values = ladder(share / 8, 1.5 * share),
                  .current = config.number(kConcurrency),
                  .follows_others = true}};
}

/// A worker generates without a break, and the next batch is collected from it while this one is trained on.
void configure_worker(Policies& policies) {
  policies.consumption.fetches_in_background = true;
  policies.sync.point = Sync::Point::after_fetch;
}

/// One number limits the requests, the groups that wait for them, and the finished groups.
void configure_pool(const Config& config, Plan& plan) {
  Policies& policies = plan.model.policies;
  configure_worker(policies);
  policies.slots.pool_groups = policies.slots.limit;
  // A sync aborts the running requests, and their groups enter the pool again.
  policies.sync.running = Sync::Running::requeue;
  policies.queue = {.capacity_samples = product({*policies.slots.limit, plan.model.workload.group_size}),
                    .overflow = Queueing::Overflow::stop_admitting};
  plan.names.queue = kConcurrency;
  if (config.is_set(kFilter) || config.optional_integer(kBlock) > config.integer(kGroups))
    plan.warnings.add(WarningKind::ignored_option, "slime's fully async mode neither filters nor over-samples");
  if (const std::int64_t pool_steps = *policies.slots.limit / config.integer(kGroups); pool_steps > kUsualPoolSteps) {
    plan.warnings.add(
        WarningKind::simulation,
        fmt::format("slime's fully async mode has no staleness limit, and its pool holds the groups of {} "
                    "steps, so samples can grow that old or older. Lower {} for fresher ones",
                    pool_steps, kConcurrency));
  }
  plan.levers = {{kConcurrency, ladder(4, 512), config.number(kConcurrency)}};
}

void configure_miles(const Config& config, Plan& plan) {
  if (config.text(kMilesPause) == "abort") {
    throw Misconfigured(
        fmt::format("the run would stop at start-up: {} cannot go with {}=abort", kMilesAsync, kMilesPause),
        kMilesPause, std::string("retract"));
  }
  if (config.flag(kPartial)) {
    throw Misconfigured(fmt::format("the run would stop at start-up: {} cannot go with {}", kMilesAsync, kPartial),
                        kPartial, false);
  }
  Policies& policies = plan.model.policies;
  configure_worker(policies);
  const std::int64_t group_size = plan.model.workload.group_size;
  const std::int64_t batch = product({config.integer(kGroups), group_size});
  const std::int64_t samples = config.optional_integer(kMilesSamples).value_or(batch);
  const std::int64_t groups = std::max<std::int64_t>(1, samples / group_size);
  const std::string granularity = config.text("rollout_submission_granularity");
  if (!granularity.empty() && granularity != "sample" && granularity != "group") {
    throw InputError(config.where("rollout_submission_granularity") +
                     ": rollout_submission_granularity must be sample or group");
  }
  policies.client.connections = policies.slots.limit;
  policies.slots = granularity == "group" ? Slots{.limit = groups, .unit = Slots::Unit::group}
                                          : Slots{.limit = groups * group_size, .whole_groups = true};
  const auto buffer_groups = static_cast<std::int64_t>(config.number(kMilesBuffer) * config.number(kGroups));
  if (buffer_groups < 1)
    throw Misconfigured("the run would stop at start-up: the buffer must hold a group", kMilesBuffer, 2.0);
  policies.queue.capacity_samples = product({buffer_groups, group_size});
  // The loop that starts groups is the one that waits at a full buffer.
  policies.scoring = {.queue_groups = 1, .drop_equal_rewards = config.is_set(kFilter)};
  policies.sync.running = config.text(kMilesPause) == "in_place" ? Sync::Running::keep : Sync::Running::recompute;
  if (!config.flag("use_rollout_logprobs") && !config.is_set("skip_actor_forward_only") &&
      !has_old_policy_pass(config, policies.consumption.updates_per_step))
    ++policies.consumption.extra_forwards;

  plan.names.slots = kMilesSamples;
  plan.names.queue = kMilesBuffer;
  const auto automatic = static_cast<double>(batch);
  plan.levers = {{kMilesSamples, ladder(automatic / 4, 8 * automatic), static_cast<double>(samples), automatic},
                 {kMilesBuffer, {0.5, 1, 2}, config.number(kMilesBuffer)}};
  const std::optional<std::int64_t> limit = config.optional_integer(kMilesStaleness);
  if (!limit) return;
  policies.staleness = {Staleness::Rule::drop, *limit};
  plan.names.staleness = kMilesStaleness;
  plan.levers.push_back(Lever::staler(kMilesStaleness, {1, 2, 4, 8}, static_cast<double>(*limit)));
}

void configure_sync(const Config& config, Plan& plan) {
  configure_shared(config, plan);
  configure_rounds(config, plan, false);
  plan.to_generate_ahead = {{"framework", "slime-async"}};
}

void configure_async(const Config& config, Plan& plan) {
  if (config.flag(kColocate))
    throw Misconfigured("the run would stop at start-up: train_async.py cannot colocate", kColocate, false);
  configure_shared(config, plan);
  if (config.flag(kMilesAsync)) {
    configure_miles(config, plan);
  } else if (config.text(kFunction).ends_with("generate_rollout_fully_async")) {
    configure_pool(config, plan);
  } else {
    configure_rounds(config, plan, true);
  }
  std::int64_t& every_updates = plan.model.policies.sync.every_updates;
  every_updates = product({every_updates, config.integer(kSyncInterval)});
  plan.levers.push_back(Lever::staler(kSyncInterval, {1, 2, 4}, config.number(kSyncInterval)));
}

void adopt_shape(const BatchShape& shape, Scenario& scenario, bool colocated) {
  const Config config(scenario);
  // Every script of slime's own packs its passes.
  if (!shape.is_split && !config.is_set(kGroups) && !config.is_set(kDynamicBatch) &&
      !config.is_set("micro_batch_size")) {
    put_config(scenario, kDynamicBatch, Value(true));
    if (!config.is_set(kRowTokens)) put_config(scenario, kRowTokens, kUsualRowTokens);
  }
  const std::int64_t groups =
      std::max<std::int64_t>(1, shape.samples_per_update * shape.updates_per_step / shape.group_size);
  put_config(scenario, kGroups, groups);
  put_config(scenario, kGroupSize, shape.group_size);
  if (config.is_set(kUpdateSamples) && !config.is_set(kUpdates)) {
    put_config(scenario, kUpdateSamples, std::min(shape.samples_per_update, groups * shape.group_size));
  } else {
    put_config(scenario, kUpdates, shape.updates_per_step);
  }
  put_config(scenario, kLengthCap, shape.length_cap);
  put_config(scenario, kRollouts, shape.steps);
  if (shape.save_every_steps > 0) put_config(scenario, "save_interval", shape.save_every_steps);
  if (shape.evaluate_every_steps > 0) put_config(scenario, "eval_interval", shape.evaluate_every_steps);

  const std::int64_t per_node = gpus_per_node(shape.training_gpus);
  put_config(scenario, kNodes, shape.training_gpus / per_node);
  put_config(scenario, kGpusPerNode, per_node);
  put_config(scenario, kEngineGpus, shape.tensor_parallel);
  scenario.settings.erase(key_of(Cost::tensor_parallel));
  if (colocated != config.flag(kColocate)) put_config(scenario, kColocate, Value(colocated));
  scenario.settings.erase(option_key(kServerGpus));
  if (!colocated) put_config(scenario, kServerGpus, shape.replicas * shape.tensor_parallel);
}

}  // namespace
}  // namespace slime

Framework slime_framework() {
  return {.name = "slime",
          .title = "slime (train.py)",
          .syntax = Framework::Syntax::switches,
          .options = slime::shared_options(),
          .configure = slime::configure_sync,
          .adopt = [](const BatchShape& shape, Scenario& scenario) {
            const bool stays = !shape.is_split && Config(scenario).flag(slime::kColocate);
            slime::adopt_shape(shape, scenario, shape.colocated || stays);
          }};
}

Framework slime_async_framework() {
  return {.name = "slime-async",
          .title = "slime (train_async.py)",
          .syntax = Framework::Syntax::switches,
          .options = slime::async_options(),
          .configure = slime::configure_async,
          .adopt = [](const BatchShape& shape, Scenario& scenario) { slime::adopt_shape(shape, scenario, false); }};
}

}  // namespace grposim
