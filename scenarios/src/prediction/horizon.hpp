// The size of one simulation of a prediction.
#pragma once

#include "grposim/scenarios/predict.hpp"

namespace grposim {

/// Trained samples after which more steps would narrow nothing that matters.
inline constexpr double kHorizonSamples = 40'000;

}  // namespace grposim
