// validate: each run predicted from the others.
#include <cmath>

#include "commands/documents.hpp"
#include "commands/inputs.hpp"

namespace grposim {
namespace {

void run_validate(Call& call, Json& document) {
  const std::vector<Recording> recordings = read_runs(call, call.operands());
  const CalibrationRequest request = calibration_request(call, {"set", "given"});
  for (const Recording& recording : recordings) add_warnings(document, recording.warnings);
  std::vector<double> errors;
  std::vector<double> covered;
  for (const HeldOut& run : validate(recordings, request, call.effort())) {
    const double error = run.predicted.value / run.seconds_per_step - 1;
    const bool inside = run.predicted.low <= run.seconds_per_step && run.seconds_per_step <= run.predicted.high;
    note_subject(call, {.clock_error = run.clock_error});
    errors.push_back(std::abs(error));
    covered.push_back(inside ? 1 : 0);
    Json metric_errors = Json::object();
    for (const MetricComparison& metric : run.metrics) metric_errors[metric.name] = metric.error;
    document["runs"].push_back({{"name", run.name},
                                {"seconds_per_step", run.seconds_per_step},
                                {"measured", run.measured},
                                {"predicted", json_of(run.predicted)},
                                {"error", error},
                                {"covered", inside},
                                {"metric_errors", metric_errors}});
  }
  document["median_error"] = median_of(errors);
  document["covered_fraction"] = mean_of(covered);
}

}  // namespace

Command validate_command() {
  return {"validate",
          "RUN...",
          "How far can I trust it here? Predicts each run from the others.",
          "grposim validate runs/inflight16 runs/inflight32 runs/inflight64",
          flags({{kGivenFlag, {"set", "KEY=VALUE", "the same as --given", true}, kCsvFlag},
                 calibration_flags(),
                 effort_flags()}),
          run_validate};
}

}  // namespace grposim
