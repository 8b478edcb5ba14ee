// Edits by hand to a calibrated scenario. Its costs belong to the set-up that was saved, so an edit is a what-if.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "grposim/scenarios/scenario.hpp"
#include "grposim/scenarios/yaml_entries.hpp"

namespace grposim {

/// The framework, its options, the hardware and the servers' settings, as `key=value`.
std::vector<std::string> set_up_of(const Scenario& scenario);

/// Reads that list. Throws InputError if it is damaged, or if `framework` has been edited.
Scenario read_set_up(const YamlEntry& record, const YamlEntry& framework);

struct Edits {
  std::vector<Assignment> assigned;
  std::vector<std::string> removed;
};

/// Gives the scenario the set-up that was saved.
Edits take_back_edits(Scenario& scenario, const Scenario& saved);

/// Makes the edits and then the user's changes, as one what-if where that is possible.
void apply_edits(Scenario& scenario, Edits edits, std::span<const Assignment> changes);

}  // namespace grposim
