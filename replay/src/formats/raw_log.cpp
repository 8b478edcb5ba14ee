// Stores metrics and options within the limits, and finds steps and clocks.
#include "formats/raw_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/text.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/replay/log_limits.hpp"

namespace grposim::reading {
namespace {

/// Best first: an exporter's own `step` may count log calls where the trainer's counter is also there.
constexpr std::array<std::string_view, 6> kStepKeys = {"global_step", "rollout/step", "stats/completed_steps",
                                                       "step",        "_step",        "training/global_step"};

struct ClockKey {
  std::string_view key;
  bool counts_from_start;
};
constexpr std::array<ClockKey, 7> kClockKeys = {{{"recorder/elapsed_s", true},
                                                 {"wall_s", true},
                                                 {"elapsed_s", true},
                                                 {"_timestamp", false},
                                                 {"timestamp", false},
                                                 {"wall_time", false},
                                                 {"_runtime", false}}};

/// Undoes what transformers does to a name on its way to W&B, TensorBoard or trackio.
std::string framework_key(std::string_view key) {
  if (consume(key, "eval/")) return "eval_" + printable(key);
  consume(key, "train/");
  return printable(key);
}

/// A dict that holds a framework's whole row, as against one level of names such as `timing_s: {gen: ...}`.
bool wraps_row(const Literal& dict) {
  return dict.key != "eval" && std::ranges::any_of(dict.items, [](const Literal& item) {
           return contains(item.key, "/") || item.key == "loss" || item.key == "train_runtime" ||
                  item.key == "eval_runtime";
         });
}

std::string yaml_spelling(std::string_view text) {
  if (text == "True" || text == "False") return lower_case(text);
  if (text == "None") return "null";
  constexpr std::size_t kMaxOptionBytes = 1024;
  return printable(text.substr(0, kMaxOptionBytes));
}

bool any_row_has(const RawLog& log, std::string_view key) {
  return std::ranges::any_of(log.rows, [&](const Row& row) { return row.metrics.contains(key); });
}

void find_steps(RawLog& log) {
  const auto* key = std::ranges::find_if(kStepKeys, [&](std::string_view name) { return any_row_has(log, name); });
  if (key == kStepKeys.end()) return;
  const bool numbered = std::ranges::any_of(log.rows, [](const Row& row) { return row.step.has_value(); });
  if (numbered && *key != kStepKeys.front()) return;
  log.step_counts_log_calls = *key == "_step";
  for (Row& row : log.rows) {
    const auto value = metric(row.metrics, *key);
    if (value && !whole_number(value)) {
      log.refuse(row.line, fmt::format("'{}' is {}; a step must be a whole number, not negative", *key, *value));
    }
    if (value) row.step = whole_number(value);
    for (const char* bookkeeping : {"step", "_step", "global_step"}) row.metrics.erase(bookkeeping);
  }
}

void find_clock(RawLog& log) {
  const auto* clock = std::ranges::find_if(kClockKeys, [&](const ClockKey& one) { return any_row_has(log, one.key); });
  if (clock == kClockKeys.end()) return;
  log.clock_counts_from_start = clock->counts_from_start;
  // A date in seconds stays below this until the year 5000, and one in milliseconds has been above it since 1973.
  constexpr double kMillisecondDates = 1e11;
  const auto is_whole = [&](const Row& row) { return std::fmod(metric(row.metrics, clock->key).value_or(0), 1) == 0; };
  const double resolution_s = std::ranges::all_of(log.rows, is_whole) ? 1 : 0;
  for (Row& row : log.rows) {
    row.clock_s = metric(row.metrics, clock->key);
    row.clock_error_s = resolution_s / 2;
    if (row.clock_s > kMillisecondDates) {
      *row.clock_s /= 1000;
      row.clock_error_s /= 1000;
    }
  }
}

}  // namespace

std::string RawLog::where(std::size_t line) const { return line == 0 ? name : fmt::format("{}:{}", name, line); }

void RawLog::refuse(std::size_t line, std::string_view problem) const {
  throw InputError(fmt::format("{}: {}", where(line), problem));
}

void RawLog::note(std::size_t line, std::string_view repair) {
  auto found = notes_.find(repair);
  if (found == notes_.end()) found = notes_.emplace(repair, Note{notes_.size(), line, 0}).first;
  ++found->second.count;
}

std::vector<std::string> RawLog::warnings() const {
  std::vector<std::string> lines(notes_.size());
  for (const auto& [repair, noted] : notes_) {
    lines[noted.order] = fmt::format("{}: {}{}", where(noted.first_line), repair,
                                     noted.count > 1 ? fmt::format(" ({} times)", noted.count) : "");
  }
  return lines;
}

void RawLog::add_metric(Row& row, std::string_view key, double value) {
  name_bytes_ += std::min(key.size(), kMaxLogKeyBytes);
  if (++values_ > kMaxLogValues || name_bytes_ > kMaxLogNameBytes) {
    refuse(row.line, fmt::format("past the limit of {} metric values, or {} MB of their names; pass the first part of "
                                 "the log, since a few hundred steps are enough",
                                 kMaxLogValues, kMaxLogNameBytes >> 20U));
  }
  if (key.size() > kMaxLogKeyBytes) {
    note(row.line, "skipped a metric whose name is past the limit on length");
  } else if (!std::isfinite(value)) {
    note(row.line, "left out a value that is NaN or infinite");
  } else {
    row.metrics.insert_or_assign(framework_key(key), value);
  }
}

bool RawLog::add_metric(Row& row, std::string_view key, std::string_view text) {
  std::optional<double> value = logged_number(text);
  if (!value && key == "global_step/max_steps") {
    const auto step = take_count(text);
    if (!step || !consume(text, "/")) return false;
    add_option("max_steps", text, row.line);
    add_metric(row, "global_step", static_cast<double>(*step));
    return true;
  }
  if (!value && key == "elapsed_time") value = parse_duration(text);
  if (!value && (key.ends_with("timestamp") || key == "wall_time")) value = parse_timestamp(text);
  if (value) add_metric(row, key, *value);
  return value.has_value();
}

void RawLog::add_metrics(Row& row, const Literal& dict) { add_nested_metrics(row, dict, ""); }

void RawLog::add_nested_metrics(Row& row, const Literal& dict, const std::string& prefix) {
  if (prefix.size() > kMaxLogKeyBytes) return;
  for (const Literal& item : dict.items) {
    if (!item.is_scalar() || add_metric(row, prefix + unescaped(item.key), item.text)) continue;
    if (!item.text.empty() && item.kind == Literal::Kind::kBare && (is_digit(item.text[0]) || item.text[0] == '-')) {
      note(row.line, "left out a value that starts like a number but is not one");
    }
  }
  // Second, so that the framework's own values replace copies that a wrapper made under the same names.
  for (const Literal& item : dict.items) {
    if (item.is_dict()) add_nested_metrics(row, item, wraps_row(item) ? prefix : prefix + unescaped(item.key) + "/");
  }
}

void RawLog::add_row(Row row) {
  if (row.metrics.empty()) return;
  if (rows.size() >= kMaxLogRows) {
    refuse(row.line, fmt::format("past the limit of {} rows of metrics; pass the first part of the log", kMaxLogRows));
  }
  rows.push_back(std::move(row));
}

void RawLog::add_option(std::string_view key, std::string_view text, std::size_t line) {
  if (key.empty() || key.size() > kMaxLogKeyBytes) return;
  if (options.size() >= kMaxLogOptions) {
    note(line, "skipped an option past the limit on their number");
    return;
  }
  options.insert_or_assign(printable(key), RecordedOption{yaml_spelling(text), where(line)});
}

void RawLog::add_options(const Literal& value, const std::string& key, std::size_t line) {
  if (key.size() > kMaxLogKeyBytes) return;
  if (value.is_dict()) {
    for (const Literal& item : value.items)
      add_options(item, (key.empty() ? "" : key + ".") + unescaped(item.key), line);
  } else if (value.is_scalar() && value.closed) {
    add_option(key, unescaped(value.text), line == 0 ? 0 : line + value.line);
  }
}

bool is_step_key(std::string_view key) {
  const std::string name = framework_key(lower_case(key.substr(0, kMaxLogKeyBytes)));
  return name == "global_step/max_steps" || std::ranges::find(kStepKeys, name) != kStepKeys.end();
}

void find_steps_and_clock(RawLog& log) {
  find_steps(log);
  find_clock(log);
}

std::optional<std::int64_t> whole_number(std::optional<double> value) {
  const bool whole = value >= 0 && value <= 1e12 && std::floor(*value) == *value;
  return whole ? std::optional(static_cast<std::int64_t>(*value)) : std::nullopt;
}

}  // namespace grposim::reading
