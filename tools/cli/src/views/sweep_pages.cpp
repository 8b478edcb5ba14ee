// sweep and compare: many configurations side by side.
#include <fmt/core.h>

#include <algorithm>

#include "views/points.hpp"

namespace grposim::views {
namespace {

PointField bottleneck_field() {
  return {text_column("limited by"), [](const Node& point) {
            return point["summary"] ? spaced(point["bottleneck"].text()) : no_figures_words(point);
          }};
}

/// The point with the most of something, or nothing where all would fail.
Node point_with_most(const Node& document, const std::function<double(const Node&)>& measure) {
  Node found;
  for (const Node& point : document["points"].items()) {
    if (point["summary"] && (!found || measure(point) > measure(found))) found = point;
  }
  return found;
}

Page side_by_side_page(const Node& document) {
  const auto tokens_per_gpu_second = [](const Node& point) {
    return throughput_of(point) / point["gpus"]["total"].number();
  };
  // More GPUs are always faster, so a row that has them is never the headline.
  const Node tuned_gpus = document["tuned_on_gpus"];
  const double most_gpus = (tuned_gpus ? tuned_gpus : document["points"].at(0)["gpus"]["total"]).number();
  const Node fastest = point_with_most(document, [&](const Node& point) {
    const bool competes =
        !(point["gpus"]["total"].number() > most_gpus) && (!tuned_gpus || point["index"].number() > 0);
    return competes ? throughput_of(point) : 0;
  });
  const Node leanest = point_with_most(document, tokens_per_gpu_second);
  Section lead{.id = "lead"};
  if (fastest) {
    const bool has_gain = fastest["index"].number() > 0 && fastest["gain"];
    lead.facts = {{tuned_gpus ? "Cheapest" : "Fastest",
                   point_words(document, fastest) + " on " + counted(fastest["gpus"]["total"].number(), "GPU") +
                       (has_gain ? ": " + with_range(fastest["gain"], signed_percent) + " over the first" : "")},
                  {"", outcome_words(fastest)},
                  {"Per GPU", fmt::format("{} trains the most: {} tokens/s on each", point_words(document, leanest),
                                          digits(tokens_per_gpu_second(leanest)))}};
  }
  if (!tuned_gpus && std::ranges::any_of(document["points"].items(), [&](const Node& point) {
        return point["gpus"]["total"].number() > most_gpus;
      })) {
    lead.facts.push_back({"More GPUs", fmt::format("Rows with more GPUs than the first do not count as the fastest. "
                                                   "Add --gpus {:g} to tune them all on the same.",
                                                   std::max(2.0, most_gpus))});
  }
  add_doubts(lead.facts, fastest, document["costs"]);
  const PointField name{text_column(""), [=](const Node& point) { return point_words(document, point); }};
  PointFields fields = {name};
  add_speed_fields(fields, document, 8);
  fields.push_back({{"GPUs", Column::Kind::number, true}, split_words});
  add_money_fields(fields, document, true);
  add_staleness_fields(fields);
  const PointFields limits = {name,
                              interval_field({"s/step, 90% interval"}, "seconds_per_step"),
                              {text_column("limited by"), [](const Node& point) {
                                 return point["summary"] ? point["limit"].text() : no_figures_words(point);
                               }}};
  const std::vector<Node> points = document["points"].items();
  return {title_words(document["name"].text(), document, points.front()),
          {lead,
           point_warnings_section(document),
           {.id = "cases",
            .title = "Side by side",
            .tables = {points_table(fields, points, fastest)},
            .notes = {"Gains are over the first row. GPUs are training+generation; GPU-hours are for " +
                      run_words(points.front()) + "."}},
           {.id = "limits",
            .title = "What limits each",
            .tables = {points_table(limits, points, fastest)},
            .medium = Medium::details},
           costs_section(document["costs"], Medium::report)}};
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
  const Column::Kind kind = document["axes"].size() == 1 ? Column::Kind::number : Column::Kind::detail;
  fields.push_back(interval_field({"90% interval", kind}, "seconds_per_step"));
  add_staleness_fields(fields);
  add_money_fields(fields, document, false);
  fields.push_back(bottleneck_field());
  if (document["axes"].size() > 2) fields.back().column.kind = Column::Kind::detail;
  return {title_words(document["name"].text(), document, document["current"]),
          {lead,
           point_warnings_section(document),
           {.id = "points",
            .title = "Throughput and staleness at each point",
            .tables = {points_table(fields, document["points"].items(), fastest)},
            .notes = {"Gains are in trained tokens/s over the current settings. Staleness is in optimizer steps."}},
           findings_section(document),
           costs_section(document["costs"], Medium::report)}};
}

Page compare_page(const Node& document) {
  Page page = side_by_side_page(document);
  const Node difference = document["difference"];
  if (!difference) return page;
  // Two logs are facts, so what is simulated of each stands back.
  std::erase_if(page.sections, [](const Section& section) { return section.id == "lead"; });
  for (Section& section : page.sections) {
    if (section.medium == Medium::both) section.medium = Medium::details;
    if (section.id == "cases") section.title = "Each run as simulated";
  }
  const std::vector<Section> sections = difference_sections(difference);
  page.sections.insert(page.sections.begin(), sections.begin(), sections.end());
  page.title = fmt::format("{} against {}", difference["runs"].at(0).text(), difference["runs"].at(1).text());
  return page;
}

}  // namespace grposim::views
