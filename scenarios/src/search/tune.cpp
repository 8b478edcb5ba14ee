// Searches for the best settings, and says when a short run would settle the choice.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "frameworks/keys.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/launch.hpp"
#include "search/arrangement.hpp"
#include "search/choice.hpp"
#include "search/knobs.hpp"
#include "search/planner.hpp"
#include "search/race.hpp"
#include "search/tuner.hpp"

namespace grposim {
namespace {

/// A rival that may be this much faster is worth a probe run.
constexpr double kWorthProbing = 0.05;
/// Cost sets enough to show how a rival's gain varies, and those of them that show how much of that is noise.
constexpr std::size_t kRivalRepeats = 16;
constexpr std::size_t kReseededRepeats = 8;

/// The point that may beat the best by the most, if that is worth a probe run.
std::optional<std::size_t> rival_of(std::span<const Prediction> points, std::size_t best, const TuneRequest& request) {
  const Scenario& scenario = points[best].scenario;
  if (scenario.calibrated_on.empty() && !states_hardware(scenario)) return std::nullopt;
  std::optional<std::size_t> rival;
  double highest = kWorthProbing;
  for (std::size_t index = 0; index < points.size(); ++index) {
    const Prediction& point = points[index];
    if (index == best || point.failure || point["drop_fraction"].low > request.max_drop_fraction) continue;
    if (point.memory && !point.memory->is_safe()) continue;
    if (request.max_mean_staleness && point["mean_staleness"].low > *request.max_mean_staleness) continue;
    if (request.max_staleness_steps && point["mean_staleness_steps"].low > *request.max_staleness_steps) continue;
    const std::vector<double> gains = paired_log_gains(points[best], point);
    const double upper = mean_of(gains) + 1.28 * deviation_of(gains);
    if (upper > highest) std::tie(highest, rival) = std::pair(upper, index);
  }
  return rival;
}

/// Splits the spread of a rival's gain into noise and doubt: only doubt about the costs repeats under new seeds.
std::optional<Probe> probe_for(const Tuning& tuning, const TuneRequest& request, const Effort& effort) {
  const Prediction& best = tuning.points[tuning.best];
  const std::optional<std::size_t> rival = rival_of(tuning.points, tuning.best, request);
  if (!rival) return std::nullopt;

  Effort reseeded = effort;
  reseeded.seed = ~effort.seed;
  reseeded.repeats =
      static_cast<int>(std::min({best.runs.size(), tuning.points[*rival].runs.size(), kReseededRepeats}));
  const std::vector<Prediction> again = predict_each({best.scenario, tuning.points[*rival].scenario}, reseeded, false);
  const std::vector<double> gains = paired_log_gains(best, tuning.points[*rival]);
  std::vector<double> shifts = paired_log_gains(again[0], again[1]);
  // A repeat that died would put the two out of step.
  if (std::ssize(shifts) != reseeded.repeats ||
      gains.size() != std::min(best.runs.size(), tuning.points[*rival].runs.size()))
    return std::nullopt;
  std::ranges::transform(shifts, gains, shifts.begin(), std::minus());
  const double noise_variance = covariance_of(shifts, shifts) / 2;
  const double doubt_variance = std::max(0.0, covariance_of(gains, gains) - noise_variance);
  const double upper = mean_of(gains) + 1.28 * std::sqrt(doubt_variance);
  if (upper < kWorthProbing || doubt_variance < 0.02 * 0.02) return std::nullopt;

  // Long enough for the probe's own noise to be half the doubt.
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

/// The first lever at each of its values, with all else where the rough search put it.
std::vector<Scenario> along_first_lever(const Scenario& scenario, const TuneRequest& request, const Effort& effort,
                                        Tuning& tuning) {
  Shortlist listed = plan_run(Space(scenario, request), effort);
  tuning.had_choices = listed.had_choices;
  Scenario others = std::move(listed.scenarios.front());
  std::vector<Lever> levers = open_levers(others, request);
  if (levers.empty()) return differences(scenario, others).empty() ? std::vector<Scenario>() : std::vector{others};
  const std::string key = option_key(levers.front().key);
  const Scenario rough_best = others;
  others.settings.erase(key);
  if (scenario.settings.contains(key)) others.settings[key] = scenario.settings.at(key);
  const bool can_run = !tuning.current.failure && plan_if_it_runs(others);
  const Lever lever = open_levers(can_run || tuning.current.failure ? others : rough_best, request).front();
  const bool holds_current = can_run && differences(scenario, others).empty();
  Axis& axis = tuning.axes.emplace_back(Axis{.key = key});
  std::vector<Scenario> points;
  for (const double value : values_to_search(lever)) {
    if (value == lever.automatic) tuning.automatic = points.size();
    const bool is_current = can_run && value == lever.current;
    if (is_current && holds_current) tuning.unchanged = points.size();
    axis.values.push_back(to_text(value));
    // Left as it is, since it may be automatic or in doubt.
    points.push_back(is_current ? holds_current ? scenario : others : with_lever(others, lever.key, value));
  }
  if (!tuning.current.failure && !holds_current) tuning.off_axis = points.size();
  return points;
}

void make_launchable(Scenario& scenario, const TuneRequest& request) {
  const std::vector<Assignment> missing = missing_for_launch(scenario);
  for (const Assignment& needed : missing) {
    if (std::ranges::count(request.pinned, full_key(scenario, needed.key, needed.where)) == 0) continue;
    throw InputError(fmt::format("{} starts only with {}={}, or with a size for its micro-batches; set one of the two",
                                 scenario.framework, needed.key, needed.text));
  }
  apply_changes(scenario, missing);
}

/// A pinned degree of parallelism may need more GPUs than the start has, and so holds only on those to plan for.
Scenario with_room_for_pins(const Scenario& start, const TuneRequest& request) {
  if (!request.gpus || plan_if_it_runs(start)) return start;
  Scenario undivided = start;
  std::map<std::string, Setting> degrees;
  for (const std::string& key : request.pinned) {
    if (!is_degree_of_parallelism(start, key)) continue;
    degrees[key] = std::exchange(undivided.settings.at(key), {.value = 1.0});
  }
  if (degrees.empty() || !plan_if_it_runs(undivided)) return start;
  const Space space(undivided, {});
  for (const Layout& layout : space.layouts(*request.gpus)) {
    std::optional<Candidate> laid_out = space.realise({layout});
    if (!laid_out) continue;
    for (const auto& [key, setting] : degrees) put(laid_out->scenario, key, setting);
    if (plan_if_it_runs(laid_out->scenario)) return laid_out->scenario;
  }
  return start;
}

std::vector<Scenario> widely(const Scenario& scenario, TuneRequest request, const Effort& effort) {
  if (request.gpus && (*request.gpus < 1 || *request.gpus > kMostGpus))
    throw InputError(fmt::format("--gpus must be from 1 to {}", kMostGpus));
  for (const Axis& axis : request.axes) request.pinned.push_back(full_key(scenario, axis.key, "--vary"));
  std::vector<Scenario> points;
  for (Scenario& start : expand(scenario, request.axes)) {
    start = with_room_for_pins(start, request);
    // A plan is held to what its script will have.
    if (start.calibrated_on.empty() && states_hardware(start)) make_launchable(start, request);
    std::ranges::move(plan_run(Space(start, request), effort).scenarios, std::back_inserter(points));
  }
  return points;
}

std::vector<Scenario> candidates(const Scenario& scenario, const Scenario& start, const TuneRequest& request,
                                 const Effort& effort, Tuning& tuning) {
  if (!request.axes.empty() && !request.gpus) {
    tuning.axes = request.axes;
    std::vector<Scenario> points = expand(start, tuning.axes);
    for (Axis& axis : tuning.axes) axis.key = full_key(points.front(), axis.key, "--vary");
    return points;
  }
  std::vector<Scenario> points =
      is_wide(request) ? widely(start, request, effort) : along_first_lever(start, request, effort, tuning);
  const bool may_stay = request.axes.empty() && differences(scenario, start).empty() &&
                        (!request.gpus || *request.gpus == tuning.current.plan.deployment.gpus());
  if (!tuning.unchanged && ((!tuning.current.failure && may_stay) || points.empty())) {
    if (is_wide(request))
      std::erase_if(points, [&](const Scenario& point) { return differences(scenario, point).empty(); });
    tuning.unchanged = points.size();
    points.push_back(scenario);
  }
  return points;
}

/// More GPUs, by doubling, or an adapter on the same ones.
WouldFit what_would_fit(const Prediction& nearest, const TuneRequest& request, const Effort& effort) {
  constexpr std::int64_t kMostFactor = 16;
  const auto fits_on = [&](const Scenario& scenario, std::int64_t gpus) {
    const Space space(scenario, {.pinned = request.pinned});
    const Arrangements arranged = arrange(space, space.layouts(gpus), effort);
    return arranged.fits && !arranged.candidates.empty();
  };
  const std::int64_t gpus = nearest.plan.deployment.gpus();
  Scenario adapted = nearest.scenario;
  put(adapted, key_of(Cost::lora), {.value = true});
  WouldFit found{.with_lora = !nearest.plan.deployment.lora && fits_on(adapted, gpus)};
  for (std::int64_t more = 2 * gpus; !found.gpus && more <= std::min(kMostGpus, kMostFactor * gpus); more *= 2) {
    if (fits_on(nearest.scenario, more)) found.gpus = more;
  }
  return found;
}

/// Where a limit stops the ladder between two rungs and the higher may be faster, the value between them joins the
/// points.
bool add_between_rungs(const TuneRequest& request, Simulations& simulations, std::vector<std::size_t>& points,
                       Tuning& tuning) {
  const std::size_t next = tuning.best + 1;
  if (!request.axes.empty() || tuning.axes.empty() || next >= tuning.axes.front().values.size()) return false;
  const Prediction& best = simulations[points[tuning.best]];
  const Prediction& higher = simulations[points[next]];
  if (excess(best, request) > 0 || excess(higher, request) == 0 || higher.failure ||
      (throughput_gain(best, higher).value < kLeastGain && !may_gain_clearly(best, higher)))
    return false;
  Axis& axis = tuning.axes.front();
  const double low = std::stod(axis.values[tuning.best]);
  const double value = std::floor(std::midpoint(low, std::stod(axis.values[next])));
  if (value <= low) return false;
  // A rung that a few cost sets put just outside may yet be inside.
  if (excess(higher, request) < kNearExcess) simulations.extend({&points[next], 1}, kRivalRepeats);
  points.insert(points.begin() + static_cast<std::ptrdiff_t>(next),
                simulations.add(with_lever(best.scenario, axis.key, value)));
  axis.values.insert(axis.values.begin() + static_cast<std::ptrdiff_t>(next), to_text(value));
  for (std::optional<std::size_t>* index : {&tuning.automatic, &tuning.unchanged, &tuning.off_axis}) {
    if (*index >= next) ++**index;
  }
  return true;
}

/// Sets `best`, from as many cost sets as the choice and the search for its rival need.
void find_best(const TuneRequest& request, Simulations& simulations, std::vector<std::size_t>& points, Tuning& tuning) {
  // Points that the user named, or a number of repeats, are simulated as asked.
  const bool is_exhaustive = (!request.axes.empty() && !request.gpus) || simulations.effort().repeats > 0;
  const auto decide = [&] {
    if (is_exhaustive) simulations.extend(points);
    tuning.best = race(simulations, points, tuning.unchanged, request);
  };
  decide();
  if (!bears_advice(tuning.current.scenario)) {
    tuning.best = tuning.unchanged.value_or(tuning.best);
    return;
  }
  for (int halving = 0; halving < kMostHalvings && add_between_rungs(request, simulations, points, tuning); ++halving)
    decide();
  while (const std::optional<std::size_t> rival = rival_of(simulations.predictions(points), tuning.best, request)) {
    const std::size_t point = points[*rival];
    if (simulations.is_complete(point) || simulations.repeats(point) >= kRivalRepeats) return;
    simulations.extend({&point, 1}, 2 * simulations.repeats(point));
    decide();
  }
}

Reason reason_for_best(const Tuning& tuning, const TuneRequest& request) {
  if (tuning.current.scenario.clock_error != 0) return Reason::missed_clock;
  if (!bears_advice(tuning.current.scenario)) return Reason::unknown_batch;
  if (!is_current(tuning, tuning.best)) return reason_to_change(tuning.current, tuning.points[tuning.best], request);
  return tuning.points.size() > 1 || tuning.had_choices ? Reason::no_clear_gain : Reason::nothing_to_tune;
}

bool limits_cost_speed(const Tuning& tuning, const TuneRequest& request) {
  const Prediction& fastest = tuning.points[tuning.fastest];
  return excess_over_limits(fastest, request) > 0 && !is_current(tuning, tuning.fastest) &&
         fastest["tokens_per_second"].value > (1 + kLeastGain) * tuning.points[tuning.best]["tokens_per_second"].value;
}

}  // namespace

bool is_current(const Tuning& tuning, std::size_t point) {
  const Prediction& current = tuning.current;
  const Scenario& scenario = tuning.points[point].scenario;
  if (differences(current.scenario, scenario).empty()) return true;
  // A search that has the current settings among its points has them as they are.
  if (tuning.unchanged || tuning.axes.size() != 1 || current.failure) return false;
  const std::string& key = tuning.axes.front().key;
  return std::ranges::any_of(current.plan.levers, [&](const Lever& lever) {
    return option_key(lever.key) == key && value_of(scenario, key) == Value(lever.current);
  });
}

Tuner::Tuner(Scenario scenario, const Effort& effort, std::size_t most_repeats)
    : scenario_(std::move(scenario)), simulations_(effort, most_repeats) {
  const std::size_t current = simulations_.add(scenario_);
  simulations_.extend({&current, 1});
  throw_if_refused(simulations_[current]);
}

Tuner::Outcome Tuner::search(const Scenario& start, const TuneRequest& request, bool are_in_use) {
  for (const Axis& axis : request.axes) {
    const std::string key = full_key(start, axis.key, "--vary");
    if (is_simulated(start, key)) continue;
    throw InputError(
        fmt::format("--vary: {}, so grposim cannot tell which value is best", why_not_simulated(start, key)));
  }
  Tuning tuning{.current = current()};
  std::vector<std::size_t> points =
      simulations_.points_for(candidates(scenario_, start, request, simulations_.effort(), tuning));
  if (!are_in_use) tuning.unchanged.reset();
  find_best(request, simulations_, points, tuning);
  const Prediction& best = simulations_[points[tuning.best]];
  throw_if_refused(best);
  if (best.failure) throw WouldFail("no point can run; at the first, " + best.failure->text);
  return {std::move(tuning), std::move(points), best};
}

Prediction Tuner::diagnosed(const Outcome& outcome) {
  const std::size_t best = outcome.points[outcome.tuning.best];
  simulations_.diagnose({&best, 1});
  return simulations_[best];
}

Tuning Tuner::explain(Outcome outcome, const TuneRequest& request) {
  constexpr std::size_t kCurrent = 0;
  Tuning& tuning = outcome.tuning;
  simulations_.diagnose({&kCurrent, 1});
  simulations_.diagnose(outcome.points);
  tuning.current = current();
  tuning.points = standings(simulations_, outcome.points);
  const Prediction& best = tuning.points[tuning.best];
  tuning.meets_limits = excess_over_limits(best, request) == 0;
  if (best.memory && !best.memory->is_safe()) tuning.would_fit = what_would_fit(best, request, simulations_.effort());
  tuning.fastest = choose(tuning.points, {.max_drop_fraction = 1});
  tuning.front = pareto_front(tuning.points);
  tuning.reason = reason_for_best(tuning, request);
  if (!bears_advice(scenario_)) return tuning;
  tuning.limits_cost_speed = limits_cost_speed(tuning, request);
  tuning.probe = probe_for(tuning, request, simulations_.effort());
  return tuning;
}

Tuning tune(const Scenario& scenario, const TuneRequest& request, const Effort& effort) {
  Tuner tuner(scenario, effort);
  return tuner.explain(tuner.search(scenario, request), request);
}

}  // namespace grposim
