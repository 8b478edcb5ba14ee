// Simulates scenarios over their cost sets, and takes intervals.
#include "grposim/scenarios/predict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "frameworks/keys.hpp"
#include "prediction/diagnosis.hpp"
#include "prediction/horizon.hpp"

namespace grposim {
namespace {

/// The standard deviation, in the log, of what a calibration cannot see in any of its logs.
constexpr double kCalibrationSigma = 0.02;
/// The same for options that are not simulated. The fit has absorbed their time, so only how it scales is unknown.
constexpr double kUnmodelledSigma = 0.08;

/// Simulated requests: a few seconds' worth for one configuration, and about ten minutes' for one call.
constexpr double kRequestsPerPoint = 1e7;
constexpr double kMaxRequests = 2e9;

/// What one repeat leaves behind.
struct Repeat {
  std::optional<Result> result;
  std::string failure;
  bool refused = false;  ///< It passed a limit of the simulator, and `failure` says which.
  double requests = 0;
};

/// The wall time of the steps beyond the horizon, at the pace of those simulated.
double remaining_seconds(const Model& whole, const Result& result) {
  return static_cast<double>(whole.schedule.steps - static_cast<std::int64_t>(result.steps.size())) *
         result.typical.ratio(Count::seconds, Count::steps);
}

Repeat run_repeat(const Prediction& prediction, std::size_t repeat, const Effort& effort) {
  const Plan plan = make_plan(prediction.scenario, repeat);
  try {
    Result result = simulate(with_horizon(plan.model), {.seed = repeat_seed(effort, repeat), .stop = effort.stop});
    result.summary.wall_time_s += remaining_seconds(plan.model, result);
    result.steps = {};
    double requests = 0;
    for (const DataSet& set : data_sets_of(plan.model.workload)) {
      requests += set.share * result.whole[Count::started_samples] * (1 + set.tool_calls.mean());
    }
    return {.result = std::move(result), .requests = requests};
  } catch (const Stuck& stuck) {
    // A run that dies leaves no counts, but it had at least filled its slots for every attempt.
    const Policies& policies = plan.model.policies;
    const int attempts = policies.client.timeout ? policies.client.timeout->attempts : 1;
    return {.failure = explain(stuck, plan),
            .requests = static_cast<double>(policies.slots.limit.value_or(0)) * attempts};
  } catch (const InputError& refusal) {
    return {.failure = refusal.what(), .refused = true};
  }
}

/// Widens an interval by the error of the model itself.
Interval with_model_error(Interval interval, Figure::Kind kind, double sigma) {
  const bool relative = kind == Figure::Kind::duration || kind == Figure::Kind::rate;
  double error = kZ90 * sigma * interval.value;
  if (kind == Figure::Kind::fraction)
    error = kZ90 * sigma * std::sqrt(std::max(0.0, interval.value * (1 - interval.value)));
  if (kind == Figure::Kind::level) error *= 2;
  interval.low =
      std::max(relative ? 0.02 * interval.value : 0, interval.value - std::hypot(interval.value - interval.low, error));
  interval.high = interval.value + std::hypot(interval.high - interval.value, error);
  if (kind == Figure::Kind::fraction) interval.high = std::min(interval.high, 1.0);
  return interval;
}

void merge(Histogram& sum, const Histogram& part) {
  if (sum.counts.empty()) sum.bin_width = part.bin_width;
  for (std::size_t bin = 0; bin < part.counts.size(); ++bin) {
    sum.add((static_cast<double>(bin) + 0.5) * part.bin_width, part.counts[bin]);
  }
}

/// Among several points, one that passes a limit is only marked, so that the others still get their answer.
void gather(Prediction& prediction, std::span<Repeat> repeats, bool alone) {
  const auto survivors = static_cast<std::size_t>(
      std::ranges::count_if(repeats, [](const Repeat& one) { return one.result.has_value(); }));
  if (2 * survivors <= repeats.size()) {
    const Repeat& failed = *std::ranges::find_if(repeats, [](const Repeat& one) { return !one.result; });
    if (failed.refused && alone) throw InputError(prediction.scenario.name + ": " + failed.failure);
    prediction.failure = failed.failure;
    return;
  }
  for (const Repeat& repeat : repeats) {
    prediction.runs.push_back(repeat.result ? std::optional(repeat.result->summary) : std::nullopt);
    if (!repeat.result) continue;
    prediction.per_step += repeat.result->steady;
    merge(prediction.staleness, repeat.result->staleness);
    merge(prediction.staleness_steps, repeat.result->staleness_steps);
    merge(prediction.generated_lengths, repeat.result->generated_lengths);
    merge(prediction.trained_lengths, repeat.result->trained_lengths);
    prediction.data_sets.resize(repeat.result->data_sets.size());
    for (std::size_t set = 0; set < prediction.data_sets.size(); ++set)
      prediction.data_sets[set] += repeat.result->data_sets[set];
  }
  prediction.per_step *= 1 / prediction.per_step[Count::steps];
  const Scenario& scenario = prediction.scenario;
  const double calibration_sigma = std::hypot(scenario.calibrated_on.empty() ? 0 : kCalibrationSigma,
                                              unmodelled_options(scenario).empty() ? 0 : kUnmodelledSigma,
                                              std::min(1.0, std::abs(scenario.clock_error)));
  const double sigma = std::hypot(framework_named(scenario.framework).model_sigma, calibration_sigma);
  for (const Figure& figure : figures()) {
    std::vector<double> values;
    for (const std::optional<Summary>& run : prediction.runs) {
      if (run) values.push_back((*run).*figure.member);
    }
    prediction.summary[figure.key] = with_model_error(interval_of(values), figure.kind, sigma);
  }
  remark_on(prediction);
}

Prediction prepare(Scenario scenario) {
  Prediction prediction{.scenario = std::move(scenario)};
  try {
    prediction.scenario = resolve(prediction.scenario);
    prediction.plan = make_plan(prediction.scenario);
    prediction.steps_simulated = with_horizon(prediction.plan.model).schedule.steps;
  } catch (const WouldFail& failure) {
    prediction.failure = failure.what();
  }
  prediction.warnings = calibration_caveats(prediction.scenario);
  prediction.warnings.add(prediction.scenario.warnings);
  prediction.warnings.add(prediction.plan.warnings);
  return prediction;
}

/// Every cost set where costs are in doubt. Otherwise only noise is left, and large batches have little.
std::size_t repeats_for(const Prediction& prediction, const Repeat& first, const Effort& effort) {
  if (first.refused) return 1;
  if (effort.repeats > 0) return static_cast<std::size_t>(effort.repeats);
  const bool in_doubt = has_cost_sets(prediction.scenario);
  const double samples =
      expected_samples_per_step(prediction.plan.model) * static_cast<double>(prediction.steps_simulated);
  const double wanted = in_doubt || samples < kHorizonSamples / 2 ? kCostSets : 12;
  return static_cast<std::size_t>(std::clamp(kRequestsPerPoint / (first.requests + 1), 4.0, wanted));
}

}  // namespace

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
  const std::size_t most =
      scenarios.size() * (effort.repeats > 0 ? static_cast<std::size_t>(effort.repeats) : kCostSets);
  if (most > kMaxSimulations) {
    throw InputError(fmt::format("that is {} simulations, and the limit is {}; use fewer points or --repeats", most,
                                 kMaxSimulations));
  }
  std::vector<Prediction> predictions;
  predictions.reserve(scenarios.size());
  for (Scenario& scenario : scenarios) predictions.push_back(prepare(std::move(scenario)));

  // The first repeat of each shows how much work the rest would be.
  std::vector<std::vector<Repeat>> repeats(predictions.size());
  parallel_for(predictions.size(), effort, [&](std::size_t point) {
    if (predictions[point].failure.empty()) repeats[point].push_back(run_repeat(predictions[point], 0, effort));
  });
  std::vector<std::pair<std::size_t, std::size_t>> rest;
  double requests = 0;
  for (std::size_t point = 0; point < predictions.size(); ++point) {
    if (repeats[point].empty()) continue;
    repeats[point].resize(repeats_for(predictions[point], repeats[point][0], effort));
    requests += repeats[point][0].requests * static_cast<double>(repeats[point].size());
    for (std::size_t repeat = 1; repeat < repeats[point].size(); ++repeat) rest.emplace_back(point, repeat);
  }
  if (requests > kMaxRequests) {
    throw InputError(
        fmt::format("that is {:.2g} simulated requests, and the limit is {:.0g}; use fewer points or --repeats, "
                    "or sweep with --shard",
                    requests, kMaxRequests));
  }
  parallel_for(rest.size(), effort, [&](std::size_t index) {
    const auto [point, repeat] = rest[index];
    repeats[point][repeat] = run_repeat(predictions[point], repeat, effort);
  });

  for (std::size_t point = 0; point < predictions.size(); ++point) {
    if (!repeats[point].empty()) gather(predictions[point], repeats[point], predictions.size() == 1);
  }
  if (!diagnose) return predictions;
  std::vector<std::vector<std::optional<Totals>>> steady(predictions.size());
  for (std::size_t point = 0; point < predictions.size(); ++point) {
    for (const Repeat& repeat : repeats[point])
      steady[point].push_back(repeat.result ? std::optional(repeat.result->steady) : std::nullopt);
  }
  diagnose_each(predictions, steady, effort);
  return predictions;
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
