// The answers of replay.
#pragma once

#include "answers/recorded.hpp"
#include "answers/run.hpp"
#include "grposim/replay/replay.hpp"

namespace grposim::answers {

struct Metric {
  std::vector<std::int64_t> steps;
  std::vector<double> recorded, simulated, low, high;
  double simulated_mean = 0;
  double error = 0;
};

void list(auto& json, Metric& item) { GRPOSIM_KEYS(steps, recorded, simulated, low, high, simulated_mean, error); }

/// Of a run whose log ends before it does.
struct Left {
  std::int64_t steps = 0;
  Interval wall_time_s;
  Bill bill;
};

void list(auto& json, Left& item) {
  GRPOSIM_KEYS(steps, wall_time_s);
  list(json, item.bill);
}

void list(auto& json, HeldStep& item) {
  GRPOSIM_KEYS(step, seconds, where);
  GRPOSIM_KEYS_OR_NULL(group);
  GRPOSIM_KEYS(completion_tokens, tool_s, others);
}

void list(auto& json, TailLimit& item) { GRPOSIM_KEYS(kind, limit, cut_count, cut_share, saved_s, saved_share); }

void list(auto& json, RecordedAndSimulated& item) { GRPOSIM_KEYS(recorded, simulated); }

void list(auto& json, Timeline& item) {
  GRPOSIM_KEYS(time_s, recorded_in_flight, simulated_in_flight, recorded_ended, simulated_ended);
}

void list(auto& json, RolloutReview& item) {
  GRPOSIM_KEYS(steps, has_estimated_lengths, held_steps, held_step_count, held_s, limits, median_rollout_s,
               p99_rollout_s, drop_fraction, staleness_steps, timeline);
}

struct ReplayAnswer : RunAnswer {
  static constexpr const char* kCommand = "replay";

  Recorded recorded;
  Named<Metric> metrics;
  std::optional<Left> left;
  std::optional<RolloutReview> rollouts;
  std::optional<Point> what_if_point;
  std::optional<Costs> what_if_assumes;
  std::optional<Point> planned_point;  ///< What changes are compared with, if the log ends before the run does.
};

void list(auto& json, ReplayAnswer& item) {
  GRPOSIM_KEYS(recorded);
  list(json, static_cast<RunAnswer&>(item));
  GRPOSIM_KEYS(metrics, left, rollouts);
  if (item.what_if_point) json.derived("what_if", item.what_if_point->summary);
  GRPOSIM_KEYS(what_if_point, what_if_assumes, planned_point);
}

/// For a log with no clock.
struct WorkloadAnswer : Head {
  static constexpr const char* kCommand = "replay";

  Recorded recorded;
  Costs costs;
};

void list(auto& json, WorkloadAnswer& item) {
  GRPOSIM_KEYS(recorded, costs);
  json.derived("summary", nullptr);
  json.derived("bottleneck", nullptr);
  json.derived("metrics", Named<Metric>());
}

}  // namespace grposim::answers
