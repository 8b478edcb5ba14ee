#include "fleet.hpp"

#include <algorithm>

namespace grposim::detail {

Fleet::Fleet(World& world, Handler on_response, Handler on_timeout)
    : world_(world),
      client_(world.policies.client),
      on_response_(std::move(on_response)),
      on_timeout_(std::move(on_timeout)),
      load_(static_cast<std::size_t>(world.model.generation.replicas)),
      deadline_timer_(world.clock, [this] { expire(); }) {
  while (servers_.size() < load_.size()) {
    servers_.push_back(std::make_unique<Server>(world, [this](Request& request) {
      auto& rollout = static_cast<Rollout&>(request);
      disconnect(rollout);
      on_response_(rollout);
    }));
  }
}

std::size_t Fleet::route(const Group& group) {
  if (load_.size() == 1) return 0;
  // Slots per server can only be kept by sending each rollout to where there is room.
  if (world_.policies.slots.scope == Slots::Scope::global) {
    if (client_.routing == Client::Routing::round_robin) return turn_++ % load_.size();
    if (client_.routing == Client::Routing::group_affinity && !group.prompts.empty()) return group.prompts[0].first;
  }
  world_.charge(static_cast<std::int64_t>(load_.size() / 256));
  // Two plain passes vectorise; min_element does not.
  std::int32_t least = load_[0];
  for (const std::int32_t load : load_) least = std::min(least, load);
  return static_cast<std::size_t>(std::ranges::find(load_, least) - load_.begin());
}

void Fleet::assign(Rollout& rollout) {
  Group& group = *rollout.group;
  rollout.server = route(group);
  ++load_[rollout.server];
  world_.charge(static_cast<std::int64_t>(group.prompts.size() / 128));
  const auto known = std::ranges::find(group.prompts, rollout.server, [](const auto& entry) { return entry.first; });
  rollout.prompt =
      known != group.prompts.end()
          ? &known->second
          : &group.prompts.emplace_back(rollout.server, SharedPrompt{.tokens = group.prompt_tokens}).second;
}

void Fleet::send(Rollout& rollout) {
  world_.charge();
  rollout.request_serial = ++serials_;
  if (client_.timeout) {
    while (!deadlines_.empty() && !deadlines_.front().is_pending()) deadlines_.pop_front();
    if (static_cast<std::int64_t>(deadlines_.size()) > 16 * world_.in_flight.value()) {
      std::erase_if(deadlines_, [](const Deadline& deadline) { return !deadline.is_pending(); });
    }
    deadlines_.push_back({world_.clock.now() + from_seconds(client_.timeout->seconds), &rollout, serials_});
    if (!deadline_timer_.is_set()) deadline_timer_.set(deadlines_.front().when, Priority::worker);
  }
  if (client_.connections && connections_ >= *client_.connections) {
    rollout.place = Rollout::Place::connection_queue;
    connection_queue_.push_back(&rollout);
    connection_waiters_.add(1, world_.clock.now());
  } else {
    connect(rollout);
  }
}

void Fleet::connect(Rollout& rollout) {
  ++connections_;
  rollout.place = Rollout::Place::server;
  servers_[rollout.server]->submit(rollout);
}

void Fleet::disconnect(Rollout& rollout) {
  if (rollout.place == Rollout::Place::connection_queue) {
    world_.erase(connection_queue_, &rollout);
    connection_waiters_.add(-1, world_.clock.now());
  } else {
    --connections_;
    if (!connection_queue_.empty()) {
      connect(*connection_queue_.front());
      connection_queue_.pop_front();
      connection_waiters_.add(-1, world_.clock.now());
    }
    // With nothing outstanding, a far deadline must not hide that the run is stuck.
    if (connections_ == 0) deadline_timer_.cancel();
  }
  rollout.place = Rollout::Place::client;
  rollout.request_serial = 0;
}

void Fleet::abort(Rollout& rollout) {
  if (rollout.place == Rollout::Place::server) servers_[rollout.server]->abort(rollout);
  disconnect(rollout);
}

void Fleet::expire() {
  while (!deadlines_.empty()) {
    const Deadline deadline = deadlines_.front();
    if (deadline.is_pending() && deadline.when > world_.clock.now()) {
      deadline_timer_.set(deadline.when, Priority::worker);
      return;
    }
    deadlines_.pop_front();
    if (deadline.is_pending()) {
      abort(*deadline.rollout);
      on_timeout_(*deadline.rollout);
    }
  }
}

void Fleet::pause(bool discard_kv_cache) {
  for (const auto& server : servers_) {
    if (pauses_ == 0) server->pause();
    if (discard_kv_cache) server->discard_kv_cache();
  }
  ++pauses_;
}

void Fleet::resume() {
  if (--pauses_ > 0) return;
  for (const auto& server : servers_) server->resume();
}

void Fleet::clear_prefix_caches() {
  for (const auto& server : servers_) server->clear_prefix_cache();
}

void Fleet::catch_up() {
  world_.charge(static_cast<std::int64_t>(servers_.size() / 4));
  for (const auto& server : servers_) server->catch_up();
  world_.totals[Count::connection_wait_s] += connection_waiters_.take_integral(world_.clock.now());
}

std::int64_t Fleet::tokens_so_far(const Rollout& rollout) const {
  if (rollout.place != Rollout::Place::server) return rollout.completion_tokens;
  return rollout.completion_tokens + rollout.final_context - rollout.context_tokens -
         servers_[rollout.server]->tokens_left(rollout);
}

double Fleet::highest_kv_usage() const {
  double highest = 0;
  for (const auto& server : servers_) highest = std::max(highest, server->kv_usage());
  return highest;
}

bool Fleet::has_waiting() const {
  return std::ranges::any_of(servers_, [](const auto& server) { return server->has_waiting(); });
}

}  // namespace grposim::detail
