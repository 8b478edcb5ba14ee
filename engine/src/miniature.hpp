// A part of a large fleet that behaves as the whole does.
#pragma once

#include "grposim/engine/simulate.hpp"

namespace grposim::detail {

/// The model with one `scale`-th of its replicas, and of every limit that they share. The trainer keeps its size.
Model miniature_of(const Model& model, double scale);

/// Behind a queue that is nearly always full, all rollouts start in waves. A wave grows until its first group is
/// complete, which comes sooner the more groups there are, so a small part's waves are too large and too stale.
bool starts_in_waves(const Model& model, const Totals& steady);

/// The replicas of a part whose waves are like those of the whole, or all of them.
std::int64_t replicas_for_waves(const Model& model);

/// Turns a miniature's counts into those of the whole fleet.
void enlarge(Result& result, const Model& model, double scale);

}  // namespace grposim::detail
