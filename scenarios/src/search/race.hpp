// Spends simulations on the points that may still win.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "grposim/scenarios/search.hpp"
#include "prediction/simulations.hpp"

namespace grposim {

/// Whether more cost sets could yet show that `to` gains clearly.
bool may_gain_clearly(const Prediction& from, const Prediction& to);

/// Gives every point a few cost sets, and more to those that they do not rule out, up to `most_repeats`. Returns the
/// place of the best in `points`. With `kept`, that one stays unless another earns its place.
std::size_t race(Simulations& simulations, std::span<const std::size_t> points, std::optional<std::size_t> kept,
                 const TuneRequest& request, std::size_t most_repeats = Simulations::kAll);

/// The points' predictions. A few cost sets may all be slow or all be fast, so the figures of a point that was ruled
/// out early are set in proportion to those of the most alike point that has had all of them.
std::vector<Prediction> standings(const Simulations& simulations, std::span<const std::size_t> points);

}  // namespace grposim
