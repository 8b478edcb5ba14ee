// probe: measures a running inference server.
#include "commands/documents.hpp"

namespace grposim {

Command probe_command() {
  return {"probe",
          "URL",
          "Measures a running inference server.",
          "grposim probe http://localhost:8000 -o server.json",
          {},
          [](Call& /*call*/, Json& /*document*/) {}};
}

}  // namespace grposim
