// The pages about launch scripts: one that was written to a file, and one that was read.
#include <fmt/core.h>

#include "views/page.hpp"
#include "views/words.hpp"

namespace grposim::views {
namespace {

std::string launched_batch_words(const Node& document) {
  if (document["samples_per_step"]) return digits(document["samples_per_step"].number());
  if (document["token_budget"])
    return fmt::format("as many as fill rows of {} tokens", digits(document["token_budget"].number()));
  return "not known";
}

std::string launched_gpu_words(const Node& gpus) {
  if (!gpus) return "not known";
  if (gpus["colocated"].is_true()) return gpus["total"].text() + ", which train and generate";
  return fmt::format("{} for training and {} for generation", gpus["training"].text(), gpus["generation"].text());
}

Page read_launch_page(const Node& document) {
  Section lead{
      .id = "lead",
      .facts = {{"Framework", joined({document["framework"].text(), document["framework_version"].text()}, " ")},
                {"Read as", document["format"].text()},
                {"Model", document["model"] ? document["model"].text() : "not known"},
                {"Samples per step", launched_batch_words(document)},
                {"GPUs", launched_gpu_words(document["gpus"])}}};
  std::vector<std::string> unmodelled;
  for (const Node& option : document["unmodelled"].items()) unmodelled.push_back(option.text());
  if (!unmodelled.empty()) lead.facts.push_back({"Not simulated", joined(unmodelled)});

  Section unknown{.title = "What only running the script would tell"};
  for (const Node& sentence : document["unknown"].items()) unknown.facts.push_back({"-", sentence.text()});
  if (!unknown.facts.empty()) unknown.notes = {"To get these, " + document["way_out"].text() + "."};

  Table options{{text_column("option"), {"value"}, text_column("from")}};
  for (const Node& option : document["options"].items()) {
    const std::string where = option["where"].text();
    const std::string own = document["name"].text() + ":";
    options.rows.push_back(
        {{option["key"].text(), option["text"].text(),
          joined({where.starts_with(own) ? "line " + where.substr(own.size()) : where,
                  option["default_of"] ? "if $" + option["default_of"].text() + " is unset" : ""})}});
  }
  Section read{.title = "Options that affect timing", .tables = {options}};
  if (const double others = document["options_passed_over"].number(); others > 0)
    read.notes = {"Passed over: " + counted(others, "other option") + "."};
  return {document["name"].text(), {lead, unknown, warnings_section(document), read}};
}

}  // namespace

Page launch_page(const Node& document) {
  if (document["is_launch"]) return read_launch_page(document);
  Section lead{.id = "lead"};
  if (const Node memory = document["memory"]) lead.facts.push_back({"Memory", memory["summary"].text()});
  Section blanks{.title = "Set these variables, then run it with bash"};
  for (const auto& [name, meaning] : document["blanks"].members()) blanks.facts.push_back({name, meaning.text()});
  return {"Wrote " + document["output"].text(), {lead, warnings_section(document), blanks}};
}

}  // namespace grposim::views
