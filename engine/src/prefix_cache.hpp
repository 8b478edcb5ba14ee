#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <utility>

namespace grposim::detail {

/// Names tokens that were left in a prefix cache.
struct CachedTokens {
  std::int64_t entry = -1;
  std::int64_t tokens = 0;  ///< The most that their owner can use again.
};

/// The KV memory that no running sequence holds, and whose content is lost oldest first as the room shrinks.
class PrefixCache {
 public:
  CachedTokens put(std::int64_t tokens) {
    if (end_ - first_ == kMaxEntries) evict_oldest();
    entries_.push_back(static_cast<std::int32_t>(tokens));
    tokens_ += tokens;
    return {end_++, tokens};
  }

  /// Takes out what is left of these tokens, and says how many they are.
  std::int64_t take(const CachedTokens& cached) {
    if (cached.entry < first_) return 0;
    const std::int64_t left = std::exchange(entries_[static_cast<std::size_t>(cached.entry - first_)], 0);
    tokens_ -= left;
    return std::min(left, cached.tokens);
  }

  void shrink_to(std::int64_t room_tokens) {
    if (tokens_ <= room_tokens) return;
    while (tokens_ - entries_.front() > room_tokens) evict_oldest();
    entries_.front() -= static_cast<std::int32_t>(tokens_ - room_tokens);
    tokens_ = room_tokens;
  }

  void clear() {
    entries_.clear();
    tokens_ = 0;
    first_ = end_;
  }

 private:
  /// Keeps memory from growing with the length of the run on a server whose KV cache has no limit.
  static constexpr std::int64_t kMaxEntries = 65'536;

  void evict_oldest() {
    tokens_ -= entries_.front();
    entries_.pop_front();
    ++first_;
  }

  std::deque<std::int32_t> entries_;
  std::int64_t first_ = 0;
  std::int64_t end_ = 0;
  std::int64_t tokens_ = 0;
};

}  // namespace grposim::detail
