// sweep, tune and compare: many configurations side by side.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "views/page.hpp"
#include "views/words.hpp"

namespace grposim::views {
namespace {

/// A gain below this is not worth a change.
constexpr double kSlightGain = 0.03;

/// A column of a table of points.
struct PointField {
  Column column;
  std::function<std::string(const Node& point)> cell;
};

using PointFields = std::vector<PointField>;

double throughput_of(const Node& point) { return point["summary"]["tokens_per_second"].value(); }

bool is_same_point(const Node& one, const Node& other) { return one["index"].number() == other["index"].number(); }

std::string split_words(const Node& point) {
  const Node gpus = point["gpus"];
  if (!gpus) return "-";
  if (gpus["colocated"].is_true()) return gpus["total"].text() + " shared";
  return gpus["training"].text() + "+" + gpus["generation"].text();
}

/// By its place on the axes; without axes, by its name or by what it changes.
std::string point_words(const Node& document, const Node& point) {
  if (document["command"].text() == "compare") return point["name"].text();
  std::vector<std::string> words;
  for (const Node& axis : document["axes"].items()) {
    words.push_back(setting_words(axis.text(), point["config"][axis.text()]));
  }
  const std::string text = words.empty() ? change_words(point["changes"]) : joined(words);
  return text.empty() ? "the current settings" : text;
}

std::string outcome_words(const Node& point) {
  const Node summary = point["summary"];
  return fmt::format("{} trained tokens/s, {} a step, staleness {}, {} dropped", digits(throughput_of(point)),
                     seconds(summary["seconds_per_step"].value()), level(summary["mean_staleness"].value()),
                     percent(summary["stale_drop_fraction"].value()));
}

PointField figure_field(const std::string& title, const char* key, Spelling spell) {
  return {{title}, [=](const Node& point) { return spell((point[key] ? point[key] : point["summary"][key]).value()); }};
}

PointField interval_field(const Column& column, const char* key) {
  return {column, [=](const Node& point) { return range(point["summary"][key]); }};
}

PointField bottleneck_field() {
  return {text_column("limited by"),
          [](const Node& point) { return point["failure"] ? "would fail" : spaced(point["bottleneck"].text()); }};
}

void add_axis_fields(PointFields& fields, const Node& document) {
  constexpr std::size_t kMostAxisColumns = 3;
  if (document["axes"].size() > kMostAxisColumns) {
    fields.push_back({text_column("settings"), [=](const Node& point) { return point_words(document, point); }});
    return;
  }
  for (const Node& axis : document["axes"].items()) {
    fields.push_back({{axis.text()}, [=](const Node& point) {
                        const Node value = point["config"][axis.text()];
                        return value ? value.text() : "null";
                      }});
  }
}

/// `bar_columns` of 0 leaves the bar out.
void add_speed_fields(PointFields& fields, const Node& document, std::size_t bar_columns) {
  double top = 0;
  for (const Node& point : document["points"].items()) top = std::fmax(top, throughput_of(point));
  fields.push_back(figure_field("trained tokens/s", "tokens_per_second", digits));
  fields.push_back(interval_field(detail_column("90% interval"), "tokens_per_second"));
  if (bar_columns > 0) {
    fields.push_back({plot_column(), [=](const Node& point) { return bar(throughput_of(point) / top, bar_columns); }});
  }
  fields.push_back(figure_field("gain", "gain", signed_percent));
  fields.push_back(figure_field("s/step", "seconds_per_step", digits));
}

void add_staleness_fields(PointFields& fields) {
  fields.push_back(figure_field("staleness", "mean_staleness", level));
  fields.push_back(figure_field("dropped", "stale_drop_fraction", percent));
}

void add_money_fields(PointFields& fields, const Node& document, bool always) {
  const std::vector<Node> points = document["points"].items();
  const bool priced = std::ranges::any_of(points, [](const Node& point) { return bool(point["price"]); });
  if (priced || always) fields.push_back(figure_field("GPU-hours", "gpu_hours", digits));
  if (priced) fields.push_back(figure_field("price", "price", digits));
}

Table points_table(const PointFields& fields, const std::vector<Node>& points, const Node& marked) {
  Table table;
  for (const PointField& field : fields) table.columns.push_back(field.column);
  for (const Node& point : points) {
    Row& row = table.rows.emplace_back(Row{.marked = is_same_point(point, marked)});
    for (const PointField& field : fields) row.cells.push_back(field.cell(point));
  }
  return table;
}

/// The document's warnings, then the failures and warnings that only some points have.
Section point_warnings_section(const Node& document) {
  constexpr std::size_t kMostMessages = 10;
  constexpr std::size_t kMostNames = 2;
  Section section = warnings_section(document);
  std::vector<Fact> messages;
  std::map<std::string, std::vector<std::string>> names;
  const auto note = [&](const char* label, const std::string& text, const Node& point) {
    if (std::ranges::count(section.facts, text, &Fact::text) > 0) return;
    if (!names.contains(text)) messages.push_back({label, text});
    names[text].push_back(point_words(document, point));
  };
  for (const Node& point : document["points"].items()) {
    if (point["failure"]) note("Would fail", point["failure"].text(), point);
  }
  for (const Node& point : document["points"].items()) {
    for (const Node& warning : point["warnings"].items()) note("Warning", warning.text(), point);
  }
  for (std::size_t i = 0; i < std::min(messages.size(), kMostMessages); ++i) {
    std::vector<std::string>& where = names[messages[i].text];
    const std::size_t more = where.size() - std::min(where.size(), kMostNames);
    where.resize(where.size() - more);
    section.facts.push_back(
        {messages[i].label, fmt::format("at {}{}: {}", joined(where, "; "),
                                        more > 0 ? fmt::format(" and {} more", more) : "", messages[i].text)});
  }
  if (messages.size() > kMostMessages) {
    section.facts.push_back({"Warning", fmt::format("{} more are in --json", messages.size() - kMostMessages)});
  }
  return section;
}

/// The point with the most of something, or nothing where all would fail.
Node point_with_most(const Node& document, const std::function<double(const Node&)>& measure) {
  Node found;
  for (const Node& point : document["points"].items()) {
    if (point["summary"] && (!found || measure(point) > measure(found))) found = point;
  }
  return found;
}

std::string limits_words(const Node& limits) {
  const Node staleness = limits["max_mean_staleness"];
  return joined({"at most " + percent(limits["max_drop_fraction"].number()) + " dropped",
                 staleness ? "staleness at most " + digits(staleness.number()) : ""});
}

bool breaks_limits(const Node& point, const Node& limits) {
  return point["summary"]["stale_drop_fraction"].value() > limits["max_drop_fraction"].number() ||
         point["summary"]["mean_staleness"].value() > limits["max_mean_staleness"].number();
}

/// The one option that was searched, or nothing where there are several or none.
std::string only_axis(const Node& document) {
  return document["axes"].size() == 1 ? document["axes"].at(0).text() : "";
}

bool is_current_point(const Node& document, const Node& point) {
  const std::string axis = only_axis(document);
  return point["changes"].size() == 0 ||
         (!axis.empty() && point["config"][axis].json() == document["current"]["config"][axis].json());
}

void add_gain_facts(std::vector<Fact>& facts, const Node& document) {
  const Node best = document["best"];
  const Node current = document["current"];
  const std::string axis = only_axis(document);
  const Node automatic = document["automatic"];
  const bool now_automatic = automatic && is_current_point(document, automatic);
  if (current["failure"]) {
    facts.push_back({"As it is", current["failure"].text()});
  } else if (is_current_point(document, best)) {
    facts.push_back({"Gain", "None: that is what the run already has."});
  } else {
    const Node value = current["config"][axis];
    facts.push_back(
        {"Gain", fmt::format("{} in trained tokens/s over the current{} {}", with_range(best["gain"], signed_percent),
                             now_automatic ? ", automatic" : "", value ? value.text() : "settings")});
  }
  if (automatic && !now_automatic && !is_same_point(automatic, best)) {
    facts.push_back(
        {current["failure"] ? "Gain" : "",
         fmt::format("{} over the automatic {}", with_range(document["gain_over_automatic"], signed_percent),
                     automatic["config"][axis].text())});
  }
}

void add_no_help_fact(std::vector<Fact>& facts, const Node& document) {
  const std::string axis = only_axis(document);
  const double now = document["current"]["config"][axis].number();
  std::vector<double> gains;
  for (const Node& point : document["points"].items()) {
    if (point["config"][axis].number() > now) gains.push_back(point["gain"].value());
  }
  const double most = largest(gains);
  if (!(most < kSlightGain)) return;
  facts.push_back({"Higher", fmt::format("Raising {} above {} would not help: no higher value gains{}.", axis,
                                         digits(now), most >= 0.005 ? " more than " + percent(most) : "")});
}

Section recommendation_section(const Node& document) {
  const Node best = document["best"];
  const Node limits = document["limits"];
  const bool met = limits["met"].is_true();
  std::vector<Fact> facts;
  if (!met) facts.push_back({"Limits", "Nothing that was tried meets the limits (" + limits_words(limits) + ")."});
  facts.push_back({met ? "Recommended" : "Nearest", point_words(document, best)});
  facts.push_back({"", outcome_words(best)});
  if (document["axes"].size() == 0) {
    facts.push_back(
        {"", joined({fmt::format("{} for training and {} for generation",
                                 counted(best["gpus"]["training"].number(), "GPU"), best["gpus"]["generation"].text()),
                     with_range(best["gpu_hours"]) + " GPU-hours",
                     best["price"] ? "price " + with_range(best["price"]) : ""})});
  }
  add_gain_facts(facts, document);
  const Node fastest = document["fastest"];
  if (breaks_limits(fastest, limits) && throughput_of(fastest) > throughput_of(best)) {
    facts.push_back({"Fastest", fmt::format("{} is outside the limits ({}): {}", point_words(document, fastest),
                                            limits_words(limits), outcome_words(fastest))});
  }
  add_no_help_fact(facts, document);
  if (const Node probe = document["probe"]) {
    const auto words_at = [&](const char* key) {
      return point_words(document, document["points"].at(static_cast<std::size_t>(probe[key].number())));
    };
    facts.push_back({"Probe", fmt::format("The doubt could change this answer: {} may be {} faster. To settle it, run "
                                          "{} for {}, and tune again with that log too.",
                                          words_at("rival"), percent(probe["rival_gain"].number()), words_at("point"),
                                          counted(probe["steps"].number(), "step"))});
  }
  add_doubts(facts, best, document["current"]["costs"]);
  return {.id = "lead", .facts = facts};
}

PointField role_field(const Node& document) {
  return {text_column(""), [=](const Node& point) {
            const std::string roles = joined({is_same_point(point, document["best"]) ? "best" : "",
                                              is_current_point(document, point) ? "now" : "",
                                              is_same_point(point, document["automatic"]) ? "auto" : ""});
            if (point["failure"]) return joined({roles, "would fail"});
            return roles.empty() && breaks_limits(point, document["limits"]) ? "over limit" : roles;
          }};
}

Section curve_section(const Node& document) {
  PointFields fields;
  add_axis_fields(fields, document);
  add_speed_fields(fields, document, document["axes"].size() == 1 ? 18 : 8);
  add_staleness_fields(fields);
  add_money_fields(fields, document, false);
  fields.push_back(role_field(document));
  return {.id = "points",
          .title = "Throughput and staleness at each value",
          .tables = {points_table(fields, document["points"].items(), document["best"])},
          .notes = {"Best is the most trained tokens/s within the limits (" + limits_words(document["limits"]) +
                    "); among near-ties, the least stale. Gains are over the current settings."}};
}

Section front_section(const Node& document) {
  std::vector<Node> shown;
  for (const double index : document["front"].numbers()) {
    shown.push_back(document["points"].at(static_cast<std::size_t>(index)));
  }
  if (std::ranges::none_of(shown, [&](const Node& point) { return is_same_point(point, document["best"]); })) {
    shown.push_back(document["best"]);
  }
  std::ranges::stable_sort(shown, {}, [](const Node& point) { return point["summary"]["mean_staleness"].value(); });
  const PointField number{{"#"}, [](const Node& point) { return digits(point["index"].number() + 1); }};
  PointFields fields = {number, {{"GPUs"}, split_words}};
  add_speed_fields(fields, document, 10);
  add_staleness_fields(fields);
  add_money_fields(fields, document, true);
  fields.push_back(role_field(document));
  const PointField changes{text_column("changes"), [=](const Node& point) { return point_words(document, point); }};
  return {.id = "front",
          .title = "The front of throughput against staleness",
          .tables = {points_table(fields, shown, document["best"]),
                     points_table({number, changes}, shown, document["best"])},
          .notes = {"GPUs are training+generation. No other point that was tried is both faster and fresher."}};
}

Section paste_section(const Node& document) {
  const Node best = document["best"];
  Section section{.id = "paste"};
  std::vector<std::string> others;
  for (const Node& change : best["changes"].items()) {
    if (change["is_option"].is_true()) {
      section.code.push_back(change["paste"].text());
    } else {
      others.push_back(setting_words(change["key"].text(), change["value"]));
    }
  }
  section.title = section.code.empty() ? "Settings" : "Settings to paste for " + best["framework"].text();
  if (!others.empty()) section.notes = {"In the launcher or the hardware, not among the options: " + joined(others)};
  if (best["changes"].size() == 0) section.notes = {"Keep the current settings: there is nothing to paste."};
  return section;
}

}  // namespace

Page sweep_page(const Node& document) {
  const Node fastest = point_with_most(document, throughput_of);
  Section lead{.id = "lead"};
  if (fastest) lead.facts = {{"Fastest", point_words(document, fastest)}, {"", outcome_words(fastest)}};
  if (document["current"]["summary"]) lead.facts.push_back({"Current", outcome_words(document["current"])});
  if (static_cast<double>(document["points"].size()) < document["point_count"].number()) {
    lead.facts.push_back(
        {"Shard", fmt::format("{} of {} points", document["points"].size(), document["point_count"].text())});
  }
  add_doubts(lead.facts, fastest, document["costs"]);
  PointFields fields;
  add_axis_fields(fields, document);
  add_speed_fields(fields, document, 8);
  fields.push_back(interval_field({"90% interval"}, "seconds_per_step"));
  add_staleness_fields(fields);
  add_money_fields(fields, document, false);
  fields.push_back(bottleneck_field());
  return {document["name"].text() + ": " + setup_words(document["current"]),
          {lead,
           point_warnings_section(document),
           {.id = "points",
            .title = "Throughput and staleness at each point",
            .tables = {points_table(fields, document["points"].items(), fastest)},
            .notes = {"Gains are in trained tokens/s over the current settings. Staleness is in weight versions."}},
           findings_section(document),
           costs_section(document["costs"], Medium::report)}};
}

Page tune_page(const Node& document) {
  const Node current = document["current"];
  Page page{document["name"].text() + ": " + setup_words(current), {recommendation_section(document)}};
  if (current["summary"]) {
    page.sections.push_back({.id = "current", .title = "With the current settings", .facts = diagnosis_facts(current)});
  }
  page.sections.push_back(point_warnings_section(document));
  page.sections.push_back(document["axes"].size() == 0 ? front_section(document) : curve_section(document));
  page.sections.push_back(findings_section(document));
  if (current["summary"]) {
    page.sections.push_back({.id = "summary",
                             .title = "Current and recommended",
                             .tables = {summary_table({{"current", current}, {"recommended", document["best"]}})},
                             .medium = Medium::report});
    const std::size_t first_detail = page.sections.size();
    add_detail_sections(page, current, Medium::report);
    for (std::size_t i = first_detail; i < page.sections.size(); ++i) page.sections[i].title += " (current settings)";
    page.sections.push_back(costs_section(current["costs"], Medium::report));
  }
  page.sections.push_back(paste_section(document));
  return page;
}

Page compare_page(const Node& document) {
  const auto tokens_per_gpu_second = [](const Node& point) {
    return throughput_of(point) / point["gpus"]["total"].number();
  };
  const Node fastest = point_with_most(document, throughput_of);
  const Node leanest = point_with_most(document, tokens_per_gpu_second);
  Section lead{.id = "lead"};
  if (fastest) {
    const bool has_gain = fastest["index"].number() > 0 && fastest["gain"];
    lead.facts = {
        {"Fastest", fastest["name"].text() +
                        (has_gain ? ": " + with_range(fastest["gain"], signed_percent) + " over the first" : "")},
        {"", outcome_words(fastest)},
        {"Per GPU", fmt::format("{} trains the most: {} tokens/s on each", leanest["name"].text(),
                                digits(tokens_per_gpu_second(leanest)))}};
  }
  add_doubts(lead.facts, fastest, document["costs"]);
  const PointField name{text_column(""), [](const Node& point) { return point["name"].text(); }};
  PointFields fields = {name};
  add_speed_fields(fields, document, 8);
  fields.push_back({{"GPUs"}, split_words});
  add_money_fields(fields, document, true);
  add_staleness_fields(fields);
  const PointFields limits = {name,
                              interval_field({"s/step, 90% interval"}, "seconds_per_step"),
                              {text_column("limited by"), [](const Node& point) {
                                 return point["failure"] ? "would fail" : point["limit"].text();
                               }}};
  const std::vector<Node> points = document["points"].items();
  return {document["name"].text() + ": " + setup_words(points.front()),
          {lead,
           point_warnings_section(document),
           {.id = "cases",
            .title = "Side by side",
            .tables = {points_table(fields, points, fastest), points_table(limits, points, fastest)},
            .notes = {"Gains are over the first row. GPUs are training+generation; GPU-hours are for the whole run."}},
           costs_section(document["costs"], Medium::report)}};
}

}  // namespace grposim::views
