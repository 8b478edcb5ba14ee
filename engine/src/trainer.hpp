// The stage that consumes samples and makes new weights.
#pragma once

#include <coroutine>
#include <vector>

#include "batcher.hpp"
#include "pause.hpp"
#include "process.hpp"
#include "stand_ins.hpp"
#include "worker.hpp"

namespace grposim::detail {

/// The training loop: fetch, compute, update, sync, save.
class Trainer {
 public:
  Trainer(World& world, Admission& admission, RolloutQueue& queue, Scorer& scorer, Worker& worker);

  /// Ends after the last step's save and evaluation.
  Process run();
  void samples_arrived();

 private:
  /// Awaits the trainer's timer, and books the time to a phase.
  struct Spell {
    Trainer& trainer;
    Phase phase;
    Time start;
    bool skipped;

    bool await_ready() const { return skipped; }
    void await_suspend(std::coroutine_handle<> waiting) const { trainer.suspended_ = waiting; }
    void await_resume() const { trainer.book(phase, start); }
  };

  Spell spend(Phase phase, double seconds);
  Spell drain();
  void book(Phase phase, Time start);

  Process update();
  Process fetch();
  Process sync();
  Process after_step(std::int64_t step);
  bool sync_is_due(Sync::Point point) const;
  /// Tells the worker of the new weights.
  void announce();
  void release_credit(Credit::Release when);
  GRPOSIM_HOT bool take_samples();
  void take(const Sample& sample);
  void look_for_samples();
  double score_fetch_s();
  double extra_passes_s();
  double forward_seconds(std::int64_t row_tokens) const;
  /// The updates that went into the weights of this version; between two versions for a mean over tokens.
  double updates_behind(double stamp) const;
  void count_staleness(double stamp, double samples);
  GRPOSIM_HOT void count_trained(const std::vector<Sample>& samples);
  GRPOSIM_HOT double start_micro_batch(const MicroBatch& batch, bool reused);
  void finish_micro_batch();
  /// Brings the counts up to the present.
  void catch_up();
  void end_step(std::int64_t step);

  World& world_;
  Admission& admission_;
  RolloutQueue& queue_;
  Scorer& scorer_;
  Worker& worker_;
  const TrainingCost& cost_;
  const Consumption& plan_;
  Pause pause_;
  Batcher batcher_;
  StandIns stand_ins_;
  Random random_;
  Timer timer_;
  Timer poll_timer_;
  std::coroutine_handle<> suspended_;

  bool fetching_ = false;
  bool fetching_in_background_ = false;
  Time fetching_since_ = 0;
  Time waiting_since_ = 0;
  std::int64_t fetches_ = 0;
  std::int64_t fetched_left_ = 0;
  std::int64_t oversize_in_a_row_ = 0;
  std::int64_t groups_scored_here_ = 0;
  std::int64_t samples_scored_here_ = 0;

  std::vector<MicroBatch> block_;  ///< The micro-batches of the pass in progress.
  std::size_t position_ = 0;
  std::int64_t pass_ = 0;
  std::int64_t unsynced_updates_ = 0;
  std::int64_t updates_ = 0;
  std::vector<double> updates_at_version_{0};
  double warmup_s_;

  Totals at_last_step_;
  Totals at_steady_start_;
};

}  // namespace grposim::detail
