// What a simulation counted.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "grposim/engine/observer.hpp"

namespace grposim {

inline constexpr std::size_t kPhaseCount = static_cast<std::size_t>(Phase::other) + 1;

enum class Count {
  seconds,
  steps,
  started_samples,
  finished_samples,
  finished_tokens,
  trained_samples,
  trained_tokens,
  stale_samples,  ///< Dropped as too old, cancelled, or pushed out of a full queue.
  stale_tokens,
  oversize_samples,
  oversize_tokens,
  filtered_samples,  ///< In groups with equal rewards.
  filtered_tokens,
  staleness_sum,  ///< Over the trained samples, at their first forward pass.
  generated_tokens,
  prefilled_tokens,
  preemptions,
  timeouts,
  context_overflows,  ///< Rollouts cut short by the servers' context limit.
  // Summed over replicas; the rest of their time is idle.
  server_decode_s,
  server_prefill_s,
  server_paused_s,
  tool_s,
  scoring_s,
  // Integrals over time: divided by `seconds` they are means.
  queue_sample_s,
  in_flight_s,
  running_sequence_s,
  waiting_sequence_s,
  context_token_s,
  connection_wait_s,
  rollout_s,  ///< Summed over the finished rollouts.
  // Time for which each gate kept the next rollout from starting.
  gate_slots_s,
  gate_credit_s,
  gate_backpressure_s,
  staleness_steps_sum,  ///< As `staleness_sum`, in optimizer updates.
  failures,             ///< Rollouts that failed, whatever became of them.
  failed_samples,       ///< Thrown away for a failure, their own or their group's.
  failed_tokens,
  reset_s,  ///< The part of `tool_s` that resets took.
  // Summed over those that waited.
  environment_wait_s,
  tool_wait_s,
  judge_wait_s,
  surplus_samples,  ///< Aborted or left over because over-sampling had filled their batch.
  surplus_tokens,
};

/// Counts over a stretch of the run.
class Totals {
 public:
  double& operator[](Count count) { return values_[static_cast<std::size_t>(count)]; }
  double operator[](Count count) const { return values_[static_cast<std::size_t>(count)]; }
  /// The trainer's seconds in a phase. Together they are `Count::seconds`.
  double& operator[](Phase phase) { return values_[kCounts + static_cast<std::size_t>(phase)]; }
  double operator[](Phase phase) const { return values_[kCounts + static_cast<std::size_t>(phase)]; }

  /// The quotient, or 0 where the divisor is.
  double ratio(Count dividend, Count divisor) const;

  Totals& operator+=(const Totals& other);
  Totals& operator*=(double factor);
  Totals operator-(const Totals& other) const;
  bool operator==(const Totals&) const = default;

 private:
  static constexpr std::size_t kCounts = static_cast<std::size_t>(Count::surplus_tokens) + 1;
  std::array<double, kCounts + kPhaseCount> values_{};
};

struct Histogram {
  static constexpr double kLastBin = 1000;  ///< It also takes everything beyond.

  double bin_width = 1;
  std::vector<double> counts;

  void add(double value, double weight = 1);
  bool operator==(const Histogram&) const = default;
};

struct Summary {
  double seconds_per_step = 0;
  double samples_per_second = 0;
  double tokens_per_second = 0;
  double generated_tokens_per_second = 0;
  double stale_drop_fraction = 0;
  double mean_staleness = 0;
  double mean_queue_depth = 0;
  double trainer_wait_fraction = 0;
  double wall_time_s = 0;
  double wasted_token_fraction = 0;  ///< Of the tokens that were either trained on or thrown away.
  double trained_length_ratio = 0;   ///< Mean length trained on, over mean length generated.
  double mean_staleness_steps = 0;   ///< Optimizer updates between a sample's weights and its first pass.
  double drop_fraction = 0;          ///< As stale or as too long.
  /// What searches compare. It is `tokens_per_second`, but where lengths follow a course it covers all of that.
  double course_tokens_per_second = 0;
};

Summary summarise(const Totals& window, double wall_time_s);

/// What became of one data set's samples.
struct DataSetCounts {
  double trained_samples = 0;
  double trained_tokens = 0;
  double dropped_samples = 0;  ///< For any reason.

  DataSetCounts& operator+=(const DataSetCounts& other);
  bool operator==(const DataSetCounts&) const = default;
};

struct Result {
  Summary summary;
  Totals steady;  ///< From the end of the first quarter of the steps to the end of the last.
  Totals whole;
  std::vector<Totals> steps;      ///< Each from the end of the step before.
  std::int64_t held_samples = 0;  ///< Started, and at the end neither trained on nor thrown away.
  std::int64_t replicas_simulated = 0;
  bool is_rough = false;  ///< It comes from a part of the fleet that only screening accepts.

  // For the steady window.
  Histogram staleness;
  Histogram generated_lengths;
  Histogram trained_lengths;
  Histogram staleness_steps;
  std::vector<DataSetCounts> data_sets;  ///< As in `data_sets_of`.

  /// What stands for the run's pace: `steady`, or where lengths follow a course, all steps without the start-up.
  /// Where the first step fills a pipeline, the second counts in its place.
  Totals typical;
};

}  // namespace grposim
