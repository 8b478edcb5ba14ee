// How the searches compare points.
#pragma once

#include <span>
#include <vector>

#include "grposim/scenarios/search.hpp"

namespace grposim {

/// Throughputs this close count as a tie, which staleness then decides.
inline constexpr double kNearTie = 0.015;
/// In optimizer steps.
inline constexpr double kEqualStaleness = 0.01;
/// Where no point keeps to the limits, one that passes them by this much more than the nearest will do.
inline constexpr double kNearExcess = 0.01;
/// How often the gap is halved between a rung within the limits and a faster one outside them.
inline constexpr int kMostHalvings = 3;

/// The mean over the first cost sets of the log of the throughput: its best point has the least expected regret.
double mean_log_rate(const Prediction& point, std::size_t sets);

/// As `excess`, whatever the memory.
double excess_over_limits(const Prediction& point, const TuneRequest& request);

/// Whether `to` gains enough, surely enough.
bool gains_clearly(const Prediction& from, const Prediction& to);

/// The best of these points within the limits, or else the nearest. A limit that it meets does not change it.
std::size_t choose(std::span<const Prediction> points, std::vector<std::size_t> among, const TuneRequest& request);
std::size_t choose(std::span<const Prediction> points, const TuneRequest& request);

/// The same among `points[current]` and those that earn their place against it.
std::size_t choose_or_keep(std::span<const Prediction> points, std::size_t current, const TuneRequest& request);

/// What speaks for `to`, which can run and was chosen in place of `from`.
Reason reason_to_change(const Prediction& from, const Prediction& to, const TuneRequest& request);

/// The points that no other beats in both throughput and staleness, by rising staleness.
std::vector<std::size_t> pareto_front(std::span<const Prediction> points);

}  // namespace grposim
