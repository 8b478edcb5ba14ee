// The sentences and tables on a run's course, its mix of data sets, and its difference from another run.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/page.hpp"
#include "views/words.hpp"

namespace grposim::views {
namespace {

/// A mix that moves by less than this has not shifted.
constexpr double kNoticeableShift = 0.01;
constexpr std::size_t kMostDataSetsNamed = 4;

std::string signed_seconds(double time_s) { return (time_s < 0 ? "-" : "+") + seconds(std::abs(time_s)); }

std::string figure_words(const Node& cause, const char* side) {
  const double figure = cause[side].number();
  const std::string unit = cause["unit"].text();
  if (unit == "seconds_per_token") return digits(1e6 * figure) + " µs/token";
  return unit == "seconds_per_step" ? (figure < 0 ? "-" : "") + seconds(std::abs(figure)) : digits(figure);
}

std::string share_words(const Node& share) {
  return share ? fmt::format("{:.0f}%", std::round(100 * share.number()) + 0.0) : "-";
}

std::string cause_words(const Node& cause) {
  const double change = cause["second"].number() / cause["first"].number() - 1;
  const bool is_per_token = cause["unit"].text() == "seconds_per_token";
  const char* rise = is_per_token ? "costs {} more per token" : "is up {}";
  const char* fall = is_per_token ? "costs {} less per token" : "is down {}";
  const bool has_ratio = cause["first"].number() > 0 && cause["second"].number() >= 0;
  return fmt::format(
      "{} {}, which accounts for {}{}", cause["name"].text(),
      has_ratio ? fmt::format(fmt::runtime(change > 0 ? rise : fall), percent(std::abs(change))) : "differs",
      signed_seconds(cause["seconds"].number()),
      cause["share"] ? " (" + share_words(cause["share"]) + " of the difference)" : "");
}

std::string option_words(const Node& option) {
  const Node effect = option["simulated_seconds"];
  return fmt::format(
      "{}: {} to {}{}", option["key"].text(), option["first"].text(), option["second"].text(),
      effect ? fmt::format(". Simulated alone, it gives {} a step{}", with_range(effect, signed_seconds),
                           option["share"] ? ", or " + share_words(option["share"]) + " of the difference" : "")
             : "");
}

Section causes_section(const Node& difference) {
  Table table{{text_column(""), {"first"}, {"second"}, {"accounts for"}, {"share"}}};
  for (const Node& cause : difference["causes"].items()) {
    table.rows.push_back({{cause["name"].text(), figure_words(cause, "first"), figure_words(cause, "second"),
                           signed_seconds(cause["seconds"].number()), share_words(cause["share"])}});
  }
  return {
      .id = "causes",
      .title = "The difference in a step, from the logs' own figures",
      .tables = {table},
      .notes = {
          "The rows add up to the difference. Options act through these rows, so their shares are not in addition."}};
}

}  // namespace

std::vector<Fact> course_facts(const Node& details) {
  const Node course = details["course"];
  if (!course) return {};
  const Node first = course["points"].at(0);
  const Node last = course["points"].at(course["points"].size() - 1);
  const double last_step = last["step"].number();
  const bool is_continued = course["logged_until_step"].number() < 0.85 * last_step;
  std::string text = fmt::format(
      "Lengths go from {} to {} tokens{}, and a step from {} to {}.", digits(first["mean_tokens"].number()),
      digits(last["mean_tokens"].number()), is_continued ? " (assumed past the log's end, at half its trend)" : "",
      seconds(first["seconds_per_step"].number()), seconds(last["seconds_per_step"].number()));
  for (const Node& handover : course["handovers"].items()) {
    text += fmt::format(" At about step {}, the limit passes from {} to {}.", digits(handover["step"].number()),
                        stage_words(handover["from"].text()), stage_words(handover["to"].text()));
  }
  return {{"Over the run", text}};
}

std::vector<Fact> mix_facts(const Node& details) {
  std::vector<Node> sets = details["data_sets"].items();
  if (sets.empty()) return {};
  const auto shift = [](const Node& set) { return std::abs(set["trained_share"].number() - set["share"].number()); };
  std::ranges::stable_sort(sets, std::greater(), shift);
  if (shift(sets.front()) < kNoticeableShift || details["summary"]["wasted_token_fraction"].value() == 0) {
    return {{"Mix", "The data sets are trained on in the shares in which they are started."}};
  }
  sets.resize(std::min(sets.size(), kMostDataSetsNamed));
  std::vector<std::string> parts;
  parts.reserve(sets.size());
  for (const Node& set : sets) {
    parts.push_back(fmt::format("{} is {} of the prompts and {} of the samples trained on ({} dropped)",
                                set["name"].text(), percent(set["share"].number()),
                                percent(set["trained_share"].number()), percent(set["drop_fraction"].number())));
  }
  return {{"Mix", "Dropping shifts it: " + joined(parts, "; ") + "."}};
}

std::vector<Section> difference_sections(const Node& difference) {
  const std::vector<double> step_s = difference["seconds_per_step"].numbers();
  Section lead{.id = "difference",
               .facts = {{"Recorded", fmt::format("A step takes {} in the first run and {} in the second: {} ({}).",
                                                  seconds(step_s.at(0)), seconds(step_s.at(1)),
                                                  signed_seconds(step_s[1] - step_s[0]),
                                                  signed_percent(step_s[1] / step_s[0] - 1))}}};
  std::vector<Node> causes = difference["causes"].items();
  std::ranges::stable_sort(causes, std::greater(),
                           [](const Node& cause) { return std::abs(cause["seconds"].number()); });
  for (std::size_t index = 0; index < std::min<std::size_t>(causes.size(), 3); ++index) {
    if (std::abs(causes[index]["seconds"].number()) < 0.01 * step_s[0]) break;
    lead.facts.push_back({index == 0 ? "Mostly" : "", cause_words(causes[index])});
  }
  Section options{.id = "options", .title = "What was changed"};
  for (const Node& option : difference["options"].items()) options.facts.push_back({"Option", option_words(option)});
  if (options.facts.empty())
    options.facts.push_back({"Options", "None that affects timing differs, among those that both logs state."});
  std::vector<std::string> others;
  for (const Node& key : difference["other_options"].items()) others.push_back(key.text());
  Section rest{.id = "other_options", .medium = Medium::details};
  if (!others.empty()) rest.facts.push_back({"Also differ", joined(others) + ". These are not simulated."});
  return {lead, causes_section(difference), options, rest};
}

}  // namespace grposim::views
