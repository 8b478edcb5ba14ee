// Moves a run to another framework, keeping what it learns from.
#include "changes/move.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "changes/departures.hpp"
#include "costs/cost_set.hpp"
#include "frameworks/launcher.hpp"
#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/plan.hpp"
#include "prediction/stack.hpp"

namespace grposim {
namespace {

/// A smaller change of the batch is rounding, not worth a warning.
constexpr double kNotableChange = 0.05;

void put_reference_pass(Scenario& scenario, bool wanted) {
  for (const Option* option : options_with(framework_named(scenario.framework), Role::reference_pass)) {
    const std::string key = option_key(option->key);
    Value value = wanted ? option->on : option->type == Option::Type::flag ? Value(false) : Value(0.0);
    const auto* weight = std::get_if<double>(&value_of(scenario, key));
    if (wanted && weight != nullptr && *weight > 0) value = *weight;
    if (wanted || value_of(scenario, key) != value) put(scenario, key, {.value = value, .where = "the move"});
    wanted = false;
  }
}

/// What is trained, and how, belongs to the run and not to the scheduler.
void keep_training_method(Scenario& scenario, const Departure& departure) {
  const Deployment& before = departure.plan.deployment;
  put_reference_pass(scenario, before.makes(ExtraPass::Kind::reference));
  restate_as_options(scenario);
  if (before.lora) put(scenario, key_of(Cost::lora), {.value = true, .where = "the move"});
  for (const Option& option : framework_named(scenario.framework).options) {
    if (option.role == Role::full_tuning && !before.lora) put_config(scenario, option.key, option.on);
    if (option.role != Role::gradient_checkpointing) continue;
    const Value value = option.type == Option::Type::flag ? Value(before.gradient_checkpointing)
                        : before.gradient_checkpointing   ? option.on
                                                          : Value();
    if (option.fallback != value) put_config(scenario, option.key, value);
  }
}

double samples_per_update(const Model& model) {
  const Consumption& consumption = model.policies.consumption;
  return expected_samples_per_step(model) * static_cast<double>(consumption.passes) /
         static_cast<double>(consumption.updates_per_step);
}

/// A count for a batch that had none: whole groups, and equal shares for the processes where that is about as near.
std::int64_t whole_batch(double samples, std::int64_t group_size, std::int64_t training_gpus) {
  const std::int64_t common = std::lcm(group_size, training_gpus);
  const std::int64_t unit = static_cast<double>(common) <= samples ? common : group_size;
  return unit * std::max<std::int64_t>(1, std::llround(samples / static_cast<double>(unit)));
}

/// Steps differ in size where one framework counts every pass over a batch and the other does not.
void keep_run_length(BatchShape& shape, const Model& before, const Model& after) {
  const auto samples = [](const Model& model) {
    return expected_samples_per_step(model) / samples_per_update(model) * static_cast<double>(model.schedule.steps);
  };
  const double factor = samples(before) / samples(after);
  for (std::int64_t* steps : {&shape.steps, &shape.save_every_steps, &shape.evaluate_every_steps}) {
    if (*steps > 0) *steps = std::max<std::int64_t>(1, std::llround(static_cast<double>(*steps) * factor));
  }
}

void warn_of_other_batch(Scenario& scenario, const Model& before, const Model& after) {
  if (std::abs(samples_per_update(after) / samples_per_update(before) - 1) > kNotableChange) {
    scenario.warnings.add(WarningKind::changed_batch,
                          fmt::format("on {} an update takes about {:.0f} samples, where it took {:.0f}",
                                      scenario.framework, samples_per_update(after), samples_per_update(before)));
  }
  if (before.schedule.evaluate_every_steps > 0 && after.schedule.evaluate_every_steps == 0) {
    scenario.warnings.add(WarningKind::changed_batch,
                          fmt::format("on {} no evaluation is run, which is part of any gain", scenario.framework));
  }
  if (after.policies.consumption.passes < before.policies.consumption.passes) {
    scenario.warnings.add(WarningKind::changed_batch,
                          fmt::format("on {} each sample is trained on {} time(s), not {}", scenario.framework,
                                      after.policies.consumption.passes, before.policies.consumption.passes));
  }
}

/// Rollouts that each computed their reward side by side did so in about one's time for the group. A worker that would
/// await them one by one has a scorer for such rewards.
void move_reward_to_scorer(Scenario& scenario, const Model& before, const Model& after) {
  if (before.workload.reward_s.is_zero() || before.policies.client.reset != Client::Call::concurrent ||
      after.policies.client.reset == Client::Call::concurrent)
    return;
  const auto group_s = [&](std::optional<std::size_t> set) {
    const Model model = CostSet(scenario, set).model();
    return model.scoring.per_group_s + model.workload.reward_s.mean();
  };
  Setting moved{.value = group_s(std::nullopt), .origin = Origin::assumed, .where = "the move"};
  for (std::size_t set = 0; set < kCostSets && has_cost_sets(scenario); ++set) moved.range.push_back(group_s(set));
  put(scenario, key_of(Cost::score_per_group_s), std::move(moved));
  put(scenario, key_of(Cost::rollout_reward_s), {.value = 0.0, .origin = Origin::assumed, .where = "the move"});
}

/// Lengths follow the training, and what counts as a step may change: in fully async verl it is all the fetches between
/// two syncs. Whether it is the updates or the samples that count is not known, so the course moves as far as both say.
void recount_course(Scenario& scenario, const Model& before, const Model& after) {
  const auto updates = [](const Model& model) {
    return static_cast<double>(model.policies.consumption.updates_per_step);
  };
  const auto [least, most] = std::minmax(
      {updates(before) / updates(after), expected_samples_per_step(before) / expected_samples_per_step(after)});
  for (double& step : std::get<std::vector<double>>(scenario.settings.at(key_of(Cost::course_steps)).value))
    step *= std::clamp(1.0, least, most);
}

/// Adopting a shape writes out a run's length, even one that was only assumed.
void forget_run_length(Scenario& scenario) {
  if (const std::optional<Plan> plan = plan_if_it_runs(scenario))
    scenario.settings.erase(option_key(plan->names.steps));
}

void assume_run_length(Scenario& scenario) {
  const std::optional<Plan> plan = plan_if_it_runs(scenario);
  const auto length = plan ? scenario.settings.find(option_key(plan->names.steps)) : scenario.settings.end();
  if (length != scenario.settings.end()) length->second.origin = Origin::assumed;
}

}  // namespace

void follow_change(const Scenario& before, Scenario& after) {
  const Value& steps = cost_value(before, Cost::course_steps);
  const bool keeps_course =
      std::holds_alternative<std::vector<double>>(steps) && steps == cost_value(after, Cost::course_steps);
  const bool keeps_acceptance = states(before, Cost::accepted_tokens) &&
                                cost_value(before, Cost::accepted_tokens) == cost_value(after, Cost::accepted_tokens);
  if (!states_server_speed(before) && !keeps_course && !keeps_acceptance) return;
  const std::optional<Plan> from = plan_if_it_runs(before);
  const std::optional<Plan> to = plan_if_it_runs(after);
  if (!from || !to) return;
  if (states_server_speed(before)) follow_deployment(before, *from, after, *to);
  const std::int64_t drafts = to->deployment.draft_tokens;
  if (const std::int64_t earlier = from->deployment.draft_tokens;
      keeps_acceptance && earlier > 0 && drafts > 0 && drafts != earlier)
    follow_drafts(after, earlier, drafts);
  if (keeps_course) recount_course(after, from->model, to->model);
}

Departure leave_framework(Scenario& scenario, const Framework& next) {
  const Scenario before = scenario;
  Departure departure{make_plan(before)};
  departure.run_length = run_length_of(before, departure.plan);
  // What the old framework's options chose of the stack stays, as a cost.
  for (const Option& option : framework_named(before.framework).options) {
    if (option.sets.empty()) continue;
    const Cost cost = cost_key(option.sets).value().cost;
    if (Value value = chosen_value(before, departure.plan.deployment, cost);
        cost != Cost::sync_through_disk && value != cost_value(before, cost))
      put(scenario, option.sets, {.value = std::move(value), .where = "the move"});
  }
  scenario.framework = next.name;
  std::erase_if(scenario.settings, [&](const auto& entry) {
    if (!is_option_key(entry.first)) return false;
    const Option* kept = find_option(scenario, entry.first);
    return kept == nullptr || kept->fallback != find_option(before, entry.first)->fallback;
  });
  // These describe the old framework's servers and syncs, not the hardware.
  scenario.settings.erase(key_of(Cost::replicas));
  scenario.settings.erase(key_of(Cost::sync_kv_cache));
  scenario.warnings.remove(WarningKind::release);
  return departure;
}

void finish_move(Scenario& scenario, const Departure& departure, const std::function<void(Scenario&)>& own_changes) {
  const Model& before = departure.plan.model;
  keep_training_method(scenario, departure);
  // The user's changes come first too, since a mode that they choose decides which options carry the shape.
  own_changes(scenario);
  BatchShape shape = shape_of(departure.plan);
  shape.token_budget = 0;
  const auto adopted = [&] {
    Scenario moved = scenario;
    framework_named(moved.framework).adopt(shape, moved);
    return moved;
  };
  if (const std::optional<Plan> plan = plan_if_it_runs(adopted())) keep_run_length(shape, before, plan->model);

  // Where the user sets the number of processes, the batch is spread over those and does not grow with them.
  Scenario moved = adopted();
  own_changes(moved);
  if (const std::optional<Plan> plan = plan_if_it_runs(moved)) shape.training_gpus = plan->deployment.training_gpus;
  scenario = adopted();
  if (departure.run_length == RunLength::missing && shape.steps == before.schedule.steps) forget_run_length(scenario);
  if (departure.run_length == RunLength::assumed) assume_run_length(scenario);
  own_changes(scenario);

  scenario.warnings.add(
      WarningKind::moved,
      "the run was moved to another framework with the same costs and batch; each side keeps its GPUs "
      "unless you set them, and that framework's own overheads and sync time may differ");
  if (const std::optional<Plan> plan = plan_if_it_runs(scenario)) {
    warn_of_other_batch(scenario, before, plan->model);
    move_reward_to_scorer(scenario, before, plan->model);
    if (const std::vector<std::string> lost = work_left_out(departure.plan, *plan); !lost.empty()) {
      scenario.warnings.add(
          WarningKind::changed_batch,
          fmt::format("on {} the run has no {}, so the two cannot be compared; set its options for that",
                      scenario.framework, fmt::join(lost, " and no ")));
    }
  }
}

std::vector<std::string> work_left_out(const Plan& before, const Plan& after) {
  using enum ExtraPass::Kind;
  const auto has = [](const Plan& plan, ExtraPass::Kind kind) {
    return plan.deployment.makes(kind) ||
           std::ranges::count(plan.deployment.served_passes, kind, &PlannedPass::kind) > 0;
  };
  std::vector<std::string> lost;
  for (const auto& [kind, name] :
       {std::pair(critic_update, "critic"), {reward_model, "reward model"}, {teacher, "teacher"}}) {
    if (has(before, kind) && !has(after, kind)) lost.emplace_back(name);
  }
  if (before.model.policies.scoring.drop_equal_rewards && !before.always_filters &&
      !after.model.policies.scoring.drop_equal_rewards)
    lost.emplace_back("filter for tied groups");
  return lost;
}

BatchShape shape_of(const Plan& plan) {
  const Model& model = plan.model;
  const Batching& batching = model.policies.batching;
  const Consumption& consumption = model.policies.consumption;
  // Where a step repeats its own fetch, the repeats are epochs and not more data.
  const bool repeats_within_step = consumption.updates_per_step % consumption.passes == 0;
  const double per_update = samples_per_update(model);
  const double sample_tokens = expected_sample_tokens(model.workload);
  const bool counted = batching.samples > 0 || consumption.samples_per_update > 0;
  // A whole mini-batch stands for many real micro-batches; 32k tokens is a row that fits most GPUs.
  const double row_tokens = batching.token_budget > 0 ? static_cast<double>(batching.token_budget) : 32768;
  const std::int64_t fitting = std::max<std::int64_t>(1, std::llround(row_tokens / std::max(1.0, sample_tokens)));
  const bool real_rows =
      batching.samples > 0 && (batching.layout != Batching::Layout::packed || consumption.micro_batches_ahead == 1);
  return {.group_size = model.workload.group_size,
          .samples_per_update = counted
                                    ? std::llround(per_update)
                                    : whole_batch(per_update, model.workload.group_size, plan.deployment.training_gpus),
          .samples_per_row = real_rows ? std::max<std::int64_t>(1, batching.samples / batching.rows) : fitting,
          .token_budget = counted ? 0 : batching.token_budget,
          .rows_per_update = batching.rows * consumption.micro_batches_per_update,
          .updates_per_step = consumption.updates_per_step / (repeats_within_step ? consumption.passes : 1),
          .passes = consumption.passes,
          .length_cap = static_cast<std::int64_t>(model.workload.completion_tokens.max),
          .steps = model.schedule.steps,
          .save_every_steps = model.schedule.save_every_steps,
          .evaluate_every_steps = model.schedule.evaluate_every_steps,
          .training_gpus = plan.deployment.training_gpus,
          .replicas = model.generation.replicas,
          .tensor_parallel = plan.deployment.tensor_parallel.value_or(1),
          .gpus_per_row = plan.deployment.gpus_per_row,
          .prompt_tokens = model.workload.prompt_tokens.mean(),
          .sample_tokens = sample_tokens};
}

}  // namespace grposim
