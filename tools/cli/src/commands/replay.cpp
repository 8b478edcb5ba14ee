// replay: a recorded run beside its simulation, and a what-if.
#include "grposim/replay/replay.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "commands/inputs.hpp"
#include "commands/study.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/replay/watch.hpp"

namespace grposim {
namespace {

answers::Named<answers::Metric> metrics_of(std::span<const MetricComparison> compared) {
  answers::Named<answers::Metric> metrics;
  std::optional<answers::Metric> step_time;
  for (const MetricComparison& one : compared) {
    answers::Metric metric{
        .steps = one.steps, .recorded = one.recorded, .simulated_mean = one.simulated_mean, .error = one.error};
    for (const Interval& simulated : one.simulated) {
      metric.simulated.push_back(simulated.value);
      metric.low.push_back(simulated.low);
      metric.high.push_back(simulated.high);
    }
    if (one.is_step_time) step_time = metric;
    metrics.emplace_back(one.name, std::move(metric));
  }
  // One name for the step time, whatever the framework calls it.
  const std::string name = "seconds_per_step";
  if (step_time && std::ranges::count(compared, name, &MetricComparison::name) == 0)
    metrics.emplace_back(name, *step_time);
  return metrics;
}

/// A run that has changed its speed goes on at the new one.
void add_left(const Recording& recording, Scenario scenario, Call& call, answers::ReplayAnswer& answer) {
  if (call.steps_done == 0) return;
  CalibrationRequest request = calibration_request(call, {"given"});
  if (const std::int64_t since = steady_since(recording, request); since > 1 && !call.has("steps")) {
    request.first_step = since;
    scenario = calibrate({&recording, 1}, request, call.effort()).scenario;
    answer.warnings.add(
        WarningKind::log,
        fmt::format("the speed or the lengths changed at step {0}. The time still to go follows the steps since "
                    "then, and the other figures the whole log; add --steps {0}: to leave the earlier ones out",
                    since));
  }
  const Prediction rest = predict_each({rest_of_run(scenario, call.steps_done).value()}, call.effort(), false).front();
  if (rest.failure) return;
  const std::int64_t steps = stated_steps(scenario).value_or(0) - call.steps_done;
  const std::int64_t steps_seen = std::min(call.steps_done, request.last_step) - request.first_step + 1;
  const Interval left_s = scaled(pace_left_s(rest, scenario, steps_seen, call.steps_done), static_cast<double>(steps));
  answer.left = answers::Left{steps, left_s, answers::bill_of(left_s, fleet_of(rest), call.terms())};
}

Answer run_replay(Call& call) {
  const std::vector<Assignment> changes = assignments(call, "set");
  const Recording recording = std::move(read_runs(call, call.operands()).front());
  const Replay replayed = replay(recording, calibration_request(call, {"given"}), call.effort());
  const Prediction& prediction = replayed.prediction;
  const Scenario& scenario = replayed.calibration.scenario;
  note_subject(call, scenario);
  if (!replayed.calibration.timed) {
    if (call.has("report") || call.has("trace") || call.has("csv") || !changes.empty()) {
      throw InputError(recording.name + ": " + kNoClock);
    }
    answers::WorkloadAnswer workload{{}, answers::recorded_of(recording), answers::costs_of(scenario)};
    workload.warnings = scenario.warnings;
    return workload;
  }
  answers::ReplayAnswer answer;
  answer.warnings = prediction.warnings;
  note_progress(call, scenario, recording);
  // A change pays over the steps that are left, where the log shows only the start of the run.
  const bool is_whole = make_plan(scenario).model.schedule.steps == prediction.plan.model.schedule.steps;
  const bool looks_ahead = !is_whole && (call.steps_done > 0 || !changes.empty());
  const Prediction planned = looks_ahead ? predict(scenario, call.effort()) : prediction;
  if (looks_ahead) answer.planned_point = answers::point_of(planned, nullptr, call.terms());
  answer.study = study(prediction, planned, call);
  answer.findings = replayed.calibration.findings;
  answer.recorded = answers::recorded_of(recording);
  answer.metrics = metrics_of(replayed.metrics);
  add_left(recording, scenario, call, answer);
  call.traced = simulated_model(prediction);
  call.traced->training.stalls_s = replayed.as_run.training.stalls_s;
  answer.rollouts = replayed.rollouts;
  if (replayed.rollouts) {
    call.traced = replayed.as_run;
    call.traced_beside = scenario.rollouts;
  }
  if (changes.empty()) return answer;
  Scenario changed = planned.scenario;
  apply_changes(changed, changes);
  const Prediction what_if = predict(changed, call.effort());
  call.traced = simulated_model(what_if);
  call.traced_beside.reset();
  answer.warnings.add(what_if.warnings);
  answer.what_if_point = answers::point_of(what_if, &planned, call.terms());
  answer.what_if_assumes = answers::newly_assumed(planned.scenario, what_if.scenario);
  return answer;
}

}  // namespace

Command replay_command() {
  return {
      "replay",
      "RUN",
      "Does the model reproduce this run, and where did its time go? With --set: what if?",
      "grposim replay replay/examples/heavy_tail --set max_staleness=8",
      flags(
          {{kSetFlag, kGivenFlag, kPriceFlag, kReportFlag, kTraceFlag, kCsvFlag}, calibration_flags(), effort_flags()}),
      run_replay};
}

}  // namespace grposim
