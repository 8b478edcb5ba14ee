// Chooses a recording's rows, and the size of the fit's simulations.
#include "calibration/evidence.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "calibration/course.hpp"
#include "calibration/recorded_rollouts.hpp"
#include "dialects/dialect.hpp"
#include "grposim/scenarios/predict.hpp"
#include "grposim/scenarios/rollouts.hpp"

namespace grposim::fitting {
namespace {

/// Trained samples in one of the fit's simulations, of which it runs several hundred.
constexpr double kFitSamples = 5000;
/// The steps that a course of lengths gets, where they hold no more samples than this.
constexpr std::int64_t kCourseSteps = 16;
constexpr double kMostCourseSamples = 20'000;

/// `seconds_per_step` is a fact about the log and no key of a scenario, so it is taken out of the facts.
std::optional<double> take_stated_pace(std::vector<Assignment>& facts) {
  std::optional<double> pace_s;
  std::erase_if(facts, [&](const Assignment& fact) {
    if (fact.key != "seconds_per_step") return false;
    pace_s = std::get<double>(
        parse_value({.key = fact.key, .fallback = 0.0, .min = 1e-3, .max = 1e6}, fact.text, nullptr, fact.where));
    return true;
  });
  return pace_s;
}

std::optional<double> rough_step_s(const Evidence& evidence) {
  if (const std::optional<double> seconds = evidence.steady_mean(Quantity::step_s)) return seconds;
  if (evidence.wall_time_s) return *evidence.wall_time_s / static_cast<double>(evidence.last_step);
  if (evidence.recording->seconds_per_step > 0.0) return evidence.recording->seconds_per_step;
  const std::optional<double> rate = evidence.steady_mean(Quantity::carried_rate);
  const std::optional<double> length = evidence.steady_mean(evidence.logger.length);
  if (rate > 0.0 && length) return evidence.samples_per_step * *length / *rate;
  return std::nullopt;
}

/// The fit simulates the ladder too, and needs steps after it. A run that has too few is fitted as a whole.
void leave_out_opening(Evidence& evidence) {
  constexpr std::int64_t kLeastStepsAfter = 4;
  const std::int64_t steps = opening_steps(evidence);
  const RecordedStep& first = evidence.recording->steps.front();
  const std::int64_t end_step = first.number - first.span + steps;
  Finding finding{.kind = FindingKind::warm_up, .run = evidence.recording->name};
  for (const Row& row : evidence.rows) {
    if (row.number - row.span < end_step && end_step + kLeastStepsAfter <= evidence.last_step)
      finding.steps.push_back(row.number);
  }
  evidence.unsteady.insert(finding.steps.begin(), finding.steps.end());
  finding.text = fmt::format("up to about step {}, the recorder held the concurrency down, from {} to {} rollouts",
                             std::min(end_step, evidence.last_step), evidence.opening.front().limit,
                             evidence.opening.back().limit);
  evidence.findings.push_back(std::move(finding));
  // A resumed run climbed it at a step that the simulation has no place for.
  if (end_step > steps) evidence.opening.clear();
  if (end_step == steps) evidence.horizon_steps = std::min(evidence.last_step, steps + evidence.horizon_steps);
}

}  // namespace

double Evidence::simulation_size() const {
  return samples_per_step * static_cast<double>(horizon_steps) / (2 * kFitSamples);
}

std::optional<double> Evidence::peak(Quantity quantity) const {
  std::optional<double> largest;
  for (const Row& row : rows) {
    if (row.has(quantity)) largest = std::max(largest.value_or(0), row[quantity]);
  }
  return largest;
}

bool Evidence::follows_save(const Row& row) const {
  const std::int64_t every = plan.model.schedule.save_every_steps;
  return every > 0 && !logger.times_saves_in_step &&
         (row.number - 1) / every > std::max<std::int64_t>(0, row.number - 1 - row.span) / every;
}

bool Evidence::is_steady(const Row& row) const {
  const bool is_late = row.number > horizon_steps / 4 || rows.back().number <= horizon_steps / 4;
  return is_late && !unsteady.contains(row.number);
}

std::vector<double> Evidence::steady_values(Quantity quantity) const {
  std::vector<double> values;
  for (const Row& row : rows) {
    if (is_steady(row) && row.has(quantity)) values.push_back(row[quantity]);
  }
  return values;
}

std::span<const RecordedStep> Evidence::chosen_steps() const {
  const std::vector<RecordedStep>& steps = recording->steps;
  return {std::ranges::lower_bound(steps, rows.front().number, {}, &RecordedStep::number),
          std::ranges::upper_bound(steps, last_step, {}, &RecordedStep::number)};
}

std::vector<double> Evidence::rare_times_s(std::optional<double> RecordedStep::* time_s) const {
  std::vector<double> times_s;
  for (const std::span<const RecordedStep> steps : {chosen_steps(), std::span(recording->steps)}) {
    for (const RecordedStep& step : steps) {
      if (step.*time_s > 0.0) times_s.push_back((step.*time_s).value_or(0));
    }
    if (!times_s.empty()) break;
  }
  return times_s;
}

std::vector<const RecordedStep*> Evidence::steady_steps() const {
  std::vector<const RecordedStep*> steps;
  for (const RecordedStep& step : chosen_steps()) {
    if (is_steady(logging::row_of(step, logger))) steps.push_back(&step);
  }
  return steps;
}

std::optional<double> Evidence::steady_mean(Quantity quantity) const {
  double total = 0;
  double steps = 0;
  for (const Row& row : rows) {
    if (!is_steady(row) || !row.has(quantity)) continue;
    total += row[quantity] * static_cast<double>(row.span);
    steps += static_cast<double>(row.span);
  }
  return steps > 0 ? std::optional(total / steps) : std::nullopt;
}

Scenario options_of_run(const Recording& recording, const CalibrationRequest& request) {
  std::vector<Assignment> facts = request.given;
  take_stated_pace(facts);
  return scenario_of(recording, facts);
}

Evidence gather_evidence(const Recording& recording, const CalibrationRequest& request,
                         const std::map<std::string, double>& assumed_options) {
  std::vector<Assignment> facts = request.given;
  const std::optional<double> stated_pace_s = take_stated_pace(facts);
  Evidence evidence{.recording = &recording, .scenario = scenario_of(recording, facts)};
  for (const auto& [option, value] : assumed_options)
    put(evidence.scenario, option_key(option), {.value = value, .origin = Origin::assumed});
  if (recording.rollouts) evidence.opening = recording.rollouts->opening;
  if (recording.rollouts && request.replays_rollouts && !recording.rollouts->needs_log) {
    use_rollouts(evidence.scenario, recording.rollouts);
    // What the user states of the workload still holds.
    std::erase_if(facts, [](const Assignment& fact) { return !fact.key.starts_with(block_of(Cost::rollouts)); });
    apply_changes(evidence.scenario, facts);
  }
  evidence.plan = make_plan(evidence.scenario);
  evidence.open = open_options(recording, evidence.scenario, evidence.plan);
  evidence.logger = reading::logger_for(evidence.scenario, evidence.plan);
  for (const RecordedStep& step : recording.steps) {
    if (step.number >= request.first_step && step.number <= request.last_step) {
      evidence.rows.push_back(logging::row_of(step, evidence.logger));
    }
  }
  if (evidence.rows.empty()) {
    throw InputError(fmt::format("{}: no row lies in the chosen steps; the log has steps {} to {}", recording.name,
                                 recording.steps.front().number, recording.steps.back().number));
  }
  if (std::ranges::none_of(evidence.rows, [&](const Row& row) { return row.has(evidence.logger.length); })) {
    throw InputError(
        fmt::format("{}: no completion lengths are logged, so this is not a run that can be fitted; pass a GRPO log "
                    "with its rows of metrics, or state their mean with --given {}=N",
                    recording.name, key_of({Cost::completion_tokens, Part::mean})));
  }
  evidence.last_step = evidence.rows.back().number;
  if (evidence.rows.size() == recording.steps.size() && recording.wall_time_s > 0.0)
    evidence.wall_time_s = recording.wall_time_s;
  if (stated_pace_s) evidence.wall_time_s = *stated_pace_s * static_cast<double>(evidence.last_step);

  // The plan has no lengths yet, and under a token budget they set the batch.
  Model& model = evidence.plan.model;
  model.workload.completion_tokens.median = recording.mean_completion_tokens.value_or(1);
  model.schedule.steps = evidence.last_step;
  const bool counted = model.policies.batching.samples > 0 || !recording.samples_per_step;
  evidence.samples_per_step = counted ? expected_samples_per_step(model) : *recording.samples_per_step;
  // Large batches average their own noise, and under little credit the second step is already steady.
  const std::optional<Credit>& credit = model.policies.credit;
  const bool needs_few = evidence.samples_per_step > kFitSamples / 2 && credit && credit->run_ahead <= 1;
  evidence.horizon_steps = horizon_steps(model, kFitSamples, needs_few ? 4 : 8);
  if (!evidence.opening.empty()) leave_out_opening(evidence);
  examine(evidence);
  // A course that is passed through in few steps is blurred by the steps that a sample is under way.
  if (!evidence.course.empty() && length_lag_steps(evidence) >= 1 &&
      kCourseSteps * evidence.samples_per_step <= kMostCourseSamples) {
    evidence.horizon_steps = std::max(evidence.horizon_steps, horizon_steps(model, kFitSamples, kCourseSteps));
  }
  if (!evidence.steady_mean(evidence.logger.length)) {
    evidence.unsteady.clear();
    evidence.horizon_steps = std::min<std::int64_t>(evidence.horizon_steps, 3);
  }
  evidence.step_s = rough_step_s(evidence);
  return evidence;
}

}  // namespace grposim::fitting
