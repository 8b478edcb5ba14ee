// The simulation behind --trace.
#pragma once

#include "answers/trace.hpp"
#include "commands/command.hpp"

namespace grposim {

/// The call's traced model in its first repeat, with the recorded requests beside it.
answers::Trace trace_of(const Call& call);

}  // namespace grposim
