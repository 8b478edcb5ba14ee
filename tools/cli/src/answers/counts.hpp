// What the simulations counted, in the units of an answer: time, samples, histograms and one run step by step.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string_view>

#include "answers/head.hpp"
#include "grposim/scenarios/predict.hpp"

namespace grposim::answers {

inline std::string_view name_of(Phase phase) {
  static constexpr std::array kNames = {"waiting",   "scoring",     "extra_forward", "forward_backward",
                                        "optimizer", "weight_sync", "save",          "evaluation",
                                        "other"};
  static_assert(kNames.size() == kPhaseCount);
  return kNames.at(static_cast<std::size_t>(phase));
}

/// The seconds of one server.
struct ServerTime {
  double decode = 0;
  double prefill = 0;
  double paused = 0;
  double idle = 0;
};

void list(auto& json, ServerTime& item) { GRPOSIM_KEYS(decode, prefill, paused, idle); }

struct TimePerStep {
  std::map<Phase, double> trainer;
  ServerTime servers;
  bool offloads = false;
  bool wakes_engines = false;
  Totals totals;
};

void list(auto& json, TimePerStep& item) {
  GRPOSIM_KEYS(trainer, servers, offloads, wakes_engines);
  json.key("tools_s", item.totals[Count::tool_s]);
  json.key("scoring_s", item.totals[Count::scoring_s]);
  json.key("resets_s", item.totals[Count::reset_s]);
  json.key("environment_wait_s", item.totals[Count::environment_wait_s]);
  json.key("tool_wait_s", item.totals[Count::tool_wait_s]);
  json.key("judge_wait_s", item.totals[Count::judge_wait_s]);
}

TimePerStep time_per_step_of(const Prediction& prediction);

struct Fate {
  double samples = 0;
  double tokens = 0;
};

void list(auto& json, Fate& item) { GRPOSIM_KEYS(samples, tokens); }

struct FlowPerStep {
  Fate trained, stale, oversize, equal_rewards, failed, surplus;
  double failures = 0;
  double prefilled_tokens = 0;
  double preemptions = 0;
  double mean_in_flight = 0;
  double mean_running = 0;
  double mean_generated_length = 0;
  double mean_trained_length = 0;
};

void list(auto& json, FlowPerStep& item) {
  GRPOSIM_KEYS(trained, stale, oversize, equal_rewards, failed, surplus, failures, prefilled_tokens, preemptions,
               mean_in_flight, mean_running, mean_generated_length, mean_trained_length);
}

FlowPerStep flow_per_step_of(const Totals& totals);

struct Shares {
  double bin_width = 1;
  std::vector<double> shares;
};

void list(auto& json, Shares& item) { GRPOSIM_KEYS(bin_width, shares); }

struct Histograms {
  Shares staleness, staleness_steps, generated_lengths, trained_lengths;
};

void list(auto& json, Histograms& item) {
  GRPOSIM_KEYS(staleness, staleness_steps, generated_lengths, trained_lengths);
}

Histograms histograms_of(const Prediction& prediction);

struct Series {
  std::vector<std::int64_t> step;
  std::vector<double> time_s, seconds_per_step, queue_depth, in_flight, staleness, staleness_steps, dropped;
};

void list(auto& json, Series& item) {
  GRPOSIM_KEYS(step, time_s, seconds_per_step, queue_depth, in_flight, staleness, staleness_steps, dropped);
}

/// A long run comes in equal stretches of steps. Each simulated step stands for `pace` of the run's.
Series series_of(std::span<const Totals> all, double pace);

/// The last four are NaN where they would be of no samples.
struct DataSetShare {
  std::string name;
  double share = 0;
  double trained_share = NAN;
  double trained_token_share = NAN;
  double drop_fraction = NAN;
  double mean_trained_length = NAN;
};

void list(auto& json, DataSetShare& item) {
  GRPOSIM_KEYS(name, share, trained_share, trained_token_share, drop_fraction, mean_trained_length);
}

std::vector<DataSetShare> mix_of(const Prediction& prediction);

}  // namespace grposim::answers
