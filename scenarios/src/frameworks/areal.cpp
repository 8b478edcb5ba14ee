// AReaL. Its limits count groups, and every step ends with a sync that interrupts the running requests.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "frameworks/frameworks.hpp"
#include "grposim/engine/errors.hpp"

namespace grposim {
namespace {

constexpr const char* kOffPolicyness = "rollout.max_head_offpolicyness";
constexpr const char* kConcurrentGroups = "rollout.max_concurrent_rollouts";

std::vector<Option> areal_options() {
  using namespace define;
  return {
      as(Role::staleness_limit, integer(kOffPolicyness, 0.0, 0, "steps", "How far generation may run ahead")),
      integer(kConcurrentGroups, kNull, 1, "groups", "In flight. Default: the batch size"),
      as(Role::batch,
         integer("train_dataset.batch_size", 1.0, 1, "groups", "Per step; rollout.consumer_batch_size follows it")),
      as(Role::group_size, integer("gconfig.n_samples", 1.0, 1, "samples", "Per prompt")),
      integer("gconfig.max_new_tokens", 16384.0, 1, "tokens", "Cap on a completion"),
      integer("actor.ppo_n_minibatches", 4.0, 1, "updates", "Per step"),
      flag("actor.recompute_logprob", false, "Adds a forward pass"),
      as(Role::reference_pass, number("actor.kl_ctl", 0.1, "", "Above 0 adds a reference pass"), kSomeKlWeight),
      as(Role::gradient_checkpointing,
         flag("actor.gradient_checkpointing", true, "Changes the hardware estimate only")),
      as(Role::generation_gpus, text("rollout.backend", std::string("sglang:d1"),
                                     "Data, pipeline and tensor parallelism, such as sglang:d4p1t1")),
      text("actor.backend", std::string("fsdp:d1"), "Likewise for training"),
      text("allocation_mode", kNull, "Older releases: both, such as sglang.d4p1t1+d4p1t1"),
      integer("total_train_steps", kNull, 1, "steps", "Length of the run"),
      as(Role::save_interval, integer("saver.freq_steps", kNull, 1, "steps", "Between saves")),
      as(Role::evaluation_interval, integer("evaluator.freq_steps", kNull, 1, "steps", "Between evaluations")),
  };
}

struct Parallelism {
  std::int64_t copies = 1;
  std::int64_t gpus_per_copy = 1;
};

/// Reads `sglang:d4p1t2`: d copies, each on the product of the other sizes.
Parallelism parse_parallelism(std::string_view text, const std::string& where) {
  Parallelism result;
  std::string_view rest = text.substr(text.find_last_of(":.") + 1);
  do {
    std::int32_t size = 0;
    const char* end = rest.data() + rest.size();
    const auto parsed = std::from_chars(rest.data() + std::min<std::size_t>(1, rest.size()), end, size);
    if (size < 1 || std::string_view("dptce").find(rest[0]) == std::string_view::npos) {
      throw InputError(
          fmt::format("{}: cannot read the GPU layout '{:.60}'; write it like sglang:d4p1t1", where, text));
    }
    if (rest[0] == 'd') result.copies = size;
    if (rest[0] != 'd' && rest[0] != 'e') result.gpus_per_copy = product({result.gpus_per_copy, size});
    rest = {parsed.ptr, end};
  } while (!rest.empty());
  return result;
}

void place_areal(const Config& config, Plan& plan) {
  const std::string both = config.text("allocation_mode");
  const std::size_t split = both.find_first_of("+|");
  const auto layout = [&](const char* key, const std::string& older) {
    return (config.is_set(key) && config.text(key).find(':') != std::string::npos) || split == std::string::npos
               ? parse_parallelism(config.text(key), config.where(key))
               : parse_parallelism(older, config.where("allocation_mode"));
  };
  const Parallelism servers = layout("rollout.backend", both.substr(0, split));
  const Parallelism trainer = layout("actor.backend", both.substr(split + 1));
  Deployment& deployment = plan.deployment;
  deployment.generation_gpus = product({servers.copies, servers.gpus_per_copy});
  deployment.tensor_parallel = servers.gpus_per_copy;
  deployment.training_gpus = product({trainer.copies, trainer.gpus_per_copy});
  deployment.prefix_caching = false;
  deployment.max_num_batched_tokens = 32768;
  if ((config.is_set("rollout.backend") ? config.text("rollout.backend") : both).starts_with("vllm")) {
    deployment.max_num_seqs = 256;
  }
  deployment.colocated = split != std::string::npos && both[split] == '|' && !config.is_set("rollout.backend");
  deployment.gradient_checkpointing = config.flag("actor.gradient_checkpointing");
  plan.model.policies.batching.rows = trainer.copies;
}

void configure_areal(const Config& config, Plan& plan) {
  plan.names = {.slots = kConcurrentGroups,
                .credit = kOffPolicyness,
                .length_cap = "gconfig.max_new_tokens",
                .steps = "total_train_steps"};
  set_basics(config, plan, config.integer("gconfig.n_samples"), config.integer("gconfig.max_new_tokens"),
             config.optional_integer("total_train_steps"));
  plan.model.schedule.save_every_steps = config.optional_integer("saver.freq_steps").value_or(0);
  plan.model.schedule.evaluate_every_steps = config.optional_integer("evaluator.freq_steps").value_or(0);
  place_areal(config, plan);

  Policies& policies = plan.model.policies;
  const std::int64_t groups = config.integer("train_dataset.batch_size");
  const std::int64_t samples = product({groups, plan.model.workload.group_size});
  const std::int64_t updates = std::min(samples, config.integer("actor.ppo_n_minibatches"));
  policies.slots = {.limit = config.optional_integer(kConcurrentGroups).value_or(groups), .unit = Slots::Unit::group};
  policies.credit =
      Credit{.groups = static_cast<double>(groups), .run_ahead = config.number(kOffPolicyness), .refund = true};
  policies.client.routing = Client::Routing::round_robin;
  policies.queue.order = Queueing::Order::submission;
  policies.staleness.stamp = Staleness::Stamp::token;
  policies.sync = {.every_updates = updates,
                   .running = Sync::Running::recompute,
                   .pause_through_save = true,
                   .shared_gpus = plan.deployment.colocated};
  // Uneven mini-batches: the last one takes what is left of the batch.
  policies.batching.samples = (samples + updates - 1) / updates;
  const std::int64_t micro_batches = (samples + policies.batching.samples - 1) / policies.batching.samples;
  policies.consumption = {
      .micro_batches_per_fetch = micro_batches,
      .updates_per_step = updates,
      .extra_forwards = (config.flag("actor.recompute_logprob") ? 1 : 0) + (config.number("actor.kl_ctl") > 0 ? 1 : 0)};
  if (samples % updates != 0) {
    policies.consumption.samples_per_update = samples;
    policies.consumption.updates_per_step = policies.sync.every_updates = 1;
  }
  const auto batch = static_cast<double>(groups);
  plan.levers = {Lever::staler(kOffPolicyness, {0, 1, 2, 3, 4, 8}, config.number(kOffPolicyness)),
                 {kConcurrentGroups, ladder(batch / 4, 4 * batch), static_cast<double>(*policies.slots.limit), batch}};
}

void adopt_areal(const BatchShape& shape, Scenario& scenario) {
  put_config(scenario, "train_dataset.batch_size",
             std::max<std::int64_t>(1, shape.samples_per_update * shape.updates_per_step / shape.group_size));
  put_config(scenario, "actor.ppo_n_minibatches", shape.updates_per_step);
  put_config(scenario, "gconfig.n_samples", shape.group_size);
  put_config(scenario, "gconfig.max_new_tokens", shape.length_cap);
  put_config(scenario, "total_train_steps", shape.steps);
  const auto put_layout = [&](const char* key, std::int64_t copies, std::int64_t gpus_per_copy) {
    const std::string layout = Config(scenario).text(key);
    const std::string engine = layout.substr(0, layout.find_first_of(":."));
    put_config(scenario, key, fmt::format("{}:d{}p1t{}", engine, copies, gpus_per_copy));
  };
  put_layout("rollout.backend", shape.replicas, shape.tensor_parallel);
  put_layout("actor.backend", shape.training_gpus, 1);
  scenario.settings.erase(key_of(Cost::tensor_parallel));
  // With the default of 0 nothing would overlap; 2 is what AReaL's own examples use.
  if (!Config(scenario).is_set(kOffPolicyness)) put_config(scenario, kOffPolicyness, std::int64_t{2});
  if (shape.save_every_steps > 0) put_config(scenario, "saver.freq_steps", shape.save_every_steps);
  if (shape.evaluate_every_steps > 0) put_config(scenario, "evaluator.freq_steps", shape.evaluate_every_steps);
}

}  // namespace

Framework areal_framework() {
  return {.name = "areal",
          .title = "AReaL",
          .options = areal_options(),
          .configure = configure_areal,
          .adopt = adopt_areal};
}

}  // namespace grposim
