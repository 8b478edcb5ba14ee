// What server logs say of the servers' limits and speed.
#pragma once

#include <span>
#include <vector>

#include "grposim/engine/model.hpp"
#include "grposim/replay/server_log.hpp"
#include "grposim/scenarios/scenario.hpp"

namespace grposim::servers {

/// Adds the limits that the servers printed, where the scenario does not state them.
void adopt_server_limits(std::span<const ServerLog> logs, Scenario& scenario);

/// A point of the curve of iteration time against concurrency.
struct CurvePoint {
  double running;
  double context_tokens;
  double prefill_tokens;  ///< Per iteration.
  double iteration_s;
  double sigma;  ///< Of the log of `iteration_s`.

  double modelled_s(const IterationCost& cost) const;
};

/// The servers' own throughput lines. `context_tokens` per sequence stands in where a line does not give the KV use.
std::vector<CurvePoint> curve_of(std::span<const ServerLog> logs, double context_tokens);

}  // namespace grposim::servers
