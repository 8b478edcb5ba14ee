// Predicts scenarios, and compares two predictions.
#include "grposim/scenarios/predict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "frameworks/keys.hpp"
#include "prediction/simulations.hpp"

namespace grposim {

Warnings calibration_caveats(const Scenario& scenario) {
  Warnings caveats;
  if (scenario.clock_error != 0) {
    caveats.add(WarningKind::missed_clock,
                fmt::format("the fitted model misses the log's own step time by {:+.0f}%, so do not act on these "
                            "figures. Check that the options which grposim inspect shows are the run's",
                            100 * scenario.clock_error));
  }
  if (const std::vector<std::string> unmodelled = unmodelled_options(scenario); !unmodelled.empty()) {
    caveats.add(WarningKind::ignored_option, fmt::format("these options affect the run's timing and are not simulated, "
                                                         "or only in part, so the intervals are wider: {}",
                                                         fmt::join(unmodelled, ", ")));
  }
  return caveats;
}

std::vector<Prediction> predict_each(std::vector<Scenario> scenarios, const Effort& effort, bool diagnose) {
  Simulations simulations(effort);
  std::vector<std::size_t> points;
  points.reserve(scenarios.size());
  for (Scenario& scenario : scenarios) points.push_back(simulations.add(std::move(scenario)));
  simulations.extend(points);
  // Among several, one that is refused is only marked, so that the others still get their answer.
  if (points.size() == 1) throw_if_refused(simulations[0]);
  if (diagnose) simulations.diagnose(points);
  return simulations.predictions(points);
}

Prediction predict(const Scenario& scenario, const Effort& effort) {
  Prediction prediction = std::move(predict_each({scenario}, effort).front());
  if (!prediction.failure.empty()) throw WouldFail(prediction.failure);
  return prediction;
}

std::vector<double> paired_log_gains(const Prediction& from, const Prediction& to) {
  std::vector<double> gains;
  for (std::size_t i = 0; i < std::min(from.runs.size(), to.runs.size()); ++i) {
    if (from.runs[i] && to.runs[i] && from.runs[i]->course_tokens_per_second > 0 &&
        to.runs[i]->course_tokens_per_second > 0) {
      gains.push_back(std::log(to.runs[i]->course_tokens_per_second / from.runs[i]->course_tokens_per_second));
    }
  }
  return gains;
}

double gain_odds(const Prediction& from, const Prediction& to) {
  const std::vector<double> gains = paired_log_gains(from, to);
  return static_cast<double>(std::ranges::count_if(gains, [](double gain) { return gain > 0; })) /
         std::max(1.0, static_cast<double>(gains.size()));
}

Interval throughput_gain(const Prediction& from, const Prediction& to) {
  const Interval gain = interval_of(paired_log_gains(from, to));
  return {std::expm1(gain.value), std::expm1(gain.low), std::expm1(gain.high)};
}

}  // namespace grposim
