// How costs move with the hardware and the deployment.
#pragma once

#include <string>
#include <vector>

#include "grposim/scenarios/costs.hpp"

namespace grposim {

/// Sets a cost that nothing states, with a range that covers the estimate's doubt.
void assume_cost(Scenario& scenario, CostKey key, Estimate estimate);

/// Fills in the costs that are left out, and moves calibrated ones by the change in their estimates.
void apply_estimate(Scenario& scenario, const HardwareEstimate& all);

/// In plain words, what differs between two deployments that changes what things cost.
std::vector<std::string> cost_differences(const Deployment& before, const Deployment& after);

}  // namespace grposim
