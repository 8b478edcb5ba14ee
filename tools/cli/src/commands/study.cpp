// Simulates a prediction's series, its course and the changes that would help it.
#include "commands/study.hpp"

#include "grposim/engine/simulate.hpp"

namespace grposim {
namespace {

std::optional<answers::Series> simulated_series(const Prediction& prediction, const Effort& effort) {
  const Model& whole = prediction.plan.model;
  const Model model = simulated_model(prediction);
  // A shortened run is the start of the whole one, unless it passes through the whole course of the lengths.
  const double pace = whole.workload.length_course.empty() && !whole.workload.source
                          ? 1
                          : static_cast<double>(whole.schedule.steps) / static_cast<double>(prediction.steps_simulated);
  try {
    return answers::series_of(simulate(model, repeat_options(model, effort, 0)).steps, pace);
  } catch (const Stuck&) {
    return std::nullopt;  // The prediction has warned of it.
  } catch (const InputError&) {
    return std::nullopt;  // Only the series is lost: the prediction's own repeats stayed within the simulator's limits.
  }
}

std::optional<answers::Course> simulated_course(const Prediction& prediction, const Effort& effort) {
  answers::Course course{outlook(prediction, effort)};
  if (course.points.empty()) return std::nullopt;
  const Setting* steps = find_cost(prediction.scenario, Cost::course_steps);
  if (steps != nullptr && steps->origin == Origin::measured)
    course.logged_until_step = std::get<std::vector<double>>(steps->value).back();
  constexpr double kMostlyLogged = 0.85;
  const auto* fraction = std::get_if<double>(&cost_value(prediction.scenario, Cost::course_continued_fraction));
  if (course.logged_until_step.value_or(HUGE_VAL) < kMostlyLogged * static_cast<double>(course.points.back().step))
    course.continued_fraction = fraction != nullptr ? *fraction : 0;
  return course;
}

}  // namespace

answers::Study details_of(const Prediction& prediction, const Call& call) {
  answers::Study found{answers::point_of(prediction, nullptr, call.terms())};
  if (found.failure) return found;
  found.gain_if_twice_as_fast = answers::by_stage(prediction.gain_if_twice_as_fast);
  found.steps_simulated = prediction.steps_simulated;
  found.time_per_step = answers::time_per_step_of(prediction);
  found.flow_per_step = answers::flow_per_step_of(prediction.per_step);
  found.histograms = answers::histograms_of(prediction);
  found.series = simulated_series(prediction, call.effort());
  if (!prediction.plan.model.workload.data_sets.empty()) found.data_sets = answers::mix_of(prediction);
  found.course = simulated_course(prediction, call.effort());
  found.costs = answers::costs_of(prediction.scenario);
  return found;
}

std::vector<answers::Offer> offers_of(const Prediction& base, std::span<const Advice> advice, const Call& call) {
  std::vector<answers::Offer> offers;
  for (const Advice& one : advice) {
    Scenario named = base.scenario;
    // Another framework's keys follow its name.
    if (!one.changes.empty() && one.changes.front().first == "framework")
      named.framework = std::get<std::string>(one.changes.front().second);
    offers.push_back({one, answers::changes_of(named, one.changes),
                      answers::saving_of(base, one.wall_time_s, one.fleet, call.terms())});
  }
  return offers;
}

answers::Study study(const Prediction& prediction, const Prediction& planned, const Call& call) {
  answers::Study found = details_of(prediction, call);
  if (found.failure) return found;
  found.agent = agent_use(prediction, call.effort());
  found.advice = offers_of(planned, advise(planned, call.effort()), call);
  return found;
}

}  // namespace grposim
