// What can be logged about a step.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace grposim::logging {

/// What frameworks log about a step, each by one rule. A logger maps its metric names to these.
enum class Quantity {
  // The trainer's seconds in the step. `step_s` leaves evaluation out.
  step_s,
  wait_s,
  generate_s,  ///< The wait without waking colocated engines and putting them to sleep.
  forward_s,
  compute_s,  ///< Forward and backward.
  train_s,    ///< With the optimizer.
  wait_and_compute_s,
  extra_forward_s,
  optimizer_s,
  trainer_scoring_s,
  sync_s,  ///< Absent in a step without one.

  // Means over the step's micro-batches.
  batch_forward_s,
  batch_compute_s,
  batch_length,
  batch_longest,     ///< With the prompt.
  batch_token_rate,  ///< Completion tokens over the time since the forward pass before.

  // Measured when a sample's group was scored or it was taken, and logged only if and when it is trained on.
  carried_rate,  ///< Tokens collected since generation began, over the time since then.
  carried_depth,
  carried_score_s,
  carried_score_wait_s,
  carried_take_wait_s,

  // Of the samples accepted from the queue in the step.
  taken_length,
  taken_longest,
  taken_longest_with_prompt,
  taken_clipped,
  taken_rollout_s,
  taken_slowest_s,
  taken_staleness,
  taken_stalest,
  taken_queued_s,
  taken_depth,

  // Of the rollouts collected, and the groups scored, in the step.
  generated_length,
  generated_longest,
  generated_clipped,
  generated_rollout_s,
  generated_rate,
  score_s,
  score_wait_s,
  in_flight,
  kv_use,  ///< The share of the servers' KV cache that running requests hold.

  samples,
  dropped,
  worst_staleness,  ///< At the forward pass.
  end_depth,
};

inline constexpr std::size_t kQuantityCount = static_cast<std::size_t>(Quantity::end_depth) + 1;

/// One row of a log: means over `span` steps that end at `number`. NaN stands for what is absent.
class Row {
 public:
  Row() { values_.fill(NAN); }

  double& operator[](Quantity quantity) { return values_[static_cast<std::size_t>(quantity)]; }
  double operator[](Quantity quantity) const { return values_[static_cast<std::size_t>(quantity)]; }
  bool has(Quantity quantity) const { return !std::isnan((*this)[quantity]); }

  std::int64_t number = 0;
  std::int64_t span = 1;

 private:
  std::array<double, kQuantityCount> values_;
};

}  // namespace grposim::logging
