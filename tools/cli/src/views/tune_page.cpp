// tune: the recommendation, the curve or front behind it, and how to launch it.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "views/explorer.hpp"
#include "views/recommendation.hpp"

namespace grposim::views {
namespace {

PointField role_field(const TuneAnswer& answer) {
  const char* best = answer.limits.met ? "best" : "nearest";
  return {text_column(""), [&answer, best](const Point& point) {
            const std::string roles =
                joined({point.index == answer.best.index ? best : "", point.is_current == true ? "now" : "",
                        answer.automatic && point.index == answer.automatic->index ? "auto" : ""});
            if (point.failure) return joined({roles, no_figures_words(*point.failure)});
            return roles.empty() && point.within_limits == false ? "over limit" : roles;
          }};
}

Section curve_section(const TuneAnswer& answer) {
  PointFields fields;
  add_axis_fields(fields, answer);
  add_speed_fields(fields, answer, answer.axes.size() == 1 ? 18 : 8);
  add_staleness_fields(fields);
  add_money_fields(fields, answer, false);
  fields.push_back(role_field(answer));
  return {.id = "points",
          .title = "Throughput and staleness at each value",
          .tables = {points_table(fields, answer.points, &answer.best)},
          .notes = {"Gains are over the current settings. The limits are: " + limits_words(answer.limits) + "."}};
}

/// The first setting that tells a point from the best one, beside the split of the GPUs.
std::string unlike_words(const Point& point, const Point& best) {
  const Changes theirs = best.changes.value_or(Changes());
  Changes own = point.changes.value_or(Changes());
  const auto has = [](const Changes& changes, const Change& change, auto part) {
    return std::ranges::count(changes, std::invoke(part, change), part) > 0;
  };
  for (const Change& change : theirs) {
    if (change.is_layout || has(own, change, &Change::key)) continue;
    own.push_back(change);
    own.back().value = point.setting(change.key);
    own.back().paste.clear();
  }
  std::erase_if(own, [&](const Change& change) { return change.is_layout || has(theirs, change, &Change::paste); });
  if (own.empty()) return "";
  const std::string& key = own.front().short_key;
  return key.substr(key.rfind('.') + 1) + "=" +
         (own.front().value == Value() ? "default" : to_text(own.front().value)) +
         (own.size() > 1 ? fmt::format(" +{}", own.size() - 1) : "");
}

Section front_section(const TuneAnswer& answer) {
  // The front from its freshest point on, and then the best of the splits that it beats.
  std::vector<Point> shown;
  shown.reserve(answer.points.size());
  for (const std::size_t index : answer.front) shown.push_back(answer.points.at(index));
  for (std::size_t index = 0; index < answer.points.size(); ++index) {
    if (std::ranges::count(answer.front, index) == 0) shown.push_back(answer.points[index]);
  }
  PointFields fields = {{{"GPUs"}, split_words}};
  add_speed_fields(fields, answer, 10);
  add_staleness_fields(fields);
  add_money_fields(fields, answer, true);
  const PointField role = role_field(answer);
  fields.push_back({text_column("unlike the best"),
                    [&](const Point& point) { return joined({role.cell(point), unlike_words(point, answer.best)}); }});
  Table brief = points_table(fields, shown, &answer.best);
  brief.medium = Medium::terminal;
  fields.back() = role;
  fields.front() = {text_column("settings"), [&](const Point& point) { return tried_words(answer, point); }};
  Table named = points_table(fields, shown, &answer.best);
  named.medium = Medium::report;
  // A terminal has no room for both in one table.
  Table settings = points_table({fields.at(1), fields.front()}, shown, &answer.best);
  settings.medium = Medium::terminal;
  if (answer.details != true) settings.rows.clear();
  return {
      .id = "front",
      .title = "The front of throughput against staleness",
      .tables = {brief, named, settings},
      .notes = {fmt::format("GPUs are training+generation, and gains are over the current settings. The front is the "
                            "first {}: nothing that was tried is both faster and fresher.",
                            answer.front.size() == 1 ? "row" : counted(answer.front.size(), "row"))}};
}

Section renting_section(const TuneAnswer& answer, const Renting& renting) {
  std::vector<Point> plans(renting.plans.begin(), renting.plans.end());
  for (std::size_t place = 0; place < plans.size(); ++place) plans[place].index = place;
  const auto row = [&](const Point& point) -> const RentalPoint& { return renting.plans.at(point.index.value_or(0)); };
  PointFields fields = {
      {text_column("rent"),
       [&](const Point& point) { return fmt::format("{} x {}", row(point).count, point.gpu.value_or("GPU")); }},
      {{"split", Column::Kind::number, true}, split_words},
      {{"time"}, [](const Point& point) { return with_range(point.summary[&Summary::wall_time_s], duration); }}};
  const bool is_priced = answer.best.bill.price.has_value();
  fields.push_back({{is_priced ? "price" : "GPU-hours"},
                    [](const Point& point) { return with_range(point.bill.price.value_or(point.bill.gpu_hours)); }});
  if (renting.deadline_hours)
    fields.push_back({{"in time"}, [](const Point& point) { return percent(point.deadline_odds.value_or(NAN)); }});
  if (renting.budget)
    fields.push_back({{"in budget"}, [](const Point& point) { return percent(point.budget_odds.value_or(NAN)); }});
  fields.push_back({text_column(""), [&](const Point& point) -> std::string {
                      if (point.failure) return "cannot run";
                      if (point.index == renting.chosen) return "best";
                      return point.within_limits != true ? "over limit" : row(point).on_front ? "" : "beaten";
                    }});
  std::vector<std::string> notes = {"Each row is tuned. One that is beaten is slower than another, and costs no less."};
  if (const auto failed = std::ranges::find_if(plans, [](const Point& point) { return point.failure.has_value(); });
      failed != plans.end())
    notes.push_back("The first that cannot run: " + failed->failure.value_or(Failure()).text + ".");
  return {.id = "renting",
          .title = "The front of cost against time",
          .tables = {points_table(fields, plans, &plans.at(renting.chosen))},
          .notes = notes};
}

Section server_probe_section(const ServerProbeAdvice& probe) {
  return {.id = "measure",
          .title = "To see where the server levels off, probe it and tune with --server-log server.json",
          .code = {
              fmt::format("grposim probe http://localhost:8000 -o server.json --input-tokens {}", probe.input_tokens)}};
}

/// For policies that no program implements.
Section settings_section(const Point& best) {
  Section section{.id = "paste", .title = "Settings for " + best.framework};
  for (const Change& change : best.changes.value_or(Changes())) section.code.push_back(change.paste);
  return section;
}

Section edits_section(const HowToLaunch& launch, const std::string& framework) {
  return {.id = "paste",
          .title = launch.input ? "Lines to change in " + *launch.input : "Settings to paste for " + framework,
          .code = edit_lines(launch.edits)};
}

Section commands_section(const HowToLaunch& launch, const std::optional<std::string>& saved) {
  std::vector<std::string> blanks;
  blanks.reserve(launch.blanks.size());
  for (const auto& [name, meaning] : launch.blanks) blanks.push_back("$" + name);
  return {.id = "paste",
          .title = "Commands that start it",
          .notes = {fmt::format("Fill in {}. grposim launch {} writes the whole script.", joined(blanks),
                                saved ? shell_quoted(*saved) : "FILE, after tune -o FILE,")},
          .code = launch.commands};
}

/// Who has a script gets its lines, and who has only a plan gets the commands. A log's owner has a script that was not
/// seen, and gets both where the screen has room.
std::vector<Section> launch_sections(const TuneAnswer& answer) {
  if (!answer.launch) return {settings_section(answer.best)};
  const HowToLaunch& launch = *answer.launch;
  if (!launch.input && !answer.best.calibrated && (answer.output || answer.renting) && answer.details != true) {
    return {{.id = "paste",
             .title = std::string("To write the script that starts it") +
                      (answer.output ? "" : ", add -o best.yaml, and then run"),
             .code = {"grposim launch " + shell_quoted(answer.output.value_or("best.yaml")) + " -o train.sh"}}};
  }
  if (!launch.input && !answer.best.calibrated) return {commands_section(launch, answer.output)};
  std::vector<Section> sections = {edits_section(launch, answer.best.framework)};
  if (const std::int64_t gpus = answer.best.gpus.total; gpus > std::max(kUsualGpusPerNode, answer.current.gpus.total)) {
    sections.front().notes.push_back(fmt::format(
        "These lines do not join the machines that {} GPUs need. grposim launch {} writes a script that does.", gpus,
        answer.output ? shell_quoted(*answer.output) : "FILE, after tune -o FILE,"));
  }
  if (!launch.input && (!launch.edits.empty() || answer.details)) {
    sections.push_back(commands_section(launch, answer.output));
    sections.back().id = "commands";
  }
  return sections;
}

}  // namespace

Page page_of(const TuneAnswer& answer) {
  const Study& current = answer.current;
  Page page{title_words(answer.name, answer, current), {recommendation_section(answer)}};
  if (answer.renting && answer.renting->plans.size() > 1)
    page.sections.push_back(renting_section(answer, *answer.renting));
  if (!current.failure && !is_only_a_sketch(answer)) {
    std::vector<Fact> facts = diagnosis_facts(current, answer.findings);
    std::erase_if(facts, [](const Fact& fact) { return fact.label == kCheckFirst; });
    page.sections.push_back({.id = "current", .title = "With the current settings", .facts = facts});
  }
  if (answer.best.is_current != true) {
    page.sections.push_back(
        advice_section(answer.best, answer.further, "Other changes, on top of the recommended ones"));
  } else if (!current.advice.empty() || answer.remedies.empty()) {
    page.sections.push_back(advice_section(current, "Other changes to the current settings"));
  }
  page.sections.push_back(
      point_warnings_section(answer, [&](const Point& point) { return tried_words(answer, point); }));
  if (answer.points.size() > 1) {
    page.sections.push_back(answer.axes.empty() ? front_section(answer) : curve_section(answer));
    // Where the user did not ask for the points, the answer comes before its evidence.
    if (answer.search == Search::plain || answer.renting) page.sections.back().medium = Medium::details;
  }
  page.sections.push_back(findings_section(answer, answer.findings, !current.failure));
  if (!current.failure) {
    if (!answer.clock_error) {
      page.sections.push_back({.id = "summary",
                               .title = "Current and recommended",
                               .tables = {summary_table({{"current", &current}, {"recommended", &answer.best}})},
                               .medium = Medium::report});
    }
    page.sections.push_back(pipeline_section(current, "Each stage's load, with the current settings"));
    const std::size_t first_detail = page.sections.size();
    add_detail_sections(page, current, Medium::report);
    for (std::size_t i = first_detail; i < page.sections.size(); ++i) page.sections[i].title += " (current settings)";
    page.sections.push_back(costs_section(current.costs, Medium::report));
  }
  page.headline = decision_sentence(answer);
  page.sections.insert(page.sections.end(),
                       {decision_section(current, answer.best, "recommended"), obstacles_section(answer)});
  if (answer.explorer && !answer.clock_error) add_explorer(page, answer, *answer.explorer);
  if (answer.server_probe) page.sections.push_back(server_probe_section(*answer.server_probe));
  std::vector<Section> launching = launch_sections(answer);
  if (answer.output) page.sections.front().facts.push_back({"Saved", *answer.output});
  page.sections.insert(page.sections.end(), launching.begin(), launching.end());
  return page;
}

}  // namespace grposim::views
