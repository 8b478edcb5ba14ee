// tune: the settings to launch with.
#include "commands/course_documents.hpp"
#include "commands/documents.hpp"
#include "commands/inputs.hpp"
#include "grposim/scenarios/scenario_file.hpp"

namespace grposim {
namespace {

/// What the framework would work out by itself is shown as a number, so that it has a place on the curve.
void show_levers(Json& point, const Prediction& prediction, bool all) {
  for (const Lever& lever : prediction.plan.levers) {
    Json& config = point["config"];
    if ((all || config.contains(lever.key)) && !config[lever.key].is_boolean())
      config[lever.key] = json_of(Value(lever.current));
  }
}

/// The keys that the user has fixed, or that the search has decided, so that no advice contradicts either.
std::vector<std::string> settled_keys(const Tuning& tuning, const TuneRequest& request) {
  std::vector<std::string> keys = request.pinned;
  for (const Axis& axis : tuning.axes) keys.push_back(axis.key);
  for (const auto& [key, value] : differences(tuning.current.scenario, tuning.points[tuning.best].scenario))
    keys.push_back(key);
  for (const Lever& lever : tuning.current.plan.levers) {
    if (request.axes.empty() && (lever.trades == Trade::nothing || request.max_staleness_steps))
      keys.push_back(option_key(lever.key));
  }
  return keys;
}

/// The lines to change where the user has a script, and the commands that start the recommended run.
void add_launch(Json& document, const Loaded& loaded, const Prediction& best) {
  if (!framework_named(best.scenario.framework).is_launchable) return;
  const LaunchScript script = write_launch(best.scenario);
  Json& launch =
      document["launch"] = {{"commands", script.brief}, {"blanks", Json::object()}, {"edits", Json::array()}};
  for (const auto& [name, meaning] : script.blanks) launch["blanks"][name] = meaning;
  const Scenario& start = loaded.as_launched ? *loaded.as_launched : loaded.scenario;
  if (start.framework != best.scenario.framework) return;
  if (loaded.launch) launch["input"] = loaded.launch->name;
  for (const LaunchEdit& edit : launch_edits(start, best.scenario, loaded.launch ? &*loaded.launch : nullptr))
    launch["edits"].push_back(
        {{"text", edit.text}, {"place", edit.place}, {"was", edit.was}, {"removes", edit.removes}});
}

void run_tune(Call& call, Json& document) {
  TuneRequest request{.axes = axes(call),
                      .gpus = call.integer("gpus", 2, 4096),
                      .max_mean_staleness = call.number("max-mean-staleness", 0, 1e9),
                      .max_staleness_steps = call.number("max-staleness-steps", 0, 1e9)};
  request.max_drop_fraction = call.number("max-drop-fraction", 0, 1).value_or(request.max_drop_fraction);
  const Loaded loaded = load(call, call.operands());
  request.pinned = pinned_keys(call, loaded.scenario);
  const Tuning tuning = tune(loaded.scenario, request, call.effort());
  const Prediction& best = tuning.points[tuning.best];

  document["name"] = loaded.scenario.name;
  document["limits"] = {{"max_drop_fraction", request.max_drop_fraction},
                        {"max_mean_staleness", or_null(request.max_mean_staleness)},
                        {"max_staleness_steps", or_null(request.max_staleness_steps)},
                        {"met", tuning.meets_limits}};
  add_points(document, tuning.points, {}, tuning.axes, tuning.current, call);
  for (std::size_t index = 0; index < tuning.points.size(); ++index) {
    Json& point = document["points"][index];
    point["within_limits"] = excess(tuning.points[index], request) == 0;
    if (index == tuning.off_axis) point["off_axis"] = true;
    if (request.axes.empty()) show_levers(point, tuning.points[index], false);
  }
  document["search"] = !request.axes.empty() && !request.gpus        ? "vary"
                       : request.gpus || request.max_staleness_steps ? "wide"
                                                                     : "plain";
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
  if (request.axes.empty()) add_late_change(document, best, request, call);
  add_warnings(document, best.warnings);

  Json current = point_json(tuning.current, nullptr, call);
  if (tuning.current.failure.empty()) {
    add_details(current, tuning.current, call);
    add_advice(current, tuning.current, call, settled_keys(tuning, request));
    show_levers(current, tuning.current, true);
    current["within_limits"] = excess(tuning.current, request) == 0;
  }
  document["current"] = std::move(current);
  document["findings"] = findings_json(loaded.findings);
  add_launch(document, loaded, best);
  call.traced = with_horizon(best.plan.model);
  if (!call.has("output")) return;
  call.write(call.text("output"), write_scenario(best.scenario));
  document["output"] = call.text("output");
}

}  // namespace

Command tune_command() {
  return {
      "tune",
      "SCENARIO|RUN...",
      "Which settings should I launch with?",
      "grposim tune replay/examples/heavy_tail --price-per-gpu-hour 2.5",
      flags({{kVaryFlag,
              {"gpus", "N", "also search the split of N GPUs"},
              {"max-staleness-steps", "STEPS", "also search staleness options, up to this mean age in optimizer steps"},
              {"output,o", "SCENARIO", "save the recommended scenario"},
              {"max-drop-fraction", "SHARE", "of samples dropped as stale or too long (default 0.05)"},
              {"max-mean-staleness", "SYNCS", "a limit on the mean age in weight syncs"},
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
