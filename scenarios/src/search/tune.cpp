// Searches for the best settings, and says when a short run would settle the choice.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "frameworks/config.hpp"
#include "grposim/engine/errors.hpp"
#include "search/choice.hpp"

namespace grposim {
namespace {

/// A rival that may be this much faster is worth a probe run.
constexpr double kWorthProbing = 0.05;

void warn_of_rare_syncs(Prediction& point) {
  const Policies& policies = point.plan.model.policies;
  const std::int64_t steps = policies.sync.every_updates / policies.consumption.updates_per_step;
  if (steps <= 1) return;
  point.warnings.add(
      WarningKind::simulation,
      fmt::format(
          "staleness is counted in syncs; with one every {} steps, the best point's {:.1f} is about {:.1f} steps",
          steps, point["mean_staleness"].value, staleness_in_steps(point)));
}

/// The first lever's values, with the current and the automatic one among them.
std::vector<double> values_to_search(const Lever& lever) {
  std::vector<double> values = lever.values;
  values.push_back(lever.current);
  if (lever.automatic) values.push_back(*lever.automatic);
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

/// The lever to search. A configuration that would hang has no plan, so it is then asked of one that does not.
Lever first_lever(const Scenario& scenario) {
  std::vector<Lever> levers;
  try {
    levers = make_plan(scenario).levers;
  } catch (const Misconfigured& fault) {
    Scenario mended = scenario;
    put(mended, option_key(fault.option), {.value = fault.remedy});
    levers = make_plan(mended).levers;
    if (levers.empty() || levers.front().key != fault.option) throw;
    levers.front().automatic.reset();
  }
  if (!levers.empty()) return levers.front();
  // The oldest synchronous trainers have no such option, which leaves the servers' own concurrency.
  const auto seats = static_cast<double>(make_plan(scenario).model.generation.max_num_seqs);
  return {key_of(Cost::max_num_seqs), ladder(seats / 4, 4 * seats), seats};
}

/// Splits the spread of a rival's gain into noise and doubt: only doubt about the costs repeats under new seeds.
std::optional<Probe> probe_for(const Tuning& tuning, const TuneRequest& request, const Effort& effort) {
  const Prediction& best = tuning.points[tuning.best];
  if (best.scenario.calibrated_on.empty() && !states_hardware(best.scenario)) return std::nullopt;
  std::optional<std::size_t> rival;
  double highest = kWorthProbing;
  for (std::size_t index = 0; index < tuning.points.size(); ++index) {
    const Prediction& point = tuning.points[index];
    if (index == tuning.best || !point.failure.empty() || point["stale_drop_fraction"].low > request.max_drop_fraction)
      continue;
    if (request.max_mean_staleness && point["mean_staleness"].low > *request.max_mean_staleness) continue;
    const std::vector<double> gains = paired_log_gains(best, point);
    const double upper = mean_of(gains) + 1.28 * deviation_of(gains);
    if (upper > highest) std::tie(highest, rival) = std::pair(upper, index);
  }
  if (!rival) return std::nullopt;

  Effort reseeded = effort;
  reseeded.seed = ~effort.seed;
  const std::vector<Prediction> again = predict_each({best.scenario, tuning.points[*rival].scenario}, reseeded, false);
  const std::vector<double> first = paired_log_gains(best, tuning.points[*rival]);
  const std::vector<double> second = paired_log_gains(again[0], again[1]);
  if (first.size() != second.size()) return std::nullopt;
  const double doubt_variance = std::max(0.0, covariance_of(first, second));
  const double upper = (mean_of(first) + mean_of(second)) / 2 + 1.28 * std::sqrt(doubt_variance);
  if (upper < kWorthProbing || doubt_variance < 0.02 * 0.02) return std::nullopt;

  // Long enough for the probe's own noise to be half the doubt.
  const double noise_variance = std::max(0.0, covariance_of(first, first) - doubt_variance);
  const double steps = static_cast<double>(best.steps_simulated) * 4 * noise_variance / doubt_variance;
  const double most = static_cast<double>(std::min<std::int64_t>(best.plan.model.schedule.steps, 60));
  // Of the two, the one that the logs say less about.
  const auto width = [&](std::size_t index) {
    const Interval& rate = tuning.points[index]["tokens_per_second"];
    return (rate.high - rate.low) / rate.value;
  };
  return Probe{.point = width(*rival) >= width(tuning.best) ? *rival : tuning.best,
               .rival = *rival,
               .steps = static_cast<std::int64_t>(std::min(most, std::max(20.0, 10 * std::ceil(steps / 10)))),
               .rival_gain = std::expm1(upper)};
}

/// A default that is searched gets written into `scenario`, so that the same value is no change.
std::vector<Scenario> candidates(Scenario& scenario, const TuneRequest& request, const Effort& effort, Tuning& tuning) {
  if (request.gpus) {
    if (!request.axes.empty()) throw InputError("--gpus searches every lever itself, so it cannot go with --vary");
    return search_gpu_splits(scenario, request, effort);
  }
  tuning.axes = request.axes;
  if (tuning.axes.empty()) {
    const Lever lever = first_lever(scenario);
    if (cost_key(lever.key)) scenario = with_lever(scenario, lever.key, lever.current);
    Axis& axis = tuning.axes.emplace_back(Axis{.key = lever.key});
    for (const double value : values_to_search(lever)) {
      if (value == lever.automatic) tuning.automatic = axis.values.size();
      const Scenario point = with_lever(scenario, lever.key, value);
      axis.values.push_back(to_text(value_of(point, full_key(point, lever.key, "tune"))));
    }
  }
  std::vector<Scenario> points = expand(scenario, tuning.axes);
  for (Axis& axis : tuning.axes) axis.key = full_key(points.front(), axis.key, "--vary");
  return points;
}

}  // namespace

Tuning tune(const Scenario& scenario, const TuneRequest& request, const Effort& effort) {
  Tuning tuning;
  Scenario current = scenario;
  std::vector<Scenario> scenarios = candidates(current, request, effort, tuning);
  scenarios.push_back(current);
  tuning.points = predict_each(std::move(scenarios), effort);
  tuning.current = std::move(tuning.points.back());
  tuning.points.pop_back();

  tuning.best = choose(tuning.points, request);
  const Prediction& best = tuning.points[tuning.best];
  if (!best.failure.empty()) throw WouldFail("no point can run; at the first, " + best.failure);
  warn_of_rare_syncs(tuning.points[tuning.best]);
  tuning.meets_limits = excess(best, request) == 0;
  tuning.fastest = choose(tuning.points, {.max_drop_fraction = 1});
  tuning.front = pareto_front(tuning.points);
  tuning.probe = probe_for(tuning, request, effort);
  return tuning;
}

}  // namespace grposim
