// Line searches, in which a move must gain more than the noise of two simulations.
#include "search/descent.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "search/arrangement.hpp"
#include "search/choice.hpp"

namespace grposim {
namespace {

constexpr int kRoughRepeats = 2;
constexpr double kLeastStep = 0.007;
constexpr int kMostRounds = 3;
constexpr double kNearLimit = 0.9;
constexpr double kWithinDoubt = 0.25;
/// Enough to keep several cores busy, and fixed, so that the answer does not depend on their number.
constexpr std::ptrdiff_t kScannedAtOnce = 4;
/// This far beyond the limit, neither chance nor a step back between two rungs brings the drops within it.
constexpr double kHopelessDrops = 0.1;
/// A knob's next value is simulated unless the arithmetic makes it slower by more than this.
constexpr double kWorthPolishing = 1.03;

Effort rough(Effort effort) {
  effort.repeats = kRoughRepeats;
  return effort;
}

bool is_better(const Trial& trial, const Trial& kept) {
  const bool both_outside = trial.excess > 0 && kept.excess > 0;
  if (std::abs(trial.excess - kept.excess) > (both_outside ? kNearExcess : 0)) return trial.excess < kept.excess;
  return trial.merit > kept.merit + kLeastStep;
}

/// The nearest values below and above where a lever stands, up to `reach` of each.
std::vector<double> values_beside(const Lever& lever, std::ptrdiff_t reach) {
  const std::vector<double> values = values_to_search(lever);
  const auto [below, above] = std::ranges::equal_range(values, lever.current);
  std::vector<double> near(below - std::min(reach, below - values.begin()), below);
  near.insert(near.end(), above, above + std::min(reach, values.end() - above));
  return near;
}

double as_value_of(const Trial& trial, const Lever& lever, double value) {
  return find_option(trial.scenario, option_key(lever.key))->type == Option::Type::number ? rounded(value, 2)
                                                                                          : std::floor(value);
}

std::vector<Choice> choices_at(const Trial& from, const Lever& lever, const std::vector<double>& values) {
  std::vector<Choice> choices;
  choices.reserve(values.size());
  for (const double value : values) choices.push_back(from.choice.with(lever, value));
  return choices;
}

std::vector<Value> values_beside(const Knob& knob, const Value& value) {
  const auto [below, above] = std::ranges::equal_range(knob.values, value);
  if (!std::ranges::is_sorted(knob.values)) return knob.values;
  std::vector<Value> near(below - (below != knob.values.begin() ? 1 : 0), below);
  if (above != knob.values.end()) near.push_back(*above);
  return near;
}

bool runs_the_same(const Candidate& one, const Candidate& other) {
  const auto facts = [](const Candidate& candidate) {
    const Generation& servers = candidate.plan.model.generation;
    return std::tuple(candidate.pace, servers.max_num_batched_tokens, servers.prefix_caching,
                      candidate.plan.model.policies.batching.token_budget);
  };
  return facts(one) == facts(other);
}

}  // namespace

Descent::Descent(const Space& space, double most_memory_share, Effort effort)
    : space_(space), most_memory_share_(most_memory_share), simulations_(rough(std::move(effort))) {}

std::vector<const Trial*> Descent::simulate(const std::vector<Choice>& choices) {
  std::vector<std::size_t> points;
  std::vector<Trial*> added;
  for (const Choice& choice : choices) {
    const auto [entry, is_new] = trials_.try_emplace(choice);
    std::optional<Candidate> candidate = is_new ? space_.realise(choice) : std::nullopt;
    if (!candidate || candidate->memory_share > most_memory_share_) continue;
    points.push_back(simulations_.points_for({with_central_costs(candidate->scenario)}).front());
    added.push_back(&entry->second.emplace(Trial{std::move(*candidate), points.back()}));
  }
  simulations_.extend(points);
  for (Trial* trial : added) {
    const Prediction& prediction = simulations_[trial->point];
    trial->merit = mean_log_rate(prediction, prediction.runs.size());
    trial->excess = excess_over_limits(prediction, space_.request());
  }
  std::vector<const Trial*> found;
  for (const Choice& choice : choices) {
    if (const std::optional<Trial>& trial = trials_.at(choice)) found.push_back(&*trial);
  }
  return found;
}

const Trial* Descent::better(const Trial* kept, const std::vector<Choice>& others) {
  for (const Trial* trial : simulate(others)) {
    if (kept == nullptr || is_better(*trial, *kept)) kept = trial;
  }
  return kept;
}

const Trial* Descent::best_of(const std::vector<Choice>& choices) { return better(nullptr, choices); }

std::vector<Lever> Descent::levers_of(const Trial& trial) const {
  const TuneRequest& request = space_.request();
  std::vector<Lever> levers = trial.plan.levers;
  std::erase_if(levers, [&](const Lever& lever) {
    return std::ranges::count(request.pinned, option_key(lever.key)) > 0 ||
           (lever.trades != Trade::nothing && !request.max_staleness_steps);
  });
  std::ranges::stable_sort(levers, {}, &Lever::trades);
  return levers;
}

std::vector<Choice> Descent::scan(const Trial& from, const Lever& lever) {
  std::vector<Choice> all = choices_at(from, lever, values_to_search(lever));
  if (lever.key != from.plan.names.slots) return all;
  double least_drops = 1;
  for (auto end = all.begin(); end != all.end();) {
    const auto begin = std::exchange(end, std::ranges::next(end, kScannedAtOnce, all.end()));
    for (const Trial* trial : simulate({begin, end})) {
      if (simulations_[trial->point].failure) continue;
      const double drops = simulations_[trial->point]["drop_fraction"].value;
      least_drops = std::min(least_drops, drops);
      if (drops > least_drops + space_.request().max_drop_fraction + kHopelessDrops) return {all.begin(), end};
    }
  }
  return all;
}

const Trial* Descent::along(const Trial* from, std::size_t lever, bool thorough) {
  for (const Trial* last = nullptr; from != last;) {
    last = from;
    const std::vector<Lever> levers = levers_of(*from);
    if (lever >= levers.size()) break;
    const Lever& moved = levers[lever];
    // Far outside the limits, the nearest values often do no better.
    const bool scans = std::exchange(thorough, false) || (lever == 0 && from->excess > 0);
    const std::vector<Choice> choices = scans ? scan(*from, moved) : choices_at(*from, moved, values_beside(moved, 1));
    if (lever == 0 || moved.trades == Trade::nothing) {
      from = better(from, choices);
      continue;
    }
    // The best concurrency rises with the staleness that is allowed, so neither gains without the other.
    for (const Trial* trial : simulate(choices)) {
      const Trial* best =
          better(trial, choices_at(*trial, levers_of(*trial).front(), values_beside(levers_of(*trial).front(), 1)));
      if (best != trial && best->excess == 0) best = along(best, 0, false);
      if (is_better(*best, *from)) from = best;
    }
  }
  return from;
}

const Trial* Descent::settle(const Trial* from, bool thorough) {
  const Trial* last = nullptr;
  for (int round = 0; round < kMostRounds && from != last; ++round) {
    last = from;
    for (std::size_t lever = 0; lever < levers_of(*from).size(); ++lever)
      from = along(from, lever, thorough && round == 0);
  }
  return from->excess == 0 ? between_rungs(from) : from;
}

const Trial* Descent::back_within(const Trial* outside, const Lever& lever, const Trial* best) {
  const std::vector<double> beside = values_beside(lever, 1);
  if (lever.is_open || beside.empty() || beside.front() > lever.current) return best;
  double within = beside.front();
  double beyond = lever.current;
  for (int halving = 0; halving < kMostHalvings; ++halving) {
    const double middle = as_value_of(*outside, lever, std::midpoint(within, beyond));
    const Trial* trial =
        middle != within && middle != beyond ? best_of({outside->choice.with(lever, middle)}) : nullptr;
    if (trial == nullptr || (halving > 0 && outside->merit < best->merit + kNearTie)) break;
    (trial->excess > 0 ? beyond : within) = middle;
    if (is_better(*trial, *best)) best = trial;
  }
  return best;
}

const Trial* Descent::between_rungs(const Trial* from) {
  const Trial* best = from;
  for (const Lever& raised : levers_of(*from)) {
    for (const Trial* outside : simulate(choices_at(*from, raised, values_beside(raised, 1)))) {
      if (outside->excess == 0 || outside->merit < best->merit + kNearTie) continue;
      for (const Lever& lowered : levers_of(*outside)) {
        if (lowered.key == raised.key || lowered.trades != Trade::nothing) best = back_within(outside, lowered, best);
      }
    }
  }
  return best;
}

const Trial* Descent::polish(const Trial* from) {
  const Trial* start = from;
  for (const Knob& knob : searched_knobs(space_, from->choice.layout)) {
    for (const Trial* last = nullptr; from != last;) {
      last = from;
      std::vector<Choice> choices;
      for (const Value& value : values_beside(knob, from->choice[knob])) {
        const std::optional<Candidate> next = space_.realise(from->choice.with(knob, value));
        if (next && !runs_the_same(*next, *from) &&
            kWorthPolishing * next->pace.highest_tokens_per_s() >= from->pace.highest_tokens_per_s())
          choices.push_back(next->choice);
      }
      from = better(from, choices);
    }
  }
  if (from != start) from = settle(from, false);
  return from;
}

std::vector<const Trial*> Descent::neighbours(const Trial* of) {
  std::vector<const Trial*> near = {of};
  // The closer look may find it just outside, and then a small step back loses less than a whole rung.
  TuneRequest tighter = space_.request();
  for (std::optional<double>* limit : {&tighter.max_staleness_steps, &tighter.max_mean_staleness}) {
    if (*limit) **limit *= kNearLimit;
  }
  tighter.max_drop_fraction /= 2;
  const bool is_at_limit = excess_over_limits(simulations_[of->point], tighter) > 0;
  const std::vector<Lever> levers = levers_of(*of);
  for (const Lever& lever : levers) {
    if (&lever != &levers.front() && lever.trades == Trade::nothing) continue;
    std::vector<double> values = values_beside(lever, 1);
    if (is_at_limit && !values.empty() && values.front() < lever.current && !lever.is_open) {
      for (const double share : {0.1, 0.25})
        values.push_back(as_value_of(*of, lever, std::lerp(lever.current, values.front(), share)));
    }
    const std::vector<const Trial*> beside = simulate(choices_at(*of, lever, values));
    for (const Trial* trial : beside) {
      if (std::ranges::count(near, trial->merit, &Trial::merit) == 0) near.push_back(trial);
    }
    for (const Trial* trial : simulate(scan(*of, lever))) {
      // Under other costs than the most likely ones, the best value may lie further off.
      const bool may_win =
          lever.trades != Trade::nothing && trial->excess == 0 && trial->merit > of->merit - kWithinDoubt;
      const bool is_new = std::ranges::count(near, trial->merit, &Trial::merit) == 0;
      if (is_new && may_win) near.push_back(trial);
    }
  }
  return near;
}

std::vector<const Trial*> Descent::front(const Trial* like) {
  std::vector<const Trial*> alike;
  std::vector<std::size_t> points;
  const TuneRequest drops_only{.max_drop_fraction = space_.request().max_drop_fraction};
  for (const auto& [choice, trial] : trials_) {
    if (!trial || choice.layout != like->choice.layout || choice.knobs != like->choice.knobs ||
        excess_over_limits(simulations_[trial->point], drops_only) > 0)
      continue;
    alike.push_back(&*trial);
    points.push_back(trial->point);
  }
  std::vector<const Trial*> found;
  for (const std::size_t place : pareto_front(simulations_.predictions(points))) found.push_back(alike[place]);
  return found;
}

}  // namespace grposim
