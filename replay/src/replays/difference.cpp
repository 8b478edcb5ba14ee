// Divides the difference between two runs' step times among their recorded figures.
#include "grposim/replay/difference.hpp"

#include <algorithm>
#include <cmath>

#include "dialects/dialect.hpp"
#include "grposim/scenarios/search.hpp"
#include "replays/timers.hpp"

namespace grposim {
namespace {

using logging::Quantity;

/// Each costs a prediction, and a longer list explains nothing.
constexpr std::size_t kMostSimulatedOptions = 8;
constexpr int kOptionRepeats = 12;

/// A run's timers, as seconds in a mean step.
struct Timers {
  logging::Row stages;
  double saves_s = 0;
  double evaluation_s = 0;
};

Timers timers_of(const ComparedRun& run) {
  const logging::Logger logger = reading::logger_for(run.scenario, make_plan(run.scenario));
  double steps = 0;
  for (const RecordedStep& step : run.recording.steps) steps += static_cast<double>(step.span);
  Timers timers{mean_row(rows_after(run.recording, logger, 0))};
  for (const RecordedStep& step : run.recording.steps) {
    timers.saves_s += step.save_s.value_or(0) / steps;
    timers.evaluation_s += step.eval_s.value_or(0) / steps;
  }
  return timers;
}

/// With this weight the logs of a product's factors divide its change exactly, whatever their order.
double logarithmic_mean(double first, double second) {
  if (first <= 0 || second <= 0) return 0;
  return std::abs(second / first - 1) < 1e-9 ? first : (second - first) / std::log(second / first);
}

std::vector<Cause> causes_of(const ComparedRun& first, const ComparedRun& second) {
  using enum Cause::Unit;
  const Recording& one = first.recording;
  const Recording& two = second.recording;
  const bool counts_samples = one.samples_per_step > 0.0 && two.samples_per_step > 0.0;
  Cause lengths{"the completion length", tokens, *one.mean_completion_tokens, *two.mean_completion_tokens};
  Cause batch{"the number of samples", samples, counts_samples ? *one.samples_per_step : 1,
              counts_samples ? *two.samples_per_step : 1};
  std::vector<Cause> stages;
  double first_rest_s = *one.seconds_per_step;
  double second_rest_s = *two.seconds_per_step;
  const auto add = [&](const char* name, double first_s, double second_s, bool follows_tokens) {
    if (first_s == 0 && second_s == 0) return;
    first_rest_s -= first_s;
    second_rest_s -= second_s;
    Cause& stage = stages.emplace_back(Cause{name, seconds_per_step, first_s, second_s, second_s - first_s});
    if (!follows_tokens) return;
    for (Cause* factor : {&lengths, &batch}) {
      const double share_s = logarithmic_mean(first_s, second_s) * std::log(factor->second / factor->first);
      factor->seconds += share_s;
      stage.seconds -= share_s;
    }
    // Without a count of samples there is no count of tokens, and the times stay those of a step.
    if (!counts_samples) return;
    stage.unit = seconds_per_token;
    stage.first /= lengths.first * batch.first;
    stage.second /= lengths.second * batch.second;
  };
  const Timers first_timers = timers_of(first);
  const Timers second_timers = timers_of(second);
  bool times_tokens = false;
  for (const TimedStage& stage : kTimedStages) {
    const auto both_have = [&](Quantity quantity) {
      return first_timers.stages.has(quantity) && second_timers.stages.has(quantity);
    };
    const Quantity quantity = both_have(stage.quantity) ? stage.quantity : stage.narrower;
    if (!both_have(quantity)) continue;
    add(stage.name, first_timers.stages[quantity], second_timers.stages[quantity], stage.follows_tokens);
    times_tokens |= stage.follows_tokens;
  }
  add("saving", first_timers.saves_s, second_timers.saves_s, false);
  add("evaluation", first_timers.evaluation_s, second_timers.evaluation_s, false);
  add(times_tokens ? "the untimed rest" : "generation with training", first_rest_s, second_rest_s, !times_tokens);
  if (counts_samples) stages.insert(stages.begin(), batch);
  stages.insert(stages.begin(), lengths);
  return stages;
}

/// Only what both logs state: an option that one leaves out may have been set all the same.
void list_options(const ComparedRun& first, const ComparedRun& second, RunDifference& difference) {
  const Recording& one = first.recording;
  const Recording& two = second.recording;
  const auto note = [&](const std::string& key, const std::optional<std::string>& before,
                        const std::optional<std::string>& after) {
    if (before && after && *before != *after) difference.options.push_back({key, *before, *after});
  };
  note("framework", one.framework, two.framework);
  note("model", one.model, two.model);
  note("GPU", one.gpu, two.gpu);
  if (one.framework != two.framework) return;
  if (one.oldest_version == one.newest_version && two.oldest_version == two.newest_version) {
    note("framework_version", one.newest_version, two.newest_version);
  }
  const std::string steps_key = make_plan(first.scenario).names.steps;
  for (const auto& [key, option] : one.config) {
    const auto other = two.config.find(key);
    if (other == two.config.end() || other->second.text == option.text || option.guessed || other->second.guessed)
      continue;
    const auto is_named = [prefix = key + "="](const std::string& setting) { return setting.starts_with(prefix); };
    const bool is_simulated = find_option(first.scenario, option_key(key)) != nullptr;
    if (is_simulated && value_of(first.scenario, option_key(key)) == value_of(second.scenario, option_key(key)))
      continue;
    if ((is_simulated && key != steps_key) || std::ranges::any_of(one.unmodelled, is_named) ||
        std::ranges::any_of(two.unmodelled, is_named)) {
      note(key, option.text, other->second.text);
    } else {
      difference.other_options.push_back(key);
    }
  }
}

void simulate_options(const ComparedRun& first, RunDifference& difference, Effort effort) {
  if (first.scenario.clock_error != 0) return;
  std::vector<Scenario> scenarios = {with_run_length(first.scenario, first.recording.steps.back().number)};
  std::vector<ChangedOption*> simulated;
  for (ChangedOption& option : difference.options) {
    if (find_option(first.scenario, option_key(option.key)) == nullptr || simulated.size() == kMostSimulatedOptions)
      continue;
    Scenario changed = scenarios.front();
    try {
      apply_changes(changed, std::array{Assignment{option_key(option.key), option.second, "the second run"}});
      make_plan(changed);
    } catch (const std::runtime_error&) {
      continue;  // It makes sense only together with another change.
    }
    scenarios.push_back(std::move(changed));
    simulated.push_back(&option);
  }
  if (simulated.empty()) return;
  if (effort.repeats == 0) effort.repeats = kOptionRepeats;
  const std::vector<Prediction> points = predict_each(std::move(scenarios), effort, false);
  for (std::size_t index = 0; index < simulated.size(); ++index) {
    const std::vector<double> logs =
        paired_values(points.front(), points[index + 1], &Summary::samples_per_second,
                      [](double after, double before) { return std::log(before / after); });
    if (logs.empty()) continue;
    const Interval slower = interval_of(logs);
    const auto seconds = [&](double log) { return difference.first_step_s * std::expm1(log); };
    simulated[index]->seconds = Interval{seconds(slower.value), seconds(slower.low), seconds(slower.high)};
  }
}

}  // namespace

std::optional<RunDifference> explain_difference(const ComparedRun& first, const ComparedRun& second,
                                                const Effort& effort) {
  for (const Recording* recording : {&first.recording, &second.recording}) {
    if (!(recording->seconds_per_step > 0.0 && recording->mean_completion_tokens > 0.0)) return std::nullopt;
  }
  RunDifference difference{*first.recording.seconds_per_step, *second.recording.seconds_per_step,
                           causes_of(first, second)};
  list_options(first, second, difference);
  simulate_options(first, difference, effort);
  return difference;
}

}  // namespace grposim
