// Predicts scenarios, and compares two predictions.
#include "grposim/scenarios/predict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "frameworks/keys.hpp"
#include "prediction/simulations.hpp"

namespace grposim {
namespace {

/// A part of the fleet that only screening accepts is mostly within 5% of the whole's throughput, and at worst 12% off.
constexpr double kRoughPartSigma = 0.04;

/// Of the log of a gain. One scheduler's error is much the same on both sides, and those of two are independent. The
/// error of a resized run was measured with the first run known, so nothing of it cancels.
double sigma_between(const Prediction& from, const Prediction& to) {
  const double own = framework_named(to.scenario.framework).model_sigma;
  const bool keeps_scheduler = from.scenario.framework == to.scenario.framework;
  const double schedulers = keeps_scheduler ? 0 : std::hypot(framework_named(from.scenario.framework).model_sigma, own);
  const double models = std::hypot(schedulers, from.is_rough || to.is_rough ? kRoughPartSigma : 0);
  // Costs that were written by hand are taken at their word.
  if ((from.scenario.calibrated_on.empty() && !states_hardware(from.scenario)) || from.runs.empty() || to.runs.empty())
    return models;
  RunChange change = change_between(from.scenario, from.plan, to.scenario, to.plan);
  if (!change.resizes) return models;
  // With no log, the cost sets already hold the doubt about each stack.
  change.changes_stack &= !from.scenario.calibrated_on.empty();
  change.size = std::abs(std::log(to["seconds_per_step"].value / from["seconds_per_step"].value));
  return std::hypot(std::max(models, own), run_sigma(), change.sigma());
}

/// The interval of a few gains of one sign must not reach across 0 where their odds do not. So its end on that side is
/// taken as a factor, and the other end is not, which one gain near 0 would blow up.
Interval signed_interval_of(std::vector<double> gains) {
  const Interval plain = interval_of(gains);
  if (gains.empty() || std::ranges::max(gains) >= 0)
    return {plain.value, factor_interval_of(std::move(gains)).low, plain.high};
  for (double& gain : gains) gain = -gain;
  return {plain.value, plain.low, -factor_interval_of(std::move(gains)).low};
}

}  // namespace

Warnings clock_caveat(double clock_error) {
  Warnings caveats;
  if (clock_error != 0) {
    caveats.add(WarningKind::missed_clock,
                fmt::format("the fitted model misses the log's own step time by {:+.0f}%, so do not act on these "
                            "figures. Check that the options which grposim inspect shows are the run's",
                            100 * clock_error));
  }
  return caveats;
}

Warnings calibration_caveats(const Scenario& scenario) {
  Warnings caveats = clock_caveat(scenario.clock_error);
  if (const std::vector<std::string> unmodelled = unmodelled_options(scenario); !unmodelled.empty()) {
    caveats.add(WarningKind::ignored_option, fmt::format("these options affect the run's timing and are not simulated, "
                                                         "or only in part, so the intervals are wider: {}",
                                                         fmt::join(unmodelled, ", ")));
  }
  if (const std::vector<std::string> names = unsimulated_options(scenario); !names.empty())
    caveats.add(WarningKind::ignored_option, unsimulated_words(names));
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
  if (prediction.failure) throw WouldFail(prediction.failure->text);
  return prediction;
}

std::vector<double> paired_values(const Prediction& from, const Prediction& to, double Summary::* figure,
                                  const std::function<double(double, double)>& compare) {
  std::vector<double> values;
  for (std::size_t i = 0; i < std::min(from.runs.size(), to.runs.size()); ++i) {
    if (from.runs[i] && to.runs[i]) values.push_back(compare((*to.runs[i]).*figure, (*from.runs[i]).*figure));
  }
  return values;
}

double paired_ratio(const Prediction& from, const Prediction& to, double Summary::* figure) {
  return median_of(paired_values(from, to, figure, std::divides()));
}

std::vector<double> paired_log_gains(const Prediction& from, const Prediction& to) {
  std::vector<double> gains = paired_values(from, to, &Summary::course_tokens_per_second, std::divides());
  for (double& gain : gains) gain = std::log(gain);
  std::erase_if(gains, [](double gain) { return !std::isfinite(gain); });
  return gains;
}

double gain_odds(const Prediction& from, const Prediction& to) {
  const double sigma = sigma_between(from, to);
  std::vector<double> odds = paired_log_gains(from, to);
  for (double& gain : odds) gain = sigma > 0 ? std::erfc(-gain / sigma / std::numbers::sqrt2) / 2 : gain > 0 ? 1 : 0;
  return mean_of(odds);
}

Interval throughput_gain(const Prediction& from, const Prediction& to) {
  const auto [gain, low, high] = signed_interval_of(paired_log_gains(from, to));
  const double error = kZ90 * sigma_between(from, to);
  return {std::expm1(gain), std::expm1(gain - std::hypot(gain - low, error)),
          std::expm1(gain + std::hypot(high - gain, error))};
}

}  // namespace grposim
