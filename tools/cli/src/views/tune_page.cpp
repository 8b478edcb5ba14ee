// tune: the recommendation, the curve or front behind it, and how to launch it.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "grposim/scenarios/search.hpp"
#include "views/points.hpp"
#include "views/probe_page.hpp"

namespace grposim::views {
namespace {

std::string limits_words(const Node& limits) {
  const Node staleness = limits["max_mean_staleness"];
  const Node steps = limits["max_staleness_steps"];
  return joined({fmt::format("at most {:.3g}% dropped", 100 * limits["max_drop_fraction"].number()),
                 staleness ? fmt::format("staleness at most {:g} syncs", staleness.number()) : "",
                 steps ? fmt::format("staleness at most {:g} steps", steps.number()) : ""});
}

bool breaks_limits(const Node& point) { return !point["within_limits"].is_true(); }

/// The one option that was searched, or nothing where there are several or none.
std::string only_axis(const Node& document) {
  return document["axes"].size() == 1 ? document["axes"].at(0).text() : "";
}

bool is_current_point(const Node& document, const Node& point) {
  const std::string axis = only_axis(document);
  const bool is_varied = document["search"].text() == "vary" && !axis.empty();
  return point["changes"].size() == 0 ||
         (is_varied && point["config"][axis].json() == document["current"]["config"][axis].json());
}

void add_gain_facts(std::vector<Fact>& facts, const Node& document) {
  const Node best = document["best"];
  const Node current = document["current"];
  const std::string axis = only_axis(document);
  const Node automatic = document["automatic"];
  const bool now_automatic = automatic && is_current_point(document, automatic);
  if (current["failure"]) {
    facts.push_back({"As it is", current["failure"].text()});
  } else if (!is_current_point(document, best)) {
    const Node value = current["config"][axis];
    const Node gpus = current["gpus"]["total"];
    const std::string settings =
        gpus.number() == best["gpus"]["total"].number() ? "settings" : "settings on " + counted(gpus.number(), "GPU");
    facts.push_back({"Gain", fmt::format("{} in trained tokens/s over the current{} {}",
                                         with_range(best["gain"], signed_percent), now_automatic ? ", automatic" : "",
                                         value && best["changes"].size() == 1 ? value.text() : settings)});
    if (best["gain"].value() >= kLeastGain)
      facts.push_back(
          {"", fmt::format("It gains in {} of the cost sets, and {} over {}.", percent(best["gain_odds"].number()),
                           saving_words(best["saves"]), run_words(best))});
  }
  if (automatic && current["failure"] && !is_same_point(automatic, best)) {
    facts.push_back(
        {"Gain", fmt::format("{} over the automatic {}", with_range(document["gain_over_automatic"], signed_percent),
                             automatic["config"][axis].text())});
  }
}

void add_reason_to_keep(std::vector<Fact>& facts, const Node& document) {
  if (document["clock_error"])
    return facts.push_back({"Why", "Nothing is recommended from a model that misses the log's clock."});
  const bool has_lever = document["points"].size() > 1;
  facts.push_back(
      {"Why",
       has_lever ? fmt::format(
                       "No other setting that was searched gains {} in three cost sets of four within the limits ({}).",
                       percent(kLeastGain), limits_words(document["limits"]))
                 : "There is no concurrency or queue here to tune. What else would help is listed below."});
}

/// Two results look like mistakes without their reason: a change with no gain, and a gain while steps take as long.
void add_reason_fact(std::vector<Fact>& facts, const Node& document) {
  const Node now = document["current"]["summary"];
  const Node best = document["best"]["summary"];
  if (!now) return;
  if (is_current_point(document, document["best"])) return add_reason_to_keep(facts, document);
  if (document["best"]["gain"].value() < kLeastGain && breaks_limits(document["current"])) {
    const double drops = now["drop_fraction"].value();
    const std::string flag =
        drops > document["limits"]["max_drop_fraction"].number() ? "--max-drop-fraction" : "the limit on staleness";
    const bool is_starved = now["trainer_wait_fraction"].value() > 0.1;
    facts.push_back(
        {"Why",
         fmt::format("It is no faster. The current settings drop {} of samples at a staleness of {} steps, outside the "
                     "limits ({}). {}",
                     percent(drops), level(now["mean_staleness_steps"].value()), limits_words(document["limits"]),
                     is_starved
                         ? "If that is acceptable, keep them, or raise " + flag + "."
                         : "No concurrency speeds this run up: samples go stale because the trainer's step is slow.")});
    return;
  }
  const double longer = best["trained_length_ratio"].value() / now["trained_length_ratio"].value() - 1;
  const bool explains_most = std::pow(1 + longer, 2) > 1 + document["best"]["gain"].value();
  const bool takes_longer = longer > 0.01 && document["best"]["saves"]["wall_time_s"].number() < 0;
  if (!takes_longer && (!explains_most || longer < 0.1)) return;
  facts.push_back(
      {"Why",
       fmt::format("Fewer long samples are dropped, so those trained on are {} longer; a step goes from {} to {}.",
                   percent(longer), seconds(now["seconds_per_step"].value()),
                   seconds(best["seconds_per_step"].value()))});
}

Section recommendation_section(const Node& document) {
  const Node best = document["best"];
  const Node limits = document["limits"];
  const bool met = limits["met"].is_true();
  std::vector<Fact> facts;
  const bool keeps = is_current_point(document, best);
  facts.push_back({"Recommended", keeps ? "Keep the current settings." : point_words(document, best)});
  if (!met && document["search"].text() == "vary") facts.back().label = "Nearest";
  facts.push_back({"", outcome_words(best)});
  const Node current_gpus = document["current"]["gpus"]["total"];
  if (document["search"].text() == "wide" || (current_gpus && current_gpus.text() != best["gpus"]["total"].text())) {
    facts.push_back({"", joined({best["gpus"]["colocated"].is_true()
                                     ? counted(best["gpus"]["total"].number(), "GPU") + ", shared"
                                     : fmt::format("{} for training and {} for generation",
                                                   counted(best["gpus"]["training"].number(), "GPU"),
                                                   best["gpus"]["generation"].text()),
                                 with_range(best["gpu_hours"]) + " GPU-hours",
                                 best["price"] ? "price " + with_range(best["price"]) : ""})});
  }
  add_gain_facts(facts, document);
  add_reason_fact(facts, document);
  if (!met)
    facts.push_back({"Limits", std::string(document["search"].text() == "vary" ? "Nothing that was tried"
                                                                               : "No change that is worth making") +
                                   " meets the limits (" + limits_words(limits) + ")."});
  const Node fastest = document["fastest"];
  if (!document["clock_error"] && breaks_limits(fastest) && !is_current_point(document, fastest) &&
      throughput_of(fastest) > (1 + kLeastGain) * throughput_of(best)) {
    facts.push_back({"Fastest", fmt::format("Without the limits ({}), the choice would be {}: {}", limits_words(limits),
                                            point_words(document, fastest), outcome_words(fastest))});
  }
  if (const Node late = document["late"]) {
    facts.push_back(
        {"Late",
         fmt::format("From about step {}, {} would be better: {} in trained tokens/s, and {} dropped in place of {}.",
                     digits(late["from_step"].number()), change_words(late["changes"]),
                     with_range(late["gain"], signed_percent), percent(late["drop_fraction"].number()),
                     percent(late["drop_fraction_before"].number()))});
  }
  if (const Node probe = document["probe"]) {
    const auto words_at = [&](const char* key) {
      return point_words(document, document["points"].at(static_cast<std::size_t>(probe[key].number())));
    };
    const bool runs_rival = probe["point"].number() == probe["rival"].number();
    facts.push_back({"Probe", fmt::format("{} may be {} faster. To settle it, run {}{} for {}, and tune on {}.",
                                          words_at("rival"), percent(probe["rival_gain"].number()), words_at("point"),
                                          runs_rival ? "" : ", which is the less certain of the two,",
                                          counted(probe["steps"].number(), "step"),
                                          best["calibrated"].is_true() ? "both logs" : "its log")});
  }
  add_doubts(facts, best, document["current"]["costs"]);
  return {.id = "lead", .facts = facts};
}

PointField role_field(const Node& document) {
  const char* best = document["limits"]["met"].is_true() ? "best" : "nearest";
  return {text_column(""), [=](const Node& point) {
            const std::string roles = joined({is_same_point(point, document["best"]) ? best : "",
                                              is_current_point(document, point) ? "now" : "",
                                              is_same_point(point, document["automatic"]) ? "auto" : ""});
            if (!point["summary"]) return joined({roles, no_figures_words(point)});
            return roles.empty() && breaks_limits(point) ? "over limit" : roles;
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
          .notes = {"Gains are over the current settings. The limits are: " + limits_words(document["limits"]) + "."}};
}

Section front_section(const Node& document) {
  // The front from its freshest point on, and then the best of the splits that it beats.
  std::vector<double> order = document["front"].numbers();
  for (const Node& point : document["points"].items()) {
    if (std::ranges::count(order, point["index"].number()) == 0) order.push_back(point["index"].number());
  }
  std::vector<Node> shown;
  shown.reserve(order.size());
  for (const double index : order) shown.push_back(document["points"].at(static_cast<std::size_t>(index)));
  const PointField number{
      {"#"}, [&](const Node& point) {
        return std::to_string(std::ranges::find(order, point["index"].number()) - order.begin() + 1);
      }};
  PointFields fields = {number, {{"GPUs"}, split_words}};
  add_speed_fields(fields, document, 10);
  add_staleness_fields(fields);
  add_money_fields(fields, document, true);
  fields.push_back(role_field(document));
  const PointField changes{text_column("changes"), [=](const Node& point) { return point_words(document, point); }};
  return {
      .id = "front",
      .title = "The front of throughput against staleness",
      .tables = {points_table(fields, shown, document["best"]),
                 points_table({number, changes}, shown, document["best"])},
      .notes = {fmt::format(
          "GPUs are training+generation. The front is the first {}: nothing that was tried is both faster and fresher.",
          counted(static_cast<double>(document["front"].size()), "row"))}};
}

/// For policies that no program implements.
Section settings_section(const Node& best) {
  Section section{.id = "paste", .title = "Settings for " + best["framework"].text()};
  for (const Node& change : best["changes"].items()) section.code.push_back(change["paste"].text());
  return section;
}

Section edits_section(const Node& document) {
  const Node launch = document["launch"];
  Section section{.id = "paste",
                  .title = launch["input"] ? "Lines to change in " + launch["input"].text()
                                           : "Settings to paste for " + document["best"]["framework"].text()};
  for (const Node& edit : launch["edits"].items()) {
    const std::string place = edit["place"].text();
    const std::string was = edit["was"].text();
    if (edit["removes"].is_true()) {
      section.code.push_back(fmt::format("# {}: remove {}", place, edit["text"].text()));
    } else {
      section.code.push_back(
          place.empty() ? edit["text"].text()
                        : fmt::format("{}  # {}{}", edit["text"].text(), place, was.empty() ? "" : ", was " + was));
    }
  }
  return section;
}

Section commands_section(const Node& document) {
  Section section{.id = "paste", .title = "Commands that start it"};
  std::vector<std::string> blanks;
  for (const auto& [name, meaning] : document["launch"]["blanks"].members()) blanks.push_back("$" + name);
  const std::string file = document["output"] ? document["output"].text() : "FILE, after tune -o FILE,";
  section.notes = {fmt::format("Fill in {}. grposim launch {} writes the whole script.", joined(blanks), file)};
  for (const Node& line : document["launch"]["commands"].items()) section.code.push_back(line.text());
  return section;
}

/// Who has a script gets its lines, and who has only a plan gets the commands. A log's owner has a script that was not
/// seen, and gets both where the screen has room.
void add_launch_sections(Page& page, const Node& document) {
  const Node launch = document["launch"];
  const bool has_script = launch["input"] || document["best"]["calibrated"].is_true();
  const std::size_t first = page.sections.size();
  if (!launch) page.sections.push_back(settings_section(document["best"]));
  if (launch && has_script) page.sections.push_back(edits_section(document));
  if (launch && !launch["input"] && (!has_script || launch["edits"].size() > 0 || document["details"])) {
    page.sections.push_back(commands_section(document));
    if (has_script) page.sections.back().id = "commands";
  }
  if (document["output"]) page.sections[first].facts.push_back({"Saved", document["output"].text()});
}

}  // namespace

Page tune_page(const Node& document) {
  const Node current = document["current"];
  Page page{title_words(document["name"].text(), document, current), {recommendation_section(document)}};
  if (current["summary"]) {
    page.sections.push_back({.id = "current",
                             .title = "With the current settings",
                             .facts = diagnosis_facts(current, document["findings"])});
    page.sections.push_back(advice_section(current, "Other changes to the current settings"));
  }
  page.sections.push_back(point_warnings_section(document));
  if (document["points"].size() > 1) {
    page.sections.push_back(document["axes"].size() == 0 ? front_section(document) : curve_section(document));
    // Where the user did not ask for the points, the answer comes before its evidence.
    if (document["search"].text() == "plain") page.sections.back().medium = Medium::details;
  }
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
  page.sections.push_back(server_probe_section(document));
  add_launch_sections(page, document);
  return page;
}

}  // namespace grposim::views
