// schema: the JSON Schema of scenario files.
#include "commands/documents.hpp"
#include "grposim/scenarios/scenario_file.hpp"

namespace grposim {
namespace {

void run_schema(Call& /*call*/, Json& document) { document["json_schema"] = Json::parse(scenario_schema()); }

}  // namespace

Command schema_command() {
  return {"schema",
          "",
          "Prints the JSON Schema of scenario files, for editors.",
          "grposim schema > scenario.schema.json",
          {},
          run_schema};
}

}  // namespace grposim
