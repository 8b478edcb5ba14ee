#pragma once

#include <span>
#include <vector>

#include "calibration/least_squares.hpp"
#include "grposim/engine/model.hpp"
#include "grposim/replay/server_log.hpp"
#include "grposim/scenarios/scenario.hpp"

namespace grposim::fitting {

/// Adds the limits that the servers printed, where the scenario does not state them.
void adopt_server_limits(std::span<const ServerLog> logs, Scenario& scenario);

/// A server's own throughput lines, as points of the curve of iteration time against concurrency.
class ServerCurve {
 public:
  /// `context_tokens` per sequence stands in where a line does not give the KV use.
  ServerCurve(std::span<const ServerLog> logs, double context_tokens);

  const std::vector<Target>& targets() const { return targets_; }
  /// Appends one value per target.
  void measure(const IterationCost& cost, Vector& values) const;

 private:
  struct Point {
    double running;
    double context_tokens;
    double prefill_tokens;  ///< Per iteration.
  };

  std::vector<Point> points_;
  std::vector<Target> targets_;
};

}  // namespace grposim::fitting
