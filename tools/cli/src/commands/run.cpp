// run: the prediction for one scenario.
#include "commands/inputs.hpp"
#include "commands/study.hpp"

namespace grposim {
namespace {

Answer run_scenario(Call& call) {
  const Loaded loaded = load(call, call.operands());
  const Prediction prediction = predict(loaded.scenario, call.effort());
  call.traced = simulated_model(prediction);
  // Not inside the braces: GCC 12 destroys a base twice if a later initialiser throws.
  answers::Study found = study(prediction, prediction, call);
  return answers::RunAnswer{{prediction.warnings}, std::move(found), loaded.findings};
}

}  // namespace

Command run_scenario_command() {
  return {
      "run",
      "SCENARIO",
      "What will this configuration do?",
      "grposim run scenarios/examples/heavy_tail.yaml --set max_inflight_tasks=16",
      flags(
          {{kSetFlag, kGivenFlag, kPriceFlag, kReportFlag, kTraceFlag, kCsvFlag}, calibration_flags(), effort_flags()}),
      run_scenario};
}

}  // namespace grposim
