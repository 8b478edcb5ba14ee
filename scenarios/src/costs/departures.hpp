// What it does to costs that a run leaves the deployment on which they were measured.
#pragma once

#include "grposim/scenarios/costs.hpp"

namespace grposim {

/// Moves the scenario's costs, widens their ranges and warns, for each way in which the deployments differ.
void follow_deployment(Scenario& scenario, const Deployment& before, const Deployment& after, bool changes_framework);

}  // namespace grposim
