// launch: the script that starts a run.
#include "commands/documents.hpp"
#include "commands/inputs.hpp"
#include "grposim/scenarios/memory.hpp"

namespace grposim {
namespace {

Json bytes_json(const TrainingMemory& memory) {
  return {{"weights", memory.weights_bytes},     {"gradients", memory.gradients_bytes},
          {"optimizer", memory.optimizer_bytes}, {"activations", memory.activations_bytes},
          {"engine", memory.engine_bytes},       {"runtime", memory.runtime_bytes},
          {"total", memory.total_bytes()}};
}

Json memory_json(const MemoryCheck& check) {
  return {{"fit", check.fit == Fit::fits       ? "fits"
                  : check.fit == Fit::doubtful ? "doubtful"
                                               : "cannot"},
          {"summary", check.summary},
          {"capacity_bytes", check.capacity_bytes},
          {"usual_bytes", bytes_json(check.usual)},
          {"least_bytes", bytes_json(check.least)},
          {"row_tokens", check.row_tokens},
          {"longest_sample_tokens", check.longest_sample_tokens},
          {"kv_cache_tokens", or_null(check.kv_cache_tokens)}};
}

void run_launch(Call& call, Json& document) {
  const Scenario scenario = resolve(load(call, call.operands()).scenario);
  const LaunchScript script = write_launch(scenario);
  const std::optional<MemoryCheck> memory = check_memory(scenario, make_plan(scenario));
  add_warnings(document, script.warnings);
  document.update({{"name", scenario.name},
                   {"framework", scenario.framework},
                   {"framework_version", scenario.framework_version},
                   {"script", script.text},
                   {"blanks", Json::object()},
                   {"memory", memory ? memory_json(*memory) : Json()}});
  for (const auto& [name, meaning] : script.blanks) document["blanks"][name] = meaning;
  if (!call.has("output")) return;
  call.write(call.text("output"), script.text);
  document["output"] = call.text("output");
}

}  // namespace

Command launch_command() {
  return {"launch",
          "SCENARIO",
          "Prints the script that starts this run, and says whether it fits in memory.",
          "grposim launch scenarios/examples/heavy_tail.yaml --set max_inflight_tasks=16",
          {{"output,o", "SCRIPT", "write it here, and not to standard output"}, kSetFlag},
          run_launch};
}

}  // namespace grposim
