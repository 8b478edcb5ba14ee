// The events that a simulation shows to whoever watches it.
#pragma once

#include <cstdint>
#include <span>

namespace grposim {

/// One finished rollout on its way to the trainer.
struct Sample {
  std::int64_t group = 0;
  double stamp = 0;  ///< The weight version; a mean over its tokens where those are stamped.
  double queued_at_s = 0;
  float duration_s = 0;  ///< From taking a slot to its last token, or to the end of its own reward.
  std::int32_t prompt_tokens = 0;
  std::int32_t completion_tokens = 0;
  std::int32_t total_tokens = 0;  ///< With prompt and tool output.
  bool clipped = false;           ///< Its last turn reached the length cap.
  bool placeholder = false;       ///< Holds a place: in the queue for a filtered group, or in a row for another's.
  bool failed = false;
  std::uint8_t data_set = 0;
};

/// What the trainer is doing.
enum class Phase { wait, scoring, extra_forward, compute, optimizer, sync, save, evaluation, other };

struct RolloutEvent {
  const Sample& sample;
  std::int64_t slot;
  double start_s;
  double end_s;
};

struct ScoringEvent {
  std::int64_t group;
  double complete_s;  ///< When its last rollout was collected.
  double start_s;
  double end_s;
  bool filtered;
};

struct TakeEvent {
  enum class Fate { accepted, stale, oversize, evicted };

  const Sample& sample;
  Fate fate;
  double time_s;
  double wait_s;  ///< Of the trainer, for this sample alone.
  double staleness;
  std::int64_t queue_samples;  ///< Just afterwards.
};

struct MicroBatchEvent {
  std::span<const Sample> samples;
  double start_s;
  double forward_s;
  double backward_s;
  std::int64_t forwarded_tokens;  ///< Over all rows, with padding.
  std::int64_t longest_tokens;    ///< Of a sample, as the first process sees it.
  std::int64_t version;
  bool reused;
};

struct Levels {
  double time_s;
  std::int64_t queue_samples;
  std::int64_t in_flight;  ///< Rollouts that hold a slot.
  std::int64_t kv_tokens;  ///< Over all replicas.
};

/// Watches a simulation and cannot change it. Times count from the start of the run.
class Observer {
 public:
  virtual ~Observer() = default;

  /// If not, `Levels::kv_tokens` stays 0 where the cache has no limit, and the simulation is faster.
  virtual bool wants_unlimited_kv() const { return true; }

  virtual void on_generation_start(double /*time_s*/) {}
  virtual void on_rollout(const RolloutEvent& /*event*/) {}
  /// Before the group joins the queue.
  virtual void on_scored(const ScoringEvent& /*event*/, const Levels& /*levels*/) {}
  virtual void on_take(const TakeEvent& /*event*/) {}
  virtual void on_fetched(const Levels& /*levels*/) {}
  virtual void on_micro_batch(const MicroBatchEvent& /*event*/) {}
  /// When the phase ends.
  virtual void on_phase(Phase /*phase*/, double /*start_s*/, double /*end_s*/) {}
  /// After the step's sync, and before its save and evaluation.
  virtual void on_step(std::int64_t /*step*/, const Levels& /*levels*/) {}
};

}  // namespace grposim
