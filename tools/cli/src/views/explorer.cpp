// Words for each point of the controls. The page's script only picks among them.
#include "views/explorer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "views/recommendation.hpp"

namespace grposim::views {
namespace {

Row figure_row(const std::string& name, const Interval& figure, Spelling spell) {
  return {{name, spell(figure.value), range(figure, spell)}};
}

Row memory_row(const std::optional<MemoryCheck>& memory) {
  constexpr double kGib = 1 << 30;
  if (!memory) return {{"memory of a training GPU", "not counted", ""}};
  return {{"memory of a training GPU",
           fmt::format("{:.0f} of {:.0f} GiB", memory->usual.total_bytes() / kGib, memory->capacity_bytes / kGib),
           fmt::format("at least {:.0f} GiB", memory->least.total_bytes() / kGib)}};
}

Section choice_section(const TuneAnswer& answer, const ExploredPoint& point) {
  if (point.failure) {
    return {.facts = {
                {point.failure->kind == Failure::Kind::refused ? "Not simulated" : "Would fail", point.failure->text}}};
  }
  const Figures& summary = point.summary;
  Table figures{{text_column(""), {"value"}, {"90% interval"}},
                {figure_row("step time", summary[&Summary::seconds_per_step], seconds),
                 figure_row("trained tokens/s", summary[&Summary::tokens_per_second], digits),
                 figure_row("staleness (optimizer steps)", summary[&Summary::mean_staleness_steps], level),
                 figure_row("samples dropped", summary[&Summary::drop_fraction], percent),
                 figure_row("time of the whole run", summary[&Summary::wall_time_s], duration),
                 figure_row("GPU-hours of the whole run", point.bill.gpu_hours, digits)}};
  if (point.bill.price) figures.rows.push_back(figure_row("price of the whole run", *point.bill.price, digits));
  figures.rows.push_back(memory_row(point.memory));
  const Changes changes = point.changes.value_or(Changes());
  if (point.gain && !changes.empty() && !is_only_a_sketch(answer))
    figures.rows.insert(figures.rows.begin() + 2,
                        figure_row("gain over the current settings", *point.gain, signed_percent));
  Table split{{text_column("the trainer's step"), {"time"}, {"90% interval"}}};
  for (const auto& [phase, time_s] : point.trainer_s) {
    if (time_s.high >= 0.001 * summary.value.seconds_per_step)
      split.rows.push_back(figure_row(phase_words(phase, answer.current.time_per_step), time_s, seconds));
  }
  Section section{.tables = {figures, split}, .code = edit_lines(point.edits)};
  if (!answer.launch) std::ranges::transform(changes, std::back_inserter(section.code), &Change::paste);
  if (section.code.empty()) section.notes = {"These are the current settings, so there is nothing to paste."};
  if (!point.memory && changes.size() > answer.best.changes.value_or(Changes()).size())
    section.notes.emplace_back(
        "Nothing says that these settings fit in memory; counting it needs both the GPU and the model.");
  if (point.fits == false) {
    section.facts.push_back({"Memory", "These settings may not fit in the GPUs' memory."});
  } else if (point.within_limits == false) {
    section.facts.push_back({"Limits", "These settings are outside the limits (" + limits_words(answer.limits) + ")."});
  }
  for (const Warning& warning : point.warnings) {
    if (!answer.best.warnings.contains(warning.text)) section.facts.push_back({"Warning", warning.text});
  }
  return section;
}

}  // namespace

void add_explorer(Page& page, const TuneAnswer& answer, const Explorer& explorer) {
  const std::string command =
      explorer.repeats > 0 ? fmt::format("grposim run --repeats {}", explorer.repeats) : "grposim run";
  page.sections.push_back(
      {.id = "explorer",
       .title = "Try other settings",
       .notes = {fmt::format("All {} combinations were simulated beforehand, as {} does, with the other settings as "
                             "recommended.",
                             explorer.points.size(), command)},
       .medium = Medium::report});
  for (const ExploredPoint& point : explorer.points) page.choices.push_back(choice_section(answer, point));
}

std::vector<std::string> edit_lines(std::span<const LaunchEdit> edits) {
  std::vector<std::string> lines;
  for (const auto& [text, place, was, removes] : edits) {
    if (removes) {
      lines.push_back(fmt::format("# {}: remove {}", place, text));
    } else {
      lines.push_back(place.empty() ? text : fmt::format("{}  # {}{}", text, place, was.empty() ? "" : ", was " + was));
    }
  }
  return lines;
}

}  // namespace grposim::views
