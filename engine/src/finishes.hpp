// A server's running requests, by the iteration in which each finishes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "grposim/engine/errors.hpp"

namespace grposim::detail {

struct Request;

/// The decoding sequences, each in a seat of a four-way tournament that the soonest finish wins. Which that is cannot
/// be predicted, so an entry is one number, iteration then seat, and no match needs a branch as a heap's would.
class Finishes {
 public:
  using Seat = std::uint32_t;

  /// While there is none, an iteration that is never reached.
  std::int64_t next_iteration() const { return static_cast<std::int64_t>(entries_[kFinal] >> kSeatBits); }
  Seat next_seat() const { return static_cast<Seat>(entries_[kFinal] & kSeatMask); }
  Request* request_in(Seat seat) const { return requests_[seat]; }
  std::span<Request* const> seated() const { return {requests_.data(), used_seats_}; }

  /// `play` must follow before the next finish is asked for, or one is erased.
  Seat push(std::int64_t iteration, Request* request) {
    if (iteration >= kLastIteration) refuse();
    const bool is_fresh = free_count_ == 0;
    if (is_fresh && used_seats_ == first_seat_) grow();
    const Seat seat = is_fresh ? static_cast<Seat>(used_seats_++) : free_seats_[--free_count_];
    requests_[seat] = request;
    entries_[first_seat_ + seat] = static_cast<Entry>(iteration) << kSeatBits | seat;
    if (!is_fresh) climb(seat);
    return seat;
  }

  /// Seats that were never used lie side by side and fill many at a time, so their matches are played together.
  void play() {
    // Long contexts are prefilled one or two to an iteration, and so few are quicker on their own.
    if (used_seats_ - played_seats_ < kWays) {
      while (played_seats_ < used_seats_) climb(played_seats_++);
      return;
    }
    Entry* entries = entries_.data();
    std::size_t first = first_seat_ + std::exchange(played_seats_, used_seats_);
    for (std::size_t last = first_seat_ + used_seats_ - 1; last > kFinal;) {
      first /= kWays;
      last /= kWays;
      for (std::size_t match = first; match <= last; ++match) {
        const Entry* rivals = entries + kWays * match;
        entries[match] = std::min(std::min(rivals[0], rivals[1]), std::min(rivals[2], rivals[3]));
      }
    }
  }

  void erase(Seat seat) {
    free_seats_[free_count_++] = seat;
    Entry* entries = entries_.data();
    Entry winner = kBlank;
    for (std::size_t place = first_seat_ + seat; place > kFinal; place /= kWays) {
      entries[place] = winner;
      winner = std::min(winner, std::min(entries[place ^ 1U], std::min(entries[place ^ 2U], entries[place ^ 3U])));
    }
    entries[kFinal] = winner;
  }

  void clear() {
    for (std::size_t level = kFinal; level <= first_seat_; level *= kWays) std::fill_n(&entries_[level], level, kBlank);
    used_seats_ = played_seats_ = free_count_ = 0;
  }

 private:
  /// A type that no count has, so that the compiler need not read the counts again after each match.
  using Entry = unsigned long long;  // NOLINT(google-runtime-int)
  static constexpr std::size_t kWays = 4;
  static constexpr std::size_t kFinal = 1;
  /// Room for twice the samples that a run may hold.
  static constexpr unsigned kSeatBits = 21;
  static constexpr Entry kSeatMask = (Entry{1} << kSeatBits) - 1;
  static constexpr Entry kBlank = ~kSeatMask;
  static constexpr auto kLastIteration = static_cast<std::int64_t>(kBlank >> kSeatBits);

  [[noreturn, gnu::noinline]] static void refuse() {
    throw InputError("a server would pass the simulator's limit of 8e12 iterations; check the lengths and the costs");
  }

  /// A newcomer can only displace the winners above it, so no rival need be read.
  void climb(std::size_t seat) {
    Entry* entries = entries_.data();
    const Entry entry = entries[first_seat_ + seat];
    for (std::size_t match = (first_seat_ + seat) / kWays; match >= kFinal; match /= kWays)
      entries[match] = std::min(entries[match], entry);
  }

  /// The tournament so far becomes the first quarter of a larger one.
  [[gnu::noinline]] void grow() {
    std::vector<Entry> larger(kWays * entries_.size(), kBlank);
    larger[kFinal] = entries_[kFinal];
    for (std::size_t level = kFinal; level <= first_seat_; level *= kWays)
      std::copy_n(&entries_[level], level, &larger[kWays * level]);
    entries_ = std::move(larger);
    first_seat_ *= kWays;
    requests_.resize(first_seat_);
    free_seats_.resize(first_seat_);
  }

  std::size_t first_seat_ = kWays;  ///< Also the number of seats: a round of n places starts at place n.
  std::vector<Entry> entries_ = std::vector<Entry>(2 * kWays, kBlank);
  std::vector<Request*> requests_ = std::vector<Request*>(kWays);
  std::vector<Seat> free_seats_ = std::vector<Seat>(kWays);
  std::size_t free_count_ = 0;
  std::size_t used_seats_ = 0;
  std::size_t played_seats_ = 0;
};

}  // namespace grposim::detail
