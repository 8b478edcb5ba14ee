// Rules points out by their gains over the leader, cost set by cost set.
#include "search/race.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "search/choice.hpp"

namespace grposim {
namespace {

/// The repeats that a point has after each round that it survives.
constexpr std::array<std::size_t, 4> kRounds = {4, 8, 16, Simulations::kAll};
/// A point is ruled out when it is this many standard errors short.
constexpr double kSureBy = 2;

/// The most that the mean of all the gains may be, given these few.
double highest_mean(std::span<const double> gains) {
  if (gains.size() < 2) return HUGE_VAL;
  return mean_of(gains) + kSureBy * deviation_of(gains) / std::sqrt(static_cast<double>(gains.size()));
}

/// The most that the share of successes may be, if it is near `share`, given this many in so many tries.
double highest_share(std::ptrdiff_t successes, std::size_t tries, double share) {
  const auto count = static_cast<double>(tries);
  return static_cast<double>(successes) / count + kSureBy * std::sqrt(share * (1 - share) / count);
}

/// The limits are on medians, so about half of the cost sets must keep to them.
bool may_keep_to_limits(const Prediction& point, const TuneRequest& request) {
  if (point.memory && !point.memory->is_safe()) return false;
  const auto keeps = [&](const std::optional<Summary>& run) {
    return run && run->drop_fraction <= request.max_drop_fraction &&
           run->mean_staleness <= request.max_mean_staleness.value_or(HUGE_VAL) &&
           run->mean_staleness_steps <= request.max_staleness_steps.value_or(HUGE_VAL);
  };
  return highest_share(std::ranges::count_if(point.runs, keeps), point.runs.size(), 0.5) > 0.5;
}

bool may_overtake(const Prediction& point, const Prediction& leader, const Prediction* kept,
                  const TuneRequest& request) {
  if (point.failure) return false;
  if (leader.failure) return true;
  const bool may_keep = may_keep_to_limits(point, request);
  const double leader_excess = excess(leader, request);
  if (!may_keep && (leader_excess == 0 || excess(point, request) > leader_excess + kNearExcess)) return false;
  if (kept != nullptr && excess(*kept, request) == 0 && !may_gain_clearly(*kept, point)) return false;
  if (may_keep && leader_excess > 0) return true;
  // The figures that are shown must bear the choice out, and only those of complete points can.
  if (leader.runs.size() > point.runs.size() && leader_excess == 0 &&
      highest_mean(paired_log_gains(leader, point)) > 0 &&
      point["mean_staleness_steps"].value > leader["mean_staleness_steps"].value)
    return true;
  const bool is_fresher = point["mean_staleness_steps"].value < leader["mean_staleness_steps"].value - kEqualStaleness;
  return highest_mean(paired_log_gains(leader, point)) > (is_fresher ? -kNearTie : kNearTie);
}

void put_in_proportion(Prediction& point, const Prediction& reference) {
  for (const Figure& figure : figures()) {
    const std::vector<double> log_ratios =
        paired_values(reference, point, figure.member, [](double own, double known) { return std::log(own / known); });
    // Shares and levels near a limit or near zero do not move in proportion, so they stay as simulated.
    const bool is_relative = figure.kind == Figure::Kind::duration || figure.kind == Figure::Kind::rate;
    if (!is_relative || !std::isfinite(mean_of(log_ratios))) continue;
    const Interval ratio = interval_of(log_ratios);
    const Interval& known = reference[figure.key];
    const double value = known.value * std::exp(ratio.value);
    point.summary[figure.key] = {
        value, value / std::exp(std::hypot(std::log(known.value / known.low), ratio.value - ratio.low)),
        value * std::exp(std::hypot(std::log(known.high / known.value), ratio.high - ratio.value))};
  }
}

}  // namespace

bool may_gain_clearly(const Prediction& from, const Prediction& to) {
  const std::vector<double> gains = paired_log_gains(from, to);
  if (gains.empty()) return false;
  const auto wins = std::ranges::count_if(gains, [](double gain) { return gain > 0; });
  return highest_mean(gains) >= std::log1p(kLeastGain) &&
         highest_share(wins, gains.size(), kLeastGainOdds) >= kLeastGainOdds;
}

std::size_t race(Simulations& simulations, std::span<const std::size_t> points, std::optional<std::size_t> kept,
                 const TuneRequest& request, std::size_t most_repeats) {
  simulations.extend(points, std::min(kRounds.front(), most_repeats));
  while (true) {
    const std::vector<Prediction> table = simulations.predictions(points);
    const std::size_t leader = kept ? choose_or_keep(table, *kept, request) : choose(table, request);
    std::vector<std::size_t> open;
    for (std::size_t place = 0; place < points.size(); ++place) {
      if (simulations.is_complete(points[place]) || simulations.repeats(points[place]) >= most_repeats) continue;
      const bool may_survive = table[place].failure && simulations.has_survivor(points[place]);
      if (place == leader || place == kept || may_survive ||
          may_overtake(table[place], table[leader], kept ? &table[*kept] : nullptr, request))
        open.push_back(points[place]);
    }
    if (open.empty()) return leader;
    // Those that are behind go first, since they may change who leads.
    const auto repeats = [&](std::size_t point) { return simulations.repeats(point); };
    const std::size_t fewest = repeats(std::ranges::min(open, {}, repeats));
    simulations.extend(open, std::min(*std::ranges::upper_bound(kRounds, fewest), most_repeats));
  }
}

std::vector<Prediction> standings(const Simulations& simulations, std::span<const std::size_t> points) {
  std::vector<Prediction> table = simulations.predictions(points);
  std::vector<std::size_t> references;
  std::ranges::copy_if(points, std::back_inserter(references), [&](std::size_t point) {
    return simulations.is_complete(point) && !simulations[point].failure;
  });
  for (std::size_t place = 0; place < points.size() && !references.empty(); ++place) {
    if (simulations.is_complete(points[place]) || table[place].failure) continue;
    const auto unlikeness = [&](std::size_t point) {
      return deviation_of(paired_log_gains(simulations[point], table[place]));
    };
    put_in_proportion(table[place], simulations[std::ranges::min(references, {}, unlikeness)]);
  }
  return table;
}

}  // namespace grposim
