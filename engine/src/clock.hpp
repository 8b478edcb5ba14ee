// Integer time, timers and their priorities.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "grposim/engine/simulate.hpp"

namespace grposim::detail {

/// Nanoseconds.
using Time = std::int64_t;

/// Later than any run may last. An event may be set for then, as a timeout that is switched off is, but not reached.
inline constexpr Time kNever = static_cast<Time>(2 * kMaxSimulatedSeconds * 1e9);

inline Time from_nanoseconds(double nanoseconds) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative
  return nanoseconds < static_cast<double>(kNever) ? static_cast<Time>(nanoseconds + 0.5) : kNever;
}

inline Time from_seconds(double seconds) { return from_nanoseconds(seconds * 1e9); }

inline double to_seconds(Time time) { return static_cast<double>(time) * 1e-9; }

/// The order of events at one instant; within a priority, the order in which they were set. Data moves downstream
/// before anything looks at it, and an idle server starts only once every request of that instant has arrived.
enum class Priority : std::uint64_t { server, worker, scorer, trainer, server_start };

class Clock;

/// An alarm that is set at most once at a time. Setting it again moves it.
class Timer {
 public:
  Timer(Clock& clock, std::function<void()> action) : clock_(clock), action_(std::move(action)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void set(Time when, Priority priority);
  void cancel();
  bool is_set() const { return position_ != kUnset; }

 private:
  friend class Clock;
  static constexpr std::size_t kUnset = SIZE_MAX;

  Clock& clock_;
  std::function<void()> action_;
  std::size_t position_ = kUnset;
};

/// Simulated time and the event queue.
class Clock {
 public:
  Time now() const { return now_; }
  double now_s() const { return to_seconds(now_); }

  /// Runs the next event; false if there is none.
  bool advance();

  /// From inside an event: moves on to `when` if nothing is due by then, which spares the caller its timer.
  bool skip_to(Time when) {
    const auto is_due = [&](std::size_t position) { return position < heap_.size() && heap_[position].when <= when; };
    if (when > kNever / 2 || (top_is_vacant_ ? is_due(1) || is_due(2) : is_due(0))) return false;
    now_ = when;
    return true;
  }

  /// When a loop that has looked every `period` from `since` on looks next.
  Time next_poll(Time since, Time period) const {
    return period == 0 ? now_ : since + ((now_ - since) / period + 1) * period;
  }

 private:
  friend class Timer;

  struct Entry {
    Time when;
    std::uint64_t order;
    Timer* timer;

    bool before(const Entry& other) const { return when < other.when + static_cast<Time>(order < other.order); }
  };

  // A heap that knows each timer's place, because a server moves its timer at nearly every arrival.
  [[gnu::noinline]] void settle(std::size_t position, const Entry& entry);
  void remove(std::size_t position);

  std::vector<Entry> heap_;
  /// The running event keeps the top of the heap for the first timer that it sets, which saves a pop and a push.
  bool top_is_vacant_ = false;
  Time now_ = 0;
  std::uint64_t sequence_ = 0;
};

/// Any number of pending actions behind one timer. They cannot be moved or cancelled.
class Delays {
 public:
  Delays(Clock& clock, Priority priority) : clock_(clock), priority_(priority), timer_(clock, [this] { fire(); }) {}

  [[gnu::noinline]] void after(Time delay, std::function<void()> action);

 private:
  struct Entry {
    Time when;
    std::uint64_t sequence;
    std::size_t action;  ///< Its place in `actions_`, so that the heap moves only numbers.

    /// Later in time, or at the same time later in sequence. Times are whole numbers, so this needs no branch.
    bool operator<(const Entry& other) const {
      return when + static_cast<Time>(sequence > other.sequence) > other.when;
    }
  };

  void fire();

  Clock& clock_;
  Priority priority_;
  Timer timer_;
  std::vector<Entry> heap_;
  std::vector<std::function<void()>> actions_;
  std::vector<std::size_t> free_actions_;
  std::uint64_t sequence_ = 0;
};

/// A count whose integral over time is kept.
class Level {
 public:
  std::int64_t value() const { return value_; }

  void add(std::int64_t change, Time now) {
    value_ += change;
    // Integration by parts: the integral is value * now less the sum of change * time.
    moment_ += Wide{change} * now;
  }

  /// The integral in count-seconds since the last call.
  double take_integral(Time now) {
    const Wide whole = Wide{value_} * now;
    return static_cast<double>(whole - std::exchange(moment_, whole)) * 1e-9;
  }

 private:
  using Wide = __int128;

  Wide moment_ = 0;
  std::int64_t value_ = 0;
};

}  // namespace grposim::detail
