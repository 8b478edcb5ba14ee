// A server's running requests, by the iteration in which each finishes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace grposim::detail {

struct Request;

/// The decoding sequences, in a four-way heap by the iteration that ends them. Unlike the standard heap it can take one
/// out of the middle, and it picks a child without a branch: which ends soonest cannot be predicted.
class Finishes {
 public:
  struct Entry {
    std::int64_t iteration = INT64_MAX;
    Request* request = nullptr;
  };

  /// While there is none, its iteration is never reached.
  const Entry& next() const { return heap_.front(); }
  std::span<const Entry> all() const { return {heap_.data(), size_}; }
  void clear() { std::fill_n(heap_.begin(), std::exchange(size_, 0), Entry{}); }

  void push(std::int64_t iteration, Request* request) {
    if (size_ + kChildren == heap_.size()) grow();
    raise(size_++, {iteration, request});
  }

  Request* pop() {
    Request* request = next().request;
    erase_at(0);
    return request;
  }

  /// Returns how many entries it looked at. It starts from the back, where the newest tend to be.
  std::int64_t erase(const Request* request) {
    std::size_t position = size_ - 1;
    while (heap_[position].request != request) --position;
    const std::size_t searched = size_ - position;
    erase_at(position);
    return static_cast<std::int64_t>(searched);
  }

 private:
  static constexpr std::size_t kChildren = 4;

  [[gnu::noinline]] void grow() { heap_.resize(2 * heap_.size()); }

  void raise(std::size_t gap, Entry entry) {
    Entry* heap = heap_.data();
    for (; gap > 0 && entry.iteration < heap[(gap - 1) / kChildren].iteration; gap = (gap - 1) / kChildren) {
      heap[gap] = heap[(gap - 1) / kChildren];
    }
    heap[gap] = entry;
  }

  /// Moves the gap down to a leaf, and fills it with the last entry.
  void erase_at(std::size_t gap) {
    Entry* heap = heap_.data();
    const std::size_t size = --size_;
    const Entry last = std::exchange(heap[size], {});
    if (gap == size) return;
    for (std::size_t child = kChildren * gap + 1; child < size; child = kChildren * gap + 1) {
      const std::size_t left = child + static_cast<std::size_t>(heap[child + 1].iteration < heap[child].iteration);
      const std::size_t right =
          child + 2 + static_cast<std::size_t>(heap[child + 3].iteration < heap[child + 2].iteration);
      child = left + (right - left) * static_cast<std::size_t>(heap[right].iteration < heap[left].iteration);
      heap[gap] = heap[child];
      gap = child;
    }
    raise(gap, last);
  }

  /// Blank past `size_`, so that every parent has all its children.
  std::vector<Entry> heap_ = std::vector<Entry>(2 * kChildren);
  std::size_t size_ = 0;
};

}  // namespace grposim::detail
