// The heap of timers.
#include "clock.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace grposim::detail {

void Timer::set(Time when, Priority priority) {
  assert(when >= clock_.now());
  const Clock::Entry entry{when, static_cast<std::uint64_t>(priority) << 56U | clock_.sequence_++, this};
  if (!is_set()) {
    position_ = std::exchange(clock_.top_is_vacant_, false) ? 0 : clock_.heap_.size();
    if (position_ == clock_.heap_.size()) clock_.heap_.emplace_back();
  }
  clock_.settle(position_, entry);
}

void Timer::cancel() {
  if (is_set()) clock_.remove(std::exchange(position_, kUnset));
}

void Clock::settle(std::size_t position, const Entry& entry) {
  const auto move_from = [&](std::size_t from) {
    heap_[position] = heap_[from];
    heap_[position].timer->position_ = position;
    position = from;
  };
  while (position > 0 && entry.before(heap_[(position - 1) / 2])) move_from((position - 1) / 2);
  for (std::size_t child = 2 * position + 1; child < heap_.size(); child = 2 * position + 1) {
    if (child + 1 < heap_.size()) child += static_cast<std::size_t>(heap_[child + 1].before(heap_[child]));
    if (!heap_[child].before(entry)) break;
    move_from(child);
  }
  assert(position == 0 || !entry.before(heap_[(position - 1) / 2]));
  heap_[position] = entry;
  entry.timer->position_ = position;
}

void Clock::remove(std::size_t position) {
  const Entry last = heap_.back();
  heap_.pop_back();
  if (position < heap_.size()) settle(position, last);
}

bool Clock::advance() {
  if (heap_.empty()) return false;
  assert(!top_is_vacant_ && heap_.front().when >= now_ && heap_.front().timer->position_ == 0);
  now_ = heap_.front().when;
  if (now_ > kNever / 2) {
    throw InputError("the run would last longer than the limit of 1e9 simulated seconds; check the units of the costs");
  }
  Timer& timer = *heap_.front().timer;
  timer.position_ = Timer::kUnset;
  heap_.front().when = -1;  // So that nothing rises past the vacancy.
  top_is_vacant_ = true;
  timer.action_();
  if (std::exchange(top_is_vacant_, false)) remove(0);
  return true;
}

void Delays::after(Time delay, std::function<void()> action) {
  const std::uint64_t sequence = sequence_++;
  std::size_t place = actions_.size();
  if (free_actions_.empty()) {
    actions_.push_back(std::move(action));
  } else {
    place = free_actions_.back();
    free_actions_.pop_back();
    actions_[place] = std::move(action);
  }
  heap_.push_back({clock_.now() + delay, sequence, place});
  std::push_heap(heap_.begin(), heap_.end());
  if (heap_.front().sequence == sequence) timer_.set(heap_.front().when, priority_);
}

void Delays::fire() {
  std::pop_heap(heap_.begin(), heap_.end());
  const std::function<void()> action = std::move(actions_[heap_.back().action]);
  free_actions_.push_back(heap_.back().action);
  heap_.pop_back();
  if (!heap_.empty()) timer_.set(heap_.front().when, priority_);
  action();
}

}  // namespace grposim::detail
