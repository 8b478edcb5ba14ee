// Starts rollouts as the gates allow, and collects them into groups.
#include "worker.hpp"

#include <algorithm>
#include <string>

namespace grposim::detail {

Worker::Worker(World& world, EventLoop& loop, Admission& admission, Scorer& scorer)
    : world_(world),
      loop_(loop),
      admission_(admission),
      scorer_(scorer),
      workload_(world.model.workload),
      client_(world.policies.client),
      fleet_(
          world, rollouts_,
          [this](Rollout& rollout) { loop_.post(client_.passes.response, [this, &rollout] { turn_ended(rollout); }); },
          [this](Rollout& rollout) { retry(rollout); }),
      delays_(world.clock, Priority::worker),
      poll_timer_(world.clock, [this] { request_service(); }),
      adapt_timer_(world.clock, [this] { adapt(); }),
      ramp_timer_(world.clock,
                  [this] {
                    admission_.ramp_period_ended();
                    wake();
                  }),
      rate_timer_(world.clock, [this] { wake(); }),
      prompts_(world.random.derive("prompts")),
      context_limit_(world.context_limit_tokens()),
      tool_limiter_(workload_.tool_limit),
      waiting_(world),
      has_resets_(may_reset(workload_)) {
  follow_course(0);
  if (world.policies.over_sampling) admission.start_rounds([this](bool has_begun) { change_round(has_begun); });
}

void Worker::follow_course(std::int64_t steps_done) {
  if (workload_.length_course.empty()) return;
  const double factor = workload_.length_course.at(static_cast<double>(steps_done));
  for (std::size_t index = 0; index < world_.data_sets.size(); ++index) {
    Distribution& lengths = world_.data_sets[index].completion_tokens;
    lengths = workload_.data_sets.empty() ? workload_.completion_tokens : workload_.data_sets[index].completion_tokens;
    lengths.stretch(factor);
    world_.charge_scan(std::ssize(lengths.values));
  }
}

void Worker::start() {
  started_ = true;
  if (Observer* observer = world_.options.observer) observer->on_generation_start(world_.clock.now_s());
  request_service();
}

void Worker::wake() {
  if (!started_ || poll_timer_.is_set() || held_ != nullptr) return;
  if (shut_gate() != Gate::open) return;
  const Time period = world_.in_flight.value() > 0 ? from_seconds(client_.poll_s) : 0;
  poll_timer_.set(world_.clock.next_poll(serviced_at_, period), Priority::worker);
}

void Worker::scorer_has_room() {
  if (held_ == nullptr || poll_timer_.is_set() || !scorer_.has_room()) return;
  poll_timer_.set(world_.clock.next_poll(held_->complete_at, from_seconds(client_.poll_s)), Priority::worker);
}

void Worker::request_service() {
  if (std::exchange(service_requested_, true)) return;
  loop_.post(client_.passes.collect, [this] { service(); });
}

void Worker::service() {
  serviced_at_ = world_.clock.now();
  // A group that is held waits for its own poll, however many rollouts end meanwhile.
  bool free = awaited_calls_ == 0 && (held_ == nullptr || (!poll_timer_.is_set() && hand_over()));
  while (free && !ended_.empty()) {
    const Ended ended = ended_.pop_front();
    collect(*ended.rollout, ended.at);
    free = held_ == nullptr || hand_over();
  }
  if (free) {
    refill();
  } else if (held_ != nullptr) {
    note_gate(Gate::backpressure);
  }
  if (waiting_.has_unrewarded() && awaited_calls_ == 0) await_rewards();
  service_requested_ = false;
  if (free && !ended_.empty()) request_service();
}

bool Worker::hand_over() {
  if (!scorer_.has_room()) return false;
  scorer_.submit(*std::exchange(held_, nullptr));
  return true;
}

void Worker::collect(Rollout& rollout, Time ended_at) {
  Group& group = *std::exchange(rollout.group, nullptr);
  auto stamp = static_cast<double>(world_.policies.staleness.stamp == Staleness::Stamp::group_start ? group.stamp
                                                                                                    : rollout.stamp);
  if (rollout.earlier_tokens > 0 && rollout.completion_tokens > 0) {
    stamp -= static_cast<double>(rollout.earlier_tokens) / static_cast<double>(rollout.completion_tokens);
  }
  const double duration_s = to_seconds(ended_at - rollout.started_at);
  // Filled in place: copying a value whose fields were just written one by one stalls the processor.
  Sample& sample = group.samples.emplace_back();
  sample.group = group.index;
  sample.stamp = stamp;
  sample.duration_s = static_cast<float>(duration_s);
  sample.prompt_tokens = static_cast<std::int32_t>(group.prompt.tokens);
  sample.completion_tokens = static_cast<std::int32_t>(rollout.completion_tokens);
  sample.total_tokens = static_cast<std::int32_t>(rollout.context_tokens);
  sample.clipped = rollout.clipped;
  sample.failed = rollout.failed;
  sample.data_set = static_cast<std::uint8_t>(group.data_set);
  world_.add(Count::finished_samples, 1);
  world_.add(Count::finished_tokens, rollout.completion_tokens);
  world_.totals[Count::rollout_s] += duration_s;
  if (world_.steady) world_.result.generated_lengths.add(sample.completion_tokens);
  if (Observer* observer = world_.options.observer) {
    observer->on_rollout({sample, rollout.slot, to_seconds(rollout.started_at), to_seconds(ended_at)});
  }
  world_.in_flight.add(-1, world_.clock.now());
  if (!group.cancelled) admission_.rollout_completed();
  fleet_.unassign(rollout);
  rollouts_.release(rollout);

  if (static_cast<std::int64_t>(group.samples.size()) < group.size) return;
  admission_.group_collected();
  if (waiting_.deals_groups()) leave_server(group.prompts[0].first);
  group.complete_at = world_.clock.now();
  if (!group.cancelled) {
    held_ = &group;
    return;
  }
  for (const Sample& member : group.samples) world_.discard_cancelled(member);
  admission_.group_settled(group, false);
  recycle(group);
}

void Worker::refill() {
  Gate gate = Gate::open;
  while (!draining_ && awaited_calls_ == 0) {
    gate = shut_gate();
    if (gate != Gate::open) break;
    if (is_requeued_due()) {
      resume_requeued();
      continue;
    }
    if (launching_ == nullptr) open_group();
    launch();
  }
  note_gate(gate);
  if (admission_.rate_opens_at() > world_.clock.now() && !rate_timer_.is_set())
    rate_timer_.set(admission_.rate_opens_at(), Priority::worker);
  if (admission_.is_ramping() && !ramp_timer_.is_set())
    ramp_timer_.set(world_.clock.now() + from_seconds(world_.policies.slots.ramp->period_s), Priority::worker);
  if (world_.policies.slots.adaptive && world_.model.generation.kv_cache_tokens && generating_ > 0 &&
      !adapt_timer_.is_set()) {
    adapt_timer_.set(world_.clock.next_poll(0, from_seconds(world_.policies.slots.adaptive->period_s)),
                     Priority::worker);
  }
}

void Worker::note_gate(Gate gate) {
  if (gate == gate_) return;
  if (gate_ != Gate::open) world_.totals[static_cast<Count>(gate_)] += to_seconds(world_.clock.now() - gate_since_);
  gate_ = gate;
  gate_since_ = world_.clock.now();
}

void Worker::open_group() {
  Group& group = groups_.acquire();
  group.index = groups_opened_++;
  group.stamp = world_.version;
  if (world_.scale > 1) {
    world_.group_lives.open(world_.version,
                            world_.totals[Count::started_samples] + static_cast<double>(workload_.group_size) / 2);
  }
  Random random = prompts_.derive(static_cast<std::uint64_t>(group.index));
  group.data_set = world_.source->data_set(group.index);
  group.prompt = world_.source->prompt(group.index, random);
  group.prompt.tokens = std::max<std::int64_t>(1, group.prompt.tokens);
  group.member_seeds = random.seeds();
  group.cap_tokens = world_.data_sets[group.data_set].completion_tokens.max;
  group.most_context_tokens = client_.response_cap
                                  ? std::min(context_limit_, group.prompt.tokens + client_.response_cap->tokens)
                                  : context_limit_;
  group.launched = 0;
  group.size = workload_.group_size;
  group.cancelled = false;
  group.samples.clear();
  group.samples.reserve(static_cast<std::size_t>(group.size));
  group.prompts.clear();
  group.prompts.reserve(static_cast<std::size_t>(group.size));
  if (group.prompt.tokens >= context_limit_) {
    throw Stuck(Stuck::Cause::prompt_too_long, "a prompt of " + std::to_string(group.prompt.tokens) +
                                                   " tokens does not fit the servers' limit of " +
                                                   std::to_string(context_limit_));
  }
  admission_.group_opened(group);
  launching_ = &group;
}

void Worker::launch() {
  Group& group = *launching_;
  Rollout& rollout = rollouts_.acquire();
  if (rollout.slot == 0) rollout.slot = static_cast<std::int32_t>(rollouts_.all().size());
  rollout.group = &group;
  rollout.key = {Random(group.member_seeds()), static_cast<std::int32_t>(group.launched)};
  rollout.started_at = world_.clock.now();
  if (++group.launched == group.size) launching_ = nullptr;

  world_.charge();
  ++generating_;
  ++world_.held_samples;
  world_.add(Count::started_samples, 1);
  world_.in_flight.add(1, world_.clock.now());
  admission_.rollout_launched();
  fleet_.assign(rollout);
  begin_attempt(rollout);
  if (!waiting_.deals_groups() || waiting_.enter_server(rollout)) take_environment(rollout);
}

void Worker::resume_requeued() {
  ++generating_;
  world_.in_flight.add(1, world_.clock.now());
  const Waiter waiter{&waiting_.next_requeued(), Next::resume};
  if (waiting_.take_environment(waiter)) go_on(waiter);
}

void Worker::leave_server(std::size_t server) {
  for (Rollout* rollout : waiting_.leave_server(server)) take_environment(*rollout);
}

bool Worker::drain(std::function<void()> on_drained) {
  draining_ = true;
  if (generating_ > 0) on_drained_ = std::move(on_drained);
  return generating_ > 0;
}

void Worker::stop_draining() {
  draining_ = false;
  wake();
}

void Worker::cut_requests() {
  fleet_.catch_up();
  world_.charge_scan(std::ssize(rollouts_.all()), Pass::visit);
  for (Rollout& rollout : rollouts_.all()) {
    if (rollout.group == nullptr || rollout.place == Rollout::Place::client) continue;
    const std::int64_t turn_tokens = fleet_.tokens_so_far(rollout) - rollout.completion_tokens;
    fleet_.abort(rollout);
    rollout.final_context = rollout.context_tokens + turn_tokens;
    rollout.calls_left = 0;
    rollout.clipped = true;
    delays_.after(0, [this, &rollout] { turn_ended(rollout); });
  }
}

void Worker::new_version() {
  const Staleness& policy = world_.policies.staleness;
  if (policy.stamp != Staleness::Stamp::token && policy.rule != Staleness::Rule::cancel) return;
  fleet_.catch_up();
  world_.charge_scan(std::ssize(rollouts_.all()), Pass::visit);
  for (Rollout& rollout : rollouts_.all()) {
    if (rollout.group == nullptr) continue;
    if (policy.stamp == Staleness::Stamp::token) {
      rollout.stamp = world_.version;
      const std::int64_t tokens = fleet_.tokens_so_far(rollout);
      rollout.earlier_tokens += tokens;
      rollout.earlier_turn_tokens += tokens - rollout.completion_tokens;
    }
    if (policy.rule == Staleness::Rule::cancel && world_.version - rollout.group->stamp > policy.limit)
      cancel(*rollout.group);
    if (rollout.group->cancelled) abort(rollout);
  }
}

void Worker::cancel(Group& group) {
  group.cancelled = true;
  if (&group != launching_) return;
  // A group is settled when its last member is collected, so one must still be to come.
  group.size = std::max(group.launched, std::ssize(group.samples) + 1);
  if (group.size == group.launched) launching_ = nullptr;
}

void Worker::requeue_requests() {
  fleet_.catch_up();
  world_.charge_scan(std::ssize(rollouts_.all()), Pass::visit);
  std::vector<Rollout*> running;
  for (Rollout& rollout : rollouts_.all()) {
    if (rollout.place == Rollout::Place::server) running.push_back(&rollout);
  }
  std::ranges::sort(running, {}, [](const Rollout* one) { return std::pair(one->group->index, one->slot); });
  for (Rollout* rollout : running) {
    fleet_.set_aside(*rollout);
    waiting_.requeue(*rollout, groups_opened_ + admission_.pooled_groups());
    waiting_.leave_turns();
    return_environment();
  }
  generating_ -= std::ssize(running);
  world_.in_flight.add(-std::ssize(running), world_.clock.now());
  request_service();
}

void Worker::change_round(bool has_begun) {
  if (world_.policies.over_sampling->resumes) return has_begun ? fleet_.unpark() : fleet_.park();
  if (has_begun) return;
  // Also those that are being scored. The mark does nothing to a group that is already past that.
  for (Group& group : groups_.all()) cancel(group);
  fleet_.catch_up();
  world_.charge_scan(std::ssize(rollouts_.all()), Pass::visit);
  for (Rollout& rollout : rollouts_.all()) {
    if (rollout.group != nullptr) abort(rollout);
  }
}

void Worker::abort(Rollout& rollout) {
  if (rollout.place == Rollout::Place::client) return;
  rollout.completion_tokens = fleet_.tokens_so_far(rollout);
  fleet_.abort(rollout);
  // Later, because collecting would start rollouts in the pool that the caller is walking.
  delays_.after(0, [this, &rollout] { end_turns(rollout); });
}

void Worker::cancel_youngest(std::int64_t rollouts) {
  world_.charge_scan(std::ssize(rollouts_.all()), Pass::visit);
  std::vector<Rollout*> live;
  for (Rollout& rollout : rollouts_.all()) {
    if (rollout.group != nullptr) live.push_back(&rollout);
  }
  std::ranges::sort(live, std::greater(), [](const Rollout* one) { return std::pair(one->group->index, one->slot); });
  for (Rollout* rollout : live) {
    if (rollouts-- > 0) cancel(*rollout->group);
    if (rollout->group->cancelled) abort(*rollout);
  }
}

void Worker::adapt() {
  fleet_.catch_up();
  const std::int64_t excess = admission_.adapt(fleet_.server_load());
  if (excess > 0) cancel_youngest(excess);
  wake();
  if (generating_ > 0) {
    adapt_timer_.set(world_.clock.now() + from_seconds(world_.policies.slots.adaptive->period_s), Priority::worker);
  }
}

void Worker::catch_up() {
  fleet_.catch_up();
  world_.totals[Count::environment_wait_s] += waiting_.take_environment_wait_s();
  const Gate gate = gate_;
  note_gate(Gate::open);
  note_gate(gate);
}

}  // namespace grposim::detail
