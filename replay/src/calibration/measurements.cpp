// Reads costs off the timers and counts of the logs.
#include "calibration/measurements.hpp"

#include <cmath>

#include "grposim/scenarios/statistics.hpp"

namespace grposim::fitting {
namespace {

/// One value shows no spread of its own; a tenth is typical.
constexpr double kSingleValueSpread = 0.1;
/// A mean count that is further than rounding from a whole number comes from rollouts that differ.
constexpr double kRoundingOfCounts = 0.02;
/// No log shows by how much. With this sigma, a tenth of the rollouts make twice the median's calls.
constexpr double kCallsSigma = 0.5;

/// Every logged value of the metrics that state this cost.
std::vector<double> stated_values(std::span<const Evidence> runs, Cost cost,
                                  std::string logging::StatedCost::* name = &logging::StatedCost::mean) {
  std::vector<double> values;
  for (const Evidence& run : runs) {
    for (const logging::StatedCost& stated : run.logger.stated_costs) {
      if (stated.cost != cost) continue;
      for (const RecordedStep& step : run.recording->steps) {
        if (const std::optional<double> value = logging::logged_value(step.metrics, stated.*name); value >= 0.0)
          values.push_back(*value);
      }
    }
  }
  return values;
}

/// The steady rows' values in all runs, each divided by how many such costs one of its steps holds.
template <typename Count>
std::vector<double> unit_values(std::span<const Evidence> runs, Quantity quantity, Count count) {
  std::vector<double> values;
  for (const Evidence& run : runs) {
    for (const double value : run.steady_values(quantity)) values.push_back(value / count(run));
  }
  return values;
}

void record(Measurements& measured, CostKey key, const std::vector<double>& values) {
  if (values.empty()) return;
  const double spread = values.size() > 1 ? deviation_of(values) : kSingleValueSpread * values[0];
  measured.costs[key] = {mean_of(values), spread / std::sqrt(static_cast<double>(values.size()))};
}

void measure_workload(std::span<const Evidence> runs, Measurements& measured) {
  record(measured, Cost::zero_variance_fraction, stated_values(runs, Cost::zero_variance_fraction));
  const double calls = mean_of(stated_values(runs, Cost::tool_calls));
  const Evidence& first = runs.front();
  measured.tool_calls =
      states_centre(first.scenario, Cost::tool_calls) ? first.plan.model.workload.tool_calls.mean() : calls;
  if (calls > 0) {
    measured.costs[{Cost::tool_calls, Part::mean}] = {calls};
    if (std::abs(measured.tool_calls - std::round(measured.tool_calls)) > kRoundingOfCounts) {
      measured.costs[{Cost::tool_calls, Part::sigma}] = {kCallsSigma};
    }
  }
  std::vector<double> prompt_tokens;
  for (const Evidence& run : runs) {
    for (const RecordedStep& step : run.recording->steps) {
      if (step.mean_prompt_tokens > 0.0) prompt_tokens.push_back(*step.mean_prompt_tokens);
    }
  }
  if (!prompt_tokens.empty()) measured.outside_tokens = mean_of(prompt_tokens);
  if (measured.tool_calls == 0) record(measured, Cost::prompt_tokens, prompt_tokens);
}

/// The largest of n log-normal draws is about exp(sigma z - sigma^2 / 2) times their mean, with z the n-th of n
/// normals.
void measure_per_rollout(std::span<const Evidence> runs, Cost cost, Measurements& measured) {
  const std::vector<double> means_s = stated_values(runs, cost);
  const double excess = mean_of(stated_values(runs, cost, &logging::StatedCost::longest)) / mean_of(means_s);
  const bool shows_spread = excess > 1 && mean_of(means_s) > 0;
  if (!shows_spread) return record(measured, cost, means_s);
  const double z = normal_quantile(1 - 0.5 / std::max(2.0, runs.front().samples_per_step));
  record(measured, {cost, Part::mean}, means_s);
  measured.costs[{cost, Part::sigma}] = {z - std::sqrt(std::max(0.0, z * z - 2 * std::log(excess)))};
}

void measure_switch(std::span<const Evidence> runs, Measurements& measured) {
  std::vector<double> switches_s;
  for (const Evidence& run : runs) {
    for (const Row& row : run.rows) {
      if (run.is_steady(row) && row[Quantity::wait_s] >= row[Quantity::generate_s])
        switches_s.push_back(row[Quantity::wait_s] - row[Quantity::generate_s]);
    }
  }
  record(measured, Cost::switch_s, switches_s);
}

void measure_times(std::span<const Evidence> runs, Measurements& measured) {
  std::vector<double> saves_s;
  std::vector<double> evaluations_s;
  for (const Evidence& run : runs) {
    saves_s.insert(saves_s.end(), run.saves_s.begin(), run.saves_s.end());
    for (const RecordedStep& step : run.recording->steps) {
      if (step.eval_s) evaluations_s.push_back(*step.eval_s);
    }
  }
  record(measured, Cost::checkpoint_s, saves_s);
  record(measured, Cost::evaluation_s, evaluations_s);
  for (const Cost cost : {Cost::reset_s, Cost::rollout_reward_s}) measure_per_rollout(runs, cost, measured);
  measure_switch(runs, measured);
  record(measured, {Cost::tool_s, Part::mean}, stated_values(runs, Cost::tool_s));
  record(measured, Cost::optimizer_s, unit_values(runs, Quantity::optimizer_s, [](const Evidence& run) {
           return static_cast<double>(run.plan.model.policies.consumption.updates_per_step);
         }));
  record(measured, Cost::score_per_sample_s,
         unit_values(runs, Quantity::trainer_scoring_s, [](const Evidence& run) { return run.samples_per_step; }));
  // A sync that drains is mostly the wait for the running rollouts.
  if (runs.front().plan.model.policies.sync.running != Sync::Running::drain) {
    record(measured, Cost::sync_s, unit_values(runs, Quantity::sync_s, [](const Evidence&) { return 1.0; }));
  }
}

}  // namespace

Measurements measure_costs(std::span<const Evidence> runs) {
  Measurements measured;
  measure_workload(runs, measured);
  measure_times(runs, measured);
  return measured;
}

}  // namespace grposim::fitting
