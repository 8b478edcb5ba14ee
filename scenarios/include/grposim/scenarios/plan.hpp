// From a scenario to the engine's model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "grposim/scenarios/framework.hpp"
#include "grposim/scenarios/scenario.hpp"

namespace grposim {

/// Fills in the costs that were left out, from the `hardware` block, and moves calibrated ones to it. Throws
/// InputError where a needed cost is missing, and WouldFail where the model does not fit the GPU.
Scenario resolve(Scenario scenario);

/// The plan for a resolved scenario: with one of its cost sets, or else with the central costs.
Plan make_plan(const Scenario& scenario, std::optional<std::size_t> cost_set = std::nullopt);

/// Nothing for a run that would fail; its prediction will say why.
std::optional<Plan> plan_if_it_runs(const Scenario& scenario);

BatchShape shape_of(const Plan& plan);

/// The names of the other models and filters that the first run has and the second lacks.
std::vector<std::string> work_left_out(const Plan& before, const Plan& after);

/// The rollouts that each unit of the limit on slots lets run: the limit may count groups, and may be for each server.
double rollouts_per_slot(const Model& model);

/// The rollouts that all the slots together let run. Nothing where the slots have no limit.
std::optional<double> most_running_rollouts(const Model& model);

/// Where a run's number of steps comes from. One that is `assumed` is the last step of a log.
enum class RunLength : std::uint8_t { missing, assumed, stated };

RunLength run_length_of(const Scenario& scenario, const Plan& plan);

/// `kCostSets` draws from a standard normal that cover it evenly, in an order that depends on the name alone.
std::vector<double> spread_normals(std::string_view name);

}  // namespace grposim
