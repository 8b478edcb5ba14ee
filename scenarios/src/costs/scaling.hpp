// How costs move with the hardware estimate.
#pragma once

#include "grposim/scenarios/costs.hpp"

namespace grposim {

/// Multiplies a calibrated cost by `factor`, and its value in each cost set by that set's own of `factors`. That
/// the factors may be wrong is part of the measured error of a what-if.
void scale_measured(Setting& setting, Cost cost, double factor, std::span<const double> factors);

/// Sets a cost that nothing states, with a range that covers the estimate's doubt.
void assume_cost(Scenario& scenario, CostKey key, Estimate estimate);

/// Fills in the costs that are left out, and moves calibrated ones by the change in their estimates.
void apply_estimate(Scenario& scenario, const HardwareEstimate& all);

}  // namespace grposim
