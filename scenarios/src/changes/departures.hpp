// What it does to costs that a run leaves the deployment on which they were measured.
#pragma once

#include "grposim/scenarios/plan.hpp"

namespace grposim {

/// Moves the costs of `after` that `resolve` will not move by its hardware block, and warns of each departure.
void follow_deployment(const Scenario& before, const Plan& from, Scenario& after, const Plan& to);

}  // namespace grposim
