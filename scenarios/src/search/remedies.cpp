// Takes away one loss that no setting controls, and searches again.
#include <algorithm>
#include <array>

#include "costs/data_sets.hpp"
#include "search/choice.hpp"
#include "search/tuner.hpp"

namespace grposim {
namespace {

/// A stage is suspected where halving it gains this much, and a remedy is listed where it adds this much.
constexpr double kLeastHalvingGain = 0.04;
constexpr double kLeastRemedyGain = 0.1;
constexpr std::size_t kMostRemedies = 3;
/// A remedy gains much and is only a bound, so a part of the cost sets will do.
constexpr std::size_t kRemedyRepeats = 16;

/// The costs that go together. The first names the remedy.
using Suspect = std::vector<Cost>;

std::vector<Suspect> suspects_of(const Prediction& run) {
  using enum Cost;
  const Model& costs = run.plan.model;
  const Totals& totals = run.per_step;
  const auto matters = [&](Stage stage) {
    return run.gain_if_twice_as_fast.at(static_cast<std::size_t>(stage)) >= kLeastHalvingGain;
  };
  const auto is_waited_for = [&](Count wait) { return totals.ratio(wait, Count::in_flight_s) > 0.02; };
  std::vector<Suspect> found;
  const auto add_limits = [&](Suspect limits) {
    std::erase_if(limits, [&](Cost limit) {
      return !states(run.scenario, limit) || cost_value(run.scenario, limit) == Value(0.0);
    });
    if (!limits.empty()) found.push_back(std::move(limits));
  };
  if (const auto pool = costs.workload.environments;
      pool && totals.ratio(Count::in_flight_s, Count::seconds) > static_cast<double>(*pool) / 2)
    add_limits({environments});
  if (is_waited_for(Count::tool_wait_s)) add_limits({tool_concurrency, tool_calls_per_s});
  if (is_waited_for(Count::judge_wait_s)) add_limits({judge_concurrency, judge_tokens_per_minute, judge_calls_per_s});
  if (matters(Stage::overhead) &&
      totals.ratio(Count::seconds, Count::steps) * kLeastRemedyGain / 2 < totals[Phase::other])
    found.push_back({other_s});
  if (matters(Stage::scoring)) {
    const std::map<Cost, double> group_s = {
        {score_per_group_s, costs.scoring.per_group_s},
        {score_per_sample_s, costs.scoring.per_sample_s * static_cast<double>(costs.workload.group_size)},
        {rollout_reward_s, costs.workload.reward_s.mean()}};
    Suspect& reward = found.emplace_back(Suspect{score_per_sample_s, score_per_group_s, rollout_reward_s});
    std::ranges::stable_sort(reward, std::greater(), [&](Cost cost) { return group_s.at(cost); });
  }
  if (matters(Stage::tools)) found.push_back({tool_s});
  if (matters(Stage::resets)) found.push_back({reset_s});
  // Only a sync that was timed can be slower than it need be.
  if (const Setting* sync = find_cost(run.scenario, sync_s);
      matters(Stage::weight_sync) && sync != nullptr && sync->origin == Origin::measured)
    found.push_back({sync_s});
  return found;
}

Scenario without(Scenario scenario, const Suspect& suspect) {
  for (const Cost cost : suspect) {
    const std::string key = key_of(cost);
    put(scenario, key, {.value = is_time(cost) ? Value(0.0) : option_of(cost).fallback, .where = "the remedy"});
    // The data sets then take the workload's own.
    std::erase_if(scenario.settings, [&](const auto& entry) {
      const std::optional<DataSetKey> own = data_set_key(entry.first);
      return own && own->cost && own->cost->cost == cost;
    });
  }
  return scenario;
}

}  // namespace

std::vector<Remedy> remedies_for(const Tuning& tuning, const TuneRequest& request, const Effort& effort) {
  const Prediction& best = tuning.points[tuning.best];
  const Prediction& current = tuning.current.failure ? best : tuning.current;
  if (!bears_advice(best.scenario)) return {};
  TuneRequest again = request;
  again.axes.clear();
  again.gpus.reset();
  // A run that cannot keep to the limit now is not held to it afterwards, which would hide a part of the gain.
  again.max_drop_fraction = std::max(request.max_drop_fraction, best["drop_fraction"].value);
  std::vector<Remedy> found;
  for (const Suspect& suspect : suspects_of(best)) {
    const Scenario mended = without(best.scenario, suspect);
    const Tuner::Outcome outcome = Tuner(mended, effort, kRemedyRepeats).search(mended, again, false);
    const Prediction& after = outcome.best;
    const double added = throughput_gain(best, after).value;
    if (added < kLeastRemedyGain || !gains_clearly(best, after)) continue;
    Remedy remedy{
        .cost = suspect.front(),
        .gain = throughput_gain(current, after),
        .then = differences(without(current.scenario, suspect), after.scenario),
        .seconds_per_step = best["seconds_per_step"].value * paired_ratio(best, after, &Summary::seconds_per_step),
        .drop_fraction = after["drop_fraction"].value,
        .leads = added > throughput_gain(current, best).value};
    // The concurrency was right, or wrong, for another run, so it is named even where it stays.
    for (const Axis& axis : outcome.tuning.axes) {
      const auto lever = std::ranges::find(after.plan.levers, bare_key(axis.key), &Lever::key);
      const bool is_number = find_option(after.scenario, axis.key)->type != Option::Type::flag;
      if (is_number && std::ranges::count(remedy.then, axis.key, &std::pair<std::string, Value>::first) == 0)
        remedy.then.emplace(remedy.then.begin(), axis.key, lever->current);
    }
    found.push_back(std::move(remedy));
  }
  std::ranges::stable_sort(found, std::greater(), [](const Remedy& remedy) { return remedy.gain.value; });
  found.resize(std::min(found.size(), kMostRemedies));
  return found;
}

}  // namespace grposim
