// Seeds, threads and cancellation.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace grposim {

inline constexpr int kMaxRepeats = 1000;
inline constexpr int kMaxJobs = 256;

/// How a batch of simulations is run. Only `seed`, `repeats` and `is_screening` change the result.
struct Effort {
  std::uint64_t seed = 0;
  int repeats = 0;                          ///< Simulations per configuration; 0 to choose, point by point.
  int jobs = 0;                             ///< Threads; 0 for all cores.
  const std::atomic<bool>* stop = nullptr;  ///< Set it from any thread to end the work with Cancelled.
  /// Called from the working threads, one call at a time.
  std::function<void(std::size_t done, std::size_t total)> progress;
  std::atomic<std::int64_t>* work_done = nullptr;  ///< Every simulation adds its events and requests to it.
  bool is_screening = false;                       ///< For trials of many changes; see `RunOptions`.
};

/// Calls `work` for every index on a thread pool. Of the calls that throw, the lowest index's error is rethrown.
void parallel_for(std::size_t count, const Effort& effort, const std::function<void(std::size_t)>& work);

}  // namespace grposim
