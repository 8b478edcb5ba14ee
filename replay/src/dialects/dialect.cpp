#include "dialects/dialect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/text.hpp"

namespace grposim::reading {
namespace {

/// Most distinctive first: the async trainer and ms-swift also log the synchronous trainer's keys.
constexpr std::array kDialects = {&kVerlDialect,   &kPipelineRlDialect, &kArealDialect,   &kSlimeDialect,
                                  &kNemoRlDialect, &kTrlAsyncDialect,   &kMsSwiftDialect, &kTrlDialect};

std::string framework_names() {
  std::string names = "verl-one-step-off, verl-fully-async";
  for (const Dialect* dialect : kDialects) names += fmt::format(", {}", dialect->framework);
  return names;
}

}  // namespace

const Dialect& choose_dialect(const RawLog& log, std::string_view framework) {
  if (log.rows.empty()) {
    log.refuse(1, fmt::format("read as {}, the file holds no training metrics; pass the trainer's own log (such as "
                              "trainer_state.json or the job's output) once a step has finished, or set --format",
                              log.format));
  }
  if (framework == "verl-one-step-off" || framework == "verl-fully-async") return kVerlDialect;
  for (const Dialect* dialect : kDialects) {
    if (framework.empty() ? std::ranges::any_of(log.rows, dialect->recognises, &Row::metrics)
                          : dialect->framework == framework) {
      return *dialect;
    }
  }
  if (!framework.empty()) {
    log.refuse(0, fmt::format("cannot read logs of '{}'; use one of {}", excerpt(framework), framework_names()));
  }
  const Row& first = log.rows.front();
  log.refuse(first.line,
             fmt::format("no known framework logs these metrics (such as '{}'); export all of the run's "
                         "metrics, or set --framework to one of {}",
                         first.metrics.empty() ? "step" : excerpt(first.metrics.begin()->first), framework_names()));
}

std::optional<double> first_metric(const Metrics& metrics, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const auto value = metric(metrics, key)) return value;
  }
  return std::nullopt;
}

bool has_prefix(const Metrics& metrics, std::string_view prefix) {
  const auto next = metrics.lower_bound(prefix);
  return next != metrics.end() && next->first.starts_with(prefix);
}

bool logs_metric(const Recording& recording, std::string_view key) {
  return std::ranges::any_of(recording.steps, [&](const RecordedStep& step) { return step.metrics.contains(key); });
}

bool logs_prefix(const Recording& recording, std::string_view prefix) {
  return std::ranges::any_of(recording.steps,
                             [&](const RecordedStep& step) { return has_prefix(step.metrics, prefix); });
}

std::optional<std::int64_t> count_option(const Recording& recording, std::string_view key) {
  const auto option = recording.config.find(key);
  if (option == recording.config.end()) return std::nullopt;
  return nearest_count(logged_number(option->second.text).value_or(0), 0);
}

std::optional<std::int64_t> nearest_count(double value, double tolerance) {
  const double nearest = std::round(value);
  const bool counts = nearest >= 1 && nearest <= 1e6 && std::abs(value - nearest) <= tolerance;  // Not for NaN.
  return counts ? std::optional(static_cast<std::int64_t>(nearest)) : std::nullopt;
}

void infer_option(Recording& recording, std::string_view key, std::int64_t value, std::string_view evidence) {
  recording.config.try_emplace(std::string(key), RecordedOption{std::to_string(value), std::string(evidence), true});
}

void infer_length_cap(Recording& recording, std::string_view option, std::string_view longest_key,
                      std::string_view truncated_key) {
  double longest_tokens = 0;
  for (const RecordedStep& step : recording.steps) {
    if (metric(step.metrics, truncated_key).value_or(0) == 0) continue;
    longest_tokens = std::max(longest_tokens, metric(step.metrics, longest_key).value_or(0));
  }
  if (const auto cap = nearest_count(longest_tokens, 0)) {
    infer_option(recording, option, *cap, "the longest completion of the steps in which some were truncated");
  }
}

}  // namespace grposim::reading
