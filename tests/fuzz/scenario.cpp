// Scenario text, and through it the flattening of YAML that configuration files share.

#include <cstdint>
#include <string>

#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/scenario_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    grposim::parse_scenario({reinterpret_cast<const char*>(data), size}, "scenario.yaml");
  } catch (const grposim::InputError&) {
    return 0;  // The one way in which bad text may fail.
  }
  return 0;
}
