// How far a miniature's waves of rollouts outgrow their slots.
#pragma once

#include <cstdint>
#include <utility>

namespace grposim::detail {

/// A worker learns that the scorer is full only when its next group is complete, and refills its slots until then. That
/// comes sooner the more groups there are, so a miniature starts too many rollouts, and they become too stale.
class Overshoot {
 public:
  void start_rollout() { ++rollouts_; }

  void complete_group(std::int64_t in_flight) {
    const auto rollouts = static_cast<double>(std::exchange(rollouts_, 0));
    weighted_rollouts_ += rollouts * rollouts / static_cast<double>(in_flight + 1);
  }

  /// Each counts by the share of those in flight that started with it, since a few more make no difference.
  double weighted_rollouts() const { return weighted_rollouts_; }

 private:
  std::int64_t rollouts_ = 0;
  double weighted_rollouts_ = 0;
};

}  // namespace grposim::detail
