// Stores metrics and options within the limits, and finds steps and clocks.
#include "formats/raw_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "formats/text.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/replay/log_limits.hpp"

namespace grposim::reading {
namespace {

/// What trackers, exporters and people call a step and a time, whatever the framework.
Vocabulary tracker_vocabulary() {
  return {.step_keys = {{"step", StepKey::Rank::exporter, false},
                        {"_step", StepKey::Rank::log_calls, false},
                        {"iteration", StepKey::Rank::last_resort}},
          .clock_keys = {{"wall_s", true},
                         {"elapsed_s", true},
                         {"_timestamp", false, true},
                         {"timestamp", false, true},
                         {"wall_time", false, true},
                         {"_runtime"}}};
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
  const std::vector<StepKey>& keys = log.vocabulary.step_keys;
  const auto key = std::ranges::find_if(keys, [&](const StepKey& one) { return any_row_has(log, one.name); });
  if (key == keys.end()) return;
  const bool numbered = std::ranges::any_of(log.rows, [](const Row& row) { return row.step.has_value(); });
  if (numbered && key->rank != StepKey::Rank::over_syntax) return;
  log.step_counts_log_calls = key->rank == StepKey::Rank::log_calls;
  for (Row& row : log.rows) {
    const auto value = metric(row.metrics, key->name);
    if (value && !whole_number(value)) {
      log.refuse(row.line, fmt::format("'{}' is {}; a step must be a whole number, not negative", key->name, *value));
    }
    if (value) row.step = whole_number(value);
    for (const StepKey& one : keys) {
      if (!one.is_metric) row.metrics.erase(std::string(one.name));
    }
  }
}

}  // namespace

void Vocabulary::add(const Vocabulary& more) {
  const auto append = [&](auto list) {
    (this->*list).insert((this->*list).end(), (more.*list).begin(), (more.*list).end());
  };
  append(&Vocabulary::console);
  append(&Vocabulary::step_keys);
  append(&Vocabulary::clock_keys);
  append(&Vocabulary::prefixes);
  append(&Vocabulary::duration_keys);
  append(&Vocabulary::row_keys);
  append(&Vocabulary::summary_keys);
  append(&Vocabulary::rounding_keys);
}

RawLog::RawLog(std::string log_name, Vocabulary frameworks)
    : name(std::move(log_name)), vocabulary(std::move(frameworks)) {
  vocabulary.add(tracker_vocabulary());
  std::ranges::stable_sort(vocabulary.step_keys, {}, &StepKey::rank);
}

void RawLog::append(RawLog later) {
  const std::size_t first_process = rows.empty() ? 0 : rows.back().process + 1;
  values_ += later.values_;
  name_bytes_ += later.name_bytes_;
  if (values_ > kMaxLogValues || name_bytes_ > kMaxLogNameBytes) refuse_values(0);
  for (Row& row : later.rows) {
    row.process += first_process;
    row.file = first_process;
    add_row(std::move(row));
  }
  later.options.merge(options);
  options = std::move(later.options);
  std::vector<std::pair<std::string, Note>> notes(later.notes_.begin(), later.notes_.end());
  std::ranges::sort(notes, {}, [](const auto& one) { return one.second.order; });
  for (const auto& [repair, noted] : notes)
    notes_.try_emplace(repair, Note{notes_.size(), noted.first_line, 0}).first->second.count += noted.count;
  format = later.format;
  if (later.gpu) gpu = later.gpu;
  if (later.planned_steps) planned_steps = later.planned_steps;
  if (later.progress) progress = later.progress;
  clock_counts_from_start |= later.clock_counts_from_start;
  values_rounded |= later.values_rounded;
}

void RawLog::refuse_values(std::size_t line) const {
  refuse(line,
         fmt::format("past the limit of {} metric values, or {} MB of their names; pass the first part of the log, "
                     "since a few hundred steps are enough",
                     kMaxLogValues, kMaxLogNameBytes >> 20U));
}

std::string RawLog::own_name(std::string_view key) const {
  for (const TrackerPrefix& prefix : vocabulary.prefixes) {
    if (consume(key, prefix.exported)) return std::string(prefix.own) + printable(key);
  }
  return printable(key);
}

/// A dict that holds a framework's whole row, as against one level of names such as `timing_s: {gen: ...}`.
bool RawLog::wraps_row(const Literal& dict) const {
  const auto is_its_prefix = [&](const TrackerPrefix& prefix) {
    return !prefix.own.empty() && prefix.exported == std::string(dict.key) + "/";
  };
  return std::ranges::none_of(vocabulary.prefixes, is_its_prefix) &&
         std::ranges::any_of(dict.items, [&](const Literal& item) {
           return contains(item.key, "/") || std::ranges::count(vocabulary.row_keys, item.key) > 0;
         });
}

bool RawLog::is_step_key(std::string_view key) const {
  const std::string own = own_name(lower_case(key.substr(0, kMaxLogKeyBytes)));
  return std::ranges::count(vocabulary.step_keys, own, &StepKey::name) > 0;
}

std::string RawLog::where(std::size_t line) const { return line == 0 ? name : fmt::format("{}:{}", name, line); }

void RawLog::refuse(std::size_t line, std::string_view problem) const {
  throw InputError(fmt::format("{}: {}", where(line), problem));
}

void RawLog::refuse_for_now(std::string_view problem) const {
  throw NoStepYet(fmt::format("{}: {}", where(1), problem));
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
  if (++values_ > kMaxLogValues || name_bytes_ > kMaxLogNameBytes) refuse_values(row.line);
  if (key.size() > kMaxLogKeyBytes) {
    note(row.line, "skipped a metric whose name is past the limit on length");
  } else if (!std::isfinite(value)) {
    note(row.line, "left out a value that is NaN or infinite");
  } else {
    row.metrics.insert_or_assign(own_name(key), value);
  }
}

bool RawLog::add_date(Row& row, std::string_view key, std::string_view text) {
  const auto clock = std::ranges::find(vocabulary.clock_keys, key, &ClockKey::name);
  if (clock == vocabulary.clock_keys.end() || std::ranges::none_of(text, is_digit)) return false;
  const auto month_first = clock->is_date ? parse_timestamp(text) : std::nullopt;
  const auto day_first = clock->is_date ? parse_timestamp(text, true) : std::nullopt;
  if (month_first) add_metric(row, key, *month_first);
  if (day_first) add_metric(row, day_first_name(key), *day_first);
  if (month_first || day_first) return true;
  note(row.line, fmt::format("could not read the time under '{}'; write it {}", key,
                             clock->is_date ? "like 2025-12-05 06:40:00, with the seconds" : "as a number of seconds"));
  return false;
}

bool RawLog::add_step_fraction(Row& row, std::string_view key, std::string_view text) {
  const auto found = std::ranges::find(vocabulary.step_keys, key, &StepKey::name);
  if (found == vocabulary.step_keys.end() || found->numerator.empty()) return false;
  const auto step = take_count(text);
  if (!step || !consume(text, "/")) return false;
  add_option(found->denominator_option, text, row.line);
  add_metric(row, found->numerator, static_cast<double>(*step));
  return true;
}

bool RawLog::add_metric(Row& row, std::string_view key, std::string_view text) {
  std::optional<double> value = logged_number(text);
  if (!value && add_step_fraction(row, key, text)) return true;
  if (!value && std::ranges::count(vocabulary.duration_keys, key) > 0) value = parse_duration(text);
  if (!value) return add_date(row, key, text);
  add_metric(row, key, *value);
  return true;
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

void find_steps_and_clock(RawLog& log) {
  find_steps(log);
  find_clock(log);
}

std::optional<std::int64_t> whole_number(std::optional<double> value) {
  const bool whole = value >= 0 && value <= 1e12 && std::floor(*value) == *value;
  return whole ? std::optional(static_cast<std::int64_t>(*value)) : std::nullopt;
}

}  // namespace grposim::reading
