// The trainer's loop: fetch, compute, update, sync.
#include "trainer.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <string>

namespace grposim::detail {
namespace {

constexpr std::int64_t kMaxOversizeInARow = 100'000;

bool falls_on(std::int64_t step, std::int64_t every_steps) { return every_steps > 0 && step % every_steps == 0; }

}  // namespace

Trainer::Trainer(World& world, Admission& admission, RolloutQueue& queue, Scorer& scorer, Worker& worker)
    : world_(world),
      admission_(admission),
      queue_(queue),
      scorer_(scorer),
      worker_(worker),
      cost_(world.model.training),
      plan_(world.policies.consumption),
      pause_(world, worker.fleet()),
      batcher_(world.policies, world.random.derive("batches")),
      stand_ins_(world),
      random_(world.random.derive("trainer")),
      timer_(world.clock, [this] { suspended_.resume(); }),
      poll_timer_(world.clock, [this] { look_for_samples(); }),
      warmup_s_(cost_.warmup_s) {}

Trainer::Spell Trainer::spend(Phase phase, double seconds) {
  // Even a free micro-batch goes through the clock, so that the limit on work sees it.
  const bool skipped = seconds == 0 && phase != Phase::compute;
  if (!skipped) timer_.set(world_.clock.now() + from_seconds(seconds), Priority::trainer);
  return {*this, phase, world_.clock.now(), skipped};
}

void Trainer::book(Phase phase, Time start) {
  if (world_.clock.now() == start) return;
  world_.totals[phase] += to_seconds(world_.clock.now() - start);
  if (Observer* observer = world_.options.observer) observer->on_phase(phase, to_seconds(start), world_.clock.now_s());
}

Process Trainer::run() {
  const std::int64_t steps = world_.model.schedule.steps;
  world_.steady = steps / 4 == 0;
  world_.result.steps.reserve(static_cast<std::size_t>(steps));
  co_await spend(Phase::other, cost_.startup_s);
  pause_.hold(from_seconds(world_.model.generation.startup_s));
  worker_.start();
  for (std::int64_t step = 1; step <= steps; ++step) {
    if (const auto stall = cost_.stalls_s.find(step); stall != cost_.stalls_s.end()) {
      co_await spend(Phase::other, stall->second);
    }
    for (std::int64_t i = 0; i < plan_.updates_per_step; ++i) co_await update();
    end_step(step);
    co_await after_step(step);
  }
  catch_up();
  world_.result.whole = world_.totals;
  world_.result.steady = at_last_step_ - at_steady_start_;
}

Process Trainer::update() {
  for (std::int64_t done = 1;; ++done) {
    if (pass_ == 0) {
      if (fetched_left_ == 0) co_await fetch();
      assert(fetched_left_ > 0 && !batcher_.ready().empty());
      --fetched_left_;
      block_.push_back(std::move(batcher_.ready().front()));
      batcher_.ready().pop_front();
    }
    const MicroBatch& batch = block_[position_];
    const bool last = plan_.samples_per_update > 0 ? batch.completes_quota : done == plan_.micro_batches_per_update;
    co_await spend(Phase::compute, start_micro_batch(batch, pass_ > 0));
    finish_micro_batch();
    if (last) break;
  }
  co_await spend(Phase::optimizer, cost_.optimizer_s.draw(random_) + cost_.host_optimizer_s);
  ++unsynced_updates_;
  ++updates_;
  if (world_.policies.sync.version_per_update) ++world_.version;
  if (sync_is_due(Sync::Point::after_update)) co_await sync();
}

Process Trainer::fetch() {
  fetching_in_background_ = false;
  if (sync_is_due(Sync::Point::before_fetch)) co_await sync();
  pause_.fetch_begins();
  release_credit(Credit::Release::fetch_start);

  fetching_since_ = waiting_since_ = world_.clock.now();
  fetching_ = !take_samples();
  co_await Spell{*this, Phase::wait, world_.clock.now(), !fetching_};
  fetched_left_ = plan_.micro_batches_per_fetch;
  batcher_.pad_fetch(static_cast<std::size_t>(fetched_left_));
  if (Observer* observer = world_.options.observer) observer->on_fetched(world_.levels());

  if (sync_is_due(Sync::Point::after_fetch)) co_await sync();
  release_credit(Credit::Release::fetch_end);
  ++fetches_;
  fetching_in_background_ = plan_.fetches_in_background;
  if (fetching_in_background_) take_samples();
  if (world_.policies.sync.shared_gpus) {
    pause_.begin(Pause::Reason::until_fetch);
    worker_.fleet().discard_kv_caches();
    co_await spend(Phase::sync, cost_.switch_s);
  }

  if (world_.policies.scoring.place == Scoring::Place::trainer) co_await spend(Phase::scoring, score_fetch_s());
  co_await spend(Phase::optimizer, cost_.offload_s);
  co_await spend(Phase::extra_forward, extra_passes_s() + cost_.copy_s);
}

double Trainer::score_fetch_s() {
  for (std::size_t i = 0; i < static_cast<std::size_t>(fetched_left_); ++i)
    samples_scored_here_ += std::ssize(batcher_.ready()[i].samples);
  const std::int64_t group_size = world_.model.workload.group_size;
  // Between two blocks the trainer scores all of the last, since that is how it knows what passes.
  const std::optional<OverSampling>& rounds = world_.policies.over_sampling;
  const std::int64_t untrained =
      rounds && rounds->refill == OverSampling::Refill::after_block
          ? std::llround(world_.totals[Count::filtered_samples] + world_.totals[Count::surplus_samples])
          : 0;
  const std::int64_t groups = (samples_scored_here_ + untrained + group_size - 1) / group_size - groups_scored_here_;
  const std::int64_t processes = world_.policies.scoring.trainer_processes;
  // With fewer groups than processes, several processes share each group.
  std::vector<double> busy_s(static_cast<std::size_t>(std::clamp<std::int64_t>(groups, 1, processes)));
  const double sharing = static_cast<double>(processes) / static_cast<double>(busy_s.size());
  for (std::int64_t group = 0; group < groups; ++group) {
    double& seconds = *std::ranges::min_element(busy_s);
    seconds += book_scoring(world_, groups_scored_here_++, world_.clock.now() + from_seconds(seconds), sharing);
  }
  return std::ranges::max(busy_s);
}

double Trainer::extra_passes_s() {
  double seconds = 0;
  for (const ExtraPass& pass : cost_.extra_passes) {
    std::int64_t tokens = 0;
    for (std::size_t i = 0; i < static_cast<std::size_t>(fetched_left_); ++i) {
      const MicroBatch& batch = batcher_.ready()[i];
      tokens += std::max(batch.extra_pass_row_tokens, pass.least_width_tokens * batch.row_samples);
    }
    seconds += pass.per_fetch_s + pass.per_micro_batch_s * static_cast<double>(fetched_left_) +
               pass.per_token_s * static_cast<double>(tokens);
  }
  return seconds;
}

void Trainer::release_credit(Credit::Release when) {
  const std::optional<Credit>& credit = world_.policies.credit;
  if (!credit || credit->release != when) return;
  if (when != Credit::Release::sync && fetches_ % credit->fetches_per_release != 0) return;
  admission_.release_credit();
  worker_.wake();
}

bool Trainer::take_samples() {
  const auto wanted =
      static_cast<std::size_t>(fetched_left_ + plan_.micro_batches_per_fetch + plan_.micro_batches_ahead);
  if (world_.policies.staleness.rule == Staleness::Rule::wait && admission_.has_overdue_group()) return false;
  while (batcher_.ready().size() < wanted) {
    const Sample* sample = queue_.pop();
    if (sample == nullptr) break;
    take(*sample);
  }
  admission_.fill_pool();
  scorer_.queue_shrank();
  worker_.wake();
  return batcher_.ready().size() >= wanted;
}

void Trainer::take(const Sample& sample) {
  if (sample.placeholder) {
    queue_.processed(1);
    return;
  }
  const Staleness& policy = world_.policies.staleness;
  const double staleness = static_cast<double>(world_.version) - sample.stamp;
  assert(staleness > -1e-6);
  const bool tested = policy.rule == Staleness::Rule::drop || policy.rule == Staleness::Rule::cancel;
  auto fate = TakeEvent::Fate::accepted;
  if (tested && staleness > static_cast<double>(policy.limit)) {
    fate = TakeEvent::Fate::stale;
    world_.discard(sample, Count::stale_samples, Count::stale_tokens);
  } else if (batcher_.is_oversize(sample)) {
    fate = TakeEvent::Fate::oversize;
    world_.discard(sample, Count::oversize_samples, Count::oversize_tokens);
    if (++oversize_in_a_row_ > kMaxOversizeInARow) {
      throw Stuck(Stuck::Cause::all_oversize, "every sample is longer than the token budget of " +
                                                  std::to_string(world_.policies.batching.token_budget));
    }
  } else {
    oversize_in_a_row_ = 0;
    if (world_.scale > 1) stand_ins_.precede(sample, batcher_);
    batcher_.add(sample);
  }
  admission_.sample_taken(sample, fate == TakeEvent::Fate::stale);
  if (fate != TakeEvent::Fate::accepted) {
    admission_.refund(1);
    queue_.processed(1);
  }
  if (Observer* observer = world_.options.observer) {
    observer->on_take({sample, fate, world_.clock.now_s(), to_seconds(world_.clock.now() - waiting_since_), staleness,
                       world_.queue_samples.value()});
    waiting_since_ = world_.clock.now();
  }
}

void Trainer::samples_arrived() {
  if (!fetching_) {
    if (fetching_in_background_) take_samples();
    worker_.wake();
  } else if (plan_.poll_s == 0) {
    look_for_samples();
  } else {
    worker_.wake();
    if (!poll_timer_.is_set())
      poll_timer_.set(world_.clock.next_poll(fetching_since_, from_seconds(plan_.poll_s)), Priority::trainer);
  }
}

void Trainer::look_for_samples() {
  if (!take_samples()) return;
  fetching_ = false;
  timer_.set(world_.clock.now(), Priority::trainer);
}

double Trainer::forward_seconds(std::int64_t row_tokens) const {
  return cost_.forward_base_s + cost_.forward_per_token_s * static_cast<double>(row_tokens);
}

double Trainer::updates_behind(double stamp) const {
  if (world_.policies.sync.version_per_update) return stamp;
  const std::size_t newest = updates_at_version_.size() - 1;
  const std::size_t version = std::min(static_cast<std::size_t>(stamp), newest);
  return std::lerp(updates_at_version_[version], updates_at_version_[std::min(version + 1, newest)],
                   stamp - static_cast<double>(version));
}

void Trainer::count_staleness(double stamp, double samples) {
  const double staleness = static_cast<double>(world_.version) - stamp;
  const double steps = static_cast<double>(updates_) - updates_behind(stamp);
  world_.totals[Count::staleness_sum] += samples * staleness;
  world_.totals[Count::staleness_steps_sum] += samples * steps;
  if (!world_.steady) return;
  world_.result.staleness.add(staleness + 0.5, samples);
  world_.result.staleness_steps.add(steps + 0.5, samples);
}

void Trainer::count_trained(const std::vector<Sample>& samples) {
  // A group's samples arrive together and mostly share their stamp, so they are counted together.
  for (auto first = samples.begin(), last = first; first != samples.end(); first = last) {
    std::int64_t tokens = 0;
    for (; last != samples.end() && last->stamp == first->stamp && last->data_set == first->data_set; ++last) {
      tokens += last->completion_tokens;
      if (world_.steady) world_.result.trained_lengths.add(last->completion_tokens);
    }
    const auto count = static_cast<double>(last - first);
    count_staleness(first->stamp, count);
    world_.add(Count::trained_tokens, tokens);
    if (!world_.steady) continue;
    DataSetCounts& counts = world_.result.data_sets[first->data_set];
    counts.trained_samples += count;
    counts.trained_tokens += static_cast<double>(tokens);
  }
  world_.add(Count::trained_samples, std::ssize(samples));
  world_.held_samples -= std::ssize(samples);
}

double Trainer::start_micro_batch(const MicroBatch& batch, bool reused) {
  world_.charge_scan(world_.policies.batching.rows, Pass::reset);
  if (!reused) count_trained(batch.samples);
  const double backward_s = forward_seconds(batch.slowest_row_tokens) * cost_.backward_ratio;
  const double forward_s = forward_seconds(batch.slowest_row_tokens) + std::exchange(warmup_s_, 0);
  if (Observer* observer = world_.options.observer) {
    observer->on_micro_batch({batch.samples, world_.clock.now_s(), forward_s, backward_s, batch.forwarded_tokens,
                              batch.longest_tokens, world_.version, reused});
  }
  return forward_s + backward_s;
}

void Trainer::finish_micro_batch() {
  if (pass_ == 0) {
    queue_.processed(static_cast<std::int64_t>(block_.back().samples.size()));
    scorer_.queue_shrank();
  }
  if (++position_ < static_cast<std::size_t>(plan_.passes > 1 ? plan_.micro_batches_per_pass : 1)) return;
  position_ = 0;
  if (++pass_ < plan_.passes) return;
  pass_ = 0;
  batcher_.recycle(std::move(block_.back()));
  block_.clear();
}

bool Trainer::sync_is_due(Sync::Point point) const {
  return world_.policies.sync.point == point && unsynced_updates_ >= world_.policies.sync.every_updates;
}

Trainer::Spell Trainer::drain() {
  // Sleeping servers could never finish, and their requests were interrupted when they went to sleep.
  const bool waits = !pause_.holds_for(Pause::Reason::until_fetch) &&
                     worker_.drain([this] { timer_.set(world_.clock.now(), Priority::trainer); });
  return {*this, world_.policies.sync.drain_is_wait ? Phase::wait : Phase::sync, world_.clock.now(), !waits};
}

void Trainer::announce() {
  if (!world_.policies.sync.version_per_update) {
    ++world_.version;
    updates_at_version_.push_back(static_cast<double>(updates_));
  }
  worker_.new_version();
}

Process Trainer::sync() {
  const Sync& policy = world_.policies.sync;
  const SyncCost& cost = world_.model.weight_sync;
  unsynced_updates_ = 0;
  world_.charge_scan(world_.model.generation.replicas, Pass::pause);
  if (policy.running == Sync::Running::drain) co_await drain();
  const double seconds = cost.seconds.draw(random_);
  co_await spend(Phase::sync, seconds * (1 - cost.paused_fraction));
  pause_.begin(Pause::Reason::sync);
  if (policy.running != Sync::Running::keep) worker_.fleet().discard_kv_caches();
  if (policy.running == Sync::Running::cut) worker_.cut_requests();
  if (policy.running == Sync::Running::requeue) worker_.requeue_requests();
  if (policy.running == Sync::Running::recompute && world_.in_flight.value() > 0)
    pause_.hold(from_seconds(policy.resubmit_s));
  if (policy.salt_prefix_cache) worker_.fleet().clear_prefix_caches();
  if (policy.announce_first) announce();
  co_await spend(Phase::sync, seconds * cost.paused_fraction);
  if (!policy.announce_first) announce();
  if (policy.pause_through_save && policy.point == Sync::Point::after_update) pause_.begin(Pause::Reason::until_fetch);
  pause_.end(Pause::Reason::sync);
  worker_.stop_draining();
  release_credit(Credit::Release::sync);
}

void Trainer::catch_up() {
  worker_.catch_up();
  Totals& totals = world_.totals;
  totals[Count::seconds] = world_.clock.now_s();
  totals[Count::queue_sample_s] += world_.queue_samples.take_integral(world_.clock.now());
  totals[Count::in_flight_s] += world_.in_flight.take_integral(world_.clock.now());
}

void Trainer::end_step(std::int64_t step) {
  admission_.step_ended();
  worker_.follow_course(step);
  worker_.wake();
  catch_up();
  Totals& totals = world_.totals;
  // Every sample that was started is still held, or has met one fate.
  assert(totals[Count::started_samples] == static_cast<double>(world_.held_samples) + totals[Count::trained_samples] +
                                               totals[Count::stale_samples] + totals[Count::oversize_samples] +
                                               totals[Count::filtered_samples] + totals[Count::failed_samples] +
                                               totals[Count::surplus_samples]);
  assert(world_.queue_samples.value() >= 0 && world_.in_flight.value() >= 0);
  totals[Count::steps] = static_cast<double>(step);
  world_.result.steps.push_back(totals - at_last_step_);
  at_last_step_ = totals;
  if (step == world_.model.schedule.steps / 4) {
    at_steady_start_ = totals;
    world_.steady = true;
  }
  if (step == world_.model.schedule.steps) world_.steady = false;
  if (Observer* observer = world_.options.observer) observer->on_step(step, world_.levels());
}

Process Trainer::after_step(std::int64_t step) {
  const Schedule& schedule = world_.model.schedule;
  co_await spend(Phase::other, cost_.other_s.draw(random_));
  if (falls_on(step, schedule.evaluate_every_steps)) {
    if (world_.policies.sync.evaluates_on_servers) pause_.begin(Pause::Reason::evaluation);
    co_await spend(Phase::evaluation, cost_.evaluation_s.draw(random_));
    pause_.end(Pause::Reason::evaluation);
  }
  if (falls_on(step, schedule.save_every_steps)) co_await spend(Phase::save, cost_.checkpoint_s.draw(random_));
}

}  // namespace grposim::detail
