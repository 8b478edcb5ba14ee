// From the unknowns to the costs.
#include "calibration/cost_space.hpp"

#include <algorithm>
#include <cmath>

#include "grposim/scenarios/plan.hpp"

namespace grposim::fitting {
namespace {

/// No log shows how much tool calls vary. With this, a tenth take twice the median.
constexpr double kToolSigma = 0.5;

/// The unknowns' values at one point.
class Values : public std::map<Unknown, double> {
 public:
  double share(Unknown odds) const { return at(odds) / (1 + at(odds)); }
};

bool is_given(const Scenario& scenario, CostKey key) {
  const auto has = [&](Part part) { return find_cost(scenario, {key.cost, part}) != nullptr; };
  const bool is_level = key.part == Part::whole || key.part == Part::mean || key.part == Part::mean_at_cap;
  return has(key.part) || has(Part::whole) || has(Part::values) || (is_level && states_centre(scenario, key.cost));
}

void add_workload(const Values& values, const Clues& clues, Costs& costs) {
  using enum Unknown;
  const double cap = clues.model().workload.completion_tokens.max;
  const double sigma = std::min(values.at(length_sigma), 3.0);
  costs[{Cost::completion_tokens, Part::mean}] = std::min(values.at(length), cap);
  costs[{Cost::completion_tokens, Part::mean_at_cap}] = cap;
  costs[{Cost::completion_tokens, Part::prompt_sigma}] = sigma * std::sqrt(values.share(group_odds));
  costs[{Cost::completion_tokens, Part::sigma}] = sigma * std::sqrt(1 - values.share(group_odds));
  const double outside = std::min(values.at(outside_tokens), 1e7);
  const double tool_share = values.contains(tool_token_odds) ? values.share(tool_token_odds) : 0;
  costs[Cost::prompt_tokens] = outside * (1 - tool_share);
  if (tool_share > 0) costs[Cost::tool_result_tokens] = outside * tool_share / clues.measured.tool_calls;
  if (values.contains(tool_s)) costs[{Cost::tool_s, Part::sigma}] = kToolSigma;
}

void add_servers(const Values& values, const Load& load, Costs& costs) {
  using enum Unknown;
  if (values.contains(kv_tokens)) costs[Cost::kv_cache_tokens] = std::round(std::clamp(values.at(kv_tokens), 2.0, 1e9));
  if (!values.contains(iteration_s)) return;
  // In units of the fixed part.
  const double per_context_token = 1 / values.at(knee) / (values.at(crossover_tokens) + load.context_tokens);
  const double per_prefill_token = values.at(prefill_share);
  const double base_s =
      values.at(iteration_s) / (1 + load.running * (1 / values.at(knee) + per_prefill_token * load.prefill_per_token));
  costs[Cost::iteration_base_s] = base_s;
  costs[Cost::per_sequence_s] = base_s * per_context_token * values.at(crossover_tokens);
  costs[Cost::per_context_token_s] = base_s * per_context_token;
  costs[Cost::per_prefill_token_s] = base_s * per_prefill_token;
}

void add_scoring(const Values& values, const Clues& clues, Costs& costs) {
  using enum Unknown;
  if (!values.contains(score_s)) return;
  const double sigma = std::min(values.at(score_sigma), 2.0);
  const double median_s = values.at(score_s) * std::exp(-sigma * sigma / 2);
  costs[Cost::score_per_group_s] = median_s * (1 - values.share(score_odds));
  costs[Cost::score_per_sample_s] =
      median_s * values.share(score_odds) / static_cast<double>(clues.model().workload.group_size);
  costs[Cost::score_sigma] = sigma;
}

void add_forward(const Values& values, const Load& load, Costs& costs) {
  using enum Unknown;
  if (!values.contains(forward_s)) return;
  costs[Cost::forward_base_s] = values.at(forward_s) * values.share(forward_odds);
  costs[Cost::forward_per_token_s] = values.at(forward_s) * (1 - values.share(forward_odds)) / load.row_tokens;
}

/// Unknowns that are a cost as they stand.
void add_plain(const Values& values, Costs& costs) {
  static const std::map<Unknown, CostKey> plain = {{Unknown::tool_s, {Cost::tool_s, Part::mean}},
                                                   {Unknown::reset_s, Cost::reset_s},
                                                   {Unknown::server_startup_s, Cost::server_startup_s},
                                                   {Unknown::backward_ratio, Cost::backward_ratio},
                                                   {Unknown::optimizer_s, Cost::optimizer_s},
                                                   {Unknown::other_s, Cost::other_s},
                                                   {Unknown::warmup_s, Cost::warmup_s},
                                                   {Unknown::checkpoint_s, Cost::checkpoint_s},
                                                   {Unknown::sync_s, Cost::sync_s},
                                                   {Unknown::switch_s, Cost::switch_s}};
  for (const auto& [unknown, key] : plain) {
    if (values.contains(unknown)) costs[key] = std::min({values.at(unknown), option_of(key).max, 1e8});
  }
}

}  // namespace

CostSpace::CostSpace(std::span<const Evidence> runs, const Effort& effort)
    : clues_{.run = runs.front(), .measured = measure_costs(runs)} {
  // The hardware estimate and the load depend on the workload, and the priors of the times on those.
  take_priors(Unknown::tool_token_odds);
  if (states_hardware(clues_.run.scenario)) {
    for (const auto& [key, setting] : resolve(with_costs(clues_.run.scenario, costs())).settings) {
      if (setting.estimate > 0) clues_.estimates[cost_key(key)->cost] = setting.estimate;
    }
  }
  clues_.load = planned_load(central_model(), clues_.run.samples_per_step);
  constexpr auto kAll = static_cast<Unknown>(kUnknownCount - 1);
  take_priors(kAll);
  // The load depends on the times in turn: twice is near enough.
  for (int round = 0; round < 2; ++round) {
    run_pilot(effort);
    take_priors(kAll);
  }
}

void CostSpace::take_priors(Unknown last) {
  priors_.clear();
  for (std::size_t index = 0; index <= static_cast<std::size_t>(last); ++index) {
    const auto unknown = static_cast<Unknown>(index);
    if (const std::optional<Prior> prior = prior_of(unknown, clues_)) priors_[unknown] = *prior;
  }
}

Model CostSpace::central_model() const { return make_plan(with_costs(clues_.run.scenario, costs())).model; }

void CostSpace::run_pilot(const Effort& effort) {
  Model model = central_model();
  model.schedule.steps = clues_.run.horizon_steps;
  // The guessed costs may be far too slow, which must not end the calibration.
  model.policies.client.timeout.reset();
  clues_.pilot = {priors_.at(Unknown::iteration_s).centre,
                  simulate(model, {.seed = effort.seed, .stop = effort.stop}).whole};
  clues_.load = piloted_load(clues_.load, model, clues_.pilot->totals);
}

Vector CostSpace::least_steps() const {
  Vector steps;
  for (const auto& [unknown, prior] : priors_) {
    if (prior.sigma > 0) steps.push_back(std::min(kWidestStep, prior.least_step / prior.sigma));
  }
  return steps;
}

Costs CostSpace::costs(const Vector& unknowns) const {
  Values values;
  std::size_t next = 0;
  for (const auto& [unknown, prior] : priors_) {
    const bool is_free = prior.sigma > 0 && !unknowns.empty();
    values[unknown] = is_free ? prior.centre * std::exp(prior.sigma * unknowns[next++]) : prior.centre;
  }
  Costs costs;
  add_workload(values, clues_, costs);
  add_servers(values, clues_.load, costs);
  add_scoring(values, clues_, costs);
  add_forward(values, clues_.load, costs);
  add_plain(values, costs);
  for (const auto& [key, measurement] : clues_.measured.costs) costs[key] = measurement.value;
  std::erase_if(costs, [this](const auto& entry) { return is_given(clues_.run.scenario, entry.first); });
  return costs;
}

Scenario with_costs(Scenario scenario, const Costs& costs) {
  for (const auto& [key, value] : costs) scenario.settings[key_of(key)] = {.value = value, .origin = Origin::fitted};
  return scenario;
}

}  // namespace grposim::fitting
