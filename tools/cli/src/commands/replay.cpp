// replay: a recorded run beside its simulation, and a what-if.
#include "grposim/replay/replay.hpp"

#include "commands/course_documents.hpp"
#include "commands/documents.hpp"
#include "commands/inputs.hpp"
#include "grposim/engine/errors.hpp"

namespace grposim {
namespace {

void run_replay(Call& call, Json& document) {
  const std::vector<Assignment> changes = assignments(call, "set");
  const Recording recording = std::move(read_runs(call, call.operands()).front());
  const Replay replayed = replay(recording, calibration_request(call, {"given"}), call.effort());
  const Prediction& prediction = replayed.prediction;
  note_subject(call, replayed.calibration.scenario);
  document["recorded"] = recording_json(recording);
  if (!replayed.calibration.timed) {
    const Scenario& workload = replayed.calibration.scenario;
    if (call.has("report") || call.has("trace") || call.has("csv") || !changes.empty()) {
      throw InputError(recording.name + ": " + kNoClock);
    }
    add_warnings(document, workload.warnings);
    document.update(
        {{"summary", nullptr}, {"bottleneck", nullptr}, {"metrics", Json::object()}, {"costs", costs_json(workload)}});
    return;
  }
  add_details(document, prediction, call);
  call.traced->training.stalls_s = replayed.calibration.runs.front().stalls_s;
  document["metrics"] = metrics_json(replayed.metrics);
  // One name for the step time, whatever the framework calls it.
  for (const MetricComparison& metric : replayed.metrics) {
    if (metric.is_step_time) document["metrics"]["seconds_per_step"] = Json(document["metrics"][metric.name]);
  }
  document["findings"] = findings_json(replayed.calibration.findings);
  add_time_left(document, replayed.calibration.scenario, recording, call);
  add_advice(document, prediction, call);
  if (changes.empty()) return;

  Scenario changed = prediction.scenario;
  apply_changes(changed, changes);
  const Prediction what_if = predict(changed, call.effort());
  add_warnings(document, what_if.warnings);
  const Json point = point_json(what_if, &prediction, call);
  document["what_if"] = point["summary"];
  document["what_if_point"] = point;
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
