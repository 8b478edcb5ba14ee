// Columns, names and warnings of the points in an answer.
#include "views/points.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace grposim::views {
namespace {

constexpr std::size_t kLongestTitle = 28;

PointField figure_field(const std::string& title, double Summary::* figure, Spelling spell) {
  return {{title}, [=](const Point& point) { return spell(point.summary.value.*figure); }};
}

/// A long path would take the room of the figures. It keeps as much of its end as tells it from the other axes.
std::string axis_name(std::span<const std::string> axes, const std::string& axis) {
  if (axis.size() <= kLongestTitle) return axis;
  for (std::size_t dot = axis.rfind('.'); dot != std::string::npos && dot > 0; dot = axis.rfind('.', dot - 1)) {
    const auto ends_so = [&](const std::string& other) { return other.ends_with(axis.substr(dot)); };
    if (std::ranges::count_if(axes, ends_so) == 1) return axis.substr(dot + 1);
  }
  return axis;
}

}  // namespace

std::string split_words(const Point& point) {
  if (point.failure) return "-";
  const Gpus& gpus = point.gpus;
  const std::string others = gpus.other() > 0 ? fmt::format("+{}", gpus.other()) : "";
  return gpus.colocated ? fmt::format("{} shared{}", gpus.training, others)
                        : fmt::format("{}+{}{}", gpus.training, gpus.generation, others);
}

std::string limits_words(const Limits& limits) {
  return joined(
      {fmt::format("at most {:.3g}% dropped", 100 * limits.max_drop_fraction),
       limits.max_mean_staleness ? fmt::format("staleness at most {:g} syncs", *limits.max_mean_staleness) : "",
       limits.max_staleness_steps ? fmt::format("staleness at most {:g} steps", *limits.max_staleness_steps) : ""});
}

std::string gpu_words(const Point& point) {
  const Gpus& gpus = point.gpus;
  return joined({gpus.colocated ? counted(gpus.training, "GPU") + ", shared"
                                : fmt::format("{} for training and {} for generation", counted(gpus.training, "GPU"),
                                              gpus.generation),
                 gpus.per_server > 1 ? fmt::format("in servers of {}", gpus.per_server) : "",
                 gpus.other() > 0 ? fmt::format("{} for other models", gpus.other()) : ""});
}

std::string tuned_words(const std::optional<Changes>& changes) {
  Changes others = changes.value_or(Changes());
  std::erase_if(others, [](const Change& change) { return change.is_layout && !change.sizes_batch; });
  return change_words(others);
}

std::string time_and_price_words(const Point& point) {
  return joined({with_range(point.summary[&Summary::wall_time_s], duration) + " for " + counted(point.steps, "step"),
                 with_range(point.bill.gpu_hours) + " GPU-hours",
                 point.bill.price ? "price " + with_range(*point.bill.price) : ""});
}

std::string terms_words(const Point& point, const RentalTerms& terms) {
  std::vector<std::string> odds;
  if (terms.deadline_hours)
    odds.push_back(fmt::format("{} that it ends within {:g} h", percent(point.deadline_odds.value_or(NAN)),
                               *terms.deadline_hours));
  if (terms.budget)
    odds.push_back(
        fmt::format("{} that it costs at most {}", percent(point.budget_odds.value_or(NAN)), digits(*terms.budget)));
  if (odds.empty()) return "";
  return fmt::format("{}The odds are {}.",
                     terms.met ? "" : "No plan is expected to meet the terms, and this is the nearest. ",
                     joined(odds, ", and "));
}

std::string place_words(std::span<const std::string> axes, const Point& point) {
  std::vector<std::string> words;
  for (const std::string& axis : axes) words.push_back(setting_words(axis_name(axes, axis), point.setting(axis)));
  const std::string text = words.empty() ? change_words(point.changes) : joined(words);
  return text.empty() ? "the current settings" : text;
}

std::string outcome_words(const Point& point) {
  const Summary& summary = point.summary.value;
  return fmt::format("{} trained tokens/s, {} a step, staleness {} steps, {} dropped", digits(point.throughput()),
                     seconds(summary.seconds_per_step), level(summary.mean_staleness_steps),
                     percent(summary.drop_fraction));
}

std::string no_figures_words(const Failure& failure) {
  return failure.kind == Failure::Kind::refused ? "not simulated" : "would fail";
}

PointField interval_field(const Column& column, double Summary::* figure) {
  return {column, [=](const Point& point) { return range(point.summary[figure]); }};
}

void add_axis_fields(PointFields& fields, const Grid& grid) {
  constexpr std::size_t kMostTitleColumns = 40;
  std::size_t title_columns = 0;
  for (const std::string& axis : grid.axes) title_columns += axis_name(grid.axes, axis).size() + 2;
  if (title_columns > kMostTitleColumns) {
    fields.push_back({text_column("settings"), [&grid](const Point& point) { return place_words(grid.axes, point); }});
    return;
  }
  for (const std::string& axis : grid.axes) {
    fields.push_back(
        {{axis_name(grid.axes, axis)}, [&axis](const Point& point) { return value_words(point.setting(axis)); }});
  }
}

void add_speed_fields(PointFields& fields, const Grid& grid, std::size_t bar_columns) {
  double top = 0;
  for (const Point& point : grid.points) top = std::fmax(top, point.throughput());
  fields.push_back(figure_field("trained tokens/s", &Summary::tokens_per_second, digits));
  fields.back().column.is_minor = true;
  fields.push_back(interval_field(detail_column("90% interval"), &Summary::tokens_per_second));
  fields.push_back({plot_column(), [=](const Point& point) { return bar(point.throughput() / top, bar_columns); }});
  fields.push_back({{"gain"}, [](const Point& point) {
                      return point.cannot_tell && !point.gain ? "cannot tell"
                                                              : signed_percent(point.gain.value_or(kUnknown).value);
                    }});
  fields.push_back(figure_field("s/step", &Summary::seconds_per_step, digits));
  fields.back().column.is_minor = true;
}

void add_staleness_fields(PointFields& fields) {
  fields.push_back(figure_field("staleness (steps)", &Summary::mean_staleness_steps, level));
  fields.push_back(figure_field("dropped", &Summary::drop_fraction, percent));
}

void add_money_fields(PointFields& fields, const Grid& grid, bool always) {
  const bool priced = std::ranges::any_of(grid.points, [](const Point& point) { return point.bill.price.has_value(); });
  if (priced || always)
    fields.push_back({{"GPU-hours"}, [](const Point& point) { return digits(point.bill.gpu_hours.value); }});
  if (!priced) return;
  fields.back().column.is_minor = true;
  fields.push_back(
      {{"price of the run"}, [](const Point& point) { return digits(point.bill.price.value_or(kUnknown).value); }});
}

Table points_table(const PointFields& fields, std::span<const Point> points, const Point* marked) {
  Table table;
  for (const PointField& field : fields) table.columns.push_back(field.column);
  for (const Point& point : points) {
    Row& row = table.rows.emplace_back(Row{.marked = marked != nullptr && point.index == marked->index});
    for (const PointField& field : fields) row.cells.push_back(field.cell(point));
  }
  return table;
}

Section point_warnings_section(const Grid& grid, const PointWords& name) {
  constexpr std::size_t kMostMessages = 10;
  constexpr std::size_t kMostNames = 2;
  Section section = warnings_section(grid);
  std::vector<Fact> messages;
  std::map<std::string, std::vector<std::string>> names;
  const auto note = [&](const char* label, const std::string& text, const Point& point) {
    if (!names.contains(text)) messages.push_back({label, text});
    names[text].push_back(name(point));
  };
  for (const Point& point : grid.points) {
    if (!point.failure) continue;
    note(point.failure->kind == Failure::Kind::refused ? "Not simulated" : "Would fail", point.failure->text, point);
  }
  for (const Point& point : grid.points) {
    for (const Warning& warning : point.warnings) {
      if (!grid.warnings.contains(warning.text)) note("Warning", warning.text, point);
    }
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

}  // namespace grposim::views
