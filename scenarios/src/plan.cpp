#include "grposim/scenarios/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "config.hpp"
#include "grposim/engine/errors.hpp"

namespace grposim {
namespace {

/// A scenario's costs, as one of its cost sets has them.
class CostSet {
 public:
  CostSet(const Scenario& scenario, std::optional<std::size_t> index) : scenario_(scenario), index_(index) {}

  std::optional<double> given(std::string_view key) const {
    const auto found = scenario_.settings.find(key);
    if (found == scenario_.settings.end()) return std::nullopt;
    const Setting& setting = found->second;
    if (index_ && !setting.range.empty()) return setting.range[*index_ % setting.range.size()];
    const auto* number = std::get_if<double>(&setting.value);
    return number != nullptr ? std::optional(*number) : std::nullopt;
  }

  std::optional<std::int64_t> count(std::string_view key) const {
    const std::optional<double> number = given(key);
    return number ? std::optional(std::max<std::int64_t>(1, std::llround(*number))) : std::nullopt;
  }

  double number(std::string_view key) const {
    if (const std::optional<double> number = given(key)) return *number;
    const auto* fallback = std::get_if<double>(&value_of(scenario_, key));
    return fallback != nullptr ? *fallback : 0;
  }

  /// `cap` is the bound under which a mean holds, unless the scenario names another.
  Distribution distribution(const std::string& key, double cap = HUGE_VAL) const {
    Distribution result{.median = number(key)};
    const auto next = scenario_.settings.lower_bound(key);
    if (next == scenario_.settings.end() || !next->first.starts_with(key)) return result;
    for (const std::string& name : {key, key + ".values"}) {
      if (const auto* values = std::get_if<std::vector<double>>(&value_of(scenario_, name))) result.values = *values;
    }
    result.median = given(key + ".median").value_or(result.median);
    result.sigma = given(key + ".sigma").value_or(0);
    result.prompt_sigma = given(key + ".prompt_sigma").value_or(0);
    result.min = given(key + ".min").value_or(0);
    const double max = given(key + ".max").value_or(HUGE_VAL);
    if (const std::optional<double> mean = given(key + ".mean")) {
      result.max = std::min(max, given(key + ".mean_at_cap").value_or(cap));
      result.set_mean(*mean);
    }
    result.max = std::min(max, cap);
    return result;
  }

 private:
  const Scenario& scenario_;
  std::optional<std::size_t> index_;
};

Model read_costs(const CostSet& costs) {
  Model model;
  model.workload = {.prompt_tokens = costs.distribution("workload.prompt_tokens"),
                    .tool_calls = costs.distribution("workload.tools.calls"),
                    .tool_s = costs.distribution("workload.tools.seconds"),
                    .tool_result_tokens = costs.distribution("workload.tools.result_tokens"),
                    .reset_s = costs.distribution("workload.reset_s"),
                    .equal_reward_fraction = costs.number("workload.zero_variance_fraction")};
  model.generation = {
      .iteration = {costs.number("generation.iteration.base_s"), costs.number("generation.iteration.per_sequence_s"),
                    costs.number("generation.iteration.per_context_token_s"),
                    costs.number("generation.iteration.per_prefill_token_s")},
      .max_model_len = costs.count("generation.max_model_len"),
      .kv_cache_tokens = costs.count("generation.kv_cache_tokens"),
      .startup_s = costs.number("generation.startup_s")};
  model.scoring = {costs.number("scoring.per_group_s"), costs.number("scoring.per_sample_s"),
                   costs.number("scoring.sigma")};
  model.training = {.forward_base_s = costs.number("training.forward.base_s"),
                    .forward_per_token_s = costs.number("training.forward.per_token_s"),
                    .backward_ratio = costs.number("training.backward_ratio"),
                    .optimizer_s = costs.distribution("training.optimizer_s"),
                    .other_s = costs.distribution("training.other_s"),
                    .checkpoint_s = costs.distribution("training.checkpoint_s"),
                    .evaluation_s = costs.distribution("training.evaluation_s"),
                    .startup_s = costs.number("training.startup_s"),
                    .warmup_s = costs.number("training.warmup_s"),
                    .switch_s = costs.number("training.switch_s")};
  model.weight_sync = {costs.distribution("weight_sync.seconds"), costs.number("weight_sync.paused_fraction")};
  return model;
}

/// What the scenario states about the servers wins over what the framework would choose.
void settle_servers(const Scenario& scenario, const CostSet& costs, Plan& plan) {
  Deployment& deployment = plan.deployment;
  Generation& generation = plan.model.generation;
  const std::int64_t tensor_parallel =
      costs.count("hardware.tensor_parallel").value_or(deployment.tensor_parallel.value_or(1));
  generation.replicas = costs.count("generation.replicas")
                            .value_or(std::max<std::int64_t>(1, deployment.generation_gpus / tensor_parallel));
  // Colocated engines are wherever the trainer is.
  if (deployment.colocated && deployment.generation_gpus > 0) {
    generation.replicas = std::max<std::int64_t>(1, deployment.generation_gpus / tensor_parallel);
  }
  deployment.tensor_parallel = tensor_parallel;
  deployment.generation_gpus = product({generation.replicas, tensor_parallel});
  if (const std::optional<double> share = costs.given("hardware.gpu_memory_utilization"))
    deployment.gpu_memory_utilization = share;
  generation.max_num_seqs = costs.count("generation.max_num_seqs").value_or(deployment.max_num_seqs.value_or(1024));
  generation.max_num_batched_tokens =
      costs.count("generation.max_num_batched_tokens").value_or(deployment.max_num_batched_tokens.value_or(8192));
  const auto* caching = std::get_if<bool>(&value_of(scenario, "generation.prefix_caching"));
  generation.prefix_caching = caching != nullptr ? *caching : deployment.prefix_caching;

  const auto& at_sync = std::get<std::string>(value_of(scenario, "weight_sync.kv_cache"));
  Sync::Running& running = plan.model.policies.sync.running;
  if (at_sync == "keep") running = Sync::Running::keep;
  if (at_sync == "recompute") running = Sync::Running::recompute;
  if (at_sync == "drain") running = Sync::Running::drain;
}

}  // namespace

Plan make_plan(const Scenario& scenario, std::optional<std::size_t> cost_set) {
  const CostSet costs(scenario, cost_set);
  const Framework& framework = framework_named(scenario.framework);
  const std::string lengths = "workload.completion_tokens";
  Plan blank{.model = read_costs(costs)};
  blank.deployment.lora = value_of(scenario, "hardware.lora") == Value(true);
  // The lengths depend on the framework's cap, and some of its defaults on the lengths: so it is asked twice.
  Plan plan = blank;
  framework.configure(Config(scenario), plan);
  blank.model.workload.completion_tokens = costs.distribution(lengths, plan.model.workload.completion_tokens.max);
  plan = std::move(blank);
  framework.configure(Config(scenario), plan);
  settle_servers(scenario, costs, plan);
  return plan;
}

}  // namespace grposim
