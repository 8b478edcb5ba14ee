// The engine's entry point and its limits.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "grposim/engine/errors.hpp"
#include "grposim/engine/model.hpp"
#include "grposim/engine/observer.hpp"
#include "grposim/engine/result.hpp"

namespace grposim {

inline constexpr std::int64_t kMaxSteps = 200'000;
inline constexpr std::int64_t kMaxHeldSamples = 1'000'000;
inline constexpr std::int64_t kMaxReplicas = 4096;
inline constexpr std::int64_t kMaxSampleTokens = 100'000'000;
inline constexpr double kMaxSimulatedSeconds = 1e9;

struct RunOptions {
  std::uint64_t seed = 0;
  Observer* observer = nullptr;
  const std::atomic<bool>* stop = nullptr;  ///< Set it from any thread to end the run with Cancelled.
  std::int64_t max_work = 40'000'000;       ///< Events and requests; a few seconds' worth.
  /// Simulate only `replicas_to_simulate`, and scale the result up. If that part may be over 3% off, the whole is
  /// simulated after it. An observer sees both runs.
  bool shrinks_fleet = false;
  std::atomic<std::int64_t>* work_done = nullptr;  ///< The run adds its work to it, as `max_work` counts it.
  /// With `shrinks_fleet`: keep the part in any case, and mark the result where it may be further off.
  bool is_screening = false;
};

/// The run cannot go on. `cause` lets a caller name its own options.
class Stuck : public WouldFail {
 public:
  enum class Cause {
    no_slots,
    no_credit,
    timeout,
    prompt_too_long,
    all_oversize,
    all_filtered,
    rollout_failed,
    too_few_passed
  };

  Stuck(Cause why, const std::string& message) : WouldFail(message), cause(why) {}

  Cause cause;
};

/// The part of the fleet that may stand for it, with its share of the batch and of every limit. It is all the replicas
/// where the fleet or the batch is small, or where the run waits for its slowest rollout or for one worker.
std::int64_t replicas_to_simulate(const Model& model);

/// Runs one model with one seed, which always gives one result. Throws InputError for a model that is malformed or
/// past a limit, and Stuck for one that cannot make progress.
Result simulate(const Model& model, const RunOptions& options = {});

}  // namespace grposim
