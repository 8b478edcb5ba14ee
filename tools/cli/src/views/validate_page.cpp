// validate: each run beside its prediction.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "views/parts.hpp"

namespace grposim::views {

Table parts_table(const ScoredRun& run) {
  Table table{{text_column(""), {"recorded"}, {"predicted"}, {"90% interval"}, {"difference"}, text_column("inside")}};
  for (const ScoredPart& part : run.parts) {
    const bool is_time = part.unit == ScoredPart::Unit::seconds;
    // A time that is next to nothing on both sides says nothing.
    if (is_time && std::max(part.recorded, part.predicted.value) < 0.002 * run.seconds_per_step) continue;
    const double more = part.recorded - part.predicted.value;
    const Spelling spell = is_time ? seconds : digits;
    table.rows.push_back({{part.name, spell(part.recorded), spell(part.predicted.value), range(part.predicted, spell),
                           is_time ? fmt::format("{:+.1f} s", more) : signed_percent(more / part.predicted.value),
                           part.is_inside() ? "yes" : "no"},
                          !run.covered && &part == run.most_off()});
  }
  return table;
}

std::vector<Fact> score_facts(const ScoredRun& run) {
  std::vector<Fact> facts = {{run.covered ? "As predicted" : "Not as predicted",
                              fmt::format("From step {} on, a step {} {}, and the prediction was {}.",
                                          whole(run.first_step), run.measured ? "takes" : "takes about",
                                          seconds(run.seconds_per_step), with_range(run.predicted, seconds))}};
  if (const ScoredPart* part = run.most_off(); part != nullptr && !run.covered) {
    facts.push_back({"Where", fmt::format("Mostly in {}: {}, and not {}.", part->name, seconds(part->recorded),
                                          seconds(part->predicted.value))});
  }
  for (const auto& [name, change] : run.workload_changes)
    facts.push_back({"Workload", fmt::format("The run differs by {} in {}.", signed_percent(change), name)});
  std::vector<std::string> departures;
  departures.reserve(run.departures.size());
  for (const auto& [key, planned, recorded] : run.departures)
    departures.push_back(fmt::format("{} in place of {}", setting_words(key, recorded), value_words(planned)));
  if (!departures.empty()) facts.push_back({"Other settings", "The run has " + joined(departures, "; ") + "."});
  return facts;
}

Page page_of(const ValidateAnswer& answer) {
  if (answer.scenario && answer.runs.size() == 1) {
    const ScoredRun& run = answer.runs.front();
    return {run.name + " against " + *answer.scenario,
            {{.id = "lead", .facts = score_facts(run)},
             warnings_section(answer),
             {.title = "A mean step, part by part", .tables = {parts_table(run)}}}};
  }
  Table table{{text_column("run"),
               {"recorded s/step"},
               {"predicted s/step"},
               {"90% interval"},
               {"error"},
               text_column("inside")}};
  std::map<std::string, std::vector<double>> errors;
  Section section{.title = "Each run, predicted from " + answer.scenario.value_or("the others")};
  for (const ScoredRun& run : answer.runs) {
    table.rows.push_back(
        {{run.name, (run.measured ? "" : "~") + digits(run.seconds_per_step), digits(run.predicted.value),
          range(run.predicted), signed_percent(run.error), run.covered ? "yes" : "no"}});
    if (!run.measured) section.notes = {"~ The step time is not in the log; it comes from a replay of that log alone."};
    for (const auto& [name, error] : run.metric_errors) {
      if (std::isfinite(error)) errors[name].push_back(std::abs(error));
    }
  }
  section.tables = {table};
  Table metrics{{text_column("metric"), {"median error"}, {"worst error"}}};
  for (const auto& [name, sizes] : errors)
    metrics.rows.push_back({{name, percent(median_of(sizes)), percent(largest(sizes))}});
  const Section lead{.id = "lead",
                     .facts = {{"Median error", percent(answer.median_error) + " in step time"},
                               {"Intervals", fmt::format("{} of {} lie inside their 90% interval",
                                                         std::ranges::count(answer.runs, true, &ScoredRun::covered),
                                                         counted(answer.runs.size(), "run"))}}};
  Page page{"", {lead, warnings_section(answer), section}};
  for (const ScoredRun& run : answer.runs) {
    page.sections.push_back(
        {.title = run.name, .facts = score_facts(run), .tables = {parts_table(run)}, .medium = Medium::details});
  }
  page.sections.push_back({.title = "The logs' own metrics", .tables = {metrics}});
  return page;
}

}  // namespace grposim::views
