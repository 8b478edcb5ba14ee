// Completes a scenario's costs from its hardware block.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "costs/data_sets.hpp"
#include "costs/length_course.hpp"
#include "costs/scaling.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/memory.hpp"
#include "grposim/scenarios/plan.hpp"
#include "prediction/estimate.hpp"
#include "prediction/stack.hpp"
#include "prediction/untimed_costs.hpp"

namespace grposim {
namespace {

void estimate_costs(Scenario& scenario) {
  apply_estimate(scenario, estimate_hardware(scenario, make_plan(scenario)));
  if (const std::optional<MemoryCheck> memory = check_memory(scenario, make_plan(scenario)))
    scenario.warnings.add(WarningKind::hardware, memory->warnings);
}

/// In most real runs some completions reach the cap, far beyond any log-normal tail. Public logs have 0.1% to 1% of
/// them where the cap is five times the mean, and under 0.01% where it is eleven times.
void assume_runaways(Scenario& scenario) {
  constexpr double kTailExponent = 4;
  constexpr double kShareSigma = 1.5;
  constexpr double kMostShareOfMean = 0.02;
  const CostKey key(Cost::completion_tokens, Part::runaway_fraction);
  if (find_cost(scenario, key) != nullptr || !data_set_names(scenario).empty()) return;
  const Distribution lengths = make_plan(scenario).model.workload.completion_tokens;
  const double fill = lengths.mean() / lengths.max;
  assume_cost(scenario, key, {std::min(std::pow(fill, kTailExponent), kMostShareOfMean * fill), kShareSigma});
}

void assume_length_spread(Scenario& scenario) {
  constexpr Estimate kSpread{0.45, 0.3};
  const auto has = [&](Part part) { return cost_value(scenario, {Cost::completion_tokens, part}).index() != 0; };
  if (has(Part::sigma) || has(Part::prompt_sigma)) return;
  const auto has_bare_mean = [](const Scenario& lengths) {
    const auto gives = [&](Part part) { return cost_value(lengths, {Cost::completion_tokens, part}).index() != 0; };
    const bool is_course = states(lengths, Cost::course_tokens) && !states_centre(lengths, Cost::completion_tokens);
    return (gives(Part::mean) || is_course) && !gives(Part::sigma) && !gives(Part::prompt_sigma);
  };
  const auto set_has_bare_mean = [&](const std::string& name) { return has_bare_mean(as_data_set(scenario, name)); };
  if (!has_bare_mean(scenario) && std::ranges::none_of(data_set_names(scenario), set_has_bare_mean)) return;
  for (const Part part : {Part::sigma, Part::prompt_sigma}) {
    assume_cost(scenario, {Cost::completion_tokens, part}, kSpread);
  }
  assume_runaways(scenario);
  scenario.warnings.add(
      WarningKind::assumed_cost,
      key_of(Cost::completion_tokens) + " gives only a mean, so a typical spread is assumed; set sigma if you know it");
}

/// A calibration fits the level and takes the shape from the log. A user who writes both may expect something else.
void warn_of_two_levels(Scenario& scenario) {
  const Setting* course = find_cost(scenario, Cost::course_tokens);
  if (!states(scenario, Cost::course_tokens) || course->origin != Origin::given) return;
  const Model model = make_plan(scenario).model;
  const double level_tokens = mean_turn_tokens(model.workload);
  const double course_tokens = course_mean(stated_course(scenario, model.schedule.steps));
  if (std::abs(level_tokens / course_tokens - 1) < 0.05 ||
      find_cost(scenario, {Cost::completion_tokens, Part::mean_at_cap}) != nullptr)
    return;
  scenario.warnings.add(
      WarningKind::assumed_cost,
      fmt::format("{} has a mean of {:.0f} tokens, but {} and the length cap allow {:.0f}, so only its shape is used",
                  key_of(Cost::course_tokens), course_tokens, key_of(Cost::completion_tokens), level_tokens));
}

void check_runaways(const Scenario& scenario) {
  const Setting* share = find_cost(scenario, {Cost::completion_tokens, Part::runaway_fraction});
  const auto* mean = std::get_if<double>(&cost_value(scenario, {Cost::completion_tokens, Part::mean}));
  if (share == nullptr || mean == nullptr || share->origin != Origin::given) return;
  const Distribution lengths = make_plan(scenario).model.workload.completion_tokens;
  const auto* seen_cap = std::get_if<double>(&cost_value(scenario, {Cost::completion_tokens, Part::mean_at_cap}));
  const double least_tokens = lengths.runaway_fraction * (seen_cap != nullptr ? *seen_cap : lengths.max);
  if (least_tokens <= *mean) return;
  throw InputError(
      fmt::format("{}: this many runaways alone give a mean length of {:.0f} tokens, but the mean is {:g}; give a "
                  "median in its place, or a smaller share",
                  share->where, least_tokens, *mean));
}

void require_stated(bool stated, const Scenario& scenario, const std::string& key, const char* remedy) {
  if (!stated) throw InputError(fmt::format("{}:1: {} is missing; {}", scenario.name, key, remedy));
}

}  // namespace

Scenario resolve(Scenario scenario) {
  require_stated(states_centre(scenario, Cost::completion_tokens) || states(scenario, Cost::course_tokens) ||
                     !data_set_names(scenario).empty(),
                 scenario, key_of({Cost::completion_tokens, Part::median}),
                 "give the lengths, for example completion_tokens: {mean: 800}");
  assume_length_spread(scenario);
  assume_acceptance(scenario);
  warn_of_two_levels(scenario);
  check_runaways(scenario);
  if (states_hardware(scenario)) {
    for (const Cost cost : {Cost::gpu, Cost::model}) {
      require_stated(states(scenario, cost), scenario, key_of(cost), "an estimate needs both the GPU and the model");
    }
    const bool calibrated_blind =
        !scenario.calibrated_on.empty() &&
        std::ranges::none_of(scenario.settings, [](const auto& entry) { return entry.second.estimate > 0; });
    if (calibrated_blind) {
      throw InputError(
          fmt::format("{}: these costs were calibrated on unnamed hardware, so they cannot be moved to "
                      "other hardware; calibrate again, and give {} and {}",
                      scenario.name, key_of(Cost::gpu), key_of(Cost::model)));
    }
    estimate_costs(scenario);
  }
  const char* remedy = "give its costs, or a hardware block with gpu and model";
  require_stated(states_server_speed(scenario), scenario, block_of(Cost::iteration_base_s), remedy);
  require_stated(states_trainer_speed(scenario), scenario, block_of(Cost::forward_base_s), remedy);
  assume_untimed_costs(scenario);
  assume_tied_share(scenario);
  assume_other_models(scenario);
  return scenario;
}

}  // namespace grposim
