// Tries changes to a configuration, and keeps those that earn their place.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "search/choice.hpp"
#include "search/offers.hpp"
#include "search/race.hpp"

namespace grposim {
namespace {

constexpr std::size_t kMostAdvice = 6;
/// For an offer that needs far more of the fleet than the part that serves the run itself.
constexpr std::size_t kCostlyRepeats = 3;
constexpr double kPlainLoss = 0.1;
/// Twice the most that a rough part of the fleet was found to be off.
constexpr double kPlainGain = 0.25;
/// Of two sizes of one change, the larger must gain this much more to be worth its price.
constexpr double kWorthLargerStep = 0.05;

/// An offer that earned its place.
struct Earned {
  Prediction changed;
  Trade trades;
  Advice::Needs needs;
  std::size_t offer;
};

auto changes_to(const Scenario& from, const Scenario& to) {
  auto changes = differences(from, to);
  if (from.framework != to.framework) changes.emplace(changes.begin(), "framework", to.framework);
  return changes;
}

Advice describe(const Prediction& current, const Earned& one) {
  const Prediction& changed = one.changed;
  // Both over the same cost sets, of which the trial has fewer.
  const auto change_in = [&](double Summary::* figure) {
    return median_of(paired_values(current, changed, figure, std::minus()));
  };
  const std::int64_t extra_gpus = changed.plan.deployment.gpus() - current.plan.deployment.gpus();
  return {.changes = changes_to(current.scenario, changed.scenario),
          .gain = throughput_gain(current, changed),
          .staleness_change = change_in(&Summary::mean_staleness),
          .drop_fraction = changed["drop_fraction"].value,
          .extra_gpus = extra_gpus,
          .trades = extra_gpus != 0 ? Trade::gpus : one.trades,
          .gain_odds = gain_odds(current, changed),
          .staleness_steps_change = change_in(&Summary::mean_staleness_steps),
          .wall_time_s = current["wall_time_s"].value * paired_ratio(current, changed, &Summary::wall_time_s),
          .fleet = fleet_of(changed),
          .needs = one.needs};
}

/// Whether it at least halves the staleness, by a step or more, and keeps the speed in some cost set.
bool may_be_fresher_for_free(const Prediction& base, const Prediction& changed) {
  if (changed.failure) return false;
  const double staleness = base["mean_staleness_steps"].value;
  return staleness - changed["mean_staleness_steps"].value >= std::max(1.0, staleness / 2) &&
         std::ranges::any_of(paired_log_gains(base, changed), [](double gain) { return gain > -kNearTie; });
}

bool is_fresher_for_free(const Prediction& base, const Prediction& changed) {
  return may_be_fresher_for_free(base, changed) && throughput_gain(base, changed).value > -kNearTie &&
         changed["drop_fraction"].value <= base["drop_fraction"].value + kNearExcess;
}

double simulated_share(const Prediction& prediction) {
  return static_cast<double>(prediction.replicas_simulated) /
         static_cast<double>(prediction.plan.model.generation.replicas);
}

/// A third of the base's repeats, each paired with one of its own. Most offers gain nothing, which a third of those is
/// enough to show.
std::vector<Prediction> simulate_offers(const Prediction& base, std::span<const Offer> offers, Effort effort) {
  const std::size_t all = base.runs.size();
  const std::size_t repeats = std::min(all, std::clamp<std::size_t>(all / 3, 4, 12));
  effort.repeats = static_cast<int>(repeats);
  effort.is_screening = true;
  Simulations simulations(std::move(effort));
  std::vector<Scenario> scenarios;
  std::ranges::transform(offers, std::back_inserter(scenarios), &Offer::scenario);
  const std::vector<std::size_t> points = simulations.points_for(std::move(scenarios));
  simulations.extend(points, std::max<std::size_t>(simulated_share(base) < 1 ? 1 : 2, repeats / 3));
  std::vector<std::size_t> open = points;
  // A large fleet's repeats are costly and hardly noisy, so a plain loss in the first ends the trial.
  std::erase_if(open, [&](std::size_t point) {
    const std::vector<double> gains = paired_log_gains(base, simulations[point]);
    return gains.size() == 1 && gains.front() < -kPlainLoss;
  });
  simulations.extend(open, 2);
  std::vector<std::size_t> hopeful;
  std::vector<std::size_t> costly;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Prediction& changed = simulations[points[i]];
    if (std::ranges::count(open, points[i]) == 0) continue;
    if ((!offers[i].only_if_fresher && may_gain_clearly(base, changed)) || may_be_fresher_for_free(base, changed))
      (simulated_share(changed) >= 2 * simulated_share(base) ? costly : hopeful).push_back(points[i]);
  }
  simulations.extend(hopeful);
  simulations.extend(costly, kCostlyRepeats);
  return simulations.predictions(points);
}

/// A gain that is bought with dropped samples is not free, and `tune` would not take it.
bool hides_a_price(const Prediction& base, const Prediction& changed, Trade trades) {
  const double allowed_drops = std::max(TuneRequest{}.max_drop_fraction, base["drop_fraction"].value + kNearExcess);
  return trades == Trade::nothing && changed["drop_fraction"].value > allowed_drops;
}

bool outgrows_memory(const Prediction& base, const Prediction& changed) {
  return changed.memory && base.memory && !changed.memory->is_safe() && changed.memory->share() > base.memory->share();
}

/// An engine is the largest gain that a run without one may have, and a log seldom shows how large.
bool is_worth_a_trial(const Prediction& base, const Prediction& changed) {
  constexpr double kLargeGain = 0.25;
  return !base.plan.deployment.has_engine() && !changed.failure && changed.plan.deployment.has_engine() &&
         !gains_clearly(base, changed) && throughput_gain(base, changed).high >= kLargeGain;
}

std::vector<Earned> best_of(const Prediction& base, std::span<const Offer> offers,
                            std::span<const Prediction> results) {
  const auto gain = [&](const Earned& one) { return 1 + throughput_gain(base, one.changed).value; };
  const auto staleness = [](const Prediction& point) { return point["mean_staleness_steps"].value; };
  std::map<std::string, Earned> by_family;
  std::optional<Earned> freshest;
  for (std::size_t i = 0; i < offers.size(); ++i) {
    Earned one{results[i], offers[i].trades,
               outgrows_memory(base, results[i]) ? Advice::Needs::more_memory : offers[i].needs, i};
    if (is_worth_a_trial(base, results[i])) one.needs = Advice::Needs::trial;
    const bool gains = one.needs == Advice::Needs::trial || gains_clearly(base, results[i]);
    if (!offers[i].only_if_fresher && gains && !hides_a_price(base, results[i], one.trades)) {
      const auto [listed, is_first] = by_family.try_emplace(offers[i].family, one);
      if (!is_first && gain(one) > gain(listed->second) * (1 + kWorthLargerStep)) listed->second = std::move(one);
    } else if (one.trades != Trade::gpus && is_fresher_for_free(base, results[i]) &&
               (!freshest || staleness(results[i]) < staleness(freshest->changed))) {
      freshest = Earned{results[i], Trade::freshness, one.needs, i};
    }
  }
  std::vector<Earned> found;
  found.reserve(by_family.size() + 1);
  for (auto& [family, one] : by_family) found.push_back(std::move(one));
  std::ranges::stable_sort(found, std::greater(), gain);
  if (found.size() > kMostAdvice) found.erase(found.begin() + kMostAdvice, found.end());
  if (freshest) found.push_back(std::move(*freshest));
  return found;
}

/// A rough part may stand only for a plain gain, and only beside a run that was itself spared the whole fleet.
bool needs_whole_fleet(const Prediction& base, const Prediction& changed) {
  return changed.is_rough && (simulated_share(base) == 1 || throughput_gain(base, changed).value < kPlainGain);
}

std::vector<Earned> earned_by(const Prediction& base, std::span<const std::string> pinned, const TuneRequest* searched,
                              const Effort& effort) {
  if (!bears_advice(base.scenario)) return {};
  std::vector<Offer> offers = offers_for(base, pinned, searched);
  const bool is_fresh = base["mean_staleness_steps"].value < 1;
  std::erase_if(offers, [&](const Offer& offer) {
    const auto changes = changes_to(base.scenario, offer.scenario);
    return changes.empty() || (offer.only_if_fresher && is_fresh) ||
           std::ranges::any_of(changes,
                               [&](const auto& change) { return std::ranges::count(pinned, change.first) > 0; });
  });
  std::vector<Prediction> results = simulate_offers(base, offers, effort);
  Effort closely = effort;
  closely.is_screening = false;
  closely.repeats = static_cast<int>(std::min(base.runs.size(), kCostlyRepeats));
  // One that loses its place makes room for another, which may be rough too.
  while (true) {
    std::vector<Earned> found = best_of(base, offers, results);
    const auto rough =
        std::ranges::find_if(found, [&](const Earned& one) { return needs_whole_fleet(base, one.changed); });
    if (rough == found.end()) return found;
    Simulations simulations(closely);
    const std::size_t point = simulations.add(offers[rough->offer].scenario);
    simulations.extend({&point, 1});
    results[rough->offer] = simulations[point];
  }
}

std::vector<Advice> describe_all(const Prediction& base, std::span<const Earned> earned) {
  std::vector<Advice> all;
  for (const Earned& one : earned) all.push_back(describe(base, one));
  return all;
}

}  // namespace

std::string_view name_of(Trade trade) {
  return std::array{"nothing", "upkeep", "freshness", "precision", "gpus"}.at(static_cast<std::size_t>(trade));
}

std::string_view name_of(Advice::Needs needs) {
  return std::array{"nothing", "memory_check", "more_memory", "draft_model", "trial"}.at(
      static_cast<std::size_t>(needs));
}

std::vector<Advice> advise(const Prediction& current, const Effort& effort) {
  return describe_all(current, earned_by(current, {}, nullptr, effort));
}

FurtherAdvice advise_further(const Tuning& tuning, const TuneRequest& request, const Effort& effort) {
  const Prediction& best = tuning.points[tuning.best];
  std::vector<std::string> pinned = request.pinned;
  for (const Axis& axis : request.axes) pinned.push_back(full_key(best.scenario, axis.key, "--vary"));
  const bool was_searched = request.axes.empty() || request.gpus;
  const std::vector<Earned> earned = earned_by(best, pinned, was_searched ? &request : nullptr, effort);
  return {describe_all(best, earned),
          tuning.current.failure ? std::vector<Advice>() : describe_all(tuning.current, earned)};
}

}  // namespace grposim
