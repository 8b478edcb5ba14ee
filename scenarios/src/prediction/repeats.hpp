// One simulation of a prediction, and what several add up to.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "grposim/scenarios/predict.hpp"

namespace grposim {

/// What one repeat leaves behind.
struct Repeat {
  std::optional<Result> result;
  std::string failure;
  bool refused = false;  ///< It passed a limit of the simulator, and `failure` says which.
  double requests = 0;
};

/// Simulates a resolved scenario with the cost set and the seed of this number.
Repeat run_repeat(const Scenario& scenario, std::size_t repeat, const Effort& effort);

/// The prediction with its figures, or with its failure if half of the repeats had one.
Prediction gather(Prediction prediction, std::span<const Repeat> repeats);

}  // namespace grposim
