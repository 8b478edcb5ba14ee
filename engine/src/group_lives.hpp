// When a miniature's groups begin to decode, and when they end.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace grposim::detail {

/// What an adaptive cap, or a miniature's record of its groups, sees of the servers.
struct ServerLoad {
  double highest_kv_usage = 0;
  std::int64_t running = 0;
  std::int64_t waiting = 0;
  std::int64_t iterations = 0;  ///< Of all the servers, since the start.
  std::int64_t busy_servers = 0;
};

/// Its clock counts a server's iterations. On that clock a group is as old as it is long, however the servers' speed
/// changes and however long it waited for a seat.
class GroupLives {
 public:
  struct Life {
    std::int64_t version = 0;
    double middle_rollout = 0;  ///< In the order in which all rollouts start.
    double begin = 0;
    double end = 0;  ///< Of the rollout that has ended last so far.
  };

  void open(std::int64_t version, double middle_rollout) { lives_.push_back({version, middle_rollout}); }

  void end_rollout(std::int64_t group, double started_rollouts, const ServerLoad& load) {
    now_ += static_cast<double>(load.iterations - std::exchange(iterations_, load.iterations)) /
            static_cast<double>(std::max<std::int64_t>(1, load.busy_servers));
    // Servers give their seats to the oldest requests first.
    const auto index = static_cast<std::size_t>(group);
    const double seated_rollouts = started_rollouts - static_cast<double>(load.waiting);
    while (begun_ < lives_.size() && (begun_ <= index || lives_[begun_].middle_rollout < seated_rollouts))
      lives_[begun_++].begin = now_;
    lives_[index].end = now_;
  }

  /// By their index, which is also the order of their beginnings and of their versions.
  std::span<const Life> begun() const { return std::span(lives_).first(begun_); }

 private:
  std::vector<Life> lives_;
  std::size_t begun_ = 0;
  std::int64_t iterations_ = 0;
  double now_ = 0;
};

}  // namespace grposim::detail
