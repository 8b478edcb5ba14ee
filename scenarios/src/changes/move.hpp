// The two halves of a move to another framework.
#pragma once

#include <functional>

#include "grposim/scenarios/plan.hpp"

namespace grposim {

/// Moves the costs of `after` by how its deployment differs from that of `before`, and its course by the size of a
/// step.
void follow_change(const Scenario& before, Scenario& after);

/// What a run takes with it from its old framework.
struct Departure {
  Plan plan;
  RunLength run_length = RunLength::missing;
};

/// Keeps the costs, and the options that mean the same in both frameworks.
Departure leave_framework(Scenario& scenario, const Framework& next);

/// Sets the options that give the old batch and run. `own_changes` makes the user's, which win over those.
void finish_move(Scenario& scenario, const Departure& departure, const std::function<void(Scenario&)>& own_changes);

}  // namespace grposim
