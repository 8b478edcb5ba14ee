// Runs the worker's callbacks pass by pass.
#include "event_loop.hpp"

#include <algorithm>

namespace grposim::detail {
namespace {

bool has_blocking_calls(const Model& model) {
  const Client& client = model.policies.client;
  const Workload& workload = model.workload;
  return std::ranges::any_of(data_sets_of(workload), [&](const DataSet& set) {
    return (client.tools == Client::Call::blocking && !set.tool_calls.is_zero() &&
            (!set.tool_s.is_zero() || workload.tool_limit.binds())) ||
           (client.reset == Client::Call::blocking && (!set.reset_s.is_zero() || !workload.reward_s.is_zero()));
  });
}

}  // namespace

EventLoop::EventLoop(World& world)
    : world_(world), can_block_(has_blocking_calls(world.model)), timer_(world.clock, [this] { run(); }) {}

void EventLoop::enqueue(int passes, std::function<void()> action) {
  items_.push_back({passes, std::move(action)});
  if (!running_ && !timer_.is_set()) timer_.set(world_.clock.now(), Priority::worker);
}

void EventLoop::run() {
  // Going to the back of one queue is the same as waiting for the next pass.
  running_ = true;
  while (!items_.empty() && blocked_ == 0) {
    Item item = std::move(items_.front());
    items_.pop_front();
    if (--item.passes > 0) {
      items_.push_back(std::move(item));
    } else {
      item.action();
    }
  }
  running_ = false;
  if (blocked_ > 0) timer_.set(world_.clock.now() + std::exchange(blocked_, 0), Priority::worker);
}

}  // namespace grposim::detail
