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

  /// Each cost with its origin and range.
  std::map<CostKey, Setting> settings() const;
  /// What the best fit cannot reproduce.
  Warnings warnings() const;

 private:
  std::optional<Vector> measure(const Vector& unknowns, std::uint64_t seed) const;

  std::span<const Evidence> runs_;
  const Effort& effort_;
  CostSpace space_;
  std::vector<servers::CurvePoint> curve_;
  std::vector<Features> features_;
  Posterior posterior_;
};

}  // namespace grposim::fitting
