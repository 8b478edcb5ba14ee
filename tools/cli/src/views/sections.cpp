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
/// Shares below this are not worth a sentence.
constexpr double kNoticeableShare = 0.005;

std::string waste_words(const Node& details) {
  const Node summary = details["summary"];
  const Node flow = details["flow_per_step"];
  const double wasted = summary["wasted_token_fraction"].value();
  std::vector<std::string> sentences = {"No generated tokens are thrown away."};
  if (wasted > 0) {
    static constexpr std::array<std::pair<const char*, const char*>, 3> kFates = {
        {{"stale", "dropped as stale"}, {"oversize", "too long to train on"}, {"equal_rewards", "in tied groups"}}};
    double samples = flow["trained"]["samples"].number();
    for (const auto& [key, words] : kFates) samples += flow[key]["samples"].number();
    std::vector<std::string> causes;
    for (const auto& [key, words] : kFates) {
      const double share = flow[key]["samples"].number() / samples;
      if (share >= kNoticeableShare) causes.push_back(fmt::format("{} of samples are {}", percent(share), words));
    }
    sentences = {joined({percent(wasted) + " of generated tokens", joined(causes)}, ": ") + "."};
  }
  const double shorter = 1 - summary["trained_length_ratio"].value();
  if (shorter >= 0.05 && wasted >= kNoticeableShare) {
    sentences.push_back(fmt::format("Trained samples are {} shorter than generated ones.", percent(shorter)));
  }
  const double waiting = summary["trainer_wait_fraction"].value();
  double step_s = 0;
  for (const auto& [key, time_s] : details["time_per_step"]["servers"].members()) step_s += time_s.number();
  const double idle = details["time_per_step"]["servers"]["idle"].number() / step_s;
  sentences.push_back(fmt::format(
      "The trainer {}{}.", waiting >= kNoticeableShare ? "waits " + percent(waiting) + " of the time" : "hardly waits",
      idle >= 0.05 ? "; the servers are idle " + percent(idle) + " of the time" : ""));
  return joined(sentences, " ");
}

std::string advice_words(const Node& advice) {
  const double staleness = advice["staleness_change"].number();
  const double gpus = advice["extra_gpus"].number();
  const double drops = advice["drop_fraction"].number();
  return joined({fmt::format("{}: {} tokens/s ({})", change_words(advice["changes"]),
                             signed_percent(advice["gain"].value()), range(advice["gain"], signed_percent)),
                 std::abs(staleness) < 0.05 ? "same staleness" : fmt::format("staleness {:+.1f}", staleness),
                 drops >= kNoticeableShare ? percent(drops) + " dropped" : "",
                 gpus > 0 ? counted(gpus, "more GPU") : ""});
}

std::string cost_words(const std::string& key) {
  const std::optional<CostKey> cost = cost_key(key);
  return cost ? fmt::format("{} ({})", plain_name(*cost), key) : key;
}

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
  static const std::map<std::string, std::string> kNames = {{"waiting", "waiting for samples"},
                                                            {"forward_backward", "forward and backward"},
                                                            {"extra_forward", "extra forward passes"},
                                                            {"other", "in no metric"},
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
      table.rows.push_back({{std::exchange(label, ""), kNames.contains(key) ? kNames.at(key) : spaced(key),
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
                                  {"staleness", "staleness"},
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
  const Node histogram = details["histograms"]["staleness"];
  std::vector<double> shares = histogram["shares"].numbers();
  while (!shares.empty() && !(shares.back() >= 0.0005)) shares.pop_back();
  const auto first = static_cast<std::size_t>(
      std::ranges::find_if(shares, [](double share) { return share >= 0.0005; }) - shares.begin());
  const std::size_t stride = (shares.size() - first + kMostRows - 1) / kMostRows;
  Table table{{{"staleness"}, {"share"}, plot_column()}};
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

std::string setting_words(const std::string& key, const Node& value) {
  return key + "=" + (value ? value.text() : "null");
}

std::string change_words(const Node& changes) {
  std::vector<std::string> words;
  for (const Node& change : changes.items()) words.push_back(setting_words(change["key"].text(), change["value"]));
  return joined(words);
}

std::vector<Fact> diagnosis_facts(const Node& details, const std::string& tuned) {
  const Node summary = details["summary"];
  std::vector<Fact> facts = {
      {"Step time",
       fmt::format("{} (90% interval {}), training on {} tokens/s", seconds(summary["seconds_per_step"].value()),
                   range(summary["seconds_per_step"], seconds), digits(summary["tokens_per_second"].value()))},
      {"Limited by", details["limit"].text()},
      {"Wasted", waste_words(details)}};
  std::string label = "Try";
  for (const Node& advice : details["advice"].items()) {
    if (advice["changes"].size() == 1 && advice["changes"].at(0)["key"].text() == tuned) continue;
    facts.push_back({std::exchange(label, ""), advice_words(advice)});
  }
  if (label.empty()) return facts;
  const std::string stage = details["bottleneck"].text();
  facts.push_back(
      {label, fmt::format("No {}option that was simulated gains clearly. Halving the time of {} would give {}.",
                          tuned.empty() ? "" : "other ", spaced(stage),
                          signed_percent(details["gain_if_twice_as_fast"][stage].number()))});
  return facts;
}

void add_doubts(std::vector<Fact>& facts, const Node& point, const Node& costs) {
  if (const Node doubt = point["doubt"]) {
    facts.push_back(
        {"Doubt", fmt::format("The unknown that most widens the step time's interval is {}, with {} of the variance.",
                              cost_words(doubt["key"].text()), percent(doubt["share"].number()))});
  }
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> assumed;
  for (const Node& cost : costs.items()) {
    if (cost["source"].text() == "assumed") assumed.push_back(cost["key"].text());
  }
  if (assumed.empty()) return;
  const std::size_t more = assumed.size() - std::min(assumed.size(), kMostNamed);
  assumed.resize(assumed.size() - more);
  facts.push_back({"Assumed", joined(assumed) + (more > 0 ? fmt::format(" and {} more", more) : "")});
}

void add_detail_sections(Page& page, const Node& details, Medium medium) {
  for (Section section : {time_section(details), series_section(details["series"]), samples_section(details)}) {
    section.medium = medium;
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
  lines.insert(lines.end(), {{"gpu_hours", "GPU-hours", digits}, {"price", "price", digits}});
  Table table{{text_column("")}};
  for (const auto& [title, point] : points) table.columns.insert(table.columns.end(), {{title}, {"90% interval"}});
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
  for (const Node& warning : document["warnings"].items()) section.facts.push_back({"Warning", warning.text()});
  return section;
}

Section findings_section(const Node& document) {
  Section section{.id = "findings", .title = "Found in the log"};
  const std::vector<Node> findings = document["findings"].items();
  const bool several_runs =
      std::ranges::any_of(findings, [&](const Node& one) { return one["run"].text() != findings[0]["run"].text(); });
  const Section warnings = warnings_section(document);
  for (const Node& finding : findings) {
    if (std::ranges::count(warnings.facts, finding["text"].text(), &Fact::text) > 0) continue;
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
