// Watches a simulation and computes every logged quantity by its rule.
#include <algorithm>
#include <deque>
#include <utility>

#include "loggers/logger.hpp"

namespace grposim::logging {
namespace {

using enum Quantity;

class StepLogger : public Observer {
 public:
  StepLogger(const Model& model, const Logger& logger)
      : group_size_(model.workload.group_size),
        switch_s_(model.policies.sync.shared_gpus ? model.training.switch_s : 0),
        kv_capacity_tokens_(
            static_cast<double>(model.generation.kv_cache_tokens.value_or(0) * model.generation.replicas)),
        length_has_results_(logger.length_has_results),
        times_saves_(logger.times_saves_in_step),
        wait_modulo_s_(logger.wait_modulo_s),
        carries_(logger.carries_metrics) {}

  std::vector<Row> rows;

  bool wants_unlimited_kv() const override { return false; }

  void on_generation_start(double time_s) override { generation_start_s_ = time_s; }

  void on_rollout(const RolloutEvent& event) override {
    const Sample& sample = event.sample;
    collected_tokens_ += sample.completion_tokens;
    if (carries_) return;
    mean(generated_length, sample.completion_tokens);
    most(generated_longest, sample.completion_tokens);
    mean(generated_clipped, sample.clipped ? 1 : 0);
    mean(generated_rollout_s, sample.duration_s);
  }

  void on_scored(const ScoringEvent& event, const Levels& levels) override {
    mean(score_s, event.end_s - event.start_s);
    mean(score_wait_s, event.start_s - event.complete_s);
    mean(in_flight, static_cast<double>(levels.in_flight));
    if (kv_capacity_tokens_ > 0) mean(kv_use, static_cast<double>(levels.kv_tokens) / kv_capacity_tokens_);
    if (!carries_ || event.filtered) return;
    scored_.push_back({.rate = collected_tokens_ / std::max(1e-9, event.end_s - generation_start_s_),
                       .depth = static_cast<double>(levels.queue_samples),
                       .score_s = event.end_s - event.start_s,
                       .score_wait_s = event.start_s - event.complete_s});
  }

  void on_take(const TakeEvent& event) override {
    if (carries_) return carry(event);
    if (event.fate == TakeEvent::Fate::stale || event.fate == TakeEvent::Fate::evicted) sum(dropped, 1);
    if (event.fate != TakeEvent::Fate::accepted) return;
    const Sample& sample = event.sample;
    const double tokens = length_has_results_ ? sample.total_tokens - sample.prompt_tokens : sample.completion_tokens;
    mean(taken_length, tokens);
    most(taken_longest, tokens);
    most(taken_longest_with_prompt, sample.total_tokens);
    mean(taken_clipped, sample.clipped ? 1 : 0);
    mean(taken_rollout_s, sample.duration_s);
    most(taken_slowest_s, sample.duration_s);
    mean(taken_staleness, event.staleness);
    most(taken_stalest, event.staleness);
    mean(taken_queued_s, event.time_s - sample.queued_at_s);
    mean(taken_depth, static_cast<double>(event.queue_samples));
  }

  /// Waking and sleeping colocated engines is timed with generation, not with the sync.
  void on_fetched(const Levels& /*levels*/) override {
    switched_s_ += switch_s_;
    phases_[Phase::sync] -= switch_s_;
  }

  void on_micro_batch(const MicroBatchEvent& event) override {
    const auto count = static_cast<double>(event.samples.size());
    double tokens = 0;
    for (const Sample& sample : event.samples) {
      tokens += sample.completion_tokens;
      most(worst_staleness, static_cast<double>(event.version) - sample.stamp);
    }
    sum(samples, count);
    sum(forward_s, event.forward_s);
    mean(batch_forward_s, event.forward_s);
    mean(batch_compute_s, event.forward_s + event.backward_s);
    mean(batch_length, tokens / count);
    mean(batch_longest, static_cast<double>(event.longest_tokens));
    const double forward_end_s = event.start_s + event.forward_s;
    if (last_forward_end_s_) mean(batch_token_rate, tokens / std::max(1e-9, forward_end_s - *last_forward_end_s_));
    last_forward_end_s_ = forward_end_s;
    // Within the micro-batch first, and then over the micro-batches.
    for (std::size_t i = 0; carries_ && i < event.samples.size(); ++i) {
      const Carried& carried = accepted_.front();
      mean(carried_rate, carried.rate, 1 / count);
      mean(carried_depth, carried.depth, 1 / count);
      mean(carried_score_s, carried.score_s, 1 / count);
      mean(carried_score_wait_s, carried.score_wait_s, 1 / count);
      mean(carried_take_wait_s, carried.take_wait_s, 1 / count);
      accepted_.pop_front();
    }
  }

  void on_phase(Phase phase, double start_s, double end_s) override { phases_[phase] += end_s - start_s; }

  void on_step(std::int64_t step, const Levels& levels) override {
    Row& row = rows.emplace_back();
    row.number = step;
    sum(dropped, 0);
    for (std::size_t i = 0; i < kQuantityCount; ++i) {
      if (weights_.at(i) > 0) row[static_cast<Quantity>(i)] = sums_.at(i) / weights_.at(i);
    }
    const double seconds = levels.time_s - last_step_end_s_;
    row[step_s] = seconds - phases_[Phase::evaluation] - (times_saves_ ? phases_[Phase::save] : 0);
    row[generate_s] = phases_[Phase::wait];
    row[wait_s] = phases_[Phase::wait] + std::exchange(switched_s_, 0);
    row[compute_s] = phases_[Phase::compute];
    row[train_s] = phases_[Phase::compute] + phases_[Phase::optimizer];
    row[wait_and_compute_s] = row[wait_s] + phases_[Phase::compute];
    row[extra_forward_s] = phases_[Phase::extra_forward];
    row[optimizer_s] = phases_[Phase::optimizer];
    row[trainer_scoring_s] = phases_[Phase::scoring];
    if (phases_[Phase::sync] > 1e-6) row[sync_s] = phases_[Phase::sync];
    row[generated_rate] = (collected_tokens_ - tokens_at_last_step_) / std::max(1e-9, seconds);
    row[end_depth] = static_cast<double>(levels.queue_samples);

    last_step_end_s_ = levels.time_s;
    tokens_at_last_step_ = collected_tokens_;
    sums_ = weights_ = {};
    phases_ = {};
  }

 private:
  /// What travels with a sample from its scoring to the log.
  struct Carried {
    double rate;
    double depth;
    double score_s;
    double score_wait_s;
    double take_wait_s = 0;
  };

  /// Samples leave this queue in the order in which their groups were scored.
  void carry(const TakeEvent& event) {
    if (event.fate == TakeEvent::Fate::accepted) {
      accepted_.push_back(scored_.front());
      accepted_.back().take_wait_s = wait_modulo_s_ > 0 ? std::fmod(event.wait_s, wait_modulo_s_) : event.wait_s;
    }
    if (++taken_ % group_size_ == 0) scored_.pop_front();
  }

  void mean(Quantity quantity, double value, double weight = 1) {
    sums_[static_cast<std::size_t>(quantity)] += value * weight;
    weights_[static_cast<std::size_t>(quantity)] += weight;
  }
  void sum(Quantity quantity, double value) {
    sums_[static_cast<std::size_t>(quantity)] += value;
    weights_[static_cast<std::size_t>(quantity)] = 1;
  }
  void most(Quantity quantity, double value) {
    sum(quantity, std::max(0.0, value - sums_[static_cast<std::size_t>(quantity)]));
  }

  std::int64_t group_size_;
  double switch_s_;
  double kv_capacity_tokens_;
  bool length_has_results_;
  bool times_saves_;
  double switched_s_ = 0;
  double wait_modulo_s_;
  bool carries_;
  std::array<double, kQuantityCount> sums_{};
  std::array<double, kQuantityCount> weights_{};
  Totals phases_;
  double generation_start_s_ = 0;
  double last_step_end_s_ = 0;
  std::optional<double> last_forward_end_s_;
  double collected_tokens_ = 0;
  double tokens_at_last_step_ = 0;
  std::deque<Carried> scored_;
  std::deque<Carried> accepted_;
  std::int64_t taken_ = 0;
};

}  // namespace

Row SimulatedLog::row(std::int64_t number, std::int64_t span) const {
  if (span <= 1) return steps.at(static_cast<std::size_t>(number - 1));
  Row merged;
  merged.number = number;
  merged.span = span;
  for (std::size_t i = 0; i < kQuantityCount; ++i) {
    const auto quantity = static_cast<Quantity>(i);
    double total = 0;
    double count = 0;
    double largest = 0;
    for (std::int64_t step = std::max<std::int64_t>(0, number - span); step < number; ++step) {
      const Row& one = steps.at(static_cast<std::size_t>(step));
      if (!one.has(quantity)) continue;
      total += one[quantity];
      largest = std::max(largest, one[quantity]);
      ++count;
    }
    if (count > 0)
      merged[quantity] = quantity == generated_longest || quantity == taken_stalest ? largest : total / count;
  }
  return merged;
}

SimulatedLog simulate_logged(const Model& model, const Logger& logger, RunOptions options) {
  StepLogger observer(model, logger);
  options.observer = &observer;
  Result result = simulate(model, options);
  return {std::move(observer.rows), std::move(result)};
}

}  // namespace grposim::logging
