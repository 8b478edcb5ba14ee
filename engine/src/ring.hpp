// A queue in one block of memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace grposim::detail {

/// A double-ended queue of plain values in one block that only grows. Every rollout passes through several queues,
/// where std::deque's block arithmetic and allocation would show.
template <typename Item>
class Ring {
 public:
  bool empty() const { return first_ == end_; }
  std::int64_t size() const { return static_cast<std::int64_t>(end_ - first_); }
  Item& operator[](std::int64_t index) { return items_[(first_ + static_cast<std::size_t>(index)) & mask_]; }
  Item& front() { return (*this)[0]; }

  Item& push_back(const Item& item) {
    if (end_ - first_ > mask_) grow();
    return items_[end_++ & mask_] = item;
  }

  void push_front(const Item& item) {
    if (end_ - first_ > mask_) grow();
    items_[--first_ & mask_] = item;
  }

  /// The item stays in place until the next push.
  Item& pop_front() { return items_[first_++ & mask_]; }
  void clear() { first_ = end_; }

  /// Takes out an item that is present, and returns how many were before it.
  std::int64_t erase(const Item& item) {
    std::int64_t position = 0;
    while ((*this)[position] != item) ++position;
    for (std::int64_t i = position; i > 0; --i) (*this)[i] = (*this)[i - 1];
    ++first_;
    return position;
  }

 private:
  [[gnu::noinline]] void grow() {
    std::ranges::rotate(items_, items_.begin() + (&front() - items_.data()));
    first_ = 0;
    end_ = items_.size();
    items_.resize(2 * end_);
    mask_ = items_.size() - 1;
  }

  std::vector<Item> items_ = std::vector<Item>(8);
  std::size_t mask_ = items_.size() - 1;  ///< The size is a power of two, so the counts below may wrap around.
  std::size_t first_ = 0;
  std::size_t end_ = 0;
};

}  // namespace grposim::detail
