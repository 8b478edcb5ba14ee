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

/// A point of the curve of iteration time against concurrency. One with nothing running is prefill alone.
struct CurvePoint {
  double running;
  double context_tokens;
  double prefill_tokens;  ///< Per iteration.
  double iteration_s;
  double sigma;  ///< Of the log of `iteration_s`.

  double modelled_s(const IterationCost& cost) const;
};

/// The servers' own throughput, by rising concurrency. `context_tokens` per sequence stands in where a line does not
/// give the KV use, and prefill is taken at prompts of `prompt_tokens`.
std::vector<CurvePoint> curve_of(std::span<const ServerLog> logs, double context_tokens, double prompt_tokens);

/// The same for loads that are too near each other to show a slope.
long load_class(double running);

}  // namespace grposim::servers
