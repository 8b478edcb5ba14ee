// The points that `tune` looks at closely, found by rougher searches.
#pragma once

#include <vector>

#include "grposim/scenarios/search.hpp"
#include "prediction/simulations.hpp"

namespace grposim {

/// The scenario with its most likely costs alone, for a rough look.
Scenario with_central_costs(const Scenario& scenario);

/// The levers that are not pinned and that trade this. A configuration that would hang is asked as if it did not.
std::vector<Lever> open_levers(const Scenario& scenario, const TuneRequest& request, Trade trades);

/// Its values, with the current and the automatic one among them.
std::vector<double> values_to_search(const Lever& lever);

/// The scenario with each lever but the first moved, where that earns its place at the first one's best value.
Scenario with_other_levers_set(const Scenario& scenario, const TuneRequest& request, Simulations& simulations);

/// Ways to run on this many GPUs with the same samples per step: a few splits, and sharing them all.
std::vector<Scenario> gpu_splits(const Scenario& scenario, std::int64_t gpus, std::size_t most);

/// For a search over GPU splits or staleness: the best found for each split, and the front of all that were tried.
std::vector<Scenario> shortlist(const Scenario& scenario, TuneRequest request, const Effort& effort);

}  // namespace grposim
