// Takes one rollout through its reset, turns, tool calls and reward, to its end or its failure.
#include <algorithm>
#include <string>

#include "worker.hpp"

namespace grposim::detail {

void Worker::begin_attempt(Rollout& rollout) {
  const Group& group = *rollout.group;
  rollout.cached = {};
  rollout.timeouts = 0;
  rollout.clipped = false;
  rollout.stamp = world_.version;
  rollout.context_tokens = group.prompt.tokens;
  rollout.completion_tokens = 0;
  rollout.earlier_tokens = 0;
  const Attempt attempt = world_.source->attempt(group, rollout.key);
  rollout.calls_left = static_cast<std::int32_t>(attempt.tool_calls);
  rollout.failed = attempt.fails;
}

void Worker::take_environment(Rollout& rollout) {
  if (waiting_.take_environment({&rollout, Next::reset})) reset(rollout);
}

void Worker::return_environment() {
  const Waiter waiter = waiting_.return_environment();
  // Later, or a queue of cancelled rollouts would end inside one another.
  if (waiter.rollout != nullptr) delays_.after(0, [this, waiter] { loop_.post(1, [this, waiter] { go_on(waiter); }); });
}

void Worker::go_on(Waiter waiter) {
  switch (waiter.next) {
    case Next::reset:
      return reset(*waiter.rollout);
    case Next::resume:
      return fleet_.take_back(*waiter.rollout);
    case Next::send_turn:
      return send_turn(*waiter.rollout);
    case Next::call_tool:
      return call_tool(*waiter.rollout);
  }
}

void Worker::reset(Rollout& rollout) {
  if (!has_resets_) return call(rollout, client_.reset, 0);
  const double reset_s = world_.source->reset_s(*rollout.group, rollout.key);
  world_.totals[Count::tool_s] += reset_s;
  world_.totals[Count::reset_s] += reset_s;
  call(rollout, client_.reset, reset_s);
}

void Worker::call(Rollout& rollout, Client::Call mode, double seconds) {
  const auto next_turn = [this, &rollout] {
    loop_.post(client_.passes.send, [this, &rollout] {
      if (client_.turns_in_lockstep && rollout.completion_tokens > 0) return wait_for_others(rollout, Next::send_turn);
      send_turn(rollout);
    });
  };
  if (seconds == 0) {
    next_turn();
    return;
  }
  switch (mode) {
    case Client::Call::blocking:
      loop_.block(from_seconds(seconds));
      next_turn();
      break;
    case Client::Call::awaited:
      ++awaited_calls_;
      delays_.after(from_seconds(seconds), [this, next_turn] {
        --awaited_calls_;
        next_turn();
        request_service();
      });
      break;
    case Client::Call::concurrent:
      delays_.after(from_seconds(seconds), next_turn);
      break;
  }
}

void Worker::send_turn(Rollout& rollout) {
  const Group& group = *rollout.group;
  std::int64_t room = group.most_context_tokens - rollout.context_tokens;
  if (group.cancelled || room == 0 || rollout.calls_left == Rollout::kNoMoreTurns) return end_attempt(rollout);
  std::int64_t tokens = std::max<std::int64_t>(1, world_.source->completion_tokens(group, rollout.key));
  rollout.clipped = static_cast<double>(tokens) >= group.cap_tokens || tokens > room;
  if (tokens > room) {
    if (group.most_context_tokens == context_limit_) {
      world_.add(Count::context_overflows, 1);
    } else {
      room = std::max(room,
                      std::min(context_limit_, client_.response_cap->overrun_context_tokens) - rollout.context_tokens);
    }
    tokens = std::min(tokens, room);
    rollout.calls_left = 0;
  }
  rollout.earlier_turn_tokens = 0;
  rollout.remaining = tokens;
  rollout.final_context = rollout.context_tokens + tokens;
  fleet_.send(rollout);
}

void Worker::turn_ended(Rollout& rollout) {
  const std::int64_t most_tokens = rollout.group->most_context_tokens;
  const std::int64_t kept_tokens = std::min(rollout.final_context, most_tokens);
  if (kept_tokens < rollout.final_context) {
    // Tokens that are cut off must not age the sample.
    rollout.earlier_tokens -= rollout.earlier_turn_tokens - rollout.earlier_turn_tokens *
                                                                (kept_tokens - rollout.context_tokens) /
                                                                (rollout.final_context - rollout.context_tokens);
  }
  rollout.completion_tokens += kept_tokens - rollout.context_tokens;
  rollout.context_tokens = kept_tokens;
  rollout.timeouts = 0;
  if (rollout.calls_left == 0 || (kept_tokens == most_tokens && most_tokens < context_limit_))
    return end_attempt(rollout);
  if (client_.turns_in_lockstep) return wait_for_others(rollout, Next::call_tool);
  call_tool(rollout);
}

void Worker::call_tool(Rollout& rollout) {
  const Group& group = *rollout.group;
  --rollout.calls_left;
  const ToolCall tool = world_.source->tool_call(group, rollout.key);
  ++rollout.key.turn;
  std::int64_t context_tokens = rollout.context_tokens + tool.result_tokens;
  double seconds = tool.seconds;
  const bool times_out = workload_.tool_timeout_s > 0 && seconds > workload_.tool_timeout_s;
  if (times_out || (context_tokens >= group.most_context_tokens && group.most_context_tokens < context_limit_)) {
    if (times_out) seconds = workload_.tool_timeout_s;
    rollout.failed |= times_out;
    rollout.calls_left = Rollout::kNoMoreTurns;
    context_tokens = rollout.context_tokens;
  } else if (context_tokens >= context_limit_) {
    world_.add(Count::context_overflows, 1);
    context_tokens = context_limit_;
  }
  rollout.context_tokens = context_tokens;
  const double wait_s = tool_limiter_.wait_s(world_.clock.now(), seconds);
  world_.totals[Count::tool_s] += seconds;
  world_.totals[Count::tool_wait_s] += wait_s;
  call(rollout, client_.tools, seconds + wait_s);
}

void Worker::wait_for_others(Rollout& rollout, Next next) {
  waiting_.join_lockstep({&rollout, next});
  if (waiting_.is_lockstep_complete()) release_lockstep();
}

void Worker::release_lockstep() {
  delays_.after(0, [this, waiters = waiting_.leave_lockstep()] {
    loop_.post(1, [this, waiters] {
      for (const Waiter waiter : waiters) go_on(waiter);
    });
  });
}

void Worker::retry(Rollout& rollout) {
  world_.add(Count::timeouts, 1);
  if (++rollout.timeouts >= client_.timeout->attempts) {
    throw Stuck(Stuck::Cause::timeout, "a request timed out " + std::to_string(rollout.timeouts) +
                                           " times in a row, which ends the rollout worker");
  }
  // The lost turn's tokens must not age the sample.
  rollout.earlier_tokens -= std::exchange(rollout.earlier_turn_tokens, 0);
  rollout.cached.tokens = std::min(rollout.cached.tokens, rollout.context_tokens - rollout.group->prompt.tokens);
  delays_.after(from_seconds(client_.timeout->retry_s),
                [this, &rollout] { call(rollout, Client::Call::concurrent, 0); });
}

void Worker::end_attempt(Rollout& rollout) {
  if (rollout.failed && !rollout.group->cancelled) return fail(rollout);
  failures_in_a_row_ = 0;
  end_turns(rollout);
}

void Worker::fail(Rollout& rollout) {
  constexpr std::int64_t kMaxFailuresInARow = 20'000;
  world_.add(Count::failures, 1);
  if (client_.on_failure == Client::Failure::keep) return end_turns(rollout);
  if (client_.on_failure == Client::Failure::stop) {
    throw Stuck(Stuck::Cause::rollout_failed, "a rollout failed, and this framework stops when one does");
  }
  if (++failures_in_a_row_ > kMaxFailuresInARow) {
    throw Stuck(Stuck::Cause::rollout_failed, "every rollout fails, so nothing reaches the trainer");
  }
  if (client_.on_failure != Client::Failure::retry) return end_turns(rollout);
  const Sample lost{.completion_tokens = static_cast<std::int32_t>(rollout.completion_tokens),
                    .data_set = static_cast<std::uint8_t>(rollout.group->data_set)};
  world_.discard(lost, Count::failed_samples, Count::failed_tokens);
  world_.add(Count::started_samples, 1);
  ++world_.held_samples;
  ++rollout.key.attempt;
  rollout.key.turn = 0;
  begin_attempt(rollout);
  reset(rollout);
}

void Worker::end_turns(Rollout& rollout) {
  waiting_.leave_turns();
  if (world_.rollouts_compute_rewards && !rollout.group->cancelled &&
      (!rollout.failed || client_.on_failure == Client::Failure::keep)) {
    return compute_reward(rollout);
  }
  finish(rollout);
}

void Worker::compute_reward(Rollout& rollout) {
  if (waiting_.is_lockstep_complete()) release_lockstep();
  const Time now = world_.clock.now();
  switch (client_.reset) {
    case Client::Call::blocking:
      loop_.block(book_reward(rollout, now) - now);
      loop_.post(1, [this, &rollout] { finish(rollout); });
      break;
    case Client::Call::awaited:
      waiting_.wait_for_reward(rollout);
      request_service();
      break;
    case Client::Call::concurrent:
      delays_.after(book_reward(rollout, now) - now, [this, &rollout] { finish(rollout); });
      break;
  }
}

void Worker::await_rewards() {
  // The worker goes through those that have ended by now, one by one, and refills the slots before it looks for more.
  const Time now = world_.clock.now();
  Time ready_at = now;
  for (Rollout* rollout : waiting_.take_unrewarded()) {
    ++awaited_calls_;
    ready_at = book_reward(*rollout, ready_at);
    delays_.after(ready_at - now, [this, rollout] {
      --awaited_calls_;
      finish(*rollout);
    });
  }
}

Time Worker::book_reward(Rollout& rollout, Time start) {
  const double reward_s = world_.source->reward_s(*rollout.group, rollout.key);
  const double wait_s = world_.judge.wait_s(start, reward_s);
  world_.totals[Count::scoring_s] += reward_s;
  world_.totals[Count::judge_wait_s] += wait_s;
  return std::min(kNever, start + from_seconds(reward_s + wait_s));
}

void Worker::finish(Rollout& rollout) {
  ended_.push_back({&rollout, world_.clock.now()});
  if (world_.scale > 1)
    world_.group_lives.end_rollout(rollout.group->index, world_.totals[Count::started_samples], fleet_.server_load());
  if (--generating_ == 0 && on_drained_) std::exchange(on_drained_, nullptr)();
  return_environment();
  if (waiting_.is_lockstep_complete()) release_lockstep();
  request_service();
}

}  // namespace grposim::detail
