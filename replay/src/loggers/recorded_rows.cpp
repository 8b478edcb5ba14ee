// Turns a recorded step's metrics into quantities, by a logger's rules.
#include <algorithm>

#include "loggers/logger.hpp"

namespace grposim::logging {

using enum Quantity;

std::optional<double> logged_value(const Metrics& metrics, const std::string& name) {
  if (!name.starts_with('*')) {
    const auto found = metrics.find(name);
    return found != metrics.end() ? std::optional(found->second) : std::nullopt;
  }
  for (const auto& [key, value] : metrics) {
    if (key.ends_with(std::string_view(name).substr(1))) return value;
  }
  return std::nullopt;
}

std::string name_in(const Recording& recording, const Logger& logger, Quantity quantity) {
  std::string names;
  for (const MetricRule& rule : logger.rules) {
    const auto logs_it = [&](const RecordedStep& step) { return logged_value(step.metrics, rule.name).has_value(); };
    // Drops are logged only when there are some.
    if (rule.quantity != quantity || (quantity != dropped && std::ranges::none_of(recording.steps, logs_it))) continue;
    names += (names.empty() ? "" : " + ") + rule.name.substr(rule.name.starts_with('*') ? 2 : 0);
  }
  if (!names.empty()) return names;
  return quantity == step_s ? "seconds_per_step" : "mean_completion_tokens";
}

Row row_of(const RecordedStep& step, const Logger& logger) {
  Row row;
  row.number = step.number;
  row.span = step.span;
  for (const MetricRule& rule : logger.rules) {
    const std::optional<double> value = logged_value(step.metrics, rule.name);
    // No quantity is negative; some releases log a clipped share that is.
    if (!value || *value < 0) continue;
    const double amount = *value > rule.noise ? *value / rule.scale : 0;
    row[rule.quantity] = (row.has(rule.quantity) ? row[rule.quantity] : 0) + amount;
  }
  // Drops are a sum over the row's steps, and the key is left out when there were none.
  if (row.has(taken_staleness) && row.has(samples)) {
    row[dropped] = row.has(dropped) ? row[dropped] / static_cast<double>(step.span) : 0;
  }
  row[step_s] = step.seconds > 0.0 ? *step.seconds : NAN;
  if (logger.times_saves_in_step && step.save_s < step.seconds) row[step_s] -= step.save_s.value_or(0);
  row[logger.length] = step.mean_completion_tokens > 0.0 ? *step.mean_completion_tokens : NAN;
  return row;
}

}  // namespace grposim::logging
