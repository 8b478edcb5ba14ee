// Walks along the levers of one layout, by simulation with the most likely costs.
#pragma once

#include <map>
#include <vector>

#include "prediction/simulations.hpp"
#include "search/space.hpp"

namespace grposim {

struct Trial : Candidate {
  std::size_t point = 0;
  double merit = 0;   ///< The log of its throughput.
  double excess = 0;  ///< Over the limits on drops and staleness.
};

/// Simulates each choice once. The trials live as long as it does.
class Descent {
 public:
  Descent(const Space& space, double most_memory_share, Effort effort);

  /// The first of them, unless another is clearly better. Null where none can run and fit.
  const Trial* best_of(const std::vector<Choice>& choices);
  /// Moves the levers until none gains. A `thorough` search looks at all their values, and the other only nearby.
  const Trial* settle(const Trial* from, bool thorough);
  /// Tries the knobs' next values, for what the arithmetic does not see.
  const Trial* polish(const Trial* from);

  /// Those that the request lets move. The concurrency, where there is one, is first.
  std::vector<Lever> levers_of(const Trial& trial) const;
  /// Along the first lever and those that trade freshness: the next rungs, and others that are nearly as good.
  std::vector<const Trial*> neighbours(const Trial* of);
  /// Among the trials with this layout and these knobs, those that no other beats in both throughput and staleness.
  std::vector<const Trial*> front(const Trial* like);

 private:
  std::vector<const Trial*> simulate(const std::vector<Choice>& choices);
  const Trial* better(const Trial* kept, const std::vector<Choice>& others);
  /// At each of the lever's values. More concurrency only drops more, and costs the most to simulate, so its values end
  /// once it has added far more drops than are allowed.
  std::vector<Choice> scan(const Trial& from, const Lever& lever);
  const Trial* along(const Trial* from, std::size_t lever, bool thorough);
  /// Where a higher rung is faster and breaks a limit, that lever or one of staleness goes part of the way back.
  const Trial* between_rungs(const Trial* from);
  const Trial* back_within(const Trial* outside, const Lever& lever, const Trial* best);

  const Space& space_;
  double most_memory_share_;
  Simulations simulations_;
  std::map<Choice, std::optional<Trial>> trials_;
};

}  // namespace grposim
