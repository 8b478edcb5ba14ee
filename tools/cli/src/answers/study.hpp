// One configuration in depth: a point with its details, and the changes that would help it.
#pragma once

#include "answers/costs.hpp"
#include "answers/counts.hpp"
#include "answers/point.hpp"
#include "grposim/scenarios/agent.hpp"
#include "grposim/scenarios/course.hpp"

namespace grposim::answers {

struct Offer : Advice {
  Changes settings;  ///< `changes`, as their users write them.
  Saving saves;
};

void list(auto& json, Offer& item) {
  json.key("changes", item.settings);
  GRPOSIM_KEYS(trades, gain, gain_odds, saves, staleness_change, staleness_steps_change, drop_fraction, extra_gpus,
               needs);
}

void list(auto& json, AgentUse& item) {
  GRPOSIM_KEYS_OR_NULL(pool);
  GRPOSIM_KEYS(in_use, wait_s, median_rollout_s, p99_rollout_s, smallest_pool);
}

void list(auto& json, CoursePoint& item) {
  GRPOSIM_KEYS(step, mean_tokens, seconds_per_step, drop_fraction, bottleneck);
}

void list(auto& json, Handover& item) { GRPOSIM_KEYS(step, from, to); }

struct Course : Outlook {
  std::optional<double> logged_until_step;
  std::optional<double> continued_fraction;  ///< Of the trend, where much of the run lies past the log's end.
};

void list(auto& json, Course& item) { GRPOSIM_KEYS(points, handovers, logged_until_step, continued_fraction); }

struct Study : Point {
  ByStage gain_if_twice_as_fast;
  std::int64_t steps_simulated = 0;
  TimePerStep time_per_step;
  FlowPerStep flow_per_step;
  Histograms histograms;
  std::optional<Series> series;
  std::optional<std::vector<DataSetShare>> data_sets;
  std::optional<Course> course;
  std::optional<AgentUse> agent;
  Costs costs;
  std::vector<Offer> advice;
};

void list(auto& json, Study& item) {
  list(json, static_cast<Point&>(item));
  if (item.failure) return;
  GRPOSIM_KEYS(gain_if_twice_as_fast, steps_simulated, time_per_step, flow_per_step, histograms);
  GRPOSIM_KEYS_OR_NULL(series);
  GRPOSIM_KEYS(data_sets, course, agent, costs, advice);
}

}  // namespace grposim::answers
