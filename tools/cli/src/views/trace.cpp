// A trace in the Chrome format, which Perfetto opens.
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <map>
#include <set>

#include "views/parts.hpp"
#include "views/views.hpp"

namespace grposim {
namespace {

using answers::Trace;

/// The format's processes.
enum TraceProcess { kTrainer = 1, kQueue, kScoring, kRollouts, kRecorded };

/// A process and one of its threads.
using Track = std::pair<int, std::int64_t>;

std::int64_t microseconds(double time_s) { return std::llround(time_s * 1e6); }

/// Spreads spans that overlap over as few threads as will hold them.
class Lanes {
 public:
  std::int64_t take(const Trace::Span& span) {
    std::int64_t lane = std::ssize(free_from_us_) + 1;
    if (!free_from_us_.empty() && free_from_us_.begin()->first <= microseconds(span.start_s))
      lane = free_from_us_.extract(free_from_us_.begin()).mapped();
    free_from_us_.emplace(microseconds(span.end_s), lane);
    return lane;
  }

 private:
  std::multimap<std::int64_t, std::int64_t> free_from_us_;
};

class TraceEvents {
 public:
  void slice(const Track& track, const char* category, const std::string& name, const Trace::Span& span,
             const std::string& arguments = "") {
    tracks_.insert(track);
    const std::int64_t start_us = microseconds(span.start_s);
    add(R"("ph":"X","cat":"{}","name":"{}","pid":{},"tid":{},"ts":{},"dur":{},"args":{{{}}})", category, name,
        track.first, track.second, start_us, microseconds(span.end_s) - start_us, arguments);
  }

  void drop(const Trace::Drop& drop) {
    static constexpr std::array kReasons = {"", "stale", "too long", "queue full"};
    tracks_.insert({kQueue, 1});
    add(R"("ph":"i","s":"t","cat":"drop","name":"dropped: {}","pid":{},"tid":1,"ts":{},)"
        R"("args":{{"group":{},"staleness":{},"completion_tokens":{}}})",
        kReasons.at(static_cast<std::size_t>(drop.fate)), int{kQueue}, microseconds(drop.time_s), drop.sample.group,
        drop.staleness, drop.sample.completion_tokens);
  }

  void counter(const char* name, const char* unit, std::span<const Trace::Level> levels) {
    for (std::size_t i = 0; i < levels.size(); ++i) {
      const std::int64_t time_us = microseconds(levels[i].time_s);
      if (i + 1 < levels.size() && microseconds(levels[i + 1].time_s) == time_us) continue;
      add(R"("ph":"C","name":"{}","pid":{},"tid":0,"ts":{},"args":{{"{}":{}}})", name, int{kQueue}, time_us, unit,
          levels[i].count);
    }
  }

  void cut(const std::string& reason, double time_s) {
    add(R"("ph":"i","s":"g","cat":"cut","name":{},"pid":{},"tid":1,"ts":{})",
        answers::json_value("trace cut: " + reason), int{kTrainer}, microseconds(time_s));
  }

  /// Names the tracks, and gives all the events with commas between them.
  std::string finish() {
    for (const Track& track : tracks_) label("thread", track, track_name(track), track.second);
    static constexpr std::array kNames = {"Trainer", "Queue and servers", "Scoring", "Rollouts", "Recorded requests"};
    for (int process = kTrainer; process <= (tracks_.contains({kRecorded, 1}) ? kRecorded : kRollouts); ++process)
      label("process", {process, 0}, kNames.at(static_cast<std::size_t>(process - 1)), process);
    return std::move(text_);
  }

 private:
  template <typename... Arguments>
  void add(fmt::format_string<Arguments...> members, Arguments&&... arguments) {
    text_ += (text_.empty() ? "{" : ",\n{") + fmt::format(members, std::forward<Arguments>(arguments)...) + "}";
  }

  static std::string track_name(const Track& track) {
    if (track.first == kTrainer) return track.second == 1 ? "steps" : "phases";
    if (track.first == kQueue) return "drops";
    return fmt::format("{} {}", track.first == kScoring ? "scorer" : "slot", track.second);
  }

  void label(const char* kind, const Track& track, const std::string& name, std::int64_t order) {
    add(R"("ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":"{}"}})", kind, track.first, track.second, name);
    add(R"("ph":"M","name":"{}_sort_index","pid":{},"tid":{},"args":{{"sort_index":{}}})", kind, track.first,
        track.second, order);
  }

  std::string text_;
  std::set<Track> tracks_;
};

}  // namespace

std::string render_trace(const Trace& trace) {
  TraceEvents events;
  for (std::size_t step = 0; step < trace.steps.size(); ++step)
    events.slice({kTrainer, 1}, "step", fmt::format("step {}", step + 1), trace.steps[step]);
  for (const Trace::TrainerPhase& span : trace.phases)
    events.slice({kTrainer, 2}, "phase", views::phase_words(span.phase), span);
  // Viewers colour slices by name, so all that belongs to a group looks alike.
  const auto group = [](auto number) { return fmt::format("group {}", number); };
  for (const Trace::Rollout& rollout : trace.rollouts) {
    const Sample& sample = rollout.sample;
    events.slice({kRollouts, rollout.slot}, "rollout", group(sample.group), rollout,
                 fmt::format(R"("prompt_tokens":{},"completion_tokens":{},"clipped":{})", sample.prompt_tokens,
                             sample.completion_tokens, sample.clipped));
  }
  Lanes scorers;
  for (const ScoringEvent& scoring : trace.scorings) {
    const Trace::Span span{scoring.start_s, scoring.end_s};
    events.slice({kScoring, scorers.take(span)}, "scoring", group(scoring.group), span,
                 fmt::format(R"("filtered":{})", scoring.filtered));
  }
  Lanes slots;
  for (const Trace::Request& request : trace.requests) {
    events.slice({kRecorded, slots.take(request)}, "recorded", group(request.group), request,
                 fmt::format(R"("completion_tokens":{},"line":{})", request.completion_tokens, request.line));
  }
  for (const Trace::Drop& drop : trace.drops) events.drop(drop);
  events.counter("queue", "samples", trace.queue_samples);
  events.counter("in flight", "rollouts", trace.in_flight);
  events.counter("KV cache", "tokens", trace.kv_tokens);
  if (trace.cut) events.cut(*trace.cut, trace.end_s);
  return fmt::format(
      "{{\"traceEvents\":[\n{}\n],\"displayTimeUnit\":\"ms\",\"otherData\":{{\"steps\":{},\"cut\":{}}}}}\n",
      events.finish(), trace.steps.size(), trace.cut ? answers::json_value(*trace.cut) : "null");
}

}  // namespace grposim
