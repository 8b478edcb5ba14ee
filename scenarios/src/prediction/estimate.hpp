// The hardware estimate of a whole RL run.
#pragma once

#include "grposim/scenarios/costs.hpp"

namespace grposim {

/// What tools/accuracy fits to whole steps of real runs. docs/hardware.md says what each means.
struct EstimateTerms {
  double micro_batch;
  double token;
  double iteration;
  double sequence;
  double handover;
  double faster;
  double slower;
  Estimate length_over_cap;
};

const EstimateTerms& estimate_terms();

/// The scenario must name its GPU and its model.
HardwareEstimate estimate_hardware(const Scenario& scenario, const Plan& plan);

}  // namespace grposim
