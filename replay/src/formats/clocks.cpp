// Finds each row's time among its metrics, in whatever way that was written.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "formats/raw_log.hpp"

namespace grposim::reading {
namespace {

constexpr double kSecondsPerDay = 86'400;

/// 05/12/2025 has two readings, and each row holds those that are dates. The whole column must decide between them.
void settle_date_order(RawLog& log, const ClockKey& clock) {
  const std::string day_first_key = day_first_name(clock.name);
  const Row* first = nullptr;
  bool month_first_fits = true;
  bool day_first_fits = true;
  std::optional<double> shift_s;
  bool same_intervals = true;
  for (const Row& row : log.rows) {
    const auto month_first = metric(row.metrics, clock.name);
    const auto day_first = metric(row.metrics, day_first_key);
    if (!month_first && !day_first) continue;
    if (first == nullptr) first = &row;
    month_first_fits = month_first_fits && month_first;
    day_first_fits = day_first_fits && day_first;
    if (!month_first || !day_first) continue;
    if (!shift_s) shift_s = *month_first - *day_first;
    same_intervals = same_intervals && std::abs(*month_first - *day_first - *shift_s) < 1;
  }
  if (first == nullptr) return;
  if (month_first_fits == day_first_fits && !(month_first_fits && same_intervals)) {
    log.refuse(first->line, fmt::format("the dates under '{}' do not show whether the day or the month comes first; "
                                        "write them like 2025-12-05 06:40:00",
                                        clock.name));
  }
  for (Row& row : log.rows) {
    const auto day_first = row.metrics.extract(day_first_key);
    if (day_first && !month_first_fits) row.metrics[std::string(clock.name)] = day_first.mapped();
  }
}

double seconds_per_unit(RawLog& log, const ClockKey& clock, double least, double most, double steps) {
  // In each of these units, the dates from 1973 to 2286 lie within two powers of ten.
  for (const double unit_s : {1e-3, 1e-6, 1e-9}) {
    if (least * unit_s > 1e8 && most * unit_s < 1e10) return unit_s;
  }
  if (least > 1e11) {
    log.refuse(0, fmt::format("the numbers under '{}' are no dates in seconds or their fractions; write them like "
                              "2025-12-05 06:40:00",
                              clock.name));
  }
  // A spreadsheet counts days from 1899, which puts the years 2015 to 2050 here. No run lasts a year, and no step a
  // day.
  constexpr double kFirstSerialDay = 42'005;
  constexpr double kLastSerialDay = 54'789;
  constexpr double kLongestRunDays = 366;
  if (!clock.is_date || least < kFirstSerialDay || most > kLastSerialDay ||
      most - least > std::min(kLongestRunDays, std::max(1.0, steps)))
    return 1;
  log.note(0, fmt::format("read the numbers under '{}' as a spreadsheet's dates, which count days", clock.name));
  return kSecondsPerDay;
}

/// The step to which the times were rounded, where that is a second or more.
double resolution_s(const std::vector<double>& values, double unit_s) {
  // A spreadsheet shows a date in seconds as 1.76492E+09, and saves it so.
  constexpr double kShownS = 1e4;
  if (unit_s == 1 &&
      std::ranges::all_of(values, [](double value) { return value > 1e9 && std::fmod(value, kShownS) == 0; }) &&
      values.size() > 1)
    return kShownS;
  for (int decimals = 0; decimals == 0 || unit_s >= std::pow(10.0, decimals); ++decimals) {
    const double scale = std::pow(10.0, decimals);
    const auto is_whole = [&](double value) { return std::abs(std::remainder(value * scale, 1)) < 1e-6; };
    if (std::ranges::all_of(values, is_whole)) return unit_s / scale;
  }
  return 0;
}

/// From the first step that has this clock to the last.
double steps_spanned(const RawLog& log, const ClockKey& clock) {
  std::vector<std::int64_t> steps;
  for (const Row& row : log.rows) {
    if (row.step && row.metrics.contains(clock.name)) steps.push_back(*row.step);
  }
  if (steps.empty()) return static_cast<double>(log.rows.size()) - 1;
  const auto [first, last] = std::ranges::minmax(steps);
  return static_cast<double>(last) - static_cast<double>(first);
}

}  // namespace

std::string day_first_name(std::string_view key) { return std::string(key) + " (day first)"; }

void find_clock(RawLog& log) {
  for (const ClockKey& clock : log.vocabulary.clock_keys) {
    if (clock.is_date) settle_date_order(log, clock);
  }
  for (const ClockKey& clock : log.vocabulary.clock_keys) {
    std::vector<double> values;
    for (const Row& row : log.rows) {
      if (const auto value = metric(row.metrics, clock.name)) values.push_back(*value);
    }
    if (values.empty()) continue;
    const auto [least, most] = std::ranges::minmax(values);
    const double steps = steps_spanned(log, clock);
    const double unit_s = seconds_per_unit(log, clock, least, most, steps);
    const double error_s = resolution_s(values, unit_s) / 2;
    // Times of day as fractions, dates that a spreadsheet rounded, and rows that were uploaded afterwards all look so.
    if (clock.is_date && steps > 1 && (most - least) * unit_s < kLeastStepS * steps) {
      log.note(0, fmt::format("the times under '{}' hardly move from step to step, so they are not used; write them "
                              "like 2025-12-05 06:40:00",
                              clock.name));
      continue;
    }
    log.clock_counts_from_start = clock.counts_from_start;
    for (Row& row : log.rows) {
      row.clock_s = metric(row.metrics, clock.name);
      if (row.clock_s) *row.clock_s *= unit_s;
      row.clock_error_s = error_s;
    }
    return;
  }
}

}  // namespace grposim::reading
