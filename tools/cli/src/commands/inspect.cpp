// inspect: what a log holds.
#include "commands/documents.hpp"
#include "commands/inputs.hpp"

namespace grposim {
namespace {

void run_inspect(Call& call, Json& document) {
  const Recording recording = std::move(read_runs(call, call.operands()).front());
  document.update(recording_json(recording));
  add_warnings(document, recording.warnings);
  Json series;
  for (const RecordedStep& step : recording.steps) {
    series["step"].push_back(step.step);
    series["seconds"].push_back(or_null(step.seconds));
    series["seconds_error"].push_back(step.seconds_error);
    series["eval_s"].push_back(or_null(step.eval_s));
    series["mean_completion_tokens"].push_back(or_null(step.mean_completion_tokens));
  }
  document["series"] = std::move(series);
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "RUN",
          "What does this log say, in plain units, and what does it leave out?",
          "grposim inspect replay/examples/heavy_tail",
          flags({log_flags(), {kCsvFlag}}),
          run_inspect};
}

}  // namespace grposim
