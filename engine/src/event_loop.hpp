// The rollout worker's event loop, which a blocking call stalls.
#pragma once

#include <deque>
#include <functional>
#include <utility>

#include "world.hpp"

namespace grposim::detail {

/// The rollout worker's event loop. A pass runs everything that was ready when it began, blocking calls included, and
/// most effects need several passes. So blocking tools delay sending, collecting and scoring by far more than their
/// own length. Where nothing blocks, passes take no time and actions run at once.
class EventLoop {
 public:
  explicit EventLoop(World& world);

  template <typename Action>
  void post(int passes, Action&& action) {
    if (can_block_) {
      enqueue(passes, std::forward<Action>(action));
    } else {
      action();
    }
  }

  /// From inside an action: nothing else runs for this long.
  void block(Time duration) { blocked_ = std::min(blocked_ + duration, kNever); }

 private:
  struct Item {
    int passes;
    std::function<void()> action;
  };

  [[gnu::noinline]] void enqueue(int passes, std::function<void()> action);
  void run();

  World& world_;
  bool can_block_;
  Timer timer_;
  std::deque<Item> items_;
  Time blocked_ = 0;
  bool running_ = false;
};

}  // namespace grposim::detail
