// Completes a scenario's costs from its hardware block.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/hardware.hpp"
#include "grposim/scenarios/plan.hpp"

namespace grposim {
namespace {

using Estimates = std::vector<std::pair<std::string, Estimate>>;

/// Whether the key, or a part of it, has a value.
bool has_value(const Scenario& scenario, const std::string& key) {
  for (auto at = scenario.settings.lower_bound(key); at != scenario.settings.end() && at->first.starts_with(key);
       ++at) {
    const bool is_part = at->first.size() == key.size() || at->first[key.size()] == '.';
    if (is_part && at->second.value.index() != 0) return true;
  }
  return false;
}

void assume(Scenario& scenario, const std::string& key, Estimate estimate) {
  Setting setting{
      .value = estimate.value, .origin = Origin::assumed, .where = "the hardware estimate", .estimate = estimate.value};
  if (estimate.sigma > 0) {
    for (const double z : spread_normals(key)) setting.range.push_back(estimate.value * std::exp(estimate.sigma * z));
  }
  scenario.settings[key] = std::move(setting);
}

/// A calibrated cost follows the estimate to new hardware. The further it moves, the less the log still says.
bool follow(Setting& setting, const std::string& key, Estimate estimate) {
  const double factor = estimate.value / setting.estimate;
  if (std::abs(std::log(factor)) < 0.02) return false;
  const double sigma = std::min(estimate.sigma, 0.05 + 0.25 * std::abs(std::log(factor)));
  const double value = std::get<double>(setting.value);
  const std::vector<double> normals = spread_normals("moved " + key);
  setting.range.resize(kCostSets, value);
  for (std::size_t i = 0; i < kCostSets; ++i) setting.range[i] *= factor * std::exp(sigma * normals[i]);
  setting.value = value * factor;
  setting.estimate = estimate.value;
  setting.origin = Origin::assumed;
  return true;
}

Hardware hardware_of(const Scenario& scenario, const Plan& plan) {
  const Deployment& deployment = plan.deployment;
  const Model& model = plan.model;
  const Slots& slots = model.policies.slots;
  const auto replicas = static_cast<double>(model.generation.replicas);
  double in_flight = expected_samples_per_step(model);
  if (slots.limit) {
    in_flight = static_cast<double>(*slots.limit) * (slots.scope == Slots::Scope::per_server ? replicas : 1) *
                static_cast<double>(slots.unit == Slots::Unit::group ? model.workload.group_size : 1);
  }
  return {
      .gpu = std::get<std::string>(value_of(scenario, "hardware.gpu")),
      .model = std::get<std::string>(value_of(scenario, "hardware.model")),
      .dtype = std::get<std::string>(value_of(scenario, "hardware.dtype")),
      .tensor_parallel = static_cast<int>(*deployment.tensor_parallel),
      .gpu_memory_utilization = deployment.gpu_memory_utilization,
      .training_gpus = static_cast<int>(deployment.training_gpus),
      .training_rows = static_cast<int>(model.policies.batching.rows),
      .generation_gpus = static_cast<int>(deployment.generation_gpus),
      .colocated = deployment.colocated,
      .lora = deployment.lora,
      .gradient_checkpointing = deployment.gradient_checkpointing,
      .mean_sequence_tokens = std::max(2.0, expected_sample_tokens(model.workload)),
      .mean_prompt_tokens = std::max(1.0, model.workload.prompt_tokens.mean()),
      .typical_concurrency = std::clamp(in_flight / replicas, 1.0, static_cast<double>(model.generation.max_num_seqs))};
}

void estimate_costs(Scenario& scenario) {
  const Plan plan = make_plan(scenario);
  const Hardware hardware = hardware_of(scenario, plan);
  const ServerEstimate server = estimate_server(hardware);
  const TrainerEstimate trainer = estimate_trainer(hardware);
  Estimates estimates = {
      {"generation.iteration.base_s", server.base_s},
      {"generation.iteration.per_sequence_s", server.per_sequence_s},
      {"generation.iteration.per_context_token_s", server.per_context_token_s},
      {"generation.iteration.per_prefill_token_s", server.per_prefill_token_s},
      {"generation.kv_cache_tokens", {std::round(server.kv_cache_tokens.value), server.kv_cache_tokens.sigma}},
      {"training.forward.base_s", trainer.forward_base_s},
      {"training.forward.per_token_s", trainer.forward_per_token_s},
      {"training.backward_ratio", trainer.backward_ratio},
      {"training.optimizer_s", trainer.optimizer_s},
      {"training.checkpoint_s", trainer.checkpoint_s},
      {"weight_sync.seconds", trainer.sync_s}};
  if (!plan.deployment.max_num_seqs) {
    estimates.push_back({"generation.max_num_seqs", {static_cast<double>(server.max_num_seqs), 0}});
  }
  if (!plan.deployment.max_num_batched_tokens) {
    estimates.push_back({"generation.max_num_batched_tokens", {static_cast<double>(server.max_num_batched_tokens), 0}});
  }
  bool moved = false;
  for (const auto& [key, estimate] : estimates) {
    const auto found = scenario.settings.find(key);
    if (found != scenario.settings.end() && found->second.estimate > 0 && estimate.value > 0) {
      moved |= follow(found->second, key, estimate);
    } else if (!has_value(scenario, key)) {
      assume(scenario, key, estimate);
    }
  }
  if (moved)
    scenario.warnings.emplace_back("calibrated costs were scaled by the hardware estimate, with wider intervals");
  for (const auto* warnings : {&server.warnings, &trainer.warnings}) {
    scenario.warnings.insert(scenario.warnings.end(), warnings->begin(), warnings->end());
  }
}

void assume_length_spread(Scenario& scenario) {
  const std::string key = "workload.completion_tokens";
  if (!has_value(scenario, key + ".mean") || has_value(scenario, key + ".sigma") ||
      has_value(scenario, key + ".prompt_sigma"))
    return;
  for (const char* part : {".sigma", ".prompt_sigma"}) {
    assume(scenario, key + part, {0.4, 0.4});
    scenario.settings[key + part].estimate = 0;
  }
  scenario.warnings.push_back(key + " gives only a mean, so a typical spread is assumed; set sigma if you know it");
}

void require_cost(const Scenario& scenario, std::initializer_list<const char*> keys, const char* remedy) {
  if (std::ranges::none_of(keys, [&](const char* key) { return has_value(scenario, key); })) {
    throw InputError(fmt::format("{}:1: {} is missing; {}", scenario.name, *keys.begin(), remedy));
  }
}

}  // namespace

std::vector<double> spread_normals(std::string_view name) {
  static const std::vector<double> quantiles = [] {
    std::vector<double> values(kCostSets);
    for (std::size_t i = 0; i < kCostSets; ++i) values[i] = normal_quantile((static_cast<double>(i) + 0.5) / kCostSets);
    return values;
  }();
  // Not std::shuffle, whose result differs between standard libraries.
  std::vector<double> normals = quantiles;
  Random random = Random().derive(name);
  for (std::size_t i = kCostSets - 1; i > 0; --i) std::swap(normals[i], normals[random() % (i + 1)]);
  return normals;
}

Scenario resolve(Scenario scenario) {
  const std::string lengths = "workload.completion_tokens";
  const auto whole = scenario.settings.find(lengths);
  if (whole == scenario.settings.end() || whole->second.value.index() == 0) {
    require_cost(
        scenario,
        {"workload.completion_tokens.median", "workload.completion_tokens.mean", "workload.completion_tokens.values"},
        "give the lengths, for example completion_tokens: {mean: 800}");
  }
  assume_length_spread(scenario);
  if (has_value(scenario, "hardware.gpu") || has_value(scenario, "hardware.model")) {
    require_cost(scenario, {"hardware.gpu"}, "an estimate needs both the GPU and the model");
    require_cost(scenario, {"hardware.model"}, "an estimate needs both the GPU and the model");
    const bool calibrated_blind =
        !scenario.calibrated_on.empty() &&
        std::ranges::none_of(scenario.settings, [](const auto& entry) { return entry.second.estimate > 0; });
    if (calibrated_blind) {
      throw InputError(scenario.name +
                       ": these costs were calibrated on unnamed hardware, so they cannot be moved to "
                       "other hardware; calibrate with --set hardware.gpu=... --set hardware.model=...");
    }
    estimate_costs(scenario);
  }
  require_cost(scenario, {"generation.iteration"}, "give its costs, or a hardware block with gpu and model");
  require_cost(scenario, {"training.forward"}, "give its costs, or a hardware block with gpu and model");
  return scenario;
}

}  // namespace grposim
