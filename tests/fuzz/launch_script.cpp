// Launch scripts, from their text to a summary and a scenario. No file that a script names is opened.

#include <cstdint>
#include <string>

#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/launch.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const std::string text(reinterpret_cast<const char*>(data), size);
    grposim::Launch launch = grposim::parse_launch(text, "run.sh");
    // A model's name may be a path, which would be opened.
    launch.costs.erase("hardware.model");
    grposim::summarise_launch(launch);
    grposim::Scenario scenario;
    grposim::apply_launch(scenario, launch);
    grposim::parse_settings(text, "--set");
  } catch (const grposim::InputError&) {
    return 0;  // With a run that would not start, the only ways in which bad text may fail.
  } catch (const grposim::WouldFail&) {
    return 0;
  }
  return 0;
}
