// Turns a scenario and one cost set into the engine's model.
#include "grposim/scenarios/plan.hpp"

#include <algorithm>
#include <cmath>

#include "costs/cost_set.hpp"
#include "frameworks/config.hpp"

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
  // Colocated engines are wherever the trainer is.
  if (deployment.colocated && deployment.generation_gpus > 0) {
    generation.replicas = std::max<std::int64_t>(1, deployment.generation_gpus / tensor_parallel);
  }
  deployment.tensor_parallel = tensor_parallel;
  deployment.generation_gpus = product({generation.replicas, tensor_parallel});
  if (const std::optional<double> share = costs.given(Cost::gpu_memory_utilization))
    deployment.gpu_memory_utilization = share;
  generation.max_num_seqs = costs.count(Cost::max_num_seqs).value_or(deployment.max_num_seqs.value_or(1024));
  generation.max_num_batched_tokens =
      costs.count(Cost::max_num_batched_tokens).value_or(deployment.max_num_batched_tokens.value_or(8192));
  const auto* caching = std::get_if<bool>(&cost_value(scenario, Cost::prefix_caching));
  generation.prefix_caching = caching != nullptr ? *caching : deployment.prefix_caching;

  const auto& at_sync = std::get<std::string>(cost_value(scenario, Cost::sync_kv_cache));
  Sync::Running& running = plan.model.policies.sync.running;
  if (at_sync == "keep") running = Sync::Running::keep;
  if (at_sync == "recompute") running = Sync::Running::recompute;
  if (at_sync == "drain") running = Sync::Running::drain;
}

}  // namespace

Plan make_plan(const Scenario& scenario, std::optional<std::size_t> cost_set) {
  const CostSet costs(scenario, cost_set);
  const Framework& framework = framework_named(scenario.framework);
  Plan plan{.model = costs.model()};
  plan.deployment.lora = cost_value(scenario, Cost::lora) == Value(true);
  plan.deployment.dtype = std::get<std::string>(cost_value(scenario, Cost::dtype));
  const Config config(scenario, [&](double cap) { return costs.distribution(Cost::completion_tokens, cap); });
  framework.configure(config, plan);
  plan.deployment.gpus_per_row = plan.deployment.training_gpus / plan.model.policies.batching.rows;
  settle_servers(scenario, costs, plan);
  return plan;
}

}  // namespace grposim
