// The parts of documents that tell of a run's course, its mix of data sets, and its difference from another run.
#pragma once

#include "commands/command.hpp"
#include "grposim/replay/difference.hpp"
#include "grposim/scenarios/search.hpp"

namespace grposim {

/// Adds `course` and `data_sets`, where the scenario has them.
void add_workload_details(Json& document, const Prediction& prediction, const Call& call);

/// Adds `late`, if another setting would be better at the end of the run.
void add_late_change(Json& document, const Prediction& chosen, const TuneRequest& request, const Call& call);

/// Adds `left`, if the log ends before the run does.
void add_time_left(Json& document, const Scenario& scenario, const Recording& recording, const Call& call);

/// Adds `difference`, if the logs allow.
void add_difference(Json& document, const ComparedRun& first, const ComparedRun& second, const Call& call);

}  // namespace grposim
