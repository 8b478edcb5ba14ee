// The state of a rollout and of its group.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "huge_pages.hpp"
#include "server.hpp"

namespace grposim::detail {

/// The rollouts of one prompt.
struct Group : GroupKey {
  using allocator_type = std::pmr::polymorphic_allocator<>;

  explicit Group(const allocator_type& memory) : samples(memory), prompts(memory) {}

  std::int64_t stamp = 0;
  Random member_seeds;
  double cap_tokens = 0;                 ///< Of a turn.
  std::int64_t most_context_tokens = 0;  ///< Of a sample, under the servers' limit and the cap on a response.
  std::int64_t launched = 0;
  std::int64_t size = 0;  ///< Less than the group size if it was cancelled while partly launched.
  bool cancelled = false;
  Time complete_at = 0;
  Time scoring_from = 0;
  std::pmr::vector<Sample> samples;
  /// By server. Reserved in full, so that requests can point into it.
  std::pmr::vector<std::pair<std::size_t, SharedPrompt>> prompts;
};

/// One conversation, from taking a slot to being collected.
struct Rollout : Request {
  enum class Place : std::uint8_t { client, connection_queue, server, parked };
  static constexpr std::int32_t kNoMoreTurns = -1;  ///< As `calls_left`: it ends when the call in progress does.

  std::int32_t slot = 0;
  Group* group = nullptr;  ///< Null while the object is unused.
  RolloutKey key;
  std::uint32_t server = 0;
  std::int32_t calls_left = 0;
  Place place = Place::client;
  bool clipped = false;
  bool failed = false;  ///< Or bound to fail, when its last turn ends.
  int timeouts = 0;     ///< In a row, of the turn in progress.
  Time started_at = 0;
  Time sent_at = 0;
  std::uint64_t request_serial = 0;  ///< 0 unless a request is outstanding.
  std::int64_t stamp = 0;
  std::int64_t context_tokens = 0;       ///< Before the turn in progress.
  std::int64_t completion_tokens = 0;    ///< Likewise.
  std::int64_t earlier_tokens = 0;       ///< The sum, over the syncs it has lived through, of its tokens by then.
  std::int64_t earlier_turn_tokens = 0;  ///< The part of that sum which is from the turn in progress.
};

static_assert(sizeof(Rollout) <= 3 * alignof(Request), "a server fetches three cache lines of a rollout ahead");

/// Objects that are used again and never move, so that memory follows what is in flight.
template <typename Item>
class Pool {
 public:
  Item& acquire() {
    if (free_.empty()) return items_.emplace_back();
    Item& item = *free_.back();
    free_.pop_back();
    return item;
  }
  void release(Item& item) { free_.push_back(&item); }
  std::pmr::deque<Item>& all() { return items_; }

 private:
  HugePages pages_;
  std::pmr::monotonic_buffer_resource memory_{&pages_};
  std::pmr::deque<Item> items_{&memory_};
  std::vector<Item*> free_;
};

}  // namespace grposim::detail
