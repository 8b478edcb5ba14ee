// Tries changes to a configuration, and keeps those that help.
#include <algorithm>
#include <cmath>

#include "grposim/scenarios/search.hpp"

namespace grposim {
namespace {

constexpr std::size_t kMostAdvice = 3;
constexpr double kLeastGain = 0.03;

/// The lever's values nearest to a quarter, half, twice and four times where it stands.
std::vector<double> neighbours(const Lever& lever) {
  std::vector<double> values;
  for (const double factor : {0.25, 0.5, 2.0, 4.0}) {
    const double target = std::max(lever.current, 0.25) * factor;
    const double nearest = std::ranges::min(lever.values, {}, [&](double value) { return std::abs(value - target); });
    if (nearest != lever.current && std::ranges::count(values, nearest) == 0) values.push_back(nearest);
  }
  return values;
}

/// Adopting a shape also sets options that have nothing to do with saves, so only what the interval moves is taken.
Scenario with_rarer_saves(const Scenario& scenario, const Plan& plan) {
  const Framework& framework = framework_named(scenario.framework);
  BatchShape shape = shape_of(plan);
  Scenario often = scenario;
  framework.adopt(shape, often);
  shape.save_every_steps *= 10;
  Scenario seldom = scenario;
  framework.adopt(shape, seldom);
  Scenario changed = scenario;
  for (const auto& [key, value] : differences(often, seldom))
    put(changed, key, {.value = value, .where = "the advice"});
  return changed;
}

std::vector<Scenario> changes_to_try(const Prediction& current) {
  const Scenario& scenario = current.scenario;
  const Plan& plan = current.plan;
  std::vector<Scenario> trials;
  for (const Lever& lever : plan.levers) {
    if (lever.values.empty()) continue;
    for (const double value : neighbours(lever)) trials.push_back(with_lever(scenario, lever.key, value));
  }
  const Deployment& gpus = plan.deployment;
  if (!gpus.colocated) {
    for (const auto& split : {with_gpu_split(scenario, gpus.training_gpus, 2 * gpus.generation_gpus),
                              with_gpu_split(scenario, 2 * gpus.training_gpus, gpus.generation_gpus)}) {
      if (split) trials.push_back(*split);
    }
  }
  if (current.per_step[Phase::save] > kLeastGain * current.per_step[Count::seconds]) {
    trials.push_back(with_rarer_saves(scenario, plan));
  }
  // No option removes time that is in no metric, but what finding its cause would gain is worth knowing.
  if (current.bottleneck == Stage::overhead && !plan.model.training.other_s.is_zero()) {
    trials.push_back(with_lever(scenario, key_of(Cost::other_s), 0));
  }
  return trials;
}

}  // namespace

std::vector<Advice> advise(const Prediction& current, const Effort& effort) {
  // Fewer repeats than a prediction: each is paired with the current configuration's own.
  Effort brief = effort;
  brief.repeats = static_cast<int>(std::min<std::size_t>(current.runs.size(), current.runs.size() < 12 ? 4 : 10));
  std::vector<Advice> found;
  for (const Prediction& trial : predict_each(changes_to_try(current), brief, false)) {
    if (!trial.failure.empty()) continue;
    const std::vector<double> gains = paired_log_gains(current, trial);
    const double noise =
        2 * deviation_of(gains) / std::sqrt(static_cast<double>(std::max<std::size_t>(1, gains.size())));
    if (median_of(gains) < std::max(kLeastGain, noise)) continue;
    found.push_back({.changes = differences(current.scenario, trial.scenario),
                     .gain = throughput_gain(current, trial),
                     .staleness_change = trial["mean_staleness"].value - current["mean_staleness"].value,
                     .drop_fraction = trial["stale_drop_fraction"].value,
                     .extra_gpus = trial.plan.deployment.gpus() - current.plan.deployment.gpus()});
  }
  // A larger step of one lever that gains hardly more is the worse advice, since it costs staleness.
  std::ranges::sort(found, std::greater(), [](const Advice& one) {
    return std::pair(one.gain.value - 0.01 * one.staleness_change, one.changes);
  });
  std::vector<Advice> best;
  for (Advice& one : found) {
    const auto same_lever = [&](const Advice& other) { return other.changes[0].first == one.changes[0].first; };
    if (!one.changes.empty() && best.size() < kMostAdvice && std::ranges::none_of(best, same_lever))
      best.push_back(std::move(one));
  }
  return best;
}

}  // namespace grposim
