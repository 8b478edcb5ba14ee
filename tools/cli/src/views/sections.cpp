// The parts that several pages share.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "grposim/scenarios/predict.hpp"
#include "views/page.hpp"
#include "views/words.hpp"

namespace grposim::views {
namespace {

constexpr std::size_t kShareBarColumns = 30;
constexpr std::size_t kSeriesColumns = 60;
Spelling spelling_of(const Figure& figure) {
  switch (figure.kind) {
    case Figure::Kind::duration:
      return figure.member == &Summary::wall_time_s ? duration : seconds;
    case Figure::Kind::fraction:
      return percent;
    case Figure::Kind::level:
      return level;
    case Figure::Kind::rate:
      break;
  }
  return digits;
}

Section time_section(const Node& details) {
  const std::map<std::string, std::string> names = {
      {"optimizer", details["time_per_step"]["offloads"].is_true() ? "optimizer and offloading" : "optimizer"},
      {"waiting", "waiting for samples"},
      {"forward_backward", "forward and backward"},
      {"extra_forward", "extra forward passes"},
      {"other", "unexplained"},
      {"paused", "paused for the trainer"}};
  Table table{{text_column(""), text_column(""), {"s/step"}, {"share"}, plot_column()}};
  table.medium = Medium::terminal;
  for (const std::string stage : {"trainer", "servers"}) {
    const auto parts = details["time_per_step"][stage].members();
    double total_s = 0;
    for (const auto& [key, time_s] : parts) total_s += time_s.number();
    std::string label = stage;
    for (const auto& [key, time_s] : parts) {
      const double share = time_s.number() / total_s;
      if (!(share >= 0.0005)) continue;
      table.rows.push_back({{std::exchange(label, ""), names.contains(key) ? names.at(key) : spaced(key),
                             digits(time_s.number()), percent(share), bar(share, kShareBarColumns)}});
    }
  }
  std::vector<std::string> gains;
  for (const auto& [stage, gain] : details["gain_if_twice_as_fast"].members()) {
    if (gain.number() >= 0.01) gains.push_back(spaced(stage) + " " + signed_percent(gain.number()));
  }
  Section section{.id = "time", .title = "Where the mean step's time goes", .tables = {table}};
  if (!gains.empty()) section.notes = {"Throughput if one stage were twice as fast: " + joined(gains) + "."};
  return section;
}

Section series_section(const Node& series) {
  if (!series) return {};
  Table table{{text_column(""), plot_column(), {"peak"}}};
  table.medium = Medium::terminal;
  for (const auto& [key, name] : {std::pair{"seconds_per_step", "seconds per step"},
                                  {"queue_depth", "samples in the queue"},
                                  {"in_flight", "rollouts in flight"},
                                  {"staleness_steps", "staleness in steps"},
                                  {"dropped", "samples dropped"}}) {
    const std::vector<double> numbers = series[key].numbers();
    const double top = largest(numbers);
    if (top >= 0.05) table.rows.push_back({{name, sparkline(numbers, top, kSeriesColumns), digits(top)}});
  }
  const double steps = largest(series["step"].numbers());
  return {.id = "series", .title = "One simulated run, steps 1 to " + digits(steps), .tables = {table}};
}

Section samples_section(const Node& details) {
  constexpr std::size_t kMostRows = 10;
  const Node histogram = details["histograms"]["staleness_steps"];
  std::vector<double> shares = histogram["shares"].numbers();
  while (!shares.empty() && !(shares.back() >= 0.0005)) shares.pop_back();
  const auto first = static_cast<std::size_t>(
      std::ranges::find_if(shares, [](double share) { return share >= 0.0005; }) - shares.begin());
  const std::size_t stride = (shares.size() - first + kMostRows - 1) / kMostRows;
  Table table{{{"staleness in steps"}, {"share"}, plot_column()}};
  table.medium = Medium::terminal;
  for (std::size_t bin = first; bin < shares.size(); bin += stride) {
    double share = 0;
    for (std::size_t i = bin; i < std::min(bin + stride, shares.size()); ++i) share += shares[i];
    const double low = static_cast<double>(bin) * histogram["bin_width"].number();
    const double high = static_cast<double>(bin + stride) * histogram["bin_width"].number() - 1;
    table.rows.push_back(
        {{digits(low) + (high > low ? " to " + digits(high) : ""), percent(share), bar(share, kShareBarColumns)}});
  }
  const Node flow = details["flow_per_step"];
  return {
      .id = "samples",
      .title = "The samples that are trained on",
      .tables = {table},
      .notes = {fmt::format("A step trains on {} samples of {} tokens on average; those generated average {}.",
                            digits(flow["trained"]["samples"].number()), digits(flow["mean_trained_length"].number()),
                            digits(flow["mean_generated_length"].number()))}};
}

}  // namespace

std::string setup_words(const Node& point) {
  std::string framework = joined({point["framework"].text(), point["framework_version"].text()}, " ");
  if (!point["steps"]) return framework;
  return fmt::format("{}, {} on {}", framework, counted(point["steps"].number(), "step"),
                     counted(point["gpus"]["total"].number(), "GPU"));
}

std::string title_words(const std::string& name, const Node& document, const Node& point) {
  const std::string model = document["model"].text();
  const std::string gpu = document["gpu"].text();
  return name + ": " + joined({model.substr(model.rfind('/') + 1), setup_words(point)}) +
         (gpu.empty() ? "" : " (" + gpu + ")");
}

std::string setting_words(const std::string& key, const Node& value) {
  return key + "=" + (value ? value.text() : "null");
}

std::string change_words(const Node& changes) {
  std::vector<std::string> words;
  for (const Node& change : changes.items()) words.push_back(setting_words(change["key"].text(), change["value"]));
  return joined(words);
}

void add_detail_sections(Page& page, const Node& details, Medium medium) {
  for (Section section : {time_section(details), series_section(details["series"]), samples_section(details)}) {
    section.medium = section.id == "time" ? medium : medium == Medium::both ? Medium::details : medium;
    page.sections.push_back(std::move(section));
  }
}

Table summary_table(const std::vector<std::pair<std::string, Node>>& points) {
  struct Line {
    const char* key;
    const char* name;
    Spelling spell;
  };
  std::vector<Line> lines;
  for (const Figure& figure : figures()) {
    if (figure.name != nullptr) lines.push_back({figure.key, figure.name, spelling_of(figure)});
  }
  lines.insert(lines.end(), {{"gpu_hours", "GPU-hours, whole run", digits}, {"price", "price, whole run", digits}});
  Table table{{text_column("")}};
  for (const auto& [title, point] : points)
    table.columns.insert(table.columns.end(), {{title}, {"90% interval", Column::Kind::number, points.size() > 1}});
  for (const Line& line : lines) {
    Row row{{line.name}};
    bool known = false;
    for (const auto& [title, point] : points) {
      const Node figure = point[line.key] ? point[line.key] : point["summary"][line.key];
      known = known || figure;
      row.cells.insert(row.cells.end(), {line.spell(figure.value()), range(figure, line.spell)});
    }
    if (known) table.rows.push_back(std::move(row));
  }
  return table;
}

Section warnings_section(const Node& document) {
  Section section{.id = "warnings"};
  // A missed clock is the first, and opens the page.
  for (std::size_t i = document["clock_error"] ? 1 : 0; i < document["warnings"].size(); ++i)
    section.facts.push_back({"Warning", document["warnings"].at(i).text()});
  return section;
}

Section findings_section(const Node& document) {
  Section section{.id = "findings", .title = "Found in the log", .medium = Medium::details};
  const std::vector<Node> findings = document["findings"].items();
  const bool several_runs =
      std::ranges::any_of(findings, [&](const Node& one) { return one["run"].text() != findings[0]["run"].text(); });
  const Section warnings = warnings_section(document);
  for (const Node& finding : findings) {
    const bool is_shown = is_part_of_verdict(finding) && (document["advice"] || document["current"]["advice"]);
    if (is_shown || std::ranges::count(warnings.facts, finding["text"].text(), &Fact::text) > 0) continue;
    section.facts.push_back({spaced(finding["kind"].text()),
                             joined({several_runs ? finding["run"].text() : "", finding["text"].text()}, ": ")});
  }
  return section;
}

Section costs_section(const Node& costs, Medium medium) {
  Table all{{text_column("cost"), text_column("source"), {"value"}, {"90% interval"}, text_column("unit")}};
  Table derived = all;
  for (const Node& cost : costs.items()) {
    const Node value = cost["value"];
    const std::string source = cost["source"].text();
    std::string text = value ? value.text() : "null";
    if (!std::isnan(value.number()))
      text = value.number() >= 1000 || cost["low"] ? digits(value.number()) : fmt::format("{:.3g}", value.number());
    if (value.size() > 0) text = counted(static_cast<double>(value.size()), "value");
    all.rows.push_back({{cost["key"].text(), source, text, range(cost), cost["unit"].text()}});
    if (source != "given") derived.rows.push_back(all.rows.back());
  }
  // Whoever is at the terminal has just given the rest; the report's reader may be someone else.
  derived.medium = Medium::terminal;
  all.medium = Medium::report;
  return {.id = "costs", .title = "Costs, and where each came from", .tables = {derived, all}, .medium = medium};
}

}  // namespace grposim::views
