// Searches that start from one run, and share its simulations.
#pragma once

#include <vector>

#include "grposim/scenarios/search.hpp"
#include "prediction/simulations.hpp"

namespace grposim {

class Tuner {
 public:
  /// A search's choice, before anything is said about it.
  struct Outcome {
    Tuning tuning;  ///< Without its points.
    std::vector<std::size_t> points;
    Prediction best;
  };

  Tuner(Scenario scenario, const Effort& effort, std::size_t most_repeats = Simulations::kAll);

  const Prediction& current() const { return simulations_[0]; }

  /// `start` is the run itself, or the run on another kind of GPU. Throws WouldFail if every point would fail.
  /// Unless the run's own settings `are_in_use`, a change need not earn its place against them.
  Outcome search(const Scenario& start, const TuneRequest& request, bool are_in_use = true);
  /// Its best point, with the bottleneck.
  Prediction diagnosed(const Outcome& outcome);
  /// Adds the bottlenecks, the reason, and the run that would settle a doubt.
  Tuning explain(Outcome outcome, const TuneRequest& request);

 private:
  Scenario scenario_;
  Simulations simulations_;
};

}  // namespace grposim
