// The wait for a service with a limit on its rate or its concurrency.
#pragma once

#include <algorithm>
#include <functional>
#include <queue>
#include <vector>

#include "clock.hpp"
#include "grposim/engine/model.hpp"

namespace grposim::detail {

/// Calls are served in order and their lengths are known, so each one's wait is known when it is made.
class Limiter {
 public:
  explicit Limiter(const CallLimit& limit) : limit_(limit) {}

  /// Books `calls` that are made one after another and take `seconds` in all. Returns the time that the limit adds.
  double wait_s(Time now, double seconds, std::int64_t calls = 1) {
    if (!limit_.binds()) return 0;
    while (!ends_.empty() && ends_.top() <= now) ends_.pop();
    Time start = std::max(now, next_start_);
    if (limit_.concurrency && std::ssize(ends_) == *limit_.concurrency) {
      start = std::max(start, ends_.top());
      ends_.pop();
    }
    const double gap_s = limit_.calls_per_s > 0 ? 1 / limit_.calls_per_s : 0;
    const double busy_s = std::max(seconds, gap_s * static_cast<double>(calls - 1));
    next_start_ = std::min(kNever, start + from_seconds(gap_s * static_cast<double>(calls)));
    if (limit_.concurrency) ends_.push(std::min(kNever, start + from_seconds(busy_s)));
    return to_seconds(start - now) + busy_s - seconds;
  }

 private:
  CallLimit limit_;
  Time next_start_ = 0;
  std::priority_queue<Time, std::vector<Time>, std::greater<>> ends_;
};

}  // namespace grposim::detail
