// A what-if that may also take settings away.
#pragma once

#include <span>
#include <string>

#include "grposim/scenarios/scenario.hpp"

namespace grposim {

/// As `apply_changes`. The `removed` full keys first go back to their defaults, which may depend on the release.
void apply_changes(Scenario& scenario, std::span<const Assignment> assignments, std::span<const std::string> removed);

}  // namespace grposim
