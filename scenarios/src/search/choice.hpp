// How the searches compare points.
#pragma once

#include <span>
#include <vector>

#include "grposim/scenarios/search.hpp"

namespace grposim {

double staleness_in_steps(const Prediction& point);

/// By how much a point passes the limits; 0 if it keeps to them, and infinite if it would fail.
double excess(const Prediction& point, const TuneRequest& request);

/// The best point within the limits, or else the nearest.
std::size_t choose(std::span<const Prediction> points, const TuneRequest& request);

/// The points that no other beats in both throughput and staleness, by rising staleness.
std::vector<std::size_t> pareto_front(std::span<const Prediction> points);

/// Candidates for a number of GPUs: the best found for each split, and the front of all that were tried.
std::vector<Scenario> search_gpu_splits(const Scenario& scenario, const TuneRequest& request, const Effort& effort);

}  // namespace grposim
