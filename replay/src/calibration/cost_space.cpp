// From the unknowns to the costs. priors.cpp says where the unknowns start.
#include "calibration/cost_space.hpp"

#include <algorithm>
#include <cmath>

#include "grposim/scenarios/plan.hpp"

namespace grposim::fitting {

CostSpace::CostSpace(std::span<const Evidence> runs, const Effort& effort)
    : runs_(runs), step_s_(first().step_s.value_or(10)) {
  read_measurements();
  set_workload_priors();
  if (first().scenario.settings.contains("hardware.gpu") || first().scenario.settings.contains("hardware.model")) {
    estimates_ = resolve(with_costs(first().scenario, costs({}))).settings;
    std::erase_if(estimates_, [](const auto& entry) { return entry.second.estimate == 0; });
  }
  set_provisional_priors();
  // The load depends on the costs, and the costs' priors on the load: twice is near enough.
  for (int round = 0; round < 2; ++round) {
    set_generation_priors(pilot(effort));
    set_trainer_priors();
  }
  number_unknowns();
}

bool CostSpace::is_given(const std::string& key) const {
  const auto& settings = first().scenario.settings;
  const std::string whole = key.substr(0, key.rfind('.'));
  const bool is_centre = key.ends_with(".mean") || key.ends_with(".mean_at_cap");
  const auto has = [&](const std::string& name) { return settings.contains(name); };
  return has(key) || has(whole) || has(whole + ".values") || has(key + ".median") || has(key + ".mean") ||
         has(key + ".values") || (is_centre && (has(whole + ".median") || has(whole + ".mean")));
}

void CostSpace::number_unknowns() {
  std::size_t count = 0;
  for (auto& [name, unknown] : unknowns_) {
    if (unknown.sigma > 0) unknown.index = count++;
  }
}

Vector CostSpace::least_steps() const {
  Vector steps;
  for (const auto& [name, unknown] : unknowns_) {
    if (unknown.sigma > 0) steps.push_back(std::min(1.2, unknown.least_step / unknown.sigma));
  }
  return steps;
}

Costs CostSpace::costs(const Vector& unknowns) const {
  const auto has = [&](Name name) { return unknowns_.contains(name); };
  const auto value = [&](Name name) {
    const Unknown& unknown = unknowns_.at(name);
    return unknown.sigma > 0 && !unknowns.empty() ? unknown.centre * std::exp(unknown.sigma * unknowns[unknown.index])
                                                  : unknown.centre;
  };
  const auto share = [&](Name odds) { return value(odds) / (1 + value(odds)); };
  Costs costs;
  const auto plain = [&](Name name, const char* key, double most = 1e8) {
    if (has(name)) costs[key] = std::min(value(name), most);
  };

  const std::string lengths = "workload.completion_tokens.";
  const double cap = first().plan.model.workload.completion_tokens.max;
  const double sigma = std::min(value(Name::length_sigma), 3.0);
  costs[lengths + "mean"] = std::min(value(Name::length), cap);
  costs[lengths + "mean_at_cap"] = cap;
  costs[lengths + "prompt_sigma"] = sigma * std::sqrt(share(Name::group_odds));
  costs[lengths + "sigma"] = sigma * std::sqrt(1 - share(Name::group_odds));
  const double outside_tokens = std::min(value(Name::outside_tokens), 1e7);
  const double tool_share = has(Name::tool_token_odds) ? share(Name::tool_token_odds) : 0;
  costs["workload.prompt_tokens"] = outside_tokens * (1 - tool_share);
  if (tool_share > 0) costs["workload.tools.result_tokens"] = outside_tokens * tool_share / tool_calls_;
  plain(Name::tool_s, "workload.tools.seconds.mean");
  if (has(Name::tool_s)) costs["workload.tools.seconds.sigma"] = 0.5;
  plain(Name::reset_s, "workload.reset_s");

  if (has(Name::iteration_s)) {
    // In units of the fixed part. At the knee, the sequences cost as much as it does.
    const double crossover = value(Name::crossover_tokens);
    const double per_context_token = 1 / value(Name::knee) / (crossover + load_.context_tokens);
    const double per_prefill_token = value(Name::prefill_share);
    const double base_s = value(Name::iteration_s) /
                          (1 + load_.running * (1 / value(Name::knee) + per_prefill_token * load_.prefill_per_token));
    costs["generation.iteration.base_s"] = base_s;
    costs["generation.iteration.per_sequence_s"] = base_s * per_context_token * crossover;
    costs["generation.iteration.per_context_token_s"] = base_s * per_context_token;
    costs["generation.iteration.per_prefill_token_s"] = base_s * per_prefill_token;
  }
  if (has(Name::kv_tokens))
    costs["generation.kv_cache_tokens"] = std::round(std::clamp(value(Name::kv_tokens), 2.0, 1e9));
  plain(Name::server_startup_s, "generation.startup_s");

  if (has(Name::score_s)) {
    const double score_sigma = std::min(value(Name::score_sigma), 2.0);
    const double median_s = value(Name::score_s) * std::exp(-score_sigma * score_sigma / 2);
    costs["scoring.per_group_s"] = median_s * (1 - share(Name::score_odds));
    costs["scoring.per_sample_s"] =
        median_s * share(Name::score_odds) / static_cast<double>(first().plan.model.workload.group_size);
    costs["scoring.sigma"] = score_sigma;
  }
  if (has(Name::forward_s)) {
    costs["training.forward.base_s"] = value(Name::forward_s) * share(Name::forward_odds);
    costs["training.forward.per_token_s"] = value(Name::forward_s) * (1 - share(Name::forward_odds)) / load_.row_tokens;
  }
  plain(Name::backward_ratio, "training.backward_ratio", 1000);
  plain(Name::optimizer_s, "training.optimizer_s");
  plain(Name::other_s, "training.other_s");
  plain(Name::warmup_s, "training.warmup_s");
  plain(Name::checkpoint_s, "training.checkpoint_s");
  plain(Name::sync_s, "weight_sync.seconds");
  plain(Name::switch_s, "training.switch_s");

  for (const auto& [key, measurement] : measured_) costs[key] = measurement.value;
  std::erase_if(costs, [this](const auto& entry) { return is_given(entry.first); });
  return costs;
}

Scenario with_costs(Scenario scenario, const Costs& costs) {
  for (const auto& [key, value] : costs) scenario.settings[key] = {.value = value, .origin = Origin::fitted};
  return scenario;
}

}  // namespace grposim::fitting
