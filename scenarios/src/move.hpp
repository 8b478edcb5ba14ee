#pragma once

#include <functional>

#include "grposim/scenarios/framework.hpp"

// A move to another framework, in two halves. The release is chosen between them.
namespace grposim {

/// What a run takes with it from its old framework.
struct Departure {
  Plan plan;
  bool has_reference_pass = false;
};

/// Keeps the costs, and the options that mean the same in both frameworks.
Departure leave_framework(Scenario& scenario, const Framework& next);

/// Sets the options that give the old batch and run. `own_changes` makes the user's, which win over those.
void finish_move(Scenario& scenario, const Departure& departure, const std::function<void(Scenario&)>& own_changes);

}  // namespace grposim
