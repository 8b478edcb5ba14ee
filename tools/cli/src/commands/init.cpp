// init: a scenario to start from.
#include "commands/documents.hpp"
#include "commands/inputs.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/scenario_file.hpp"

namespace grposim {
namespace {

/// A small run of a common shape, which the user then edits.
Scenario starting_scenario(const Call& call) {
  const std::string framework =
      call.text("framework", call.operands().empty() ? frameworks().front().name : call.operands()[0]);
  Scenario scenario{.name = "the new scenario", .framework = framework_named(framework, "--framework").name};
  const std::int64_t tensor_parallel = call.integer("tensor-parallel", 1, 1024).value_or(1);
  const BatchShape shape{.group_size = 8,
                         .samples_per_update = 128,
                         .samples_per_row = 8,
                         .length_cap = 2048,
                         .steps = 200,
                         .training_gpus = tensor_parallel,
                         .tensor_parallel = tensor_parallel,
                         .prompt_tokens = 256,
                         .sample_tokens = 1056};
  const std::vector<Assignment> changes = assignments(call, "set");
  std::vector<Assignment> first = {{key_of(Cost::gpu), call.required("gpu"), "--gpu"},
                                   {key_of(Cost::model), call.required("model"), "--model"},
                                   {key_of(Cost::prompt_tokens), "256"},
                                   {key_of(Cost::completion_tokens), "{mean: 800, prompt_sigma: 0.4, sigma: 0.4}"}};
  // The user's changes come first too, since a release or a mode decides which options carry the shape.
  first.insert(first.end(), changes.begin(), changes.end());
  apply_changes(scenario, first);
  framework_named(scenario.framework).adopt(shape, scenario);
  // The options that matter most for speed are written out, though they only repeat their defaults.
  for (const Lever& lever : make_plan(scenario).levers) scenario = with_lever(scenario, lever.key, lever.current);
  apply_changes(scenario, changes);
  return scenario;
}

void run_init(Call& call, Json& document) {
  const Scenario scenario = starting_scenario(call);
  add_warnings(document, resolve(scenario).warnings);
  document["scenario"] =
      "# A starting scenario. The batch and the lengths are placeholders: replace them with your own.\n"
      "# Every cost is estimated from the hardware block; once you have a log, use grposim calibrate.\n" +
      write_scenario(scenario, true);
  if (!call.has("output")) return;
  if (std::filesystem::exists(call.text("output"))) {
    throw InputError(call.text("output") + ": that file exists; remove it, or choose another name");
  }
  call.write(call.text("output"), document["scenario"]);
  document["output"] = call.text("output");
}

}  // namespace

Command init_command() {
  return {"init",
          "[FRAMEWORK]",
          "Writes a commented starting scenario for a framework, GPU and model.",
          "grposim init --framework trl-async --gpu H100 --model Qwen/Qwen3-4B -o plan.yaml",
          {{"framework", "NAME", "default trl-async; grposim options lists them"},
           {"gpu", "NAME", "a known GPU, or a YAML file that describes one"},
           {"model", "NAME", "a known model, or the path of a config.json"},
           {"tensor-parallel", "N", "GPUs per server (default 1)"},
           {"output,o", "SCENARIO", "write it here, and not to standard output"},
           kSetFlag},
          run_init};
}

}  // namespace grposim
