// The parts that several pages share.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "grposim/scenarios/predict.hpp"
#include "views/parts.hpp"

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

}  // namespace

std::string phase_words(Phase phase, const TimePerStep& time) {
  if (phase == Phase::optimizer && time.offloads) return "optimizer and offloading";
  if (phase == Phase::sync && time.wakes_engines) return "weight sync and waking";
  static const std::map<Phase, std::string> kNames = {{Phase::wait, "waiting for samples"},
                                                      {Phase::compute, "forward and backward"},
                                                      {Phase::extra_forward, "extra forward passes"},
                                                      {Phase::other, "unexplained"}};
  return kNames.contains(phase) ? kNames.at(phase) : spaced(name_of(phase));
}

namespace {

void add_time_rows(Table& table, std::string label, const Named<double>& parts) {
  double total_s = 0;
  for (const auto& [name, time_s] : parts) total_s += time_s;
  for (const auto& [name, time_s] : parts) {
    const double share = time_s / total_s;
    if (share >= 0.0005)
      table.rows.push_back(
          {{std::exchange(label, ""), name, digits(time_s), percent(share), bar(share, kShareBarColumns)}});
  }
}

Section time_section(const Study& study) {
  const TimePerStep& time = study.time_per_step;
  Table table{{text_column(""), text_column(""), {"s/step"}, {"share"}, plot_column()}};
  table.medium = Medium::terminal;
  Named<double> phases;
  for (const auto& [phase, time_s] : time.trainer) phases.emplace_back(phase_words(phase, time), time_s);
  add_time_rows(table, "trainer", phases);
  add_time_rows(table, "servers",
                {{"decode", time.servers.decode},
                 {"prefill", time.servers.prefill},
                 {"paused for the trainer", time.servers.paused},
                 {"idle", time.servers.idle}});
  std::vector<std::string> gains;
  for (const auto& [stage, gain] : study.gain_if_twice_as_fast) {
    if (gain >= 0.01) gains.push_back(spaced(name_of(stage)) + " " + signed_percent(gain));
  }
  Section section{.id = "time", .title = "Where the mean step's time goes", .tables = {table}};
  if (!gains.empty()) section.notes = {"Throughput if one stage were twice as fast: " + joined(gains) + "."};
  return section;
}

Section series_section(const std::optional<Series>& series) {
  if (!series || series->step.empty()) return {};
  Table table{{text_column(""), plot_column(), {"peak"}}};
  table.medium = Medium::terminal;
  for (const auto& [name, numbers] : {std::pair{"seconds per step", &series->seconds_per_step},
                                      {"samples in the queue", &series->queue_depth},
                                      {"rollouts in flight", &series->in_flight},
                                      {"staleness in steps", &series->staleness_steps},
                                      {"samples dropped", &series->dropped}}) {
    const double top = largest(*numbers);
    if (top >= 0.05) table.rows.push_back({{name, sparkline(*numbers, top, kSeriesColumns), digits(top)}});
  }
  return {.id = "series", .title = "One simulated run, steps 1 to " + whole(series->step.back()), .tables = {table}};
}

Section samples_section(const Study& study) {
  constexpr std::size_t kMostRows = 10;
  const Shares& histogram = study.histograms.staleness_steps;
  std::vector<double> shares = histogram.shares;
  while (!shares.empty() && !(shares.back() >= 0.0005)) shares.pop_back();
  const auto first = static_cast<std::size_t>(
      std::ranges::find_if(shares, [](double share) { return share >= 0.0005; }) - shares.begin());
  const std::size_t stride = (shares.size() - first + kMostRows - 1) / kMostRows;
  Table table{{{"staleness in steps"}, {"share"}, plot_column()}};
  table.medium = Medium::terminal;
  for (std::size_t bin = first; bin < shares.size(); bin += stride) {
    double share = 0;
    for (std::size_t i = bin; i < std::min(bin + stride, shares.size()); ++i) share += shares[i];
    const double low = static_cast<double>(bin) * histogram.bin_width;
    const double high = static_cast<double>(bin + stride) * histogram.bin_width - 1;
    table.rows.push_back(
        {{digits(low) + (high > low ? " to " + digits(high) : ""), percent(share), bar(share, kShareBarColumns)}});
  }
  const FlowPerStep& flow = study.flow_per_step;
  return {.id = "samples",
          .title = "The samples that are trained on",
          .tables = {table},
          .notes = {fmt::format("A step trains on {} samples of {} tokens on average; those generated average {}.",
                                digits(flow.trained.samples), digits(flow.mean_trained_length),
                                digits(flow.mean_generated_length))}};
}

}  // namespace

std::string title_words(const std::string& name, const Head& head, const Point& point) {
  const std::string model = head.model.value_or("");
  return name + ": " +
         joined({model.substr(model.rfind('/') + 1), joined({point.framework, point.framework_version}, " "),
                 point.failure ? ""
                               : counted(point.steps, "step") + " on " +
                                     counted(point.gpus.total,
                                             point.warnings.has(WarningKind::unknown_gpus) ? "assumed GPU" : "GPU")}) +
         (head.gpu ? " (" + *head.gpu + ")" : "");
}

std::string release_words(const std::string& oldest, const std::string& newest) {
  if (oldest == newest) return oldest;
  if (oldest.empty()) return "up to " + newest;
  return oldest + (newest.empty() ? " or later" : " to " + newest);
}

std::string setting_words(const std::string& key, const Value& value) { return key + "=" + value_words(value); }

std::string change_words(const std::optional<Changes>& changes) {
  std::vector<std::string> words;
  for (const Change& change : changes.value_or(Changes()))
    words.push_back(setting_words(change.short_key, change.value));
  return joined(words);
}

void add_detail_sections(Page& page, const Study& study, Medium medium) {
  for (Section section : {time_section(study), series_section(study.series), samples_section(study)}) {
    section.medium = section.id == "time" ? medium : medium == Medium::both ? Medium::details : medium;
    page.sections.push_back(std::move(section));
  }
}

Table summary_table(const Named<const Point*>& points) {
  Table table{{text_column("")}};
  for (const auto& [title, point] : points)
    table.columns.insert(table.columns.end(), {{title}, {"90% interval", Column::Kind::number, points.size() > 1}});
  const auto add = [&](const char* name, Spelling spell, const auto& figure_of) {
    Row row{{name}};
    for (const auto& [title, point] : points) {
      const Interval figure = figure_of(*point);
      row.cells.insert(row.cells.end(), {spell(figure.value), range(figure, spell)});
    }
    table.rows.push_back(std::move(row));
  };
  for (const Figure& figure : figures()) {
    if (figure.name != nullptr)
      add(figure.name, spelling_of(figure), [&](const Point& point) { return point.summary[figure.member]; });
  }
  add("GPU-hours, whole run", digits, [](const Point& point) { return point.bill.gpu_hours; });
  if (points.front().second->bill.price)
    add("price, whole run", digits, [](const Point& point) { return point.bill.price.value_or(kUnknown); });
  return table;
}

Section warnings_section(const Head& head) {
  Section section{.id = "warnings"};
  // A missed clock is the first, and opens the page.
  const std::vector<std::string> texts = head.warnings.texts();
  for (std::size_t i = head.clock_error ? 1 : 0; i < texts.size(); ++i) section.facts.push_back({"Warning", texts[i]});
  return section;
}

Section findings_section(const Head& head, std::span<const Finding> findings, bool has_verdict) {
  Section section{.id = "findings", .title = "Found in the log", .medium = Medium::details};
  const bool several_runs =
      std::ranges::any_of(findings, [&](const Finding& one) { return one.run != findings[0].run; });
  for (const Finding& finding : findings) {
    if ((has_verdict && is_part_of_verdict(finding)) || head.warnings.contains(finding.text)) continue;
    section.facts.push_back(
        {spaced(name_of(finding.kind)), joined({several_runs ? finding.run : "", finding.text}, ": ")});
  }
  return section;
}

Section costs_section(const Costs& costs, Medium medium) {
  Table all{{text_column("cost"), text_column("source"), {"value"}, {"90% interval"}, text_column("unit")}};
  Table derived = all;
  for (const CostLine& cost : costs) {
    std::string text = value_words(cost.value);
    if (const auto* number = std::get_if<double>(&cost.value))
      text = *number >= 1000 || cost.low ? digits(*number) : fmt::format("{:.3g}", *number);
    if (const auto* numbers = std::get_if<std::vector<double>>(&cost.value)) text = counted(numbers->size(), "value");
    const Interval doubt{.low = cost.low.value_or(NAN), .high = cost.high.value_or(NAN)};
    all.rows.push_back({{cost.key, std::string(name_of(cost.source)), text, range(doubt), cost.unit}});
    if (cost.source != Origin::given) derived.rows.push_back(all.rows.back());
  }
  // Whoever is at the terminal has just given the rest; the report's reader may be someone else.
  derived.medium = Medium::terminal;
  all.medium = Medium::report;
  return {.id = "costs", .title = "Costs, and where each came from", .tables = {derived, all}, .medium = medium};
}

}  // namespace grposim::views
