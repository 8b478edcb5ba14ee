// The prompts that a server has cached.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "ring.hpp"

namespace grposim::detail {

/// Names tokens that were left in a prefix cache.
struct CachedTokens {
  std::int64_t entry = -1;
  std::int64_t tokens = 0;  ///< The most that their owner can use again.
};

/// The KV memory that no running sequence holds, and whose content is lost oldest first as the room shrinks.
class PrefixCache {
 public:
  /// Where memory has no limit only `clear` loses anything, and no entries are kept.
  explicit PrefixCache(bool has_limit) : has_limit_(has_limit) {}

  CachedTokens put(std::int64_t tokens) {
    if (!has_limit_) return {first_, tokens};
    if (entries_.size() == kMaxEntries) evict_oldest();
    tokens_ += tokens;
    entries_.push_back(static_cast<std::int32_t>(tokens));
    return {first_ + entries_.size() - 1, tokens};
  }

  /// What is left of these tokens where memory has no limit.
  std::int64_t unless_cleared(const CachedTokens& cached) const {
    return cached.tokens & -static_cast<std::int64_t>(cached.entry >= first_);
  }

  /// Takes out what is left of these tokens, and says how many they are.
  std::int64_t take(const CachedTokens& cached) {
    if (!has_limit_ || cached.entry < first_) return unless_cleared(cached);
    const std::int64_t left = std::exchange(entries_[cached.entry - first_], 0);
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
    first_ += entries_.size() + 1;
    entries_.clear();
    tokens_ = 0;
  }

 private:
  /// Keeps memory from growing with the length of the run where the limit is very high.
  static constexpr std::int64_t kMaxEntries = 65'536;

  void evict_oldest() {
    tokens_ -= entries_.pop_front();
    ++first_;
  }

  bool has_limit_;
  Ring<std::int32_t> entries_;
  std::int64_t first_ = 0;  ///< The number of the oldest entry.
  std::int64_t tokens_ = 0;
};

}  // namespace grposim::detail
