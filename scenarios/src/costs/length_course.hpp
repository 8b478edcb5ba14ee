// The course that the lengths take over a run.
#pragma once

#include "costs/cost_set.hpp"
#include "grposim/scenarios/course.hpp"

namespace grposim {

/// The mean lengths that the scenario states, by step from 1, for a run of this many steps. Empty if it states none.
/// Throws InputError where the lists do not go together.
Polyline stated_course(const Scenario& scenario, std::int64_t run_steps);

/// The course as the engine takes it. The workload's own mean becomes the course's mean, and the shape is kept.
Polyline length_course(const Scenario& scenario, const CostSet& costs, const Model& model);

/// The mean length of a turn, over the data sets, with every length stretched by this factor before its bounds.
double mean_turn_tokens(const Workload& workload, double factor = 1);

}  // namespace grposim
