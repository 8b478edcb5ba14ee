// What a prediction says beyond its figures.
#pragma once

#include <span>

#include "prediction/repeats.hpp"

namespace grposim {

/// A prediction with figures, and the repeats that gave them.
struct Patient {
  Prediction* prediction;
  std::span<const Repeat> repeats;
};

/// Fills in each prediction's bottleneck, its odds, the stages' gains and the limit; `closely`, from more cost sets.
void diagnose_each(std::span<const Patient> patients, bool closely, const Effort& effort);

/// Adds the doubt, and warnings about what the simulation saw.
void remark_on(Prediction& prediction);

/// Why the run is stuck, in the framework's own option names.
std::string explain(const Stuck& stuck, const Plan& plan);

}  // namespace grposim
