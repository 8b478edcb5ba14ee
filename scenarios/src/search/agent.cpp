// Times an agent's rollouts, and bisects the size of its pool.
#include "grposim/scenarios/agent.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "frameworks/launcher.hpp"
#include "search/choice.hpp"

namespace grposim {
namespace {

constexpr std::size_t kPoolRepeats = 2;
/// The pool is found to within this share of itself.
constexpr double kPoolPrecision = 0.04;

struct RolloutTimes : Observer {
  std::vector<double> seconds;
  std::int64_t most_in_flight = 0;

  void on_rollout(const RolloutEvent& event) override {
    seconds.push_back(event.end_s - event.start_s);
    most_in_flight = std::max(most_in_flight, event.slot);
  }
};

/// No more rollouts start than can have an environment, as a search would set it.
double rate_with_pool(Model model, std::optional<std::int64_t> pool, const Effort& effort) {
  model.workload.environments = pool;
  if (std::optional<std::int64_t>& slots = model.policies.slots.limit; pool && slots && !model.policies.slots.adaptive)
    slots =
        std::min(*slots, static_cast<std::int64_t>(std::ceil(static_cast<double>(*pool) / rollouts_per_slot(model))));
  std::vector<double> rates(kPoolRepeats);
  parallel_for(rates.size(), effort, [&](std::size_t repeat) {
    rates[repeat] = simulate(model, repeat_options(model, effort, repeat)).summary.tokens_per_second;
  });
  return mean_of(rates);
}

std::int64_t smallest_pool(const Model& model, std::int64_t enough, const Effort& effort) {
  const double least_rate = (1 - kNearTie) * rate_with_pool(model, model.workload.environments, effort);
  std::int64_t too_few = 0;
  while (static_cast<double>(enough - too_few) > std::max(1.0, kPoolPrecision * static_cast<double>(enough))) {
    const std::int64_t middle = std::midpoint(too_few, enough);
    try {
      (rate_with_pool(model, middle, effort) >= least_rate ? enough : too_few) = middle;
    } catch (const Stuck&) {
      too_few = middle;
    }
  }
  return enough;
}

}  // namespace

std::optional<AgentUse> agent_use(const Prediction& prediction, const Effort& effort) {
  const Workload& workload = prediction.plan.model.workload;
  if (prediction.failure ||
      (!is_agent(prediction.plan) && !workload.environments && !states(prediction.scenario, Cost::reset_s)))
    return std::nullopt;
  // A fit may put a little time outside the server for any run, which makes no agent of it.
  if (!is_agent(prediction.plan) && !workload.environments && !prediction.scenario.calibrated_on.empty())
    return std::nullopt;
  const Totals& totals = prediction.per_step;
  AgentUse use{.pool = workload.environments,
               .in_use = (totals[Count::in_flight_s] - totals[Count::environment_wait_s]) / totals[Count::seconds],
               .wait_s = totals.ratio(Count::environment_wait_s, Count::started_samples)};
  const Model model = simulated_model(prediction);
  RolloutTimes times;
  RunOptions options = repeat_options(model, effort, 0);
  options.observer = &times;
  options.shrinks_fleet = false;
  try {
    simulate(model, options);
    use.smallest_pool = smallest_pool(model, std::min(times.most_in_flight, use.pool.value_or(INT64_MAX)), effort);
  } catch (const Stuck&) {
    return std::nullopt;  // The prediction has warned of it.
  } catch (const InputError&) {
    return std::nullopt;  // The whole fleet is past the simulator's limit on work.
  }
  std::ranges::sort(times.seconds);
  use.median_rollout_s = times.seconds.at(times.seconds.size() / 2);
  use.p99_rollout_s = times.seconds.at(times.seconds.size() * 99 / 100);
  return use;
}

}  // namespace grposim
