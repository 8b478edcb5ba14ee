// Sets a recorded run up as a scenario, before any cost is fitted.
#pragma once

#include "grposim/replay/recording.hpp"
#include "grposim/scenarios/plan.hpp"

namespace grposim::fitting {

/// The options that the fit must find, because nothing states them. Empty for one that is known.
struct OpenOptions {
  std::string slots;
  std::string staleness_limit;
};

OpenOptions open_options(const Recording& recording, const Scenario& scenario, const Plan& plan);

bool states_option(const Scenario& scenario, const std::string& option);

/// The run finished, so a check that its options fail is one that its release lacks, or one on a wrong default.
Plan plan_as_it_ran(Scenario& scenario);

/// Holds the options to the samples and the GPUs that the log shows. A default gives way, a stated value is warned
/// of, and what neither gives is marked as unknown.
void follow_logged_counts(const Recording& recording, Scenario& scenario);

}  // namespace grposim::fitting
