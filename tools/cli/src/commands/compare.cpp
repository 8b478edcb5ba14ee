// compare: schedulers or scenarios side by side.
#include <sstream>

#include "commands/documents.hpp"
#include "commands/inputs.hpp"
#include "grposim/engine/errors.hpp"

namespace grposim {
namespace {

/// The changes of each alternative: from --frameworks and --case, or else every other scheduler.
std::vector<std::string> alternatives(const Call& call, const Scenario& first) {
  std::vector<std::string> cases;
  if (call.has("frameworks")) {
    for (const std::string& name : parse_axis("framework=" + call.text("frameworks")).values) {
      if (name != first.framework) cases.push_back("framework=" + name);
    }
  }
  for (const std::string& changes : call.all("case")) cases.push_back(changes);
  if (call.has("frameworks") || call.has("case") || call.has("vary") || call.operands().size() > 1) return cases;
  for (const Framework& framework : frameworks()) {
    if (framework.name != first.framework && framework.is_launchable) cases.push_back("framework=" + framework.name);
  }
  return cases;
}

void run_compare(Call& call, Json& document) {
  std::vector<Scenario> scenarios;
  for (const std::string& name : call.operands()) scenarios.push_back(load(call, {&name, 1}).scenario);
  std::vector<std::string> cases = alternatives(call, scenarios.front());
  for (const Axis& axis : axes(call)) {
    for (const std::string& value : axis.values) cases.push_back(axis.key + "=" + value);
  }
  if (cases.size() > kMaxSweepPoints) throw InputError("too many cases to compare; use sweep");
  std::size_t moves = 0;
  for (const std::string& words : cases) {
    std::vector<Assignment> changes;
    std::istringstream stream(words);
    for (std::string word; stream >> word;) changes.push_back(parse_assignment(word, "--case"));
    Scenario changed = scenarios.front();
    apply_changes(changed, changes);
    changed.name = words;
    // Every move carries the same caveat, which is said once below.
    moves += changed.warnings.remove(WarningKind::moved);
    scenarios.push_back(std::move(changed));
  }
  const std::vector<Prediction> points = predict_each(std::move(scenarios), call.effort());
  document["name"] = points.front().scenario.name;
  add_points(document, points, {}, {}, points.front(), call);
  if (moves > 0) {
    const std::string caveat =
        "each framework has the same costs, batch and GPUs on each side, and is not tuned; its own overheads and sync "
        "time may differ";
    add_warnings(document, {&caveat, 1});
  }
  document["costs"] = costs_json(points.front().scenario);
}

}  // namespace

Command compare_command() {
  return {"compare",
          "SCENARIO|RUN...",
          "Should I go async? Shows schedulers or scenarios side by side, with GPU-hours.",
          "grposim compare scenarios/examples/heavy_tail.yaml --frameworks trl,areal,pipelinerl",
          flags({{{"frameworks", "a,b,c", "move the first input to each of these (default: all, for one input)"},
                  {"case", "'K=V K=V'", "add the first input with these changes", true},
                  {"vary", "KEY=a,b,c", "add the first input with each of these values", true},
                  kSetFlag,
                  kGivenFlag,
                  kPriceFlag,
                  kReportFlag,
                  kCsvFlag},
                 calibration_flags(),
                 effort_flags()}),
          run_compare};
}

}  // namespace grposim
