// options: the keys that a framework takes.
#include "commands/documents.hpp"
#include "grposim/scenarios/hardware.hpp"

namespace grposim {
namespace {

Json option_list(std::span<const Option> options) {
  Json list = Json::array();
  for (const Option& option : options) {
    list.push_back({{"key", option.key},
                    {"default", json_of(option.fallback)},
                    {"unit", option.unit},
                    {"choices", option.choices},
                    {"takes_distribution", option.type == Option::Type::distribution},
                    {"help", option.help}});
  }
  return list;
}

void run_options(Call& call, Json& document) {
  if (!call.operands().empty()) {
    const Framework& framework = framework_named(call.operands()[0], "options");
    document.update({{"framework", framework.name},
                     {"config", option_list(framework.options)},
                     {"costs", option_list(cost_options())}});
    return;
  }
  for (const Framework& framework : frameworks()) {
    document["frameworks"].push_back({{"name", framework.name},
                                      {"title", framework.title},
                                      {"oldest_version", framework.oldest_version},
                                      {"newest_version", framework.newest_version}});
  }
  document.update({{"gpus", known_gpus()}, {"models", known_models()}});
}

}  // namespace

Command options_command() {
  return {"options",
          "[FRAMEWORK]",
          "Lists a framework's options with defaults and units; alone, the known names.",
          "grposim options trl-async",
          {},
          run_options};
}

}  // namespace grposim
