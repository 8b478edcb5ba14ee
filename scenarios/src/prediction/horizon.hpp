// The size of one simulation of a prediction.
#pragma once

#include "grposim/scenarios/predict.hpp"

namespace grposim {

/// Trained samples after which more steps would narrow nothing that matters.
double horizon_samples(const Workload& workload);

/// Whether anything but staleness keeps generation from running ever further ahead.
bool bounds_queue(const Policies& policies);

/// Whether the queue is deeper at the end of the steady window than at its start.
bool is_queue_growing(const Result& result);

/// The requests to the servers that one sample takes.
double turns_per_sample(const Workload& workload);

}  // namespace grposim
