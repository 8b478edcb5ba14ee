// tune: the settings to launch with.
#include "commands/documents.hpp"
#include "commands/inputs.hpp"

namespace grposim {
namespace {

void run_tune(Call& call, Json& document) {
  TuneRequest request{.axes = axes(call),
                      .gpus = call.integer("gpus", 2, 4096),
                      .max_mean_staleness = call.number("max-mean-staleness", 0, 1e9)};
  request.max_drop_fraction = call.number("max-drop-fraction", 0, 1).value_or(request.max_drop_fraction);
  const Loaded loaded = load(call, call.operands());
  const Tuning tuning = tune(loaded.scenario, request, call.effort());
  const Prediction& best = tuning.points[tuning.best];

  document["name"] = loaded.scenario.name;
  document["limits"] = {{"max_drop_fraction", request.max_drop_fraction},
                        {"max_mean_staleness", or_null(request.max_mean_staleness)},
                        {"met", tuning.meets_limits}};
  add_points(document, tuning.points, {}, tuning.axes, tuning.current, call);
  const Json points = document["points"];
  document["best"] = points[tuning.best];
  document["fastest"] = points[tuning.fastest];
  document["front"] = tuning.front;
  if (tuning.automatic && tuning.points[*tuning.automatic].failure.empty()) {
    document["automatic"] = points[*tuning.automatic];
    document["gain_over_automatic"] = json_of(throughput_gain(tuning.points[*tuning.automatic], best));
  }
  if (const std::optional<Probe>& probe = tuning.probe) {
    document["probe"] = {
        {"point", probe->point}, {"rival", probe->rival}, {"steps", probe->steps}, {"rival_gain", probe->rival_gain}};
  }
  add_warnings(document, best.warnings);
  if (!tuning.meets_limits) {
    const std::string warning = "no point keeps to the limits on drops and staleness; the nearest is shown";
    add_warnings(document, {&warning, 1});
  }

  Json current = point_json(tuning.current, nullptr, call);
  if (tuning.current.failure.empty()) {
    add_details(current, tuning.current, call);
    add_advice(current, tuning.current, call);
    // What the framework would work out by itself is shown as a number, so that it has a place on the curve.
    for (const Lever& lever : tuning.current.plan.levers) {
      if (!current["config"][lever.key].is_boolean()) current["config"][lever.key] = json_of(Value(lever.current));
    }
  }
  document["current"] = std::move(current);
  document["findings"] = findings_json(loaded.findings);
  call.traced = with_horizon(best.plan.model);
}

}  // namespace

Command tune_command() {
  return {"tune",
          "SCENARIO|RUN...",
          "Which max_inflight_tasks, or which other options, should I launch with?",
          "grposim tune replay/examples/heavy_tail --max-drop-fraction 0.1",
          flags({{kVaryFlag,
                  {"gpus", "N", "search the split of N GPUs, with concurrency, queue, sync interval and staleness"},
                  {"max-drop-fraction", "SHARE", "of samples dropped as stale (default 0.05)"},
                  {"max-mean-staleness", "VERSIONS", "of trained samples (default: no limit)"},
                  kSetFlag,
                  kGivenFlag,
                  kPriceFlag,
                  kReportFlag,
                  kTraceFlag,
                  kCsvFlag},
                 calibration_flags(),
                 effort_flags()}),
          run_tune};
}

}  // namespace grposim
