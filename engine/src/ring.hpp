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
  Item& operator[](std::int64_t index) { return items_[(first_ + static_cast<std::size_t>(index)) & (capacity_ - 1)]; }
  Item& front() { return (*this)[0]; }

  void push_back(const Item& item) {
    if (end_ - first_ == capacity_) grow();
    items_[end_++ & (capacity_ - 1)] = item;
  }

  void push_front(const Item& item) {
    if (end_ - first_ == capacity_) grow();
    items_[--first_ & (capacity_ - 1)] = item;
  }

  Item pop_front() { return items_[first_++ & (capacity_ - 1)]; }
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
    if (capacity_ > 0) std::ranges::rotate(items_, items_.begin() + (&front() - items_.data()));
    first_ = 0;
    end_ = capacity_;
    capacity_ = std::max<std::size_t>(16, 2 * capacity_);
    items_.resize(capacity_);
  }

  std::vector<Item> items_;
  std::size_t capacity_ = 0;  ///< A power of two, so the counts below may wrap around.
  std::size_t first_ = 0;
  std::size_t end_ = 0;
};

}  // namespace grposim::detail
