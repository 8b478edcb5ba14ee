// The costs that calibration must find, as a function of unknowns with standard normal priors.
#pragma once

#include <map>
#include <span>

#include "calibration/least_squares.hpp"
#include "calibration/ledger.hpp"

namespace grposim::fitting {

using Costs = std::map<CostKey, double>;

/// What one value of the unknowns sets in a scenario.
struct Point {
  Costs costs;                            ///< Measured and fitted, without those that were given.
  std::map<std::string, double> options;  ///< Of the first run.
  double server_log_level = 1;
};

class CostSpace {
 public:
  /// The first run's scenario must hold the given facts and server limits.
  CostSpace(std::span<const Evidence> runs, std::span<const ServerLog> server_logs, const Effort& effort);

  Vector least_steps() const;
  /// With no unknowns, at the priors' centres.
  Point point(const Vector& unknowns = {}) const;
  std::vector<Finding> findings() const { return ledger_findings(clues_, ledger_, envelopes_); }
  const Clues& clues() const { return clues_; }

 private:
  std::map<Unknown, double> values_at(const Vector& unknowns) const;
  void take_priors(Unknown last);
  Model central_model() const;
  void run_pilot(const Effort& effort);

  Clues clues_;
  std::map<Unknown, Prior> priors_;
  std::vector<Envelope> envelopes_;
  Ledger ledger_;
};

Scenario with_point(Scenario scenario, const Point& point);

}  // namespace grposim::fitting
