// Turns a scenario and one cost set into the engine's model.
#include "grposim/scenarios/plan.hpp"

#include <algorithm>
#include <cmath>

#include "costs/cost_set.hpp"
#include "costs/data_sets.hpp"
#include "costs/length_course.hpp"
#include "costs/recorded_workload.hpp"
#include "frameworks/config.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/extra_passes.hpp"
#include "grposim/scenarios/hardware.hpp"
#include "prediction/stack.hpp"

namespace grposim {
namespace {

/// What the scenario states about the servers wins over what the framework would choose.
void settle_servers(const Scenario& scenario, const CostSet& costs, Plan& plan) {
  Deployment& deployment = plan.deployment;
  Generation& generation = plan.model.generation;
  const std::int64_t tensor_parallel =
      costs.count(Cost::tensor_parallel).value_or(deployment.tensor_parallel.value_or(1));
  generation.replicas =
      costs.count(Cost::replicas).value_or(std::max<std::int64_t>(1, deployment.generation_gpus / tensor_parallel));
  generation.replicas = deployment.replicas.value_or(generation.replicas);
  // Colocated engines are wherever the trainer is.
  if (deployment.colocated && deployment.generation_gpus > 0) {
    generation.replicas = std::max<std::int64_t>(1, deployment.generation_gpus / tensor_parallel);
  }
  Policies& policies = plan.model.policies;
  if (plan.deals_requests && std::llround(policies.credit->groups) % generation.replicas != 0)
    policies.client.routing = Client::Routing::round_robin;
  deployment.tensor_parallel = tensor_parallel;
  deployment.generation_gpus = product({generation.replicas, tensor_parallel});
  if (const std::optional<double> share = costs.given(Cost::gpu_memory_utilization))
    deployment.gpu_memory_utilization = share;
  generation.max_num_seqs = costs.count(Cost::max_num_seqs).value_or(deployment.max_num_seqs.value_or(1024));
  generation.max_num_batched_tokens =
      costs.count(Cost::max_num_batched_tokens).value_or(deployment.max_num_batched_tokens.value_or(8192));
  generation.block_tokens = costs.count(Cost::block_tokens).value_or(1);
  if (const auto* dtype = std::get_if<std::string>(&cost_value(scenario, Cost::kv_cache_dtype)))
    deployment.kv_cache_dtype = *dtype;
  const auto* caching = std::get_if<bool>(&cost_value(scenario, Cost::prefix_caching));
  generation.prefix_caching = caching != nullptr ? *caching : deployment.prefix_caching;

  const auto& at_sync = std::get<std::string>(cost_value(scenario, Cost::sync_kv_cache));
  Sync::Running& running = policies.sync.running;
  if (at_sync == "keep") running = Sync::Running::keep;
  if (at_sync == "recompute") running = Sync::Running::recompute;
  if (at_sync == "drain") running = Sync::Running::drain;
}

/// A deployment pays only the costs that it has.
void settle_trainer(const Scenario& scenario, const CostSet& costs, Plan& plan) {
  Deployment& deployment = plan.deployment;
  Model& model = plan.model;
  deployment.gpus_per_row = deployment.training_gpus / model.policies.batching.rows;
  if (deployment.training_nodes == 0)
    deployment.training_nodes = (deployment.training_gpus - 1) / kUsualGpusPerNode + 1;
  for (const PlannedPass& pass : deployment.extra_passes)
    model.training.extra_passes.push_back(priced_pass(pass, plan, model.training, costs.number(ratio_of(pass.kind))));
  for (const PlannedPass& pass : deployment.served_passes)
    model.scoring.served_per_token_s.push_back(served_per_token_s(pass, plan, costs.number(ratio_of(pass.kind))));
  model.training.forward_base_s *= deployment.passes_per_micro_batch;
  model.training.copy_s = deployment.copied_states() * model.training.offload_s;
  deployment.host_optimizer = std::ranges::any_of(
      options_with(framework_named(scenario.framework), Role::host_optimizer),
      [&](const Option* option) { return value_of(scenario, option_key(option->key)) == option->on; });
  if (!deployment.host_optimizer) model.training.host_optimizer_s = 0;
  if (!deployment.offloads) model.training.offload_s = 0;
  if (deployment.has_engine()) return;
  model.weight_sync.seconds = {};
  model.training.switch_s = 0;
}

/// More rollouts than there are environments can only wait and grow stale, so no search tries them.
void keep_slots_within_pool(Plan& plan) {
  const Model& model = plan.model;
  const Slots& slots = model.policies.slots;
  const auto lever = std::ranges::find(plan.levers, plan.names.slots, &Lever::key);
  if (!model.workload.environments || !slots.limit || lever == plan.levers.end() || lever->current <= 0) return;
  const double rollouts = *most_running_rollouts(model);
  const double most =
      std::max(1.0, std::floor(static_cast<double>(*model.workload.environments) * lever->current / rollouts));
  if (std::erase_if(lever->values, [&](double value) { return value >= most; }) > 0) lever->values.push_back(most);
  if (lever->automatic > most) lever->automatic.reset();
}

/// The engine reads the data sets. Sizes and estimates read the workload itself, which must then have their means.
void stand_for_the_mix(Workload& workload) {
  workload.prompt_tokens = workload.tool_calls = {};
  for (const DataSet& set : data_sets_of(workload)) {
    workload.prompt_tokens.median += set.share * set.prompt_tokens.mean();
    workload.tool_calls.median += set.share * set.tool_calls.mean();
  }
}

void warn_of_missing_turns(const Scenario& scenario, Plan& plan) {
  if (!plan.model.workload.tool_calls.is_zero() || states_centre(scenario, Cost::tool_calls)) return;
  for (const Option* option : options_with(framework_named(scenario.framework), Role::turns)) {
    const Value& value = value_of(scenario, option_key(option->key));
    if (value.index() == 0 || value == option->fallback || value == Value(0.0) ||
        (value == Value(1.0) && option->unit == "turns"))
      continue;
    plan.warnings.add(WarningKind::assumed_cost,
                      fmt::format("{} allows several turns, but one turn and no tool time are assumed; state {} and {}",
                                  option->key, key_of(Cost::tool_calls), key_of(Cost::tool_s)));
    return;
  }
}

void settle_workload(const Scenario& scenario, const CostSet& costs, Plan& plan) {
  Model& model = plan.model;
  // A framework's own limit on turns holds for every data set.
  for (DataSet& set : model.workload.data_sets)
    set.tool_calls.max = std::min(set.tool_calls.max, model.workload.tool_calls.max);
  model.workload.length_course = length_course(scenario, costs, model);
  const std::vector<std::string>& rules = option_of(Cost::on_failure).choices;
  const auto rule =
      std::ranges::find(rules, std::get<std::string>(cost_value(scenario, Cost::on_failure))) - rules.begin();
  if (rule > 0) model.policies.client.on_failure = static_cast<Client::Failure>(rule - 1);
  keep_slots_within_pool(plan);
  if (const double tokens_per_minute = costs.number(Cost::judge_tokens_per_minute); tokens_per_minute > 0) {
    const double by_tokens = tokens_per_minute / 60 / expected_sample_tokens(model.workload);
    double& calls_per_s = model.scoring.limit.calls_per_s;
    if (calls_per_s == 0 || by_tokens < calls_per_s) calls_per_s = by_tokens;
  }
}

}  // namespace

RunLength run_length_of(const Scenario& scenario, const Plan& plan) {
  const Config config(scenario);
  if (config.optional_number(plan.names.steps).value_or(0) <= 0) return RunLength::missing;
  return config.is_assumed(plan.names.steps) ? RunLength::assumed : RunLength::stated;
}

double rollouts_per_slot(const Model& model) {
  const Slots& slots = model.policies.slots;
  return static_cast<double>(slots.unit == Slots::Unit::group ? model.workload.group_size : 1) *
         static_cast<double>(slots.scope == Slots::Scope::per_server ? model.generation.replicas : 1);
}

std::optional<double> most_running_rollouts(const Model& model) {
  const std::optional<std::int64_t> slots = model.policies.slots.limit;
  return slots ? std::optional(static_cast<double>(*slots) * rollouts_per_slot(model)) : std::nullopt;
}

Plan make_plan(const Scenario& scenario, std::optional<std::size_t> cost_set) {
  const CostSet costs(scenario, cost_set);
  const Framework& framework = framework_named(scenario.framework);
  Plan plan{.model = costs.model()};
  plan.deployment.lora = cost_value(scenario, Cost::lora) == Value(true);
  if (const auto* model = std::get_if<std::string>(&cost_value(scenario, Cost::model)))
    plan.deployment.model_context_tokens = model_context_tokens(*model);
  const auto read_lengths = [&](Workload& workload, double cap) {
    workload.completion_tokens = costs.distribution(Cost::completion_tokens, cap);
    workload.completion_tokens.stretch(stretch_for_missing(costs));
    workload.data_sets = read_data_sets(scenario, cost_set, cap);
    if (!workload.data_sets.empty()) stand_for_the_mix(workload);
  };
  const Config config(scenario, read_lengths, cost_set);
  framework.configure(config, plan);
  settle_stack(scenario, costs, plan);
  settle_trainer(scenario, costs, plan);
  settle_servers(scenario, costs, plan);
  settle_workload(scenario, costs, plan);
  follow_rollouts(scenario, costs, cost_set, plan);
  warn_of_missing_turns(scenario, plan);
  return plan;
}

std::optional<Plan> plan_if_it_runs(const Scenario& scenario) {
  try {
    return make_plan(scenario);
  } catch (const WouldFail&) {
    return std::nullopt;
  }
}

}  // namespace grposim
