// The runs, their features and the costs to find, as one inverse problem.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "calibration/cost_space.hpp"
#include "calibration/features.hpp"
#include "servers/curve.hpp"

namespace grposim::fitting {

/// Significant digits of a calibrated cost.
inline constexpr int kDigits = 4;

class Fit {
 public:
  /// Solves it. Throws InputError where the runs cannot be simulated at all.
  Fit(std::span<const Evidence> runs, std::span<const ServerLog> server_logs, const Effort& effort);

  /// Each cost and open option by its full key, with its origin and range.
  std::map<std::string, Setting> settings() const;
  std::vector<Finding> findings() const { return space_.findings(); }
  /// Lower is better. It compares fits of the same logs under other options.
  double cost() const { return posterior_.cost; }
  /// The simulated time over the recorded, less 1, for the clock that it misses most. 0 unless that is beyond doubt.
  double clock_error() const;
  /// What the best fit cannot reproduce.
  Warnings warnings() const;

 private:
  std::map<std::string, double> values_at(const Vector& unknowns) const;
  std::optional<Vector> measure(const Vector& unknowns, std::uint64_t seed) const;

  std::span<const Evidence> runs_;
  const Effort& effort_;
  CostSpace space_;
  std::vector<servers::CurvePoint> curve_;
  std::vector<Features> features_;
  Posterior posterior_;
};

}  // namespace grposim::fitting
