// The parts of verl's dialect.
#pragma once

#include "dialects/dialect.hpp"

namespace grposim::reading {

std::vector<SyntaxMaker> verl_console();

}  // namespace grposim::reading
