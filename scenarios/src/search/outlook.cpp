// Looks at parts of a run by holding or shifting the course of its lengths.
#include <algorithm>
#include <cmath>

#include "costs/length_course.hpp"
#include "grposim/scenarios/course.hpp"
#include "search/race.hpp"
#include "search/space.hpp"

namespace grposim {
namespace {

constexpr std::int64_t kOutlookPieces = 4;
/// A stage leads clearly where halving it gains this much more than halving any other.
constexpr double kClearLead = 0.03;
constexpr std::size_t kLateRepeats = 8;
/// Late settings are looked for within this factor of the chosen one.
constexpr double kWidestLateFactor = 3;
/// Steps enough for a steady pace.
constexpr std::int64_t kLeastStepsLeft = 12;
/// A real run's pace wanders: the variance of its log grows by the square of this for each factor of e by which the run
/// outlasts its log. It is fitted to public runs, from their first half, quarter and sixteenth.
constexpr double kDriftSigma = 0.13;

Scenario held_at(Scenario scenario, std::int64_t step) {
  put(scenario, key_of(Cost::course_held_at_step), {.value = static_cast<double>(step)});
  return scenario;
}

bool lengths_change(const Prediction& prediction) {
  return !prediction.failure && prediction.plan.model.workload.length_course.knots.size() > 1;
}

double lead_of(const Prediction& point, Stage stage, Stage rival) {
  return point.gain_if_twice_as_fast.at(static_cast<std::size_t>(stage)) -
         point.gain_if_twice_as_fast.at(static_cast<std::size_t>(rival));
}

/// A stage hands over only to one that clearly leads it, so that a near tie does not flip to and fro.
std::vector<Handover> handovers_of(std::span<const Prediction> predictions, std::span<const CoursePoint> points) {
  std::vector<Handover> found;
  for (std::size_t index = 1, since = 0; index < points.size(); ++index) {
    const Stage from = points[since].bottleneck;
    const Stage to = points[index].bottleneck;
    const double lead_before = lead_of(predictions[since], from, to);
    const double lead_after = lead_of(predictions[index], to, from);
    if (from != to && lead_after < kClearLead) continue;
    if (from != to && lead_before > 0) {
      const double step = std::lerp(static_cast<double>(points[since].step), static_cast<double>(points[index].step),
                                    lead_before / (lead_before + lead_after));
      found.push_back({std::llround(step), from, to});
    }
    since = index;
  }
  return found;
}

/// The course with every step moved earlier by this many, for a run that starts part of the way through.
void shift_course(Scenario& scenario, std::int64_t run_steps, double by_steps) {
  std::vector<double> steps;
  for (const Polyline::Knot& knot : stated_course(scenario, run_steps).knots) steps.push_back(knot.x - by_steps);
  if (!steps.empty()) put(scenario, key_of(Cost::course_steps), {.value = steps});
}

}  // namespace

Outlook outlook(const Prediction& prediction, const Effort& effort) {
  if (!lengths_change(prediction)) return {};
  const Model& model = prediction.plan.model;
  const Scenario central = with_central_costs(prediction.scenario);
  std::vector<std::int64_t> steps;
  for (std::int64_t piece = 0; piece <= kOutlookPieces; ++piece)
    steps.push_back(std::max<std::int64_t>(1, model.schedule.steps * piece / kOutlookPieces));
  steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  std::vector<Scenario> held;
  held.reserve(steps.size());
  for (const std::int64_t step : steps) held.push_back(held_at(central, step));
  Effort brief = effort;
  brief.repeats = 2;
  std::vector<Prediction> predictions = predict_each(std::move(held), brief);
  Outlook result;
  for (std::size_t index = 0; index < steps.size() && !predictions[index].failure; ++index) {
    const Prediction& point = predictions[index];
    result.points.push_back(
        {steps[index],
         mean_turn_tokens(model.workload, model.workload.length_course.at(static_cast<double>(steps[index] - 1))),
         point["seconds_per_step"].value, point["drop_fraction"].value, point.bottleneck});
  }
  result.handovers = handovers_of(predictions, result.points);
  return result;
}

std::optional<LateChange> better_late(const Prediction& chosen, const TuneRequest& request, const Effort& effort) {
  if (!lengths_change(chosen) || !bears_advice(chosen.scenario)) return std::nullopt;
  const std::int64_t steps = chosen.plan.model.schedule.steps;
  const Scenario late = held_at(chosen.scenario, steps - steps / 8);
  const std::vector<Lever> levers = open_levers(late, request);
  if (levers.empty()) return std::nullopt;
  const Lever& lever = levers.front();
  std::vector<Scenario> trials = {late};
  for (const double value : lever.values) {
    const bool is_near = value <= kWidestLateFactor * lever.current && kWidestLateFactor * value >= lever.current;
    if (is_near && value != lever.current) trials.push_back(with_lever(late, lever.key, value));
  }
  if (trials.size() == 1) return std::nullopt;
  Simulations simulations(effort);
  const std::vector<std::size_t> points = simulations.points_for(std::move(trials));
  const std::size_t place = race(simulations, points, 0, request, kLateRepeats);
  const Prediction& kept = simulations[points.front()];
  const Prediction& best = simulations[points[place]];
  if (place == 0 || kept.failure) return std::nullopt;
  return LateChange{steps - steps / 4 + 1, differences(kept.scenario, best.scenario), throughput_gain(kept, best),
                    kept["drop_fraction"].value, best["drop_fraction"].value};
}

Scenario start_of_run(const Scenario& scenario, std::int64_t steps) {
  Scenario start = with_run_length(scenario, steps);
  shift_course(start, make_plan(scenario).model.schedule.steps, 0);
  return start;
}

std::optional<std::int64_t> stated_steps(const Scenario& scenario) {
  const Plan plan = make_plan(scenario);
  if (run_length_of(scenario, plan) != RunLength::stated) return std::nullopt;
  return plan.model.schedule.steps;
}

std::optional<Scenario> rest_of_run(const Scenario& scenario, std::int64_t steps_done) {
  const std::int64_t steps_left = stated_steps(scenario).value_or(0) - steps_done;
  if (steps_left <= 0) return std::nullopt;
  // The run is already up to speed, so a lead-in takes the quarter that a prediction leaves out.
  const std::int64_t lead_in_steps = std::max(steps_left, kLeastStepsLeft) / 3;
  Scenario rest = with_run_length(scenario, lead_in_steps + std::max(steps_left, kLeastStepsLeft));
  rest.rollouts.reset();  // Those are the past.
  shift_course(rest, steps_done + steps_left, static_cast<double>(steps_done - lead_in_steps));
  return rest;
}

Interval pace_left_s(const Prediction& rest, const Scenario& scenario, std::int64_t steps_seen,
                     std::int64_t steps_done) {
  const auto steps_left = static_cast<double>(make_plan(scenario).model.schedule.steps - steps_done);
  const double drift = kZ90 * kDriftSigma * std::sqrt(std::log1p(steps_left / static_cast<double>(steps_seen)));
  const auto [value, low, high] = rest["seconds_per_step"];
  return {value, value / std::exp(std::hypot(std::log(value / low), drift)),
          value * std::exp(std::hypot(std::log(high / value), drift))};
}

}  // namespace grposim
