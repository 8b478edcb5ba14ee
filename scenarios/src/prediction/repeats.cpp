// Runs one repeat, and takes intervals over several.
#include "prediction/repeats.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "frameworks/keys.hpp"
#include "prediction/diagnosis.hpp"
#include "prediction/estimate.hpp"
#include "prediction/horizon.hpp"

namespace grposim {
namespace {

/// The wall time of the steps beyond the horizon, at the pace of those simulated.
double remaining_seconds(const Model& whole, const Result& result) {
  return static_cast<double>(whole.schedule.steps - static_cast<std::int64_t>(result.steps.size())) *
         result.typical.ratio(Count::seconds, Count::steps);
}

/// A figure's interval over the repeats, widened by the error of the model itself.
Interval with_model_error(std::vector<double> values, Figure::Kind kind, double sigma, bool is_estimated) {
  const bool is_factor = kind == Figure::Kind::duration || kind == Figure::Kind::rate;
  const auto [value, low, high] = is_factor ? factor_interval_of(std::move(values)) : interval_of(std::move(values));
  if (is_factor && low > 0) {
    // Real runs are more often far slower than their estimate than far faster.
    double below = is_estimated ? estimate_terms().faster : 0;
    double above = is_estimated ? estimate_terms().slower : 0;
    if (kind == Figure::Kind::rate) std::swap(below, above);
    const auto reach = [&](double ratio, double lean) {
      return std::exp(std::hypot(std::log(ratio), kZ90 * sigma, kZ90 * lean));
    };
    return {value, value / reach(low / value, below), value * reach(high / value, above)};
  }
  const bool is_fraction = kind == Figure::Kind::fraction;
  const double error = kZ90 * sigma * (is_fraction ? std::sqrt(std::max(0.0, value * (1 - value))) : 2 * value);
  return {value, std::max(0.0, value - std::hypot(value - low, error)),
          std::min(is_fraction ? 1 : HUGE_VAL, value + std::hypot(high - value, error))};
}

/// The standard deviation, in the log, of all that the cost sets do not show.
double settle_error(Prediction& prediction, double logged_step_s) {
  Scenario& scenario = prediction.scenario;
  if (prediction.change) {
    if (logged_step_s > 0)
      prediction.change->size = std::abs(std::log(prediction.per_step[Count::seconds] / logged_step_s));
    scenario.change_sigma = prediction.change->resizes
                                ? std::hypot(scenario.as_logged->change_sigma, prediction.change->sigma())
                                : std::max(scenario.as_logged->change_sigma, prediction.change->sigma());
  }
  // With no log, an option that is not simulated may still do what any change of the deployment does.
  const double change_sigma = prediction.change
                                  ? scenario.change_sigma
                                  : RunChange{.has_unsimulated = !unmodelled_options(scenario).empty()}.sigma();
  const double calibration_sigma = std::hypot(scenario.calibrated_on.empty() ? 0 : run_sigma(), change_sigma,
                                              std::min(1.0, std::abs(scenario.clock_error)));
  return std::hypot(framework_named(scenario.framework).model_sigma, calibration_sigma);
}

/// Whether the speed of the servers or of the trainer comes from the data sheets alone.
bool is_estimated(const Scenario& scenario) {
  return scenario.calibrated_on.empty() &&
         std::ranges::any_of(std::array{Cost::iteration_base_s, Cost::forward_per_token_s}, [&](Cost cost) {
           const Setting* setting = find_cost(scenario, cost);
           return setting != nullptr && setting->estimate > 0;
         });
}

void merge(Histogram& sum, const Histogram& part) {
  if (sum.counts.empty()) sum.bin_width = part.bin_width;
  for (std::size_t bin = 0; bin < part.counts.size(); ++bin) {
    sum.add((static_cast<double>(bin) + 0.5) * part.bin_width, part.counts[bin]);
  }
}

}  // namespace

Interval widened_time(std::vector<double> times_s, const Prediction& prediction) {
  return with_model_error(std::move(times_s), Figure::Kind::duration, prediction.error_sigma,
                          is_estimated(prediction.scenario));
}

Repeat run_repeat(const Scenario& scenario, std::size_t repeat, const Effort& effort) {
  const Plan plan = make_plan(scenario, repeat);
  try {
    Model model = with_horizon(plan.model);
    Result result = simulate(model, repeat_options(model, effort, repeat));
    // How long a queue with no bound takes to settle depends on the rates, which only a simulation shows.
    while (!bounds_queue(model.policies) && model.schedule.steps < plan.model.schedule.steps &&
           is_queue_growing(result)) {
      model = with_horizon(plan.model, 3 * model.schedule.steps);
      result = simulate(model, repeat_options(model, effort, repeat));
    }
    result.summary.wall_time_s += remaining_seconds(plan.model, result);
    result.steps = {};
    const double requests = result.whole[Count::started_samples] * turns_per_sample(model.workload);
    return {.result = std::move(result), .requests = requests};
  } catch (const Stuck& stuck) {
    // A run that dies leaves no counts, but it had at least filled its slots for every attempt.
    const Policies& policies = plan.model.policies;
    const int attempts = policies.client.timeout ? policies.client.timeout->attempts : 1;
    return {.failure = {Failure::Kind::would_fail, explain(stuck, plan)},
            .requests = most_running_rollouts(plan.model).value_or(0) * attempts};
  } catch (const InputError& refusal) {
    return {.failure = {Failure::Kind::refused, refusal.what()}};
  }
}

double luck_sigma(const Prediction& prediction, std::size_t repeats, const Effort& effort) {
  constexpr std::size_t kMostDraws = 8;
  const Scenario& scenario = prediction.scenario;
  if (!prediction.plan.model.workload.source || !scenario.as_logged) return 0;
  const std::string length = option_key(prediction.plan.names.steps);
  const auto is_a_change = [&](const auto& entry) {
    const bool is_chosen = entry.second.origin == Origin::given && entry.first != length;
    return is_chosen && entry.second.value != value_of(*scenario.as_logged, entry.first);
  };
  if (scenario.framework == scenario.as_logged->framework && std::ranges::none_of(scenario.settings, is_a_change))
    return 0;
  Model drawn = with_horizon(prediction.plan.model);
  drawn.workload.source.reset();
  std::vector<double> logs(std::clamp<std::size_t>(repeats, 3, kMostDraws));
  try {
    parallel_for(logs.size(), effort, [&](std::size_t draw) {
      logs[draw] = std::log(simulate(drawn, repeat_options(drawn, effort, draw)).summary.seconds_per_step);
    });
  } catch (const WouldFail&) {
    return 0;  // The prediction's own repeats say whether it would.
  } catch (const InputError&) {
    return 0;  // And whether it passes the simulator's limits.
  }
  // The recorded run had its luck, and the next will have its own.
  return std::numbers::sqrt2 * deviation_of(logs);
}

Prediction gather(Prediction prediction, std::span<const Repeat> repeats, double logged_step_s, double luck) {
  const auto survivors = static_cast<std::size_t>(
      std::ranges::count_if(repeats, [](const Repeat& one) { return one.result.has_value(); }));
  if (2 * survivors <= repeats.size()) {
    const Repeat& failed = *std::ranges::find_if(repeats, [](const Repeat& one) { return !one.result; });
    prediction.failure = failed.failure;
    return prediction;
  }
  for (const Repeat& repeat : repeats) {
    prediction.runs.push_back(repeat.result ? std::optional(repeat.result->summary) : std::nullopt);
    if (!repeat.result) continue;
    prediction.replicas_simulated = std::min(prediction.replicas_simulated, repeat.result->replicas_simulated);
    if (!bounds_queue(prediction.plan.model.policies)) {
      prediction.steps_simulated =
          std::max<std::int64_t>(prediction.steps_simulated, std::llround(repeat.result->whole[Count::steps]));
    }
    prediction.is_rough |= repeat.result->is_rough;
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
  const double sigma = prediction.error_sigma = std::hypot(settle_error(prediction, logged_step_s), luck);
  for (const Figure& figure : figures()) {
    std::vector<double> values;
    for (const std::optional<Summary>& run : prediction.runs) {
      if (run) values.push_back((*run).*figure.member);
    }
    prediction.summary[figure.key] =
        with_model_error(std::move(values), figure.kind, sigma, is_estimated(prediction.scenario));
  }
  for (std::size_t phase = 0; phase < kPhaseCount; ++phase) {
    std::vector<double> times_s;
    for (const Repeat& repeat : repeats) {
      if (repeat.result)
        times_s.push_back(repeat.result->steady[static_cast<Phase>(phase)] / repeat.result->steady[Count::steps]);
    }
    prediction.phase_s.at(phase) = widened_time(std::move(times_s), prediction);
  }
  remark_on(prediction);
  return prediction;
}

}  // namespace grposim
