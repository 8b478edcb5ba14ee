// The answer of validate.
#pragma once

#include <cmath>

#include "answers/head.hpp"
#include "grposim/replay/validate.hpp"

namespace grposim::answers {

void list(auto& json, ScoredPart& item) {
  GRPOSIM_KEYS(name, unit);
  GRPOSIM_KEYS_OR_NULL(stage);
  GRPOSIM_KEYS(recorded, predicted);
  json.derived("covered", item.is_inside());
}

void list(auto& json, Departed& item) { GRPOSIM_KEYS(key, planned, recorded); }

struct ScoredRun : HeldOut {
  double error = 0;
  bool covered = false;
  Named<double> metric_errors;
  Named<double> workload_changes;  ///< The parts that are no times and clearly differ, each with its share.
};

void list(auto& json, ScoredRun& item) {
  GRPOSIM_KEYS(name, seconds_per_step, measured, predicted, error, covered, metric_errors, first_step, parts,
               departures, workload_changes);
}

inline ScoredRun scored(const HeldOut& run) {
  ScoredRun answer{run, run.predicted.value / run.seconds_per_step - 1, run.is_inside()};
  for (const MetricComparison& metric : run.metrics) answer.metric_errors.emplace_back(metric.name, metric.error);
  constexpr double kLeastChange = 0.05;
  for (const ScoredPart& part : run.parts) {
    const double change = part.recorded / part.predicted.value - 1;
    if (part.unit != ScoredPart::Unit::seconds && !part.is_inside() && std::abs(change) > kLeastChange)
      answer.workload_changes.emplace_back(part.name, change);
  }
  return answer;
}

struct ValidateAnswer : Head {
  static constexpr const char* kCommand = "validate";

  std::optional<std::string> scenario;  ///< Without it, each run was predicted from the others.
  std::vector<ScoredRun> runs;
  double median_error = 0;
  double covered_fraction = 0;
};

void list(auto& json, ValidateAnswer& item) { GRPOSIM_KEYS(scenario, runs, median_error, covered_fraction); }

}  // namespace grposim::answers
