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
    const double share = static_cast<double>(std::exchange(rollouts_, 0)) / static_cast<double>(in_flight + 1);
    sum_ += share;
    sum_of_squares_ += share * share;
  }

  /// As a share of the rollouts in flight. Each overshoot counts by its size.
  double share() const { return sum_ > 0 ? sum_of_squares_ / sum_ : 0; }

 private:
  std::int64_t rollouts_ = 0;
  double sum_ = 0;
  double sum_of_squares_ = 0;
};

}  // namespace grposim::detail
