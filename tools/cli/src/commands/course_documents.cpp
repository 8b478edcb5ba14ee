// Writes a run's course, its mix, its time left and its difference from another run as JSON.
#include "commands/course_documents.hpp"

#include "commands/documents.hpp"
#include "grposim/scenarios/course.hpp"

namespace grposim {
namespace {

Json data_sets_json(const Prediction& prediction) {
  const std::vector<DataSet> sets = data_sets_of(prediction.plan.model.workload);
  DataSetCounts all;
  for (const DataSetCounts& counts : prediction.data_sets) all += counts;
  const auto share = [](double part, double whole) { return whole > 0 ? Json(part / whole) : Json(); };
  Json list = Json::array();
  for (std::size_t index = 0; index < sets.size(); ++index) {
    const DataSetCounts& counts = prediction.data_sets.at(index);
    list.push_back({{"name", sets[index].name},
                    {"share", sets[index].share},
                    {"trained_share", share(counts.trained_samples, all.trained_samples)},
                    {"trained_token_share", share(counts.trained_tokens, all.trained_tokens)},
                    {"drop_fraction", share(counts.dropped_samples, counts.dropped_samples + counts.trained_samples)},
                    {"mean_trained_length", share(counts.trained_tokens, counts.trained_samples)}});
  }
  return list;
}

}  // namespace

void add_workload_details(Json& document, const Prediction& prediction, const Call& call) {
  if (!prediction.plan.model.workload.data_sets.empty()) document["data_sets"] = data_sets_json(prediction);
  const Outlook seen = outlook(prediction, call.effort());
  if (seen.points.empty()) return;
  Json& course = document["course"] = {{"points", Json::array()}, {"handovers", Json::array()}};
  for (const CoursePoint& point : seen.points) {
    course["points"].push_back({{"step", point.step},
                                {"mean_tokens", point.mean_tokens},
                                {"seconds_per_step", point.seconds_per_step},
                                {"drop_fraction", point.drop_fraction},
                                {"bottleneck", name_of(point.bottleneck)}});
  }
  for (const Handover& handover : seen.handovers) {
    course["handovers"].push_back(
        {{"step", handover.step}, {"from", name_of(handover.from)}, {"to", name_of(handover.to)}});
  }
  const Setting* steps = find_cost(prediction.scenario, Cost::course_steps);
  if (steps != nullptr && steps->origin == Origin::measured)
    course["logged_until_step"] = std::get<std::vector<double>>(steps->value).back();
}

void add_late_change(Json& document, const Prediction& chosen, const TuneRequest& request, const Call& call) {
  const std::optional<LateChange> late = better_late(chosen, request, call.effort());
  if (!late) return;
  document["late"] = {{"from_step", late->from_step},
                      {"changes", changes_json(chosen.scenario, late->changes)},
                      {"gain", json_of(late->gain)},
                      {"drop_fraction_before", late->drop_fraction_before},
                      {"drop_fraction", late->drop_fraction}};
}

void add_time_left(Json& document, const Scenario& scenario, const Recording& recording, const Call& call) {
  const std::int64_t steps_done = recording.steps.back().number;
  const Plan plan = make_plan(scenario);
  // A finished run's last steps are in no row, if they are fewer than a row covers.
  if (plan.model.schedule.steps - steps_done < recording.steps.back().span) return;
  const std::optional<Interval> left_s = time_left_s(scenario, steps_done, call.effort());
  if (!left_s) return;
  document["left"] = {{"steps", plan.model.schedule.steps - steps_done}, {"wall_time_s", json_of(*left_s)}};
  add_bill(document["left"], *left_s, plan.deployment.gpus(), call);
}

void add_difference(Json& document, const ComparedRun& first, const ComparedRun& second, const Call& call) {
  const std::optional<RunDifference> difference = explain_difference(first, second, call.effort());
  if (!difference) return;
  const double change_s = difference->second_step_s - difference->first_step_s;
  // Shares of next to nothing would be huge and mean nothing.
  const bool has_shares = std::abs(change_s) > 0.02 * difference->first_step_s;
  const auto share = [&](double seconds) { return has_shares ? Json(seconds / change_s) : Json(); };
  Json& json = document["difference"] = {{"runs", Json::array({first.recording.name, second.recording.name})},
                                         {"seconds_per_step", {difference->first_step_s, difference->second_step_s}},
                                         {"causes", Json::array()},
                                         {"options", Json::array()},
                                         {"other_options", difference->other_options}};
  for (const Cause& cause : difference->causes) {
    static constexpr std::array kUnits = {"tokens", "samples", "seconds_per_token", "seconds_per_step"};
    json["causes"].push_back({{"name", cause.name},
                              {"unit", kUnits.at(static_cast<std::size_t>(cause.unit))},
                              {"first", cause.first},
                              {"second", cause.second},
                              {"seconds", cause.seconds},
                              {"share", share(cause.seconds)}});
  }
  for (const ChangedOption& option : difference->options) {
    json["options"].push_back({{"key", option.key},
                               {"first", option.first},
                               {"second", option.second},
                               {"simulated_seconds", option.seconds ? json_of(*option.seconds) : Json()},
                               {"share", option.seconds ? share(option.seconds->value) : Json()}});
  }
}

}  // namespace grposim
