// A part of a large fleet that behaves as the whole does.
#pragma once

#include "grposim/engine/simulate.hpp"
#include "overshoot.hpp"

namespace grposim::detail {

/// The model with one `scale`-th of its replicas, and of every limit that they share. The trainer keeps its size.
Model miniature_of(const Model& model, double scale);

/// How many replicas it takes to stand for the whole, given what a part of them did. Behind a queue that is nearly
/// always full, all rollouts start in waves, which take a larger part or the whole fleet. So does a queue that fills
/// only slowly.
std::int64_t replicas_needed(const Model& model, const Result& part, const Overshoot& overshoot);

/// Turns a miniature's counts into those of the whole fleet.
void enlarge(Result& result, const Model& model, double scale);

}  // namespace grposim::detail
