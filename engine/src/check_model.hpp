// The check that a model can be simulated.
#pragma once

#include "grposim/engine/model.hpp"

namespace grposim::detail {

/// Throws InputError for a model that is malformed or past a limit.
void check_model(const Model& model);

}  // namespace grposim::detail
