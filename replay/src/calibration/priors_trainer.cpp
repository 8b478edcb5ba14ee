// The priors of the trainer, the weight sync and the start of a run.
#include <algorithm>
#include <array>

#include "calibration/priors.hpp"

namespace grposim::fitting {
namespace {

using Centre = PriorRow::Centre;

/// Of a step, where no timer covers the trainer's passes.
constexpr double kTrainingShare = 0.3;
/// What a step spends on anything small, such as logging: a share of it, up to a length of step.
constexpr double kSmallShare = 0.03;
constexpr double kLongStepS = 30;

Centre logged_backward_ratio(const Clues& clues) {
  if (!clues.forward_s() || !clues.compute_s()) return {};
  return std::max(0.1, *clues.compute_s() / clues.load.micro_batches_per_step / *clues.forward_s() - 1);
}

Centre logged_forward_s(const Clues& clues) {
  if (clues.forward_s() || !clues.compute_s()) return clues.forward_s();
  return *clues.compute_s() / clues.load.micro_batches_per_step / (1 + centre_of(Unknown::backward_ratio, clues));
}

Centre estimated_forward_s(const Clues& clues) {
  const std::optional<double> base_s = clues.estimate(Cost::forward_base_s);
  const std::optional<double> per_token_s = clues.estimate(Cost::forward_per_token_s);
  return base_s && per_token_s ? Centre(*base_s + *per_token_s * clues.load.row_tokens) : std::nullopt;
}

Centre estimated_forward_odds(const Clues& clues) {
  if (!estimated_forward_s(clues)) return {};
  return *clues.estimate(Cost::forward_base_s) / (*clues.estimate(Cost::forward_per_token_s) * clues.load.row_tokens);
}

Centre guessed_forward_s(const Clues& clues) {
  const double passes = 1 + centre_of(Unknown::backward_ratio, clues) + clues.policies().consumption.extra_forwards;
  return kTrainingShare * clues.step_s() / clues.load.micro_batches_per_step / passes;
}

double step_compute_s(const Clues& clues) {
  return centre_of(Unknown::forward_s, clues) * clues.load.micro_batches_per_step *
         (1 + centre_of(Unknown::backward_ratio, clues));
}

double updates_per_step(const Clues& clues) {
  return static_cast<double>(clues.policies().consumption.updates_per_step);
}

Centre least_other_s(const Clues& clues) { return kSmallShare * std::min(step_compute_s(clues), kLongStepS); }

/// What the logged parts leave of the step.
Centre gap_s(const Clues& clues) {
  using enum Quantity;
  const auto logged_s = [&](Quantity quantity) { return clues.logged(quantity).value_or(0); };
  const double waited_s = clues.logged(wait_s).value_or(logged_s(carried_take_wait_s) * clues.run.samples_per_step);
  const double synced_s =
      logged_s(sync_s) * updates_per_step(clues) / static_cast<double>(clues.policies().sync.every_updates);
  const double left_s = clues.step_s() - (waited_s + step_compute_s(clues) + logged_s(extra_forward_s) +
                                          logged_s(trainer_scoring_s) + synced_s);
  // Waits for dropped samples are in no older metric, so there a gap is overhead only if the trainer never waits.
  const bool is_overhead = logged_forward_s(clues) && (clues.logged(wait_s) || waited_s < 0.02 * clues.step_s());
  return when(is_overhead && left_s > least_other_s(clues), left_s);
}

bool hides_a_save(const Clues& clues) {
  const std::int64_t every = clues.model().schedule.save_every_steps;
  return every > 0 && every < clues.run.last_step && !clues.logged(Quantity::step_s) &&
         !clues.is_measured(Cost::checkpoint_s);
}

/// The first steps matter where metrics are cumulative or stamped early: they set what later rows show.
Centre third_of_startup_s(const Clues& clues) {
  const Evidence& run = clues.run;
  if (!clues.logged(Quantity::carried_rate)) return {};
  const bool is_timed = clues.logged(Quantity::step_s) && run.wall_time_s;
  const double unexplained_s =
      is_timed ? *run.wall_time_s - run.logger.startup_s - clues.step_s() * static_cast<double>(run.last_step) : 0;
  return std::max(kSmallShare * clues.step_s(), unexplained_s / 3);
}

}  // namespace

std::span<const PriorRow> trainer_priors() {
  using enum Unknown;
  static constexpr auto kRows = std::to_array<PriorRow>({
      {backward_ratio, logged_backward_ratio, 0.5, 0.2, "Read from the log, and wide enough that the log decides."},
      {backward_ratio, [](const Clues& c) { return c.estimate(Cost::backward_ratio); }, 0.2, 0.2,
       "The options say whether activations are recomputed."},
      {backward_ratio, [](const Clues&) -> Centre { return 2.4; }, 0.3, 0.2,
       "Twice the forward pass, or three times where activations are recomputed."},
      {forward_s, logged_forward_s, 0.8, 0.15, "Read from the log, and wide enough that the log decides."},
      {forward_s, [](const Clues& c) { return when(!c.run.step_s, estimated_forward_s(c)); }, 0.3, 0.15,
       "With no clock, the estimate and its own error."},
      {forward_s, estimated_forward_s, 0.5, 0.15,
       "The estimate, widened for a trainer that is not set up as well as a benchmark's."},
      {forward_s, guessed_forward_s, 0.8, 0.15, "Training takes from a twelfth of a step to all of it."},
      {forward_odds, estimated_forward_odds, 0.9, 0.8, "The estimate's terms are less sure than their sum."},
      {forward_odds, [](const Clues& c) -> Centre { return std::min(0.25, 1000 / c.load.row_tokens); }, 1.2, 0.8,
       "Launching the kernels takes about as long as a thousand tokens."},
      {optimizer_s,
       [](const Clues& c) { return when(!c.is_measured(Cost::optimizer_s), c.estimate(Cost::optimizer_s)); }, 0.8, 0.8,
       "The estimate, which does not know the optimizer."},
      {optimizer_s,
       [](const Clues& c) {
         return when(!c.is_measured(Cost::optimizer_s), 0.04 * std::min(step_compute_s(c) / updates_per_step(c), 10.0));
       },
       1.0, 0.8, "One pass over the weights: a few percent of an update, and under a second."},
      {sync_s, [](const Clues& c) { return when(!c.is_measured(Cost::sync_s), c.estimate(Cost::sync_s)); }, 1.2, 0.8,
       "The estimate, which does not know the link."},
      {sync_s,
       [](const Clues& c) { return when(!c.is_measured(Cost::sync_s), std::min(kSmallShare * c.step_s(), 5.0)); }, 1.2,
       0.8, "Published syncs take from a fraction of a second to half a minute."},
      {switch_s,
       [](const Clues& c) {
         return when(c.policies().sync.shared_gpus && c.logged(Quantity::wait_s),
                     0.05 * c.logged(Quantity::wait_s).value_or(0));
       },
       1.0, 0.8,
       "A colocated trainer's generation timer also covers waking the engines, offloading and the last rewards."},
      {checkpoint_s, [](const Clues& c) { return when(hides_a_save(c), c.estimate(Cost::checkpoint_s)); }, 1.0, 0.5,
       "The estimate, which does not know the disk."},
      {checkpoint_s, [](const Clues& c) { return when(hides_a_save(c), std::min(c.step_s() / 2, 20.0)); }, 1.3, 0.5,
       "Gigabytes to a disk: seconds to minutes."},
      {other_s, gap_s, 1.0, 0.15, "What the timers leave of the step."},
      {other_s, least_other_s, 1.2, 0.8, "Logging and callbacks."},
      {server_startup_s, third_of_startup_s, 1.2, 0.4,
       "The servers, the trainer and its first batch share what the steps leave of the run's time."},
      {warmup_s, third_of_startup_s, 1.2, 0.4,
       "The servers, the trainer and its first batch share what the steps leave of the run's time."},
  });
  return kRows;
}

}  // namespace grposim::fitting
