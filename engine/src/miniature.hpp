// A part of a large fleet that behaves as the whole does.
#pragma once

#include "grposim/engine/simulate.hpp"

namespace grposim::detail {

/// The model with one `scale`-th of its replicas, and of every limit that they share. The trainer keeps its size.
Model miniature_of(const Model& model, double scale);

/// Behind a queue that is nearly always full, all rollouts start in waves. A wave grows until its first group is
/// complete, which comes sooner the more groups there are, so a miniature's waves are too large and too stale.
bool starts_in_waves(const Model& model, const Totals& steady);

/// Turns a miniature's counts into those of the whole fleet.
void enlarge(Result& result, const Model& model, double scale);

}  // namespace grposim::detail
