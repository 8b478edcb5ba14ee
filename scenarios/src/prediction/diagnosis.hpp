// What a prediction says beyond its figures.
#pragma once

#include <vector>

#include "grposim/engine/simulate.hpp"
#include "grposim/scenarios/predict.hpp"

namespace grposim {

/// Fills in each prediction's bottleneck, its odds, the stages' gains and the limit. `steady` has each one's repeats.
void diagnose_each(std::vector<Prediction>& predictions, std::span<const std::vector<std::optional<Totals>>> steady,
                   const Effort& effort);

/// Adds the doubt, and warnings about what the simulation saw.
void remark_on(Prediction& prediction);

/// Why the run is stuck, in the framework's own option names.
std::string explain(const Stuck& stuck, const Plan& plan);

}  // namespace grposim
