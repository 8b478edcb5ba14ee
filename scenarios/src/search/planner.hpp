// The rough search over layouts, knobs and levers, with the most likely costs.
#pragma once

#include <vector>

#include "search/space.hpp"

namespace grposim {

inline bool is_wide(const TuneRequest& request) { return request.gpus || request.max_staleness_steps; }

struct Shortlist {
  /// The best first. Then, for a wide search, its neighbours, the front of throughput against staleness, and the best
  /// of other layouts.
  std::vector<Scenario> scenarios;
  bool had_choices = true;  ///< Beside the first lever.
};

/// Searches the GPUs that the request names, or else those of the start. Levers that trade freshness are searched only
/// under a limit in steps. Throws InputError where those GPUs cannot be used at all.
Shortlist plan_run(const Space& space, Effort effort);

}  // namespace grposim
