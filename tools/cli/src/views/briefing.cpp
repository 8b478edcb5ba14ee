// The parts that open a report: the decision, and the pipeline.
#include <fmt/core.h>

#include <algorithm>

#include "views/points.hpp"

namespace grposim::views {

std::string pace_sentence(const Point& point) {
  const std::string rival = point.rival_bottleneck ? stage_words(*point.rival_bottleneck) : "";
  return fmt::format("A step takes {}, and is limited by {}.",
                     with_range(point.summary[&Summary::seconds_per_step], seconds),
                     joined({stage_words(point.bottleneck), rival}, " or "));
}

Section decision_section(const Point& before, const Point& after, const char* after_title) {
  Table table{{text_column(""), {"now"}, {after_title}}};
  const bool moves_gpus = !after.failure && (before.failure || before.gpus != after.gpus);
  if (split_words(before) != split_words(after))
    table.rows.push_back({{"GPUs (training+generation)", split_words(before), split_words(after)}, true});
  for (const Change& change : after.changes.value_or(Changes())) {
    const auto name = [](const Value& value) { return value == Value() ? "default" : value_words(value); };
    const bool is_in_split =
        moves_gpus && change.is_layout && !change.sizes_batch && std::holds_alternative<double>(change.value);
    if (!is_in_split) table.rows.push_back({{change.short_key, name(change.was), name(change.value)}, true});
  }
  if (after.gpus.per_server != before.gpus.per_server && moves_gpus)
    table.rows.push_back(
        {{"GPUs in a server", before.failure ? "-" : whole(before.gpus.per_server), whole(after.gpus.per_server)},
         true});
  const bool stays = table.rows.empty();
  const auto add = [&](const char* name, const PointWords& words) {
    table.rows.push_back({{name, before.failure ? "-" : words(before), words(after)}});
  };
  add("step time", [](const Point& point) { return seconds(point.summary.value.seconds_per_step); });
  add("trained tokens/s", [](const Point& point) { return digits(point.throughput()); });
  add("staleness (optimizer steps)",
      [](const Point& point) { return level(point.summary.value.mean_staleness_steps); });
  add("samples dropped", [](const Point& point) { return percent(point.summary.value.drop_fraction); });
  add("time of the whole run", [](const Point& point) { return duration(point.summary.value.wall_time_s); });
  add(after.bill.price ? "price of the whole run" : "GPU-hours of the whole run", [&](const Point& point) {
    return digits((after.bill.price ? point.bill.price.value_or(kUnknown) : point.bill.gpu_hours).value);
  });
  if (stays) {
    table.columns.pop_back();
    for (Row& row : table.rows) row.cells.pop_back();
  }
  return {.id = "decision", .tables = {table}, .medium = Medium::report};
}

Section pipeline_section(const Study& study, const std::string& title) {
  constexpr double kLeastShown = 0.005;
  const TimePerStep& time = study.time_per_step;
  const FlowPerStep& flow = study.flow_per_step;
  const Summary& summary = study.summary.value;
  const auto trainer_s = [&](Phase phase) { return time.trainer.contains(phase) ? time.trainer.at(phase) : 0; };
  double step_s = 0;
  for (const auto& [phase, time_s] : time.trainer) step_s += time_s;
  Table table{{text_column("stage"), {"load"}, text_column("detail")}};
  const auto add = [&](const char* name, std::optional<Stage> stage, double busy_s, const std::string& detail) {
    table.rows.push_back({{name, std::isnan(busy_s) ? "" : percent(std::min(1.0, busy_s / step_s)), detail},
                          stage && (stage == study.bottleneck || stage == study.rival_bottleneck)});
  };
  const auto gpus = [&](std::int64_t count) {
    if (study.warnings.has(WarningKind::unknown_gpus)) return std::string();
    return study.gpus.colocated ? counted(study.gpus.training, "shared GPU") : counted(count, "GPU");
  };
  add("Generation", Stage::generation, time.servers.decode + time.servers.prefill,
      joined({gpus(study.gpus.generation), digits(std::round(flow.mean_running)) + " requests at once"}));
  for (const auto& [name, stage, count] :
       {std::tuple{"Resets", Stage::resets, Count::reset_s}, {"Tools", Stage::tools, Count::tool_s}}) {
    if (const double at_once = time.totals[count] / step_s; at_once >= kLeastShown)
      add(name, stage, NAN, digits(at_once) + " at once, on average");
  }
  if (const double scoring_s = std::max(time.totals[Count::scoring_s], trainer_s(Phase::scoring));
      scoring_s >= kLeastShown * step_s)
    add("Reward", Stage::scoring, scoring_s, seconds(scoring_s) + " of work a step");
  if (summary.mean_staleness_steps > 0.05 || summary.drop_fraction >= kLeastShown) {
    add("Queue", std::nullopt, NAN,
        fmt::format("{} samples wait, {} are dropped", digits(std::round(summary.mean_queue_depth)),
                    percent(summary.drop_fraction)));
  }
  add("Training", Stage::training,
      trainer_s(Phase::compute) + trainer_s(Phase::extra_forward) + trainer_s(Phase::optimizer),
      joined({gpus(study.gpus.training), "waits " + percent(summary.trainer_wait_fraction) + " of the time"}));
  add("Weight sync", Stage::weight_sync, trainer_s(Phase::sync), seconds(trainer_s(Phase::sync)) + " a step");
  if (const double pauses_s = trainer_s(Phase::save) + trainer_s(Phase::evaluation) + trainer_s(Phase::other);
      pauses_s >= 2 * kLeastShown * step_s)
    add(2 * trainer_s(Phase::other) > pauses_s ? "Other time" : "Saves and evaluation", Stage::overhead, pauses_s,
        seconds(pauses_s) + " a step");
  return {.id = "pipeline",
          .title = title,
          .tables = {table},
          .notes = {"A stage's load is the share of the time in which it is busy. The stage that limits the run is the "
                    "one whose speeding up would gain most."},
          .medium = Medium::report};
}

}  // namespace grposim::views
