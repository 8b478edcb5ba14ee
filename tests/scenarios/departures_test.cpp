// Costs that were calibrated on unnamed hardware, when the deployment changes.
#include <array>
#include <string>

#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/plan.hpp"
#include "scenarios/frameworks/small_runs.hpp"

namespace grposim::test {
namespace {

/// As a calibration would leave it that found exactly the estimate's costs, and was not told the hardware.
Scenario without_its_hardware(Scenario scenario) {
  for (const Cost cost : {Cost::gpu, Cost::model}) scenario.settings.erase(key_of(cost));
  for (auto& [key, setting] : scenario.settings) {
    if (setting.estimate > 0) setting = {.value = setting.value, .origin = Origin::fitted};
  }
  scenario.calibrated_on = {"a log"};
  return scenario;
}

TEST_CASE("Without named hardware, a cost moves as on the hardware whose speeds it has") {
  struct Row {
    const char* change;
    Cost cost;
  };
  const std::string start = "trainer.nnodes=1; trainer.n_gpus_per_node=4; rollout.tensor_model_parallel_size=1; ";
  const Scenario named = resolve(estimated_run("verl", start));
  for (const auto& [change, cost] : {Row{"rollout.tensor_model_parallel_size=2", Cost::per_context_token_s},
                                     {"rollout.enforce_eager=true", Cost::iteration_base_s},
                                     {"model.enable_gradient_checkpointing=false", Cost::backward_ratio},
                                     {"trainer.nnodes=2", Cost::forward_base_s}}) {
    CAPTURE(change);
    Scenario blind = without_its_hardware(named);
    apply_changes(blind, std::array{parse_assignment(change, "--set")});
    const auto value_in = [key = cost](const Scenario& one) { return std::get<double>(cost_value(one, key)); };
    const double expected = value_in(resolve(estimated_run("verl", start + change)));
    CHECK(expected != within(0.05, value_in(named)));
    CHECK(value_in(blind) == within(0.001, expected));
    CHECK(blind.warnings.has(WarningKind::moved_costs));
  }
}

}  // namespace
}  // namespace grposim::test
