// Where a log names no hardware, its costs move as the estimates do of the known hardware that is most like them.
#include "changes/departures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "costs/cost_set.hpp"
#include "costs/scaling.hpp"
#include "frameworks/launcher.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/plan.hpp"
#include "hardware/model.hpp"
#include "prediction/estimate.hpp"

namespace grposim {
namespace {

/// Together they span the speeds of nearly all public runs.
constexpr std::array kLikelyGpus = {"A10G", "A100-SXM-80GB", "H100-SXM-80GB"};
constexpr std::array kLikelyModels = {"Qwen3-0.6B", "Qwen3-1.7B", "Qwen3-4B", "Qwen3-8B", "Qwen3-14B", "Qwen3-32B"};

/// Most runs that do not say have an engine, and a slow one on a large model looks like `generate`. So only one cost
/// set in this many lets its speed decide.
constexpr std::size_t kSetsPerDoubter = 3;

const std::vector<Cost> kServerCosts = {Cost::iteration_base_s, Cost::per_sequence_s, Cost::per_context_token_s,
                                        Cost::per_prefill_token_s, Cost::kv_cache_tokens};
const std::vector<Cost> kPassCosts = {Cost::forward_base_s, Cost::forward_per_token_s, Cost::backward_ratio};

/// Something about a deployment on which costs depend.
struct Trait {
  const char* what;
  double (*level)(const Deployment&);
  std::vector<Cost> costs;
};

std::span<const Trait> traits() {
  using D = const Deployment&;
  static const std::vector<Trait> all = {
      {"the engine that generates", [](D d) -> double { return d.has_engine(); }, kServerCosts},
      {"the use of CUDA graphs", [](D d) -> double { return d.decoding == Decoding::eager; }, kServerCosts},
      {"the servers' tensor parallelism", [](D d) { return static_cast<double>(d.tensor_parallel.value_or(1)); },
       kServerCosts},
      {"the format of the KV cache", [](D d) -> double { return d.kv_cache_dtype.starts_with("fp8"); }, kServerCosts},
      {"the format of the served weights",
       [](D d) -> double { return hw::weight_format_in(d.dtype).value_or(hw::WeightFormat()).quantised(); },
       kServerCosts},
      {"the servers' share of the memory", [](D d) { return d.memory_share(); }, {Cost::kv_cache_tokens}},
      {"training across nodes",
       [](D d) -> double { return d.training_nodes > 1; },
       {Cost::forward_base_s, Cost::forward_per_token_s, Cost::optimizer_s}},
      {"the trainer's sequence or model parallelism", [](D d) { return static_cast<double>(d.gpus_per_row); },
       kPassCosts},
      {"gradient checkpointing", [](D d) -> double { return d.gradient_checkpointing; }, kPassCosts},
      {"LoRA",
       [](D d) -> double { return d.lora; },
       {Cost::iteration_base_s, Cost::per_sequence_s, Cost::per_prefill_token_s, Cost::forward_base_s,
        Cost::forward_per_token_s, Cost::backward_ratio, Cost::optimizer_s, Cost::sync_s, Cost::checkpoint_s}},
  };
  return all;
}

/// One guess at what the logged run's hardware was, with its estimates on both sides of the change.
struct Likeness {
  HardwareEstimate before;
  HardwareEstimate after;

  /// How unlike its speeds are to those of a cost set.
  double distance(const CostSet& costs) const {
    double squares = 0;
    for (const Cost cost : {Cost::iteration_base_s, Cost::forward_per_token_s}) {
      if (const double value = costs.number(cost); value > 0)
        squares += std::pow(std::log(value / row_of(cost).estimate(before).value_or(Estimate{value}).value), 2);
    }
    return squares;
  }

  double factor(Cost cost) const {
    const double from = row_of(cost).estimate(before).value_or(Estimate()).value;
    const double to = row_of(cost).estimate(after).value_or(Estimate()).value;
    return from > 0 && to > 0 ? to / from : 1;
  }
};

std::vector<Likeness> likenesses(Scenario before, std::span<const Plan> froms, Scenario after, const Plan& to) {
  std::vector<Likeness> all;
  const auto add = [&] {
    for (const Plan& from : froms) {
      try {
        all.push_back({estimate_hardware(before, from), estimate_hardware(after, to)});
      } catch (const WouldFail&) {
        continue;  // This model would not start on these GPUs, before the change or after it.
      } catch (const InputError&) {
        continue;  // A format that the estimate does not know.
      }
    }
  };
  if (states_hardware(before)) {
    add();
    return all;
  }
  for (const char* gpu : kLikelyGpus) {
    for (const char* model : kLikelyModels) {
      for (Scenario* scenario : {&before, &after}) {
        scenario->settings[key_of(Cost::gpu)] = {.value = std::string(gpu)};
        scenario->settings[key_of(Cost::model)] = {.value = std::string(model)};
      }
      add();
    }
  }
  return all;
}

void move_costs(const Scenario& before, std::span<const Likeness> guesses, const std::set<Cost>& costs,
                Scenario& after) {
  const bool had_engine = guesses.front().before.deployment.has_engine();
  const auto nearest = [&](std::optional<std::size_t> set) {
    const CostSet measured(before, set);
    const bool may_doubt = set && (*set + 1) % kSetsPerDoubter == 0;
    return &*std::ranges::min_element(guesses, {}, [&](const Likeness& guess) {
      return std::pair(!may_doubt && guess.before.deployment.has_engine() != had_engine, guess.distance(measured));
    });
  };
  const Likeness* central = nearest(std::nullopt);
  std::vector<const Likeness*> of_sets;
  of_sets.reserve(kCostSets);
  for (std::size_t set = 0; set < kCostSets; ++set) of_sets.push_back(nearest(set));
  for (const Cost cost : costs) {
    const auto found = after.settings.find(key_of(cost));
    if (found == after.settings.end() || found->second.origin == Origin::given) continue;
    std::vector<double> factors;
    factors.reserve(of_sets.size());
    for (const Likeness* guess : of_sets) factors.push_back(guess->factor(cost));
    scale_measured(found->second, cost, central->factor(cost), factors);
  }
}

/// A cost that the old deployment did not pay, or that the fit could not tell from another, says nothing of the new
/// one. Each of these takes from a fraction of a second to a quarter of a minute.
void assume_new_costs(Scenario& scenario, const Deployment& before, const Deployment& after, bool changes_framework) {
  constexpr Estimate kSeconds{2, 1.2};
  const bool syncs_apart =
      after.has_engine() && (changes_framework || !before.has_engine() || (before.colocated && !after.colocated));
  for (const auto& [cost, is_new] : {std::pair(Cost::sync_s, syncs_apart),
                                     {Cost::switch_s, after.sleeps && !before.sleeps},
                                     {Cost::offload_s, after.moves_state() && !before.moves_state()},
                                     {Cost::host_optimizer_s, after.host_optimizer && !before.host_optimizer}}) {
    const Setting* known = find_cost(scenario, cost);
    // An assumed one may be a measurement that an earlier change has moved.
    const bool says_something = known == nullptr ? states(scenario, cost) : known->origin != Origin::fitted;
    if (!is_new || says_something) continue;
    scenario.settings.erase(key_of(cost));
    if (!states_hardware(scenario)) assume_cost(scenario, cost, kSeconds);
  }
}

}  // namespace

void follow_deployment(const Scenario& before, const Plan& from, Scenario& after, const Plan& to) {
  const bool is_calibrated = !after.calibrated_on.empty();
  const bool is_named = states_hardware(after);
  if (is_calibrated) assume_new_costs(after, from.deployment, to.deployment, !share_code(before, after));
  std::set<Cost> costs;
  std::vector<std::string> changes;
  for (const auto& [what, level, moved] : traits()) {
    const auto is_paid = [&](Cost cost) { return cost != Cost::kv_cache_tokens || states(after, cost); };
    if (is_named || level(from.deployment) == level(to.deployment) || std::ranges::none_of(moved, is_paid)) continue;
    costs.insert(moved.begin(), moved.end());
    changes.emplace_back(what);
  }
  std::vector<Plan> froms = {from};
  if (is_calibrated && from.deployment.engine_in_doubt && !to.deployment.engine_in_doubt) {
    froms.emplace_back(from).deployment.decoding = Decoding::trainer;
    costs.insert(kServerCosts.begin(), kServerCosts.end());
    after.warnings.add(WarningKind::moved_costs,
                       "the log does not say whether an engine generated, so the interval allows for both");
  }
  std::vector<Likeness> guesses;
  // Named hardware is followed later, from the deployment that was simulated for the log.
  if (is_calibrated && !costs.empty())
    guesses = is_named ? likenesses(before, froms, before, from) : likenesses(before, froms, after, to);
  if (!guesses.empty()) move_costs(before, guesses, costs, after);
  if (changes.empty()) return;
  after.warnings.add(
      WarningKind::moved_costs,
      fmt::format("{} {} what things cost. {}; to do better, give {} and {}", fmt::join(changes, " and "),
                  changes.size() > 1 ? "change" : "changes",
                  guesses.empty()
                      ? "By how much is not known, so the costs stay as they were"
                      : "By how much was estimated for a common GPU and model that are as fast as this run's",
                  key_of(Cost::gpu), key_of(Cost::model)));
}

}  // namespace grposim
