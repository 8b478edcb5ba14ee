#include "grposim/engine/model.hpp"

#include <algorithm>
#include <cmath>

#include "check_model.hpp"
#include "grposim/engine/simulate.hpp"

namespace grposim {
namespace {

void require(bool holds, const std::string& what) {
  if (!holds) throw InputError("cannot simulate this: " + what);
}

bool is_cost(double value) { return std::isfinite(value) && value >= 0; }

bool is_distribution(const Distribution* distribution) {
  return std::ranges::all_of(std::array{distribution->median, distribution->min}, is_cost) && distribution->max >= 0 &&
         std::ranges::all_of(distribution->values, is_cost) && distribution->sigma >= 0 && distribution->sigma <= 5 &&
         distribution->prompt_sigma >= 0 && distribution->prompt_sigma <= 5;
}

void check_costs(const Model& model) {
  const auto& [workload, generation, scoring, training, weight_sync, schedule, policies] = model;
  const IterationCost& iteration = generation.iteration;
  require(std::ranges::all_of(
              std::array{iteration.base_s, iteration.per_sequence_s, iteration.per_context_token_s,
                         iteration.per_prefill_token_s, generation.startup_s, scoring.per_group_s, scoring.per_sample_s,
                         scoring.sigma, training.forward_base_s, training.forward_per_token_s, training.backward_ratio,
                         training.startup_s, training.warmup_s, training.switch_s, policies.client.poll_s},
              is_cost) &&
              std::ranges::all_of(training.stalls_s, [](const auto& stall) { return is_cost(stall.second); }),
          "a cost is negative or not finite");
  require(std::ranges::all_of(
              std::array{&workload.prompt_tokens, &workload.completion_tokens, &workload.tool_calls, &workload.tool_s,
                         &workload.tool_result_tokens, &workload.reset_s, &training.optimizer_s, &training.other_s,
                         &training.checkpoint_s, &training.evaluation_s, &weight_sync.seconds},
              is_distribution),
          "a distribution is negative or not finite, or has a sigma above 5");
  require(iteration.base_s + iteration.per_sequence_s + iteration.per_context_token_s >= 1e-9,
          "a server's iteration must take at least a nanosecond");
  require(weight_sync.paused_fraction >= 0 && weight_sync.paused_fraction <= 1 && workload.equal_reward_fraction >= 0 &&
              workload.equal_reward_fraction <= 1,
          "a fraction is outside 0 to 1");
}

void check_sizes(const Model& model) {
  const Policies& policies = model.policies;
  const Consumption& plan = policies.consumption;
  const Generation& generation = model.generation;
  const auto within = [](std::int64_t value, std::int64_t most, const std::string& what) {
    require(value >= 1 && value <= most, what + " must be from 1 to the limit of " + std::to_string(most));
  };
  within(model.schedule.steps, kMaxSteps, "the number of steps");
  within(generation.replicas, kMaxReplicas, "the number of replicas");
  within(policies.batching.rows, 16 * kMaxReplicas, "the number of training processes");
  within(model.workload.group_size, kMaxHeldSamples, "the group size");
  for (const std::int64_t count :
       {plan.micro_batches_per_fetch, plan.micro_batches_ahead + 1, plan.micro_batches_per_update,
        plan.samples_per_update + 1, plan.updates_per_step, plan.passes, plan.micro_batches_per_pass,
        policies.batching.samples + 1, plan.extra_forwards + std::int64_t{1}}) {
    within(count, kMaxHeldSamples, "each count of samples, micro-batches, updates and passes");
  }
  for (const std::int64_t limit :
       {generation.max_num_seqs, generation.max_num_batched_tokens, generation.max_model_len.value_or(1),
        generation.kv_cache_tokens.value_or(1), policies.client.connections.value_or(1),
        policies.slots.limit.value_or(0) + 1, policies.queue.capacity_samples.value_or(1),
        policies.scoring.queue_groups.value_or(1), policies.batching.token_budget + 1, policies.sync.every_updates}) {
    within(limit, 1'000'000'000'000, "each limit of a server, queue or batch");
  }
}

void check_policies(const Policies& policies) {
  require(policies.slots.limit || policies.credit || policies.allowance, "nothing limits how many rollouts start");
  require(policies.batching.samples > 0 || policies.batching.token_budget > 0 ||
              policies.consumption.samples_per_update > 0,
          "nothing ends a micro-batch");
  require(!policies.credit || (policies.credit->groups > 0 && is_cost(policies.credit->groups) &&
                               is_cost(policies.credit->run_ahead) && policies.credit->fetches_per_release >= 1),
          "credit needs a positive batch and a run-ahead of 0 or more");
  require(!policies.slots.adaptive || policies.slots.adaptive->period_s >= 1e-3, "the adaptive cap needs a period");
  require(!policies.client.timeout ||
              (is_cost(policies.client.timeout->seconds) && is_cost(policies.client.timeout->retry_s)),
          "a timeout is negative or not finite");
  if (policies.queue.order != Queueing::Order::own_batch) return;
  require(policies.credit.has_value(), "own-batch order needs credit, which says how large a batch is");
  require(!policies.queue.capacity_samples && policies.staleness.rule != Staleness::Rule::cancel,
          "own-batch order waits for every sample of a batch, so it cannot go with a bounded queue or with cancelling");
}

}  // namespace

void detail::check_model(const Model& model) {
  check_costs(model);
  check_sizes(model);
  check_policies(model.policies);
}

double expected_sample_tokens(const Workload& workload) {
  const double calls = workload.tool_calls.mean();
  return workload.prompt_tokens.mean() + (calls + 1) * workload.completion_tokens.mean() +
         calls * workload.tool_result_tokens.mean();
}

double expected_samples_per_step(const Model& model) {
  const Batching& batching = model.policies.batching;
  const Consumption& plan = model.policies.consumption;
  auto per_update = static_cast<double>(plan.samples_per_update);
  if (per_update == 0) {
    auto per_micro_batch = static_cast<double>(batching.samples);
    if (per_micro_batch == 0) {
      const double per_row =
          static_cast<double>(batching.token_budget) / std::max(1.0, expected_sample_tokens(model.workload));
      per_micro_batch = static_cast<double>(batching.rows) * std::max(1.0, per_row);
    }
    per_update = per_micro_batch * static_cast<double>(plan.micro_batches_per_update);
  }
  return per_update * static_cast<double>(plan.updates_per_step) / static_cast<double>(plan.passes);
}

}  // namespace grposim
