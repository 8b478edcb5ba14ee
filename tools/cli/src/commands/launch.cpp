// launch: prints a script that starts this run.
#include "commands/documents.hpp"

namespace grposim {

Command launch_command() {
  return {"launch",
          "SCENARIO",
          "Prints a script that starts this run.",
          "grposim launch plan.yaml",
          {},
          [](Call& /*call*/, Json& /*document*/) {}};
}

}  // namespace grposim
