// The thread pool.
#include "grposim/scenarios/effort.hpp"

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <exception>
#include <mutex>
#include <thread>

#include "grposim/engine/errors.hpp"

namespace grposim {

void parallel_for(std::size_t count, const Effort& effort, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t done = 0;
  std::size_t failed_at = count;
  std::exception_ptr error;
  // Indices are handed out in order, so every one below a failure still runs and the error is always the same.
  const auto drain = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        if (effort.stop != nullptr && effort.stop->load()) throw Cancelled();
        work(index);
        const std::lock_guard lock(mutex);
        if (effort.progress) effort.progress(++done, count);
      } catch (...) {
        const std::lock_guard lock(mutex);
        next = count;
        if (index < failed_at) std::tie(failed_at, error) = std::pair(index, std::current_exception());
      }
    }
  };
  const std::size_t cores =
      effort.jobs > 0 ? static_cast<std::size_t>(effort.jobs) : std::thread::hardware_concurrency();
  const std::size_t threads = std::min(count, cores);
  if (threads <= 1) {
    drain();
  } else {
    boost::asio::thread_pool pool(threads);
    for (std::size_t i = 0; i < threads; ++i) boost::asio::post(pool, drain);
    pool.join();
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace grposim
