// The page of each command, and those that need no simulation to fill them.
#include "views/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "views/words.hpp"

namespace grposim::views {
namespace {

std::string as_logged(const Node& node, Spelling spell = digits) {
  if (!node) return "not in the log";
  return node.is_text() ? node.text() : spell(node.number());
}

std::string release_words(const Node& node) {
  std::string oldest = node["oldest_version"].text();
  const std::string newest = node["newest_version"].text();
  if (oldest == newest) return oldest;
  if (oldest.empty()) return "up to " + newest;
  return oldest + (newest.empty() ? " or later" : " to " + newest);
}

Page inspect_page(const Node& document) {
  const std::string source = document["source"].text();
  const Section lead{
      .id = "lead",
      .facts = {{"Framework", joined({document["framework"].text(), release_words(document)}, " ")},
                {"Read from", fmt::format("{} ({})", source.empty() ? "a pipe" : source, document["format"].text())},
                {"Steps", fmt::format("{} logged, from {} to {}", document["steps_logged"].text(),
                                      document["first_step"].text(), document["last_step"].text())},
                {"Step time", as_logged(document["seconds_per_step"], seconds)},
                {"Wall time", as_logged(document["wall_time_s"], duration)},
                {"Samples per step", as_logged(document["samples_per_step"])},
                {"Tokens per completion", as_logged(document["mean_completion_tokens"])},
                {"Model", as_logged(document["model"])},
                {"GPU", as_logged(document["gpu"])}}};
  Table series{{text_column(""), plot_column(), {"peak"}}};
  for (const auto& [key, name] : {std::pair{"seconds", "seconds per step"},
                                  {"eval_s", "seconds of evaluation"},
                                  {"mean_completion_tokens", "tokens per completion"}}) {
    const std::vector<double> numbers = document["series"][key].numbers();
    const double top = largest(numbers);
    if (numbers.size() > 1 && top > 0) series.rows.push_back({{name, sparkline(numbers, top, 60), digits(top)}});
  }
  Table options{{text_column("option"), {"value"}, text_column("from")}};
  for (const Node& option : document["options"].items()) {
    const char* origin = option["assumed"].is_true() ? "assumed: " : option["inferred"].is_true() ? "inferred: " : "";
    options.rows.push_back({{option["key"].text(), option["text"].text(), origin + option["where"].text()}});
  }
  Section left_out{.title = "What the log leaves out"};
  for (const Node& gap : document["left_out"].items()) left_out.facts.push_back({"-", gap.text()});
  return {document["name"].text(),
          {lead,
           warnings_section(document),
           {.title = "Step by step", .tables = {series}},
           {.title = "Options that affect timing", .tables = {options}},
           left_out}};
}

/// For calibrate and init, where the scenario went to a file.
Page written_page(const Node& document) {
  const std::string file = document["output"].text();
  std::vector<std::string> runs;
  for (const Node& run : document["runs"].items()) runs.push_back(run.text());
  Section lead{.id = "lead"};
  if (!runs.empty()) lead.facts = {{"Framework", setup_words(document)}, {"Fitted to", joined(runs)}};
  return {"Wrote " + file,
          {lead,
           warnings_section(document),
           costs_section(document["costs"], Medium::details),
           findings_section(document),
           {.title = runs.empty() ? "Put in your own batch and lengths, then" : "Next",
            .code = {"grposim run " + file, "grposim tune " + file}}}};
}

Page validate_page(const Node& document) {
  Table table{{text_column("run"),
               {"recorded s/step"},
               {"predicted s/step"},
               {"90% interval"},
               {"error"},
               text_column("inside")}};
  Table metrics{{text_column("metric"), {"median error"}, {"worst error"}}};
  std::map<std::string, std::vector<double>> errors;
  Section section{.title = "Each run, predicted from the others"};
  for (const Node& run : document["runs"].items()) {
    const bool measured = run["measured"].is_true();
    table.rows.push_back({{run["name"].text(), (measured ? "" : "~") + digits(run["seconds_per_step"].number()),
                           digits(run["predicted"].value()), range(run["predicted"]),
                           signed_percent(run["error"].number()), run["covered"].is_true() ? "yes" : "no"}});
    if (!measured) section.notes = {"~ The step time is not in the log; it comes from a replay of that log alone."};
    for (const auto& [name, error] : run["metric_errors"].members()) {
      if (!std::isnan(error.number())) errors[name].push_back(std::abs(error.number()));
    }
  }
  for (auto& [name, sizes] : errors) {
    std::ranges::sort(sizes);
    const double median = (sizes[(sizes.size() - 1) / 2] + sizes[sizes.size() / 2]) / 2;
    metrics.rows.push_back({{name, percent(median), percent(sizes.back())}});
  }
  section.tables = {table};
  const auto runs = static_cast<double>(table.rows.size());
  const Section lead{
      .id = "lead",
      .facts = {{"Median error", percent(document["median_error"].number()) + " in step time"},
                {"Intervals",
                 fmt::format("{} of {} lie inside their 90% interval",
                             digits(std::round(document["covered_fraction"].number() * runs)), counted(runs, "run"))}}};
  return {"", {lead, warnings_section(document), section, {.title = "The logs' own metrics", .tables = {metrics}}}};
}

Page estimate_page(const Node& document) {
  Table table{{text_column(""), {"estimate"}, {"90% interval"}}};
  const auto add = [&](const char* name, const char* key, Spelling spell) {
    table.rows.push_back({{name, spell(document[key].value()), range(document[key], spell)}});
  };
  const Spelling rounded = [](double number) {
    const double unit = number >= 1000 ? std::pow(10, std::floor(std::log10(number)) - 2) : 0;
    return digits(unit > 0 ? unit * std::round(number / unit) : number);
  };
  add("time per output token", "seconds_per_output_token", [](double time_s) { return digits(1000 * time_s) + " ms"; });
  add("output tokens/s", "output_tokens_per_second", rounded);
  if (document["kv_cache_tokens"]) add("KV cache (tokens)", "kv_cache_tokens", rounded);
  const Fact load{"Load",
                  fmt::format("{} in flight, each with {} input and {} output tokens",
                              counted(document["concurrency"].number(), "request"),
                              digits(document["input_tokens"].number()), digits(document["output_tokens"].number()))};
  return {document["server"].text(),
          {{.id = "lead",
            .facts = {load},
            .tables = {table},
            .notes = {document["measured"].is_true()
                          ? "These are fitted to the server's own measurements, for one engine."
                          : "These are estimates from data sheets, not measurements. For those, use grposim probe."}},
           warnings_section(document)}};
}

Table option_table(const Node& options) {
  Table table{{text_column("option"), text_column("default"), text_column("meaning")}};
  for (const Node& option : options.items()) {
    std::vector<std::string> choices;
    for (const Node& choice : option["choices"].items()) choices.push_back(choice.text());
    table.rows.push_back(
        {{option["key"].text() + (option["takes_distribution"].is_true() ? " *" : ""),
          option["default"] ? option["default"].text() : "null",
          joined({option["help"].text(), option["unit"].text().empty() ? "" : "(" + option["unit"].text() + ")",
                  choices.empty() ? "" : "(" + joined(choices) + ")"},
                 " ")}});
  }
  return table;
}

Page options_page(const Node& document) {
  if (document["config"]) {
    return {"",
            {{.title = "Options of " + document["framework"].text() + ", under config:",
              .tables = {option_table(document["config"])}},
             {.title = "Costs, which every framework shares",
              .tables = {option_table(document["costs"])},
              .notes = {"* Also takes a list of recorded values, or a distribution such as {median: 150, sigma: 0.4}."},
              .medium = Medium::details}}};
  }
  Table table{{text_column("name"), text_column("releases"), text_column("scheduler")}};
  for (const Node& framework : document["frameworks"].items()) {
    table.rows.push_back({{framework["name"].text(), release_words(framework), framework["title"].text()}});
  }
  Section known{.title = "Hardware"};
  for (const auto& [key, label] : {std::pair{"gpus", "GPUs"}, {"models", "Models"}}) {
    std::vector<std::string> names;
    for (const Node& name : document[key].items()) names.push_back(name.text());
    known.facts.push_back({label, joined(names)});
  }
  return {
      "",
      {{.title = "Frameworks", .tables = {table}, .notes = {"grposim options NAME lists the options of one."}}, known}};
}

}  // namespace

Page page_of(const Node& document) {
  static const std::map<std::string, Page (*)(const Node&)> kPages = {
      {"run", run_page},           {"replay", replay_page},     {"sweep", sweep_page},     {"tune", tune_page},
      {"compare", compare_page},   {"inspect", inspect_page},   {"init", written_page},    {"calibrate", written_page},
      {"validate", validate_page}, {"estimate", estimate_page}, {"options", options_page}, {"probe", probe_page},
      {"launch", launch_page}};
  Page page = kPages.at(document["is_launch"] ? "launch" : document["command"].text())(document);
  if (document["clock_error"])
    std::erase_if(page.sections, [](const Section& section) { return section.id == "advice"; });
  if (document["clock_error"])
    page.sections.insert(page.sections.begin(),
                         {.id = "misfit", .facts = {{"Do not trust", document["warnings"].at(0).text()}}});
  return page;
}

Page shown_in(Page page, Medium medium, bool with_details) {
  const auto is_hidden = [&](Medium own) {
    return own == Medium::details ? !with_details : own != Medium::both && own != medium;
  };
  const Column::Kind hidden_kind = medium == Medium::terminal ? Column::Kind::detail : Column::Kind::plot;
  std::erase_if(page.sections, [&](const Section& section) { return is_hidden(section.medium); });
  for (Section& section : page.sections) {
    std::erase_if(section.tables, [](const Table& table) { return table.rows.empty(); });
    // Where the terminal has a table to itself, the report has a chart, so the section stays.
    const bool has_chart = medium == Medium::report && !section.tables.empty();
    std::erase_if(section.tables, [&](const Table& table) { return is_hidden(table.medium); });
    for (Table& table : section.tables) remove_columns(table, hidden_kind);
    if (!has_chart && section.facts.empty() && section.tables.empty() && section.notes.empty() &&
        section.code.empty()) {
      section.medium = medium == Medium::terminal ? Medium::report : Medium::terminal;
    }
  }
  std::erase_if(page.sections, [&](const Section& section) { return is_hidden(section.medium); });
  return page;
}

void remove_columns(Table& table, Column::Kind kind) {
  for (std::size_t i = table.columns.size(); i-- > 0;) {
    const bool is_blank = std::ranges::all_of(table.rows, [&](const Row& row) { return row.cells[i].empty(); });
    if (table.columns[i].kind != kind && !is_blank) continue;
    const auto offset = static_cast<std::ptrdiff_t>(i);
    table.columns.erase(table.columns.begin() + offset);
    for (Row& row : table.rows) row.cells.erase(row.cells.begin() + offset);
  }
}

}  // namespace grposim::views
