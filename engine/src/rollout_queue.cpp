// Pushes and pops samples by the queue's policy.
#include "rollout_queue.hpp"

#include <algorithm>
#include <cmath>

namespace grposim::detail {

RolloutQueue::RolloutQueue(World& world, Admission& admission)
    : world_(world), admission_(admission), policy_(world.policies.queue) {
  if (world.policies.credit) batch_groups_ = std::max<std::int64_t>(1, std::llround(world.policies.credit->groups));
}

bool RolloutQueue::blocks_producer() const {
  return policy_.overflow == Queueing::Overflow::block && policy_.capacity_samples &&
         size() >= *policy_.capacity_samples;
}

std::size_t RolloutQueue::push(std::span<const Sample> samples) {
  const double now_s = world_.clock.now_s();
  std::size_t pushed = 0;
  for (; pushed < samples.size() && !blocks_producer(); ++pushed) {
    const Sample& sample = samples[pushed];
    if (policy_.order == Queueing::Order::completion) {
      in_order_.push_back(sample).queued_at_s = now_s;
    } else {
      const bool by_batch = policy_.order == Queueing::Order::own_batch;
      ranked_.emplace_back(Ranked{by_batch ? sample.group / batch_groups_ : sample.group, arrivals_++, sample})
          .sample.queued_at_s = now_s;
      std::push_heap(ranked_.begin(), ranked_.end());
    }
    if (policy_.committed_samples) commit();
  }
  world_.queue_samples.add(static_cast<std::int64_t>(pushed), world_.clock.now());
  return pushed;
}

bool RolloutQueue::has_next() const {
  if (policy_.order != Queueing::Order::own_batch || ranked_.empty()) return size() > 0;
  return ranked_.front().rank <= taken_samples_ / (batch_groups_ * world_.model.workload.group_size);
}

Sample RolloutQueue::take_next() {
  if (policy_.order == Queueing::Order::completion) return in_order_.pop_front();
  std::pop_heap(ranked_.begin(), ranked_.end());
  const Sample sample = ranked_.back().sample;
  ranked_.pop_back();
  taken_samples_ += sample.placeholder ? world_.model.workload.group_size : 1;
  return sample;
}

const Sample* RolloutQueue::pop() {
  if (committed_.empty() && !has_next()) return nullptr;
  world_.queue_samples.add(-1, world_.clock.now());
  if (committed_.empty()) {
    // Also the way past a committed stage whose limit is below one fetch, which would starve the trainer.
    ++released_samples_;
    if (policy_.order == Queueing::Order::completion) return &in_order_.pop_front();
    popped_ = take_next();
  } else {
    popped_ = committed_.pop_front();
  }
  return &popped_;
}

bool RolloutQueue::evict_overflow() {
  if (policy_.overflow != Queueing::Overflow::drop_oldest || !policy_.capacity_samples) return false;
  const bool overflows = size() > *policy_.capacity_samples;
  while (size() > *policy_.capacity_samples) {
    const Sample sample = take_next();
    world_.queue_samples.add(-1, world_.clock.now());
    if (sample.placeholder) continue;
    world_.discard(sample, Count::stale_samples, Count::stale_tokens);
    admission_.sample_taken(sample, true);
    admission_.refund(1);
    if (Observer* observer = world_.options.observer) {
      observer->on_take({sample, TakeEvent::Fate::evicted, world_.clock.now_s(), 0,
                         static_cast<double>(world_.version) - sample.stamp, world_.queue_samples.value()});
    }
  }
  return overflows;
}

void RolloutQueue::processed(std::int64_t samples) {
  if (!policy_.committed_samples) return;
  processed_samples_ += samples;
  commit();
}

void RolloutQueue::commit() {
  const std::int64_t update_samples = std::max<std::int64_t>(
      1, std::llround(static_cast<double>(world_.policies.consumption.samples_per_update) / world_.scale));
  while (has_next() && (released_samples_ % update_samples != 0 ||
                        released_samples_ - processed_samples_ <= *policy_.committed_samples)) {
    committed_.push_back(take_next());
    ++released_samples_;
  }
}

}  // namespace grposim::detail
