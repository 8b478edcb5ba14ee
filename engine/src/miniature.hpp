// A part of a large fleet that behaves as the whole does.
#pragma once

#include "grposim/engine/simulate.hpp"

namespace grposim::detail {

/// The model with one `scale`-th of its replicas, and of every limit that they share. The trainer keeps its size.
Model miniature_of(const Model& model, double scale);

/// Whether parts that ran like this one were found to be within 3% of the whole fleet.
bool stands_for_whole(const Model& model, const Result& part);

/// Turns a miniature's counts into those of the whole fleet.
void enlarge(Result& result, const Model& model, double scale);

}  // namespace grposim::detail
