// A server whose iteration time is not a straight line in its running sequences.
#pragma once

#include <vector>

#include "grposim/engine/model.hpp"
#include "grposim/scenarios/scenario.hpp"

namespace grposim {

/// The shape of the cost per sequence. It is kept apart from that cost, so that it holds in every cost set and follows
/// the cost to other hardware.
struct ServerCurve {
  std::vector<double> running;  ///< Rising. Empty for a straight line with no end.
  std::vector<double> counted;  ///< For each, how many times `per_sequence_s` is paid.
  /// Past the last: 0 goes on as before, and 1 lets throughput rise no further.
  double overload = 0;

  /// Without `overload`.
  Polyline shape() const;
  /// Moves the cost per sequence into the engine's curve.
  void bend(IterationCost& cost) const;
};

/// The scenario's lists, without `overload`. Throws InputError where they do not fit together.
ServerCurve stated_curve(const Scenario& scenario);

}  // namespace grposim
