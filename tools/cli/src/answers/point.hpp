// A prediction in brief: a point of a sweep, or the core of any other answer about one configuration.
#pragma once

#include <map>
#include <span>

#include "answers/head.hpp"
#include "grposim/scenarios/renting.hpp"

namespace grposim::answers {

/// What a call says of all its points.
struct Terms {
  Prices prices;
  bool from_logs = false;
  bool offers_kinds = false;    ///< So the run's own kind of GPU may be none of those with a price.
  std::int64_t steps_done = 0;  ///< Of a run whose log ends before it does.
};

/// An interval for each row of `figures()`. All are NaN at first.
struct Figures {
  Figures();

  Summary value;
  Summary low;
  Summary high;

  Interval operator[](double Summary::* figure) const { return {value.*figure, low.*figure, high.*figure}; }
  void set(double Summary::* figure, const Interval& interval);
};

void list(auto& json, Figures& item) {
  for (const Figure& figure : figures()) {
    Interval interval = item[figure.member];
    json.key(figure.key, interval);
    item.set(figure.member, interval);
  }
}

struct Change {
  std::string key;
  Value value;
  bool is_option = false;  ///< Of the framework's configuration, as against the launcher or the hardware.
  std::string paste;
  std::string short_key;     ///< Which --set takes too.
  bool is_layout = false;    ///< It follows from how many GPUs each side has.
  bool sizes_batch = false;  ///< It is a factor of the samples in a step.
  Value was;                 ///< In the base, where there is one.
};

void list(auto& json, Change& item) {
  GRPOSIM_KEYS(key, value, is_option, paste, short_key, is_layout, sizes_batch, was);
}

using Changes = std::vector<Change>;

Changes changes_of(const Scenario& scenario, std::span<const std::pair<std::string, Value>> differences);

struct Bill {
  Interval gpu_hours = kUnknown;
  std::optional<Interval> price;
  std::optional<double> price_per_gpu_hour;
};

void list(auto& json, Bill& item) { GRPOSIM_KEYS(gpu_hours, price, price_per_gpu_hour); }

Bill bill_of(const Interval& wall_time_s, const Fleet& fleet, const Terms& terms);

/// Over the steps that are left.
struct Saving {
  double wall_time_s = 0;
  double gpu_hours = 0;
  std::optional<double> price;
};

void list(auto& json, Saving& item) { GRPOSIM_KEYS(wall_time_s, gpu_hours, price); }

Saving saving_of(const Prediction& base, double wall_time_s, const Fleet& fleet, const Terms& terms);

struct FleetPart {
  std::int64_t replicas = 0;
  std::int64_t of = 0;
};

void list(auto& json, FleetPart& item) { GRPOSIM_KEYS(replicas, of); }

void list(auto& json, RunChange& item) { GRPOSIM_KEYS(resizes, changes_stack, has_unsimulated, size); }

void list(auto& json, Doubt& item) { GRPOSIM_KEYS(key, share); }

using ByStage = std::map<Stage, double>;

ByStage by_stage(const std::array<double, kStageCount>& numbers);

struct Point {
  std::string name;
  std::string framework;
  std::string framework_version;
  std::map<std::string, Value> config;
  std::optional<Changes> changes;  ///< From the base, where there is one.
  std::optional<std::size_t> index;
  // In a tuning.
  std::optional<bool> within_limits;
  std::optional<bool> is_current;
  std::optional<bool> off_axis;
  std::optional<Changes> tuned;  ///< In a comparison: what the search set.
  // Among plans to rent.
  std::optional<std::string> gpu;
  std::optional<double> deadline_odds;
  std::optional<double> budget_odds;

  std::optional<Failure> failure;  ///< With one, nothing below is known.
  Figures summary;
  Stage bottleneck = Stage::generation;
  ByStage bottleneck_odds;
  std::optional<Stage> rival_bottleneck;  ///< Where the cost sets do not agree on one.
  std::optional<Stage> stage_to_measure;  ///< That would settle it, for a calibrated run.
  bool calibrated = false;
  bool from_logs = false;
  std::string limit;
  std::size_t repeats = 0;
  std::optional<FleetPart> part_simulated;
  std::optional<Doubt> doubt;
  double error_sigma = 0;
  std::optional<RunChange> from_logged_run;
  std::optional<std::vector<std::string>> cannot_tell;  ///< The changed keys that are not simulated.
  std::optional<Interval> gain;
  std::optional<double> gain_odds;
  std::optional<Saving> saves;
  std::int64_t steps = 0;
  std::optional<std::int64_t> steps_left;
  std::optional<bool> fits;  ///< In the training GPUs' memory, where that can be counted.
  Gpus gpus;
  Bill bill;
  Warnings warnings;

  /// Nothing for a key that is not in `config`.
  Value setting(const std::string& key) const { return config.contains(key) ? config.at(key) : Value(); }
  double throughput() const { return summary.value.tokens_per_second; }
};

/// The key under which a failure of this kind stands.
inline const char* key_for(Failure::Kind kind) { return kind == Failure::Kind::refused ? "refusal" : "failure"; }

void list(auto& json, Point& item) {
  GRPOSIM_KEYS(name, framework, framework_version, config, changes, index, within_limits, is_current, off_axis, tuned,
               gpu, deadline_odds, budget_odds);
  for (const Failure::Kind kind : {Failure::Kind::would_fail, Failure::Kind::refused}) {
    std::optional<std::string> text;
    if (item.failure && item.failure->kind == kind) text = item.failure->text;
    json.key(key_for(kind), text);
    if (text) item.failure = Failure{kind, *text};
  }
  if (item.failure) {
    json.derived("summary", nullptr);
    json.derived("bottleneck", nullptr);
    return;
  }
  GRPOSIM_KEYS(summary, bottleneck, bottleneck_odds, rival_bottleneck, stage_to_measure, calibrated, from_logs, limit,
               repeats, part_simulated, doubt, error_sigma, from_logged_run, cannot_tell);
  if (item.cannot_tell) {
    GRPOSIM_KEYS_OR_NULL(gain, gain_odds, saves);
  } else {
    GRPOSIM_KEYS(gain, gain_odds, saves);
  }
  GRPOSIM_KEYS(steps, steps_left, fits, gpus);
  list(json, item.bill);
  list(json, item.warnings);
}

/// Its changes and its gain are against `base`, which may be null.
Point point_of(const Prediction& prediction, const Prediction* base, const Terms& terms);

/// The same for a plan to rent, with its kind of GPU and its odds.
Point point_of(const Rental& rental, const Prediction* base, const Terms& terms);

}  // namespace grposim::answers
