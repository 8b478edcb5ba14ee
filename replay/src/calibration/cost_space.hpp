// The costs that calibration must find, as a function of unknowns with standard normal priors.
#pragma once

#include <map>
#include <span>

#include "calibration/least_squares.hpp"
#include "calibration/priors.hpp"

namespace grposim::fitting {

using Costs = std::map<CostKey, double>;

class CostSpace {
 public:
  /// The first run's scenario must hold the given facts and server limits.
  CostSpace(std::span<const Evidence> runs, const Effort& effort);

  Vector least_steps() const;
  /// The measured and the fitted costs, without those that were given. With no unknowns, at the priors' centres.
  Costs costs(const Vector& unknowns = {}) const;
  const Clues& clues() const { return clues_; }

 private:
  void take_priors(Unknown last);
  Model central_model() const;
  void run_pilot(const Effort& effort);

  Clues clues_;
  std::map<Unknown, Prior> priors_;
};

/// The scenario with these costs.
Scenario with_costs(Scenario scenario, const Costs& costs);

}  // namespace grposim::fitting
