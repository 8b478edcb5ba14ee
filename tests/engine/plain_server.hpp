// A server that steps through every iteration, to hold the fast one against.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "grposim/engine/model.hpp"

namespace grposim::test {

/// The server's rules with no shortcut: one iteration at a time, every sum counted afresh, and a prefix cache that
/// holds single tokens. It shares no code with the engine. Times and costs are whole nanoseconds.
class PlainServer {
 public:
  struct Costs {
    std::int64_t base_ns;
    std::int64_t per_sequence_ns;
    std::int64_t per_context_token_ns;
    std::int64_t per_prefill_token_ns;
    std::vector<std::int64_t> curve_ns;  ///< By the number of running sequences, if there is a curve.
  };

  struct Sequence {
    int id;
    int group;
    std::int64_t prompt;
    std::int64_t context;
    std::int64_t remaining;
    std::int64_t uncomputed = 0;
    std::int64_t held = 0;  ///< The tokens that it has blocks for.
  };

  PlainServer(const Generation& limits, Costs costs) : limits_(limits), costs_(std::move(costs)) {}

  void submit(const Sequence& sequence) { waiting_.push_back(sequence); }

  /// Returns the tokens that it had left.
  std::int64_t abort(int id) {
    if (const auto found = std::ranges::find(waiting_, id, &Sequence::id); found != waiting_.end()) {
      const std::int64_t remaining = found->remaining;
      waiting_.erase(found);
      return remaining;
    }
    return release(std::ranges::find(running_, id, &Sequence::id)).remaining;
  }

  void pause(std::int64_t now_ns) { paused_at_ns_ = now_ns; }

  void resume(std::int64_t now_ns) {
    if (end_ns_) *end_ns_ += now_ns - *paused_at_ns_;
    paused_at_ns_.reset();
  }

  void discard_kv_cache() {
    while (!running_.empty()) waiting_.push_front(release(running_.end() - 1));
    end_ns_.reset();
    clear_prefix_cache();
  }

  void clear_prefix_cache() { cache_.clear(); }

  /// When the iteration in progress ends.
  std::optional<std::int64_t> end_ns() const { return paused_at_ns_ ? std::nullopt : end_ns_; }

  void begin_iteration_if_idle(std::int64_t now_ns) {
    if (end_ns_ || paused_at_ns_) return;
    while (!fits(0)) {
      waiting_.push_front(release(running_.end() - 1));
      ++preemptions;
    }
    for (Sequence& sequence : running_) sequence.held = sequence.context;
    evict();
    std::int64_t budget = limits_.max_num_batched_tokens;
    std::int64_t prefilled = 0;
    for (std::size_t i = 0; budget > 0 && (i < running_.size() || admit()); ++i) {
      const std::int64_t chunk = std::min(budget, running_[i].uncomputed);
      running_[i].uncomputed -= chunk;
      prefilled += chunk;
      budget -= std::max<std::int64_t>(1, chunk);
    }
    if (running_.empty()) return;
    prefilled_tokens += prefilled;
    end_ns_ = now_ns + costs_.base_ns + costs_.per_prefill_token_ns * prefilled;
    if (!costs_.curve_ns.empty()) *end_ns_ += costs_.curve_ns.at(running_.size());
    for (const Sequence& sequence : running_) {
      *end_ns_ +=
          costs_.per_sequence_ns + (sequence.uncomputed == 0 ? costs_.per_context_token_ns * sequence.context : 0);
    }
  }

  /// Returns the sequences that finished.
  std::vector<int> end_iteration() {
    end_ns_.reset();
    std::vector<int> finished;
    for (Sequence& sequence : running_) {
      if (sequence.uncomputed > 0) continue;
      ++generated_tokens;
      ++sequence.context;
      if (--sequence.remaining == 0) finished.push_back(sequence.id);
    }
    for (const int id : finished) release(std::ranges::find(running_, id, &Sequence::id));
    return finished;
  }

  std::int64_t live_tokens(std::int64_t Sequence::* length = &Sequence::held) const {
    std::set<int> prompts;
    std::int64_t tokens = 0;
    for (const Sequence& sequence : running_) {
      tokens += taken_by(sequence.*length) - (prompts.insert(sequence.group).second ? 0 : shared_tokens(sequence));
    }
    return tokens;
  }

  std::int64_t generated_tokens = 0;
  std::int64_t prefilled_tokens = 0;
  std::int64_t preemptions = 0;
  std::int64_t cache_hit_tokens = 0;
  std::int64_t evicted_tokens = 0;

 private:
  static int prompt_owner(const Sequence& sequence) { return -1 - sequence.group; }

  bool runs_group(int group) const { return std::ranges::count(running_, group, &Sequence::group) > 0; }

  std::int64_t in_full_blocks(std::int64_t tokens) const { return tokens - tokens % limits_.block_tokens; }
  std::int64_t taken_by(std::int64_t tokens) const { return in_full_blocks(tokens + limits_.block_tokens - 1); }
  std::int64_t capacity_tokens() const { return taken_by(limits_.kv_cache_tokens.value_or(INT32_MAX)); }

  std::int64_t shared_tokens(const Sequence& sequence) const {
    return limits_.prefix_caching ? in_full_blocks(sequence.prompt - 1) : 0;
  }

  /// Whether every running sequence has room for its whole context, with `extra` tokens to spare.
  bool fits(std::int64_t extra) const { return live_tokens(&Sequence::context) + extra <= capacity_tokens(); }

  bool admit() {
    if (waiting_.empty() || std::ssize(running_) == limits_.max_num_seqs) return false;
    Sequence next = waiting_.front();
    const std::int64_t shared = shared_tokens(next);
    const bool prompt_is_live = runs_group(next.group);
    if (!fits(taken_by(next.context) - (prompt_is_live ? shared : 0))) return false;
    std::int64_t hit = prompt_is_live ? shared : take_cached(prompt_owner(next));
    if (hit == shared) hit += take_cached(next.id);
    cache_hit_tokens += hit;
    next.uncomputed = next.context - hit;
    next.held = next.context;
    waiting_.pop_front();
    running_.push_back(next);
    evict();
    return true;
  }

  Sequence release(std::vector<Sequence>::iterator position) {
    const Sequence sequence = *position;
    running_.erase(position);
    if (!limits_.prefix_caching) return sequence;
    // What an earlier visit left under this name can no longer be found, but still takes room.
    std::ranges::replace(cache_, sequence.id, kNobody);
    const std::int64_t computed = sequence.context - std::max<std::int64_t>(1, sequence.uncomputed);
    for (std::int64_t token = in_full_blocks(computed); token > 0; --token) {
      if (token > shared_tokens(sequence)) {
        cache_.push_back(sequence.id);
      } else if (!runs_group(sequence.group)) {
        cache_.push_back(prompt_owner(sequence));
      }
    }
    return sequence;
  }

  std::int64_t take_cached(int owner) { return static_cast<std::int64_t>(std::erase(cache_, owner)); }

  void evict() {
    for (const std::int64_t room = capacity_tokens() - live_tokens(); std::ssize(cache_) > room;) {
      cache_.erase(cache_.begin());
      ++evicted_tokens;
    }
  }

  static constexpr int kNobody = INT32_MAX;

  Generation limits_;
  Costs costs_;
  std::deque<Sequence> waiting_;
  std::vector<Sequence> running_;  ///< In order of admission.
  std::vector<int> cache_;         ///< The owner of each freed token, oldest first.
  std::optional<std::int64_t> end_ns_;
  std::optional<std::int64_t> paused_at_ns_;
};

}  // namespace grposim::test
