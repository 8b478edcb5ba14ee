// One inference server with continuous batching.
#pragma once

#include <functional>
#include <vector>

#include "finishes.hpp"
#include "kv_blocks.hpp"
#include "prefix_cache.hpp"
#include "ring.hpp"
#include "world.hpp"

namespace grposim::detail {

/// A group's prompt on one server.
struct SharedPrompt {
  std::int64_t tokens = 0;
  std::int64_t users = 0;
  CachedTokens cached;
};

/// One sequence. The caller sets the first three fields, and keeps the object alive until it ends or is aborted. What
/// the server reads most shares one cache line.
struct alignas(64) Request {
  std::int64_t final_context = 0;  ///< Its length once it has finished.
  std::int64_t remaining = 0;      ///< Tokens to generate. Not kept up while it decodes.
  SharedPrompt* prompt = nullptr;

  std::int64_t finish_iteration = 0;  ///< 0 unless it decodes.
  std::int64_t admission = 0;         ///< Its place in the order of admission, while it runs.
  Request* older = nullptr;           ///< Its neighbours in that order.
  Request* newer = nullptr;
  CachedTokens cached;      ///< What follows the shared part of the prompt.
  Finishes::Seat seat = 0;  ///< While it decodes.
};

/// An inference server with continuous batching. While the batch stays the same, each iteration is longer than the
/// one before by a constant, so a stretch of them has a closed form and is one event.
class Server {
 public:
  Server(World& world, std::function<void(Request&)> on_finish);

  void submit(Request& request);
  void abort(Request& request);
  void pause();
  void resume();
  /// While paused: every running request will be prefilled again.
  void discard_kv_cache();
  void clear_prefix_cache() { cache_.clear(); }

  /// Brings the counts, and `tokens_left`, up to the present.
  void catch_up();
  std::int64_t tokens_left(const Request& request) const {
    return request.finish_iteration != 0 ? request.finish_iteration - iteration_ : request.remaining;
  }
  double kv_usage() const { return static_cast<double>(kv_capacity_ - kv_room_) / static_cast<double>(kv_capacity_); }
  std::int64_t iterations() const { return iteration_; }
  std::int64_t running_requests() const { return running_; }
  std::int64_t waiting_requests() const { return static_cast<std::int64_t>(waiting_.size()); }

 private:
  /// Iterations with an unchanging batch.
  struct Stretch {
    Time start = 0;
    std::int64_t iterations = 0;  ///< 0 while idle.
    double prefill_ns = 0;        ///< Extra in the first.
    double first_ns = 0;
    double growth_ns = 0;

    double elapsed_ns(std::int64_t count) const {
      const auto k = static_cast<double>(count);
      return prefill_ns + k * (first_ns + growth_ns * (k - 1) / 2);
    }
    Time end_of(std::int64_t count) const { return start + from_nanoseconds(elapsed_ns(count)); }
  };

  /// What has been done since the totals were last brought up to date.
  struct Done {
    double busy_ns = 0;
    double prefill_ns = 0;
    double sequence_ns = 0;
    double twice_context_token_ns = 0;
    std::int64_t generated_tokens = 0;
    std::int64_t prefilled_tokens = 0;
  };

  /// Compiled twice, so that a server which counts no memory is spared the tests for it.
  template <bool kMayCountKv>
  GRPOSIM_HOT [[gnu::noinline]] void run();
  template <bool kMayCountKv = true>
  void end_stretch();
  template <bool kMayCountKv = true>
  void begin_stretch();
  void advance_to_now();
  [[gnu::noinline]] std::int64_t iterations_done() const;
  [[gnu::noinline]] void sort_finished();
  template <bool kMayCountKv = true>
  void apply(std::int64_t iterations);
  void cut_stretch();
  void arm();
  /// Spends the iteration's spare budget, and returns how much of it.
  template <bool kMayCountKv = true>
  std::int64_t prefill();
  /// Returns the tokens that it must compute, or 0 if it does not fit.
  template <bool kMayCountKv = true>
  std::int64_t admit(Request& request);
  template <bool kMayCountKv = true>
  void start_decoding(Request& request);
  /// A decoding sequence holds the blocks of `held_iteration`: the one in progress, or between two the last.
  void interrupt(Request& request, std::int64_t held_iteration);
  template <bool kMayCountKv = true>
  void release(Request& request, std::int64_t held_iteration);
  [[gnu::noinline]] void preempt_newest();
  void hold_kv(std::int64_t tokens);
  /// Only whole blocks are shared, and the last token is always computed, as it yields the first of the completion.
  std::int64_t shared_tokens(const SharedPrompt& prompt) const { return (prompt.tokens - 1) & sharing_mask_; }

  World& world_;
  const Generation& limits_;
  std::function<void(Request&)> on_finish_;
  Timer timer_;
  Stretch stretch_;
  Done done_;
  bool in_event_ = false;  ///< It sets its timer when the event ends.
  bool paused_ = false;
  Time paused_at_ = 0;

  Ring<Request*> waiting_;
  Level waiters_;
  Request* newest_ = nullptr;
  Request* prefilling_ = nullptr;  ///< Admitted, with part of its context still to compute.
  std::int64_t prefill_left_ = 0;
  Finishes finishes_;
  std::vector<Request*> finished_;
  std::int64_t admissions_ = 0;

  std::int64_t iteration_ = 0;
  std::int64_t running_ = 0;
  std::int64_t decoding_ = 0;
  std::int64_t context_tokens_ = 0;  ///< Of the decoding sequences; a shared prompt counts for each.
  bool counts_kv_;                   ///< Memory that has no limit, and that no observer wants, is not counted.
  KvBlocks blocks_;
  std::int64_t sharing_mask_;  ///< Rounds down to whole blocks, or to nothing without a prefix cache.
  std::int64_t kv_capacity_;
  std::int64_t kv_room_ = kv_capacity_;  ///< What no running sequence holds. Both are in whole blocks.
  PrefixCache cache_;
};

}  // namespace grposim::detail
