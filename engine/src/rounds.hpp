// The counts behind over-sampling.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include "grposim/engine/policies.hpp"

namespace grposim::detail {

/// A round makes one batch. It starts groups in blocks, and ends as soon as the batch's worth have passed the filter.
class Rounds {
 public:
  /// `on_change` is told whether a round has begun or ended.
  Rounds(const OverSampling& policy, std::int64_t batch_groups, std::function<void(bool)> on_change)
      : policy_(policy), batch_groups_(batch_groups), on_change_(std::move(on_change)) {}

  bool wants_group() const { return to_open_ > 0; }

  /// Over the whole run.
  void allow(std::int64_t rounds) {
    allowed_ = rounds;
    advance();
  }

  void group_opened() {
    --to_open_;
    ++running_;
  }

  void group_scored(bool passes) {
    --running_;
    passed_ += passes ? 1 : 0;
    advance();
  }

 private:
  void advance() {
    while (is_open_ ? passed_ >= batch_groups_ : begun_ < allowed_) {
      is_open_ = !is_open_;
      if (is_open_) {
        ++begun_;
        // What the last round left is part of the first block.
        to_open_ = std::max<std::int64_t>(0, policy_.block_groups - passed_ - running_);
      } else {
        passed_ -= batch_groups_;
        to_open_ = 0;
        if (!policy_.resumes) running_ = 0;
      }
      on_change_(is_open_);
    }
    while (is_open_ && passed_ + running_ + to_open_ < batch_groups_) to_open_ += policy_.block_groups;
  }

  OverSampling policy_;
  std::int64_t batch_groups_;
  std::function<void(bool)> on_change_;
  std::int64_t allowed_ = 0;
  std::int64_t begun_ = 0;
  bool is_open_ = false;
  std::int64_t to_open_ = 0;
  std::int64_t running_ = 0;
  std::int64_t passed_ = 0;
};

}  // namespace grposim::detail
