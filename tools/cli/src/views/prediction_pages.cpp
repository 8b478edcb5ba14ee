// run and replay: one configuration in depth.
#include <fmt/core.h>

#include <cmath>

#include "views/parts.hpp"

namespace grposim::views {
namespace {

Section prediction_section(const Study& study, const std::string& title, const std::optional<Point>& what_if = {},
                           const std::optional<Point>& planned = {}) {
  Section section{.id = "summary", .title = title, .medium = Medium::details};
  section.tables = {
      what_if && what_if->gain
          ? summary_table({{planned ? "as-planned" : "as-run", planned ? &*planned : &study}, {"what-if", &*what_if}})
          : summary_table({{"value", &study}})};
  section.notes = {fmt::format("From {} of {}{}. Rates leave out the first quarter of the steps.",
                               counted(study.repeats, "simulated run"), counted(study.steps_simulated, "step"),
                               study.steps_simulated < study.steps ? ", extended to the whole run" : "")};
  if (const std::optional<FleetPart>& part = study.part_simulated) {
    section.notes.push_back(
        fmt::format("Some or all of them simulated only {} of the {} replicas, with their share of the batch.",
                    part->replicas, part->of));
  }
  return section;
}

std::string beside_recorded(double simulated, double recorded, Spelling spell) {
  if (std::isnan(recorded)) return spell(simulated) + " simulated; not in the log";
  return fmt::format("{} simulated, {} recorded ({})", spell(simulated), spell(recorded),
                     signed_percent(simulated / recorded - 1));
}

Section metrics_section(const Named<Metric>& metrics) {
  constexpr std::size_t kPlotColumns = 16;
  Table table{{text_column("metric"),
               {"recorded mean"},
               {"simulated mean"},
               {"error"},
               {"recorded", Column::Kind::plot},
               {"simulated", Column::Kind::plot}}};
  for (const auto& [name, metric] : metrics) {
    const double top = std::fmax(largest(metric.recorded), largest(metric.simulated));
    table.rows.push_back(
        {{name, digits(average(metric.recorded)), digits(metric.simulated_mean), signed_percent(metric.error),
          sparkline(metric.recorded, top, kPlotColumns), sparkline(metric.simulated, top, kPlotColumns)}});
  }
  return {.id = "metrics",
          .title = "The log's metrics, recorded and simulated",
          .tables = {table},
          .medium = Medium::details};
}

std::string what_if_words(const Point& point, const std::string& framework) {
  return joined({point.framework != framework ? "framework=" + point.framework : "", change_words(point.changes)});
}

Section what_if_section(const Point& point, const Costs& assumed, const std::string& framework) {
  const std::string changes = what_if_words(point, framework);
  if (changes.empty())
    return {.id = "what_if",
            .facts = {{"What if",
                       "nothing changes that is simulated. If the run had other values than are assumed, state them "
                       "with --given"}}};
  if (!point.gain) {
    return {.id = "what_if",
            .facts = {{"What if", changes}, {"Gain", "grposim cannot tell, because it does not simulate that"}}};
  }
  Section section{.id = "what_if",
                  .facts = {{"What if", changes},
                            {"Step time", with_range(point.summary[&Summary::seconds_per_step], seconds)},
                            {"Gain", fmt::format("{} in trained tokens/s, at a staleness of {} steps with {} dropped",
                                                 with_range(*point.gain, signed_percent),
                                                 level(point.summary.value.mean_staleness_steps),
                                                 percent(point.summary.value.drop_fraction))},
                            {point.steps_left ? "Steps left" : "Whole run", saving_words(point.saves)},
                            {"Limited by", limit_words(point)}}};
  add_doubts(section.facts, &point, assumed);
  return section;
}

void add_study(Page& page, const Study& study) {
  if (page.headline.empty()) page.headline = pace_sentence(study);
  page.sections.push_back(pipeline_section(study, "Each stage's load"));
  add_detail_sections(page, study, Medium::both);
  page.sections.push_back(costs_section(study.costs, Medium::details));
}

}  // namespace

Page page_of(const RunAnswer& answer) {
  const Study& study = answer.study;
  Section lead{.id = "lead", .facts = diagnosis_facts(study, answer.findings)};
  lead.facts.insert(lead.facts.begin() + 1,
                    {"Whole run", bill_words(study.summary[&Summary::wall_time_s], study.bill)});
  add_doubts(lead.facts, &study, study.costs);
  Page page{title_words(study.name, answer, study),
            {lead, advice_section(study, "Changes that help"), warnings_section(answer),
             findings_section(answer, answer.findings, true), prediction_section(study, "Prediction")}};
  add_study(page, study);
  return page;
}

Page page_of(const ReplayAnswer& answer) {
  const Study& study = answer.study;
  Section lead{.id = "lead", .facts = diagnosis_facts(study, answer.findings)};
  lead.facts.insert(lead.facts.begin() + 1,
                    {"Wall time", beside_recorded(study.summary.value.wall_time_s,
                                                  answer.recorded.wall_time_s.value_or(NAN), duration)});
  if (const std::optional<Left>& left = answer.left) {
    lead.facts.insert(lead.facts.begin() + 2,
                      {"Still to go", counted(left->steps, "step") + ": " + bill_words(left->wall_time_s, left->bill)});
  }
  add_doubts(lead.facts, &study, study.costs);
  const Costs assumed = answer.what_if_assumes.value_or(Costs());
  Page page{title_words(answer.recorded.name, answer, study),
            {lead, answer.what_if_point ? what_if_section(*answer.what_if_point, assumed, study.framework) : Section(),
             advice_section(study, "Changes that help", answer.planned_point),
             answer.rollouts ? stragglers_section(*answer.rollouts, answer.recorded) : Section(),
             warnings_section(answer), answer.rollouts ? timeline_section(*answer.rollouts) : Section(),
             metrics_section(answer.metrics), findings_section(answer, answer.findings, true),
             prediction_section(study, "The run as simulated", answer.what_if_point, answer.planned_point)}};
  if (const std::optional<Point>& what_if = answer.what_if_point;
      what_if && what_if->gain && !what_if_words(*what_if, study.framework).empty()) {
    page.headline = fmt::format("With {}, the trained tokens per second change by {}.",
                                what_if_words(*what_if, study.framework), with_range(*what_if->gain, signed_percent));
    page.sections.push_back(decision_section(answer.planned_point.value_or(study), *what_if, "what if"));
  }
  add_study(page, study);
  if (!assumed.empty()) {
    Section& costs = page.sections.emplace_back(costs_section(assumed, Medium::details));
    costs.id = "what_if_costs";
    costs.title = "Costs that the what-if assumes";
  }
  return page;
}

Page page_of(const WorkloadAnswer& answer) {
  return {answer.recorded.name, {warnings_section(answer), costs_section(answer.costs, Medium::both)}};
}

}  // namespace grposim::views
