// How much of a run a prediction simulates, and with which seeds.
#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "grposim/scenarios/plan.hpp"
#include "grposim/scenarios/rollouts.hpp"
#include "prediction/horizon.hpp"

namespace grposim {
namespace {

/// A simulation may spend this much work on each request that it should need, up to about a minute in all.
constexpr double kMostWorkPerRequest = 100;
constexpr double kMostWork = 4e8;

/// Steps' worth of samples that can be under way at once.
double pipeline_steps(const Model& model) {
  const Policies& policies = model.policies;
  const auto group = static_cast<double>(model.workload.group_size);
  const double running = std::max(most_running_rollouts(model).value_or(0),
                                  static_cast<double>(policies.slots.pool_groups.value_or(0)) * group);
  double samples = running + static_cast<double>(policies.queue.capacity_samples.value_or(0) +
                                                 policies.queue.committed_samples.value_or(0));
  if (const auto& credit = policies.credit)
    samples = (credit->run_ahead + 1) * credit->groups * group + (credit->spent_at_end ? running : 0);
  return samples / expected_samples_per_step(model);
}

/// Whether each step starts afresh, so that a few large ones show the steady state.
bool steps_start_afresh(const Model& model) {
  const Policies& policies = model.policies;
  return policies.credit && policies.credit->run_ahead == 0 && pipeline_steps(model) <= 1 &&
         std::max(policies.sync.every_updates, policies.consumption.passes) <= policies.consumption.updates_per_step &&
         !(policies.over_sampling && policies.over_sampling->resumes);
}

std::int64_t least_steps_of(const Model& model) {
  if (!steps_start_afresh(model)) return 16;
  // A course takes more steps to trace, unless they are so large that four of them fill the horizon.
  const bool is_large = 4 * expected_samples_per_step(model) >= horizon_samples(model.workload);
  return (model.workload.length_course.empty() || is_large) && !model.workload.source ? 4 : 8;
}

}  // namespace

bool bounds_queue(const Policies& policies) {
  return policies.queue.capacity_samples || policies.credit || policies.allowance;
}

bool is_queue_growing(const Result& result) {
  const std::size_t quarter = result.steps.size() / 4;
  const auto depth_from = [&](std::size_t first) {
    Totals sum;
    for (const Totals& step : std::span(result.steps).subspan(first, quarter)) sum += step;
    return sum.ratio(Count::queue_sample_s, Count::seconds);
  };
  // By more than chance moves a queue that is often empty.
  const double slack_samples = result.steady.ratio(Count::trained_samples, Count::steps) / 4;
  return depth_from(result.steps.size() - quarter) > 1.05 * depth_from(quarter) + slack_samples;
}

double turns_per_sample(const Workload& workload) {
  double turns = 0;
  for (const DataSet& set : data_sets_of(workload)) turns += set.share * (1 + set.tool_calls.mean());
  return turns;
}

double horizon_samples(const Workload& workload) {
  // A sample of several turns costs more to simulate, and is a sum of as many draws.
  return 20'000 / std::min(2.0, turns_per_sample(workload));
}

RunOptions repeat_options(const Model& model, const Effort& effort, std::size_t repeat) {
  RunOptions options{.seed = repeat_seed(effort, repeat),
                     .stop = effort.stop,
                     .shrinks_fleet = true,
                     .work_done = effort.work_done,
                     .is_screening = effort.is_screening};
  const double requests =
      static_cast<double>(model.schedule.steps) * expected_samples_per_step(model) * turns_per_sample(model.workload);
  options.max_work =
      std::max(options.max_work, static_cast<std::int64_t>(std::min(kMostWork, kMostWorkPerRequest * requests)));
  return options;
}

std::uint64_t repeat_seed(const Effort& effort, std::size_t repeat) { return Random(effort.seed).derive(repeat)(); }

std::int64_t horizon_steps(const Model& model, double samples, std::int64_t least_steps) {
  const Consumption& consumption = model.policies.consumption;
  const double cycle_steps = static_cast<double>(std::max(model.policies.sync.every_updates, consumption.passes)) /
                             static_cast<double>(consumption.updates_per_step);
  const auto least = static_cast<double>(least_steps);
  const double enough = std::max({samples / expected_samples_per_step(model), least * std::max(1.0, cycle_steps),
                                  std::min(least / 4 * pipeline_steps(model), 400.0)});
  // A multiple of the least, so that the steady window holds whole cycles of a few steps.
  return static_cast<std::int64_t>(
      std::min(static_cast<double>(model.schedule.steps), least * std::ceil(enough / least)));
}

Model with_horizon(Model model, std::int64_t least_steps) {
  Schedule& schedule = model.schedule;
  const std::int64_t steps = std::max(std::min(least_steps, schedule.steps),
                                      horizon_steps(model, horizon_samples(model.workload), least_steps_of(model)));
  const std::int64_t run_steps = std::exchange(schedule.steps, steps);
  if (run_steps == steps) return model;
  // Each simulated step takes the lengths from the middle of the steps that it stands for.
  for (Polyline::Knot& knot : model.workload.length_course.knots) {
    knot.x = (knot.x + 0.5) * static_cast<double>(steps) / static_cast<double>(run_steps) - 0.5;
  }
  thin_rollouts(model, 0, static_cast<double>(run_steps) / static_cast<double>(steps));
  // What recurs too seldom for the horizon to sample is spread over the steps.
  const auto spread = [&](std::int64_t& every_steps, Distribution& seconds) {
    if (4 * every_steps <= schedule.steps) return;
    const auto times = static_cast<double>(run_steps / every_steps);  // NOLINT(bugprone-integer-division)
    seconds = {.median = seconds.mean() * times / static_cast<double>(run_steps)};
    every_steps = 1;
  };
  spread(schedule.save_every_steps, model.training.checkpoint_s);
  spread(schedule.evaluate_every_steps, model.training.evaluation_s);
  return model;
}

Model simulated_model(const Prediction& prediction) {
  return with_horizon(prediction.plan.model, prediction.steps_simulated);
}

}  // namespace grposim
