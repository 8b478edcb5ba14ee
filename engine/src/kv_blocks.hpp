// How the KV memory of a server's sequences grows, a block at a time.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

namespace grposim::detail {

/// A decoding sequence opens a block every `block_tokens` iterations. Counting the sequences by where in that cycle
/// they do so gives the growth of any stretch without a visit to each.
class KvBlocks {
 public:
  /// The size is a power of two.
  explicit KvBlocks(std::int64_t block_tokens)
      : mask_(block_tokens - 1),
        shift_(std::countr_zero(static_cast<std::uint64_t>(block_tokens))),
        openers_(2 * static_cast<std::size_t>(block_tokens)) {}

  std::int64_t round_up(std::int64_t tokens) const { return (tokens + mask_) & ~mask_; }
  std::int64_t round_down(std::int64_t tokens) const { return tokens & ~mask_; }

  /// Adds or removes a sequence, given an iteration in which its context is one token past a whole block.
  void count(std::int64_t opening_iteration, std::int32_t change) {
    const std::int64_t place = opening_iteration & mask_;
    openers_.begin()[place + mask_ + 1] = openers_.begin()[place] += change;
  }
  void clear() { openers_.assign(openers_.size(), 0); }

  std::int64_t tokens_opened_in(std::int64_t iteration) const {
    return std::int64_t{openers_.begin()[iteration & mask_]} << shift_;
  }

  /// In the `count` iterations that follow `iteration`, by all `sequences` that are counted.
  std::int64_t tokens_opened_after(std::int64_t iteration, std::int64_t count, std::int64_t sequences) const {
    const std::int64_t in_whole_cycles = round_down(count) * sequences;
    if ((count & mask_) == 0) return in_whole_cycles;
    const auto first = openers_.begin() + ((iteration + 1) & mask_);
    return in_whole_cycles + (std::int64_t{std::accumulate(first, first + (count & mask_), 0)} << shift_);
  }

  /// How many iterations can follow `iteration` before the sequences have opened more than `room_tokens`.
  std::int64_t iterations_within(std::int64_t room_tokens, std::int64_t iteration, std::int64_t sequences) const {
    std::int64_t count = round_down(room_tokens / sequences);
    room_tokens -= count * sequences;
    while ((room_tokens -= tokens_opened_in(iteration + count + 1)) >= 0) ++count;
    return count;
  }

 private:
  std::int64_t mask_;
  int shift_;
  std::vector<std::int32_t> openers_;  ///< The cycle twice over, so that any part of it lies in one piece.
};

}  // namespace grposim::detail
