// Watches one simulation, and keeps its events up to a limit.
#include "commands/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "grposim/scenarios/predict.hpp"
#include "grposim/scenarios/rollouts.hpp"

namespace grposim {
namespace {

using answers::Trace;

/// About 20 MB when written, which Perfetto opens in seconds.
constexpr std::size_t kMostTraceEvents = 150'000;

class TraceKeeper : public Observer {
 public:
  explicit TraceKeeper(Trace& trace) : trace_(trace) {}

  /// Set once the trace is full, to end the simulation.
  const std::atomic<bool>& full() const { return full_; }
  double generation_start_s() const { return generation_start_s_; }

  void on_generation_start(double time_s) override { generation_start_s_ = time_s; }

  void on_phase(Phase phase, double start_s, double end_s) override {
    if (admit(end_s)) trace_.phases.push_back({{start_s, end_s}, phase});
  }

  void on_step(std::int64_t /*step*/, const Levels& levels) override {
    std::vector<Trace::Span>& steps = trace_.steps;
    if (admit(levels.time_s)) steps.push_back({steps.empty() ? 0 : steps.back().end_s, levels.time_s});
    on_fetched(levels);
  }

  void on_rollout(const RolloutEvent& event) override {
    if (admit(event.end_s)) trace_.rollouts.push_back({{event.start_s, event.end_s}, event.slot, event.sample});
  }

  void on_scored(const ScoringEvent& event, const Levels& levels) override {
    if (admit(event.end_s)) trace_.scorings.push_back(event);
    on_fetched(levels);
  }

  void on_take(const TakeEvent& event) override {
    note(trace_.queue_samples, event.time_s, event.queue_samples);
    if (event.fate != TakeEvent::Fate::accepted && admit(event.time_s))
      trace_.drops.push_back({event.time_s, event.fate, event.staleness, event.sample});
  }

  void on_fetched(const Levels& levels) override {
    note(trace_.queue_samples, levels.time_s, levels.queue_samples);
    note(trace_.in_flight, levels.time_s, levels.in_flight);
    note(trace_.kv_tokens, levels.time_s, levels.kv_tokens);
  }

 private:
  bool admit(double time_s) {
    if (event_count_ == kMostTraceEvents) full_ = true;
    if (full_) return false;
    ++event_count_;
    trace_.end_s = std::max(trace_.end_s, time_s);
    return true;
  }

  void note(std::vector<Trace::Level>& levels, double time_s, std::int64_t count) {
    if (full_ || (!levels.empty() && levels.back().count == count)) return;
    if (!levels.empty() && levels.back().time_s == time_s) {
      levels.back().count = count;
    } else if (admit(time_s)) {
      levels.push_back({time_s, count});
    }
  }

  Trace& trace_;
  std::size_t event_count_ = 0;
  std::atomic<bool> full_ = false;
  double generation_start_s_ = 0;
};

/// The first is moved to `start_s`, and those that would then start after `end_s` are left out.
std::vector<Trace::Request> recorded_requests(const Rollouts& rollouts, double start_s, double end_s) {
  std::vector<Trace::Request> requests;
  for (std::size_t place = 0; place < rollouts.groups.size() && requests.size() < kMostTraceEvents; ++place) {
    const RecordedGroup& group = rollouts.groups[place];
    for (std::size_t member = 0; member < group.size; ++member) {
      for (const std::uint32_t index : rollouts.turns_of(group.first_rollout + member)) {
        const RecordedTurn& turn = rollouts.turns[index];
        if (turn.request_s >= 0)
          requests.push_back({{turn.start_s, turn.start_s + turn.request_s}, place, turn.completion_tokens, turn.line});
      }
    }
  }
  std::ranges::stable_sort(requests, {}, &Trace::Request::start_s);
  const double shift_s = requests.empty() ? 0 : start_s - requests.front().start_s;
  for (Trace::Request& request : requests) {
    request.start_s += shift_s;
    request.end_s += shift_s;
  }
  std::erase_if(requests, [&](const Trace::Request& request) { return request.start_s > end_s; });
  return requests;
}

}  // namespace

Trace trace_of(const Call& call) {
  Trace trace;
  TraceKeeper keeper(trace);
  try {
    simulate(call.traced.value(), {.seed = repeat_seed(call.effort(), 0), .observer = &keeper, .stop = &keeper.full()});
  } catch (const Cancelled&) {
    // Only a full trace stops it, which is said below.
    if (!keeper.full()) throw;
  } catch (const Stuck& stuck) {
    trace.cut = stuck.what();
  }
  if (keeper.full()) trace.cut = fmt::format("it holds its limit of {} events", kMostTraceEvents);
  if (call.traced_beside)
    trace.requests = recorded_requests(*call.traced_beside, keeper.generation_start_s(), trace.end_s);
  return trace;
}

}  // namespace grposim
