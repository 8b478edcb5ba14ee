// Searches for the best settings, and says when a short run would settle the choice.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "grposim/engine/errors.hpp"
#include "search/candidates.hpp"
#include "search/choice.hpp"

namespace grposim {
namespace {

/// A rival that may be this much faster is worth a probe run.
constexpr double kWorthProbing = 0.05;

/// Splits the spread of a rival's gain into noise and doubt: only doubt about the costs repeats under new seeds.
std::optional<Probe> probe_for(const Tuning& tuning, const TuneRequest& request, const Effort& effort) {
  const Prediction& best = tuning.points[tuning.best];
  if (best.scenario.calibrated_on.empty() && !states_hardware(best.scenario)) return std::nullopt;
  std::optional<std::size_t> rival;
  double highest = kWorthProbing;
  for (std::size_t index = 0; index < tuning.points.size(); ++index) {
    const Prediction& point = tuning.points[index];
    if (index == tuning.best || !point.failure.empty() || point["drop_fraction"].low > request.max_drop_fraction)
      continue;
    if (request.max_mean_staleness && point["mean_staleness"].low > *request.max_mean_staleness) continue;
    if (request.max_staleness_steps && point["mean_staleness_steps"].low > *request.max_staleness_steps) continue;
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

/// The first lever at each of its values, with the others where a rough search put them.
std::vector<Scenario> along_first_lever(const Scenario& scenario, bool can_run, const TuneRequest& request,
                                        const Effort& effort, Tuning& tuning) {
  const std::vector<Lever> levers = open_levers(scenario, request, Trade::nothing);
  if (levers.empty()) return {};
  const Lever& lever = levers.front();
  const Scenario others = with_other_levers_set(scenario, request, effort);
  const bool holds_current = can_run && differences(scenario, others).empty();
  Axis& axis = tuning.axes.emplace_back(Axis{.key = option_key(lever.key)});
  std::vector<Scenario> points;
  for (const double value : values_to_search(lever)) {
    if (value == lever.automatic) tuning.automatic = points.size();
    const bool is_current = can_run && value == lever.current;
    if (is_current && holds_current) tuning.unchanged = points.size();
    axis.values.push_back(to_text(value));
    // Left as it is, since it may be automatic or in doubt.
    points.push_back(is_current ? others : with_lever(others, lever.key, value));
  }
  if (can_run && !holds_current) tuning.off_axis = points.size();
  return points;
}

std::vector<Scenario> candidates(const Scenario& scenario, const TuneRequest& request, const Effort& effort,
                                 Tuning& tuning) {
  const bool can_run = tuning.current.failure.empty();
  if (!request.axes.empty() && !request.gpus) {
    tuning.axes = request.axes;
    std::vector<Scenario> points = expand(scenario, tuning.axes);
    for (Axis& axis : tuning.axes) axis.key = full_key(points.front(), axis.key, "--vary");
    return points;
  }
  const bool is_wide = request.gpus || request.max_staleness_steps;
  std::vector<Scenario> points =
      is_wide ? shortlist(scenario, request, effort) : along_first_lever(scenario, can_run, request, effort, tuning);
  const bool may_stay =
      request.axes.empty() && (!request.gpus || *request.gpus == tuning.current.plan.deployment.gpus());
  if (!tuning.unchanged && ((can_run && may_stay) || points.empty())) {
    if (is_wide) std::erase_if(points, [&](const Scenario& point) { return differences(scenario, point).empty(); });
    tuning.unchanged = points.size();
    points.push_back(scenario);
  }
  return points;
}

/// Where a limit stops the ladder between two rungs and the higher is faster, the value between them is tried too.
void try_between_rungs(const TuneRequest& request, const Effort& effort, Tuning& tuning) {
  const std::size_t next = tuning.best + 1;
  if (!request.axes.empty() || tuning.axes.empty() || next >= tuning.axes.front().values.size()) return;
  const Prediction& best = tuning.points[tuning.best];
  if (excess(best, request) > 0 || excess(tuning.points[next], request) == 0 || !tuning.points[next].failure.empty() ||
      throughput_gain(best, tuning.points[next]).value < kLeastGain)
    return;
  Axis& axis = tuning.axes.front();
  const double low = std::stod(axis.values[tuning.best]);
  const double value = std::floor(std::midpoint(low, std::stod(axis.values[next])));
  if (value <= low) return;
  Prediction between = std::move(predict_each({with_lever(best.scenario, axis.key, value)}, effort).front());
  tuning.points.insert(tuning.points.begin() + static_cast<std::ptrdiff_t>(next), std::move(between));
  axis.values.insert(axis.values.begin() + static_cast<std::ptrdiff_t>(next), to_text(value));
  for (std::optional<std::size_t>* index : {&tuning.automatic, &tuning.unchanged, &tuning.off_axis}) {
    if (*index >= next) ++**index;
  }
  tuning.best =
      tuning.unchanged ? choose_or_keep(tuning.points, *tuning.unchanged, request) : choose(tuning.points, request);
}

}  // namespace

Tuning tune(const Scenario& scenario, const TuneRequest& request, const Effort& effort) {
  Tuning tuning{.current = std::move(predict_each({scenario}, effort).front())};
  tuning.points = predict_each(candidates(scenario, request, effort, tuning), effort);
  const bool is_trusted = scenario.clock_error == 0;
  if (!tuning.unchanged) {
    tuning.best = choose(tuning.points, request);
  } else {
    tuning.points[*tuning.unchanged] = tuning.current;
    tuning.best = is_trusted ? choose_or_keep(tuning.points, *tuning.unchanged, request) : *tuning.unchanged;
  }
  if (is_trusted) try_between_rungs(request, effort, tuning);
  const Prediction& best = tuning.points[tuning.best];
  if (!best.failure.empty()) throw WouldFail("no point can run; at the first, " + best.failure);
  tuning.meets_limits = excess(best, request) == 0;
  tuning.fastest = choose(tuning.points, {.max_drop_fraction = 1});
  tuning.front = pareto_front(tuning.points);
  if (is_trusted) tuning.probe = probe_for(tuning, request, effort);
  return tuning;
}

}  // namespace grposim
