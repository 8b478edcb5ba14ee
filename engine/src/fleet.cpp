// Routes requests, and pauses and resumes the servers together.
#include "fleet.hpp"

#include <algorithm>

namespace grposim::detail {

Fleet::Fleet(World& world, Pool<Rollout>& rollouts, Handler on_response, Handler on_timeout)
    : world_(world),
      client_(world.policies.client),
      rollouts_(rollouts),
      on_response_(std::move(on_response)),
      on_timeout_(std::move(on_timeout)),
      load_(static_cast<std::size_t>(world.model.generation.replicas)),
      connection_limit_(client_.connections.value_or(INT64_MAX)),
      timeout_(client_.timeout ? from_seconds(client_.timeout->seconds) : 0),
      deadline_timer_(world.clock, [this] { expire(); }) {
  const Slots::Scope scope = world.policies.slots.scope;
  const bool keeps_groups_together =
      scope == Slots::Scope::dealt ||
      (scope == Slots::Scope::global && client_.routing == Client::Routing::group_affinity);
  if (!keeps_groups_together) stands_for_ = static_cast<std::size_t>(std::llround(world.scale));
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
  if (world_.policies.slots.scope == Slots::Scope::dealt) return static_cast<std::size_t>(group.index) % load_.size();
  // Slots per server can only be kept by sending each rollout to where there is room.
  if (world_.policies.slots.scope == Slots::Scope::global) {
    if (client_.routing == Client::Routing::round_robin) return turn_++ % load_.size();
    if (client_.routing == Client::Routing::group_affinity && !group.prompts.empty()) return group.prompts[0].first;
  }
  return load_.least_loaded();
}

void Fleet::assign(Rollout& rollout) {
  Group& group = *rollout.group;
  rollout.server = static_cast<std::uint32_t>(route(group));
  load_.add(rollout.server);
  const std::size_t holder =
      stands_for_ == 1 ? rollout.server : rollout.server + load_.size() * (part_++ % stands_for_);
  if (!group.prompts.empty() && group.prompts.back().first == holder) {
    rollout.prompt = &group.prompts.back().second;
    return;
  }
  world_.charge_scan(std::ssize(group.prompts));
  const auto known = std::ranges::find(group.prompts, holder, [](const auto& entry) { return entry.first; });
  rollout.prompt = known != group.prompts.end()
                       ? &known->second
                       : &group.prompts.emplace_back(holder, SharedPrompt{.tokens = group.prompt.tokens}).second;
}

void Fleet::send(Rollout& rollout) {
  world_.charge();
  rollout.request_serial = ++serials_;
  rollout.sent_at = world_.clock.now();
  if (client_.timeout && !deadline_timer_.is_set()) deadline_timer_.set(rollout.sent_at + timeout_, Priority::worker);
  if (connections_ >= connection_limit_) return hold_back(rollout);
  connect(rollout);
}

void Fleet::hold_back(Rollout& rollout) {
  if (connection_limit_ == 0) {
    rollout.place = Rollout::Place::parked;
    parked_.push_back(&rollout);
    return;
  }
  rollout.place = Rollout::Place::connection_queue;
  connection_queue_.push_back(&rollout);
  connection_waiters_.add(1, world_.clock.now());
}

void Fleet::park() {
  catch_up();
  connection_limit_ = 0;
  world_.charge_scan(std::ssize(rollouts_.all()), Pass::touch);
  for (Rollout& rollout : rollouts_.all()) {
    if (rollout.place == Rollout::Place::client) continue;
    abort(rollout);
    hold_back(rollout);
  }
}

void Fleet::unpark() {
  connection_limit_ = client_.connections.value_or(INT64_MAX);
  for (Rollout* rollout : std::exchange(parked_, {})) send(*rollout);
}

void Fleet::set_aside(Rollout& rollout) {
  abort(rollout);
  unassign(rollout);
  rollout.place = Rollout::Place::parked;
}

void Fleet::take_back(Rollout& rollout) {
  load_.add(rollout.server);
  send(rollout);
}

void Fleet::connect(Rollout& rollout) {
  ++connections_;
  rollout.place = Rollout::Place::server;
  servers_[rollout.server]->submit(rollout);
}

void Fleet::disconnect(Rollout& rollout) {
  if (rollout.place == Rollout::Place::connection_queue) {
    world_.charge_scan(connection_queue_.erase(&rollout));
    connection_waiters_.add(-1, world_.clock.now());
  } else {
    --connections_;
    if (!connection_queue_.empty()) {
      connect(*connection_queue_.pop_front());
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
  while (!outstanding_.empty() || list_outstanding()) {
    const Sent oldest = outstanding_.back();
    const Time deadline = oldest.rollout->sent_at + timeout_;
    if (oldest.is_pending() && deadline > world_.clock.now()) {
      deadline_timer_.set(deadline, Priority::worker);
      return;
    }
    outstanding_.pop_back();
    if (oldest.is_pending()) {
      abort(*oldest.rollout);
      on_timeout_(*oldest.rollout);
    }
  }
}

bool Fleet::list_outstanding() {
  world_.charge_scan(std::ssize(rollouts_.all()), Pass::visit);
  const Time old_until = world_.clock.now() - timeout_ / 2;
  Time next_sent_at = kNever;
  for (Rollout& rollout : rollouts_.all()) {
    if (rollout.request_serial == 0) continue;
    if (rollout.sent_at <= old_until) outstanding_.push_back({&rollout, rollout.request_serial});
    next_sent_at = std::min(next_sent_at, rollout.sent_at);
  }
  if (outstanding_.empty() && next_sent_at < kNever) deadline_timer_.set(next_sent_at + timeout_, Priority::worker);
  std::ranges::sort(outstanding_, std::greater(), &Sent::serial);
  return !outstanding_.empty();
}

void Fleet::pause() {
  for (const auto& server : servers_) server->pause();
}

void Fleet::resume() {
  for (const auto& server : servers_) server->resume();
}

void Fleet::discard_kv_caches() {
  for (const auto& server : servers_) server->discard_kv_cache();
}

void Fleet::clear_prefix_caches() {
  for (const auto& server : servers_) server->clear_prefix_cache();
}

void Fleet::catch_up() {
  world_.charge_scan(std::ssize(servers_), Pass::touch);
  for (const auto& server : servers_) server->catch_up();
  world_.totals[Count::connection_wait_s] += connection_waiters_.take_integral(world_.clock.now());
}

std::int64_t Fleet::tokens_so_far(const Rollout& rollout) const {
  if (rollout.place == Rollout::Place::client) return rollout.completion_tokens;
  return rollout.completion_tokens + rollout.final_context - rollout.context_tokens -
         servers_[rollout.server]->tokens_left(rollout);
}

ServerLoad Fleet::server_load() const {
  ServerLoad load;
  for (const auto& server : servers_) {
    load.highest_kv_usage = std::max(load.highest_kv_usage, server->kv_usage());
    load.running += server->running_requests();
    load.waiting += server->waiting_requests();
    load.iterations += server->iterations();
    load.busy_servers += server->running_requests() > 0 ? 1 : 0;
  }
  return load;
}

}  // namespace grposim::detail
