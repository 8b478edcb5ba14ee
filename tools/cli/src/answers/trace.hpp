// What happened when in one simulated run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "grposim/engine/observer.hpp"

namespace grposim::answers {

/// Times count from the start of the run.
struct Trace {
  struct Span {
    double start_s = 0;
    double end_s = 0;
  };
  struct TrainerPhase : Span {
    Phase phase = Phase::wait;
  };
  struct Rollout : Span {
    std::int64_t slot = 0;
    Sample sample;
  };
  struct Drop {
    double time_s = 0;
    TakeEvent::Fate fate = TakeEvent::Fate::stale;
    double staleness = 0;
    Sample sample;
  };
  /// A request of the real run.
  struct Request : Span {
    std::size_t group = 0;
    std::int64_t completion_tokens = 0;
    std::int64_t line = 0;
  };
  /// A count from this time on.
  struct Level {
    double time_s = 0;
    std::int64_t count = 0;
  };

  std::vector<Span> steps;
  std::vector<TrainerPhase> phases;
  std::vector<Rollout> rollouts;
  std::vector<ScoringEvent> scorings;
  std::vector<Drop> drops;
  std::vector<Request> requests;  ///< By their start.
  std::vector<Level> queue_samples, in_flight, kv_tokens;
  double end_s = 0;
  std::optional<std::string> cut;  ///< Why it ends before the run does.
};

}  // namespace grposim::answers
