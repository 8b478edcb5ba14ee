// Says where a part of the fleet can stand for the whole, and scales the model down and its counts up.
#include "miniature.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>

namespace grposim {
namespace detail {
namespace {

/// A miniature keeps this many of whatever is counted, so that neither rounding nor chance weighs on it.
constexpr double kLeastReplicas = 16;
constexpr double kLeastGroups = 32;
constexpr double kLeastSamples = 512;

/// The share of the time without credit or room in the queue above which rollouts start in waves. A wave's first and
/// last groups set its rhythm, and they lie further apart in a larger fleet, so a part is then often over 3% off.
constexpr double kHeldInWaves = 0.05;
/// Above this share of drops, only the shortest groups are trained on, and a part has too few of those.
constexpr double kMostDrops = 0.85;
/// The same for a queue that evicts, whose evictions count as drops. It keeps the newest samples, and in a part those
/// come from fewer groups and have other ages.
constexpr double kMostDropsIfEvicting = 0.01;

template <typename Choice>
bool is_among(Choice choice, std::initializer_list<Choice> allowed) {
  return std::ranges::find(allowed, choice) != allowed.end();
}

// The functions below list what a part of the fleet is known to get right. They name every member and every allowed
// choice, so a new member does not compile until it has been judged here, and a new choice is simulated whole. Most of
// what they leave out waits for the last of many rollouts, which comes later the more there are.

bool allows_shrinking(const Slots& slots) {
  const auto& [limit, unit, scope, adaptive, ramp, whole_groups, pool_groups, rate, opening] = slots;
  if (!opening.empty()) return false;
  using enum Slots::Scope;
  // An adaptive cap follows the fullest server, which is fuller the more there are.
  return !adaptive && !rate && is_among(unit, {Slots::Unit::rollout, Slots::Unit::group}) &&
         is_among(scope, {global, per_server, dealt});
}

bool allows_shrinking(const Credit& credit) {
  const auto& [groups, run_ahead, release, fetches_per_release, refund, spent_at_end, releases_per_epoch] = credit;
  using enum Credit::Release;
  return releases_per_epoch == 0 && is_among(release, {sync, fetch_start, fetch_end});
}

bool allows_shrinking(const TokenAllowance& allowance) {
  [[maybe_unused]] const auto& [steps, counts_dropped] = allowance;
  return true;
}

bool allows_shrinking(const Client& client) {
  const auto& [routing, tools, reset, passes, connections, timeout, poll_s, response_cap, turns_in_lockstep,
               on_failure] = client;
  using enum Client::Routing;
  using enum Client::Failure;
  return !turns_in_lockstep && is_among(routing, {least_loaded, round_robin, group_affinity}) &&
         is_among(on_failure, {keep, retry, drop_sample, drop_group, stop});
}

bool allows_shrinking(const Scoring& scoring) {
  const auto& [place, queue_groups, drop_equal_rewards, trainer_processes] = scoring;
  using enum Scoring::Place;
  // A part has fewer groups to deal to the trainer's processes, and would leave some of them idle.
  return is_among(place, {concurrent, serial}) || (place == trainer && trainer_processes == 1);
}

bool allows_shrinking(const Queueing& queue) {
  const auto& [order, capacity_samples, overflow, committed_samples] = queue;
  using enum Queueing::Order;
  using enum Queueing::Overflow;
  return is_among(order, {completion, submission}) && is_among(overflow, {block, stop_admitting, drop_oldest});
}

bool allows_shrinking(const Staleness& staleness) {
  const auto& [rule, limit, stamp] = staleness;
  using enum Staleness::Rule;
  using enum Staleness::Stamp;
  return is_among(rule, {keep, drop, cancel}) && is_among(stamp, {group_start, rollout_start, token});
}

bool allows_shrinking(const Batching& batching) {
  const auto& [layout, rows, samples, token_budget, share_prompts, least_width_tokens, width_multiple_tokens] =
      batching;
  return is_among(layout, {Batching::Layout::padded, Batching::Layout::packed});
}

/// The trainer keeps its size.
bool allows_shrinking(const Consumption& consumption) {
  [[maybe_unused]] const auto& [per_fetch, ahead, per_update, samples_per_update, updates_per_step, passes, per_pass,
                                poll_s, fetches_in_background] = consumption;
  return true;
}

bool allows_shrinking(const Sync& sync) {
  const auto& [every_updates, point, running, announce_first, version_per_update, salt_prefix_cache, pause_through_save,
               evaluates_on_servers, shared_gpus, drain_is_wait, resubmit_s, resume_poll_s] = sync;
  using enum Sync::Point;
  using enum Sync::Running;
  return is_among(point, {after_update, before_fetch, after_fetch}) &&
         is_among(running, {keep, recompute, cut, requeue});
}

bool allows_shrinking(const Policies& policies) {
  const auto& [slots, credit, allowance, client, scoring, queue, staleness, batching, consumption, sync,
               over_sampling] = policies;
  return !over_sampling && allows_shrinking(slots) && (!credit || allows_shrinking(*credit)) &&
         (!allowance || allows_shrinking(*allowance)) && allows_shrinking(client) && allows_shrinking(scoring) &&
         allows_shrinking(queue) && allows_shrinking(staleness) && allows_shrinking(batching) &&
         allows_shrinking(consumption) && allows_shrinking(sync);
}

/// Whether the one rollout worker, or one failure among all the rollouts, can decide the run.
bool hangs_on_one_worker(const Model& model) {
  const Workload& workload = model.workload;
  const Client& client = model.policies.client;
  const auto holds_up = [&](Client::Call mode, Distribution DataSet::* seconds) {
    return mode != Client::Call::concurrent &&
           std::ranges::any_of(data_sets_of(workload), [&](const DataSet& set) { return !(set.*seconds).is_zero(); });
  };
  return holds_up(client.tools, &DataSet::tool_s) || holds_up(client.reset, &DataSet::reset_s) ||
         (client.reset != Client::Call::concurrent && !workload.reward_s.is_zero()) ||
         (client.on_failure == Client::Failure::stop && (workload.failure_fraction > 0 || workload.tool_timeout_s > 0));
}

/// The limits that the whole fleet shares, each with the least that a miniature may have of it.
template <typename AnyModel>
auto shared_limits(AnyModel& model) {
  auto& policies = model.policies;
  const double least_samples = std::max(kLeastSamples, kLeastGroups * static_cast<double>(model.workload.group_size));
  // In front of a far larger second stage, the queue's own size hardly matters.
  const bool is_passage = policies.queue.committed_samples >= 16 * policies.queue.capacity_samples.value_or(0);
  std::vector limits = {std::pair(&policies.client.connections, least_samples),
                        std::pair(&policies.queue.capacity_samples, is_passage ? 0.0 : least_samples / 4),
                        std::pair(&policies.queue.committed_samples, 0.0),
                        std::pair(&policies.scoring.queue_groups, 0.0),
                        std::pair(&policies.slots.pool_groups, kLeastGroups),
                        std::pair(&model.workload.environments, least_samples),
                        std::pair(&model.workload.tool_limit.concurrency, kLeastGroups),
                        std::pair(&model.scoring.limit.concurrency, kLeastGroups)};
  if (policies.slots.scope != Slots::Scope::per_server)
    limits.emplace_back(&policies.slots.limit,
                        policies.slots.unit == Slots::Unit::group ? kLeastGroups : least_samples);
  return limits;
}

bool scores_in_turn(const Model& model) { return model.policies.scoring.place != Scoring::Place::concurrent; }

double held_share(const Totals& totals) {
  return totals.ratio(Count::gate_backpressure_s, Count::seconds) + totals.ratio(Count::gate_credit_s, Count::seconds);
}

/// Where the trainer hardly waits and nothing holds generation back, the queue gathers the difference of their rates.
/// An error of 2% in one of them is then ten times as large in the staleness.
bool is_near_balance(const Result& part) {
  constexpr double kLeastWait = 0.15;
  constexpr double kLeastBrake = 0.05;
  const Totals& steady = part.steady;
  return steady[Phase::wait] < kLeastWait * steady[Count::seconds] &&
         summarise(steady, 0).stale_drop_fraction < kLeastBrake && held_share(part.whole - steady) < kLeastBrake;
}

}  // namespace

Model miniature_of(const Model& model, double scale) {
  Model small = model;
  const auto share = [&](std::int64_t count) {
    return std::max<std::int64_t>(1, std::llround(static_cast<double>(count) / scale));
  };
  small.generation.replicas = share(model.generation.replicas);
  for (const auto& [limit, least] : shared_limits(small)) {
    if (*limit > 0) *limit = share(limit->value_or(0));
  }
  if (small.policies.credit) small.policies.credit->groups /= scale;
  small.workload.tool_limit.calls_per_s /= scale;
  small.scoring.limit.calls_per_s /= scale;
  if (scores_in_turn(model)) {
    // Each group that is simulated takes the turns of those that it stands for.
    small.scoring.per_group_s *= scale;
    small.scoring.per_sample_s *= scale;
    for (DataSet& set : small.workload.data_sets) set.score_per_sample_s *= scale;
  }
  return small;
}

bool stands_for_whole(const Model& model, const Result& part) {
  const bool evicts = model.policies.queue.overflow == Queueing::Overflow::drop_oldest;
  return held_share(part.steady) <= kHeldInWaves && !is_near_balance(part) &&
         summarise(part.steady, 0).stale_drop_fraction <= (evicts ? kMostDropsIfEvicting : kMostDrops);
}

void enlarge(Result& result, const Model& model, double scale) {
  const auto enlarge_totals = [&](Totals& totals) {
    const Totals small = totals;
    totals *= scale;
    for (const Count same :
         {Count::seconds, Count::steps, Count::gate_slots_s, Count::gate_credit_s, Count::gate_backpressure_s})
      totals[same] = small[same];
    if (scores_in_turn(model) && model.workload.reward_s.is_zero()) totals[Count::scoring_s] = small[Count::scoring_s];
    for (std::size_t phase = 0; phase < kPhaseCount; ++phase)
      totals[static_cast<Phase>(phase)] = small[static_cast<Phase>(phase)];
  };
  enlarge_totals(result.steady);
  enlarge_totals(result.whole);
  std::ranges::for_each(result.steps, enlarge_totals);
  for (Histogram* histogram :
       {&result.staleness, &result.staleness_steps, &result.generated_lengths, &result.trained_lengths}) {
    for (double& count : histogram->counts) count *= scale;
  }
  for (DataSetCounts& set : result.data_sets)
    set = {scale * set.trained_samples, scale * set.trained_tokens, scale * set.dropped_samples};
  result.held_samples = std::llround(scale * static_cast<double>(result.held_samples));
}

}  // namespace detail

std::int64_t replicas_to_simulate(const Model& model) {
  using namespace detail;
  const Policies& policies = model.policies;
  const auto replicas = static_cast<double>(model.generation.replicas);
  // A part of the fleet would get through only a part of the rollouts that a source lists.
  if (replicas < 2 * kLeastReplicas || model.workload.source || !allows_shrinking(policies) ||
      hangs_on_one_worker(model))
    return model.generation.replicas;
  const double step_samples = expected_samples_per_step(model);
  double share = std::max({kLeastReplicas / replicas, kLeastSamples / step_samples,
                           kLeastGroups * static_cast<double>(model.workload.group_size) / step_samples});
  for (const auto& [limit, least] : shared_limits(model)) {
    if (*limit > 0) share = std::max(share, least / static_cast<double>(limit->value_or(0)));
  }
  // With little credit to spare, the trainer needs nearly every group that has started, and so the slowest.
  if (policies.credit)
    share = std::max(share, kLeastGroups / (policies.credit->run_ahead * policies.credit->groups + 1e-9));
  return share > 0.5 ? model.generation.replicas : static_cast<std::int64_t>(std::ceil(share * replicas - 1e-9));
}

}  // namespace grposim
