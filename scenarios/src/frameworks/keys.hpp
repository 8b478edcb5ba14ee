// Checked edits of a scenario, for the reader and for what-ifs.
#pragma once

#include <span>
#include <string>

#include "grposim/scenarios/scenario.hpp"
#include "grposim/scenarios/yaml_entries.hpp"

namespace grposim {

[[noreturn]] void refuse_unknown_key(const Scenario& scenario, const std::string& key, const std::string& where);

/// The start of a message about a full key that `is_simulated` denies. It names the hardware, if that would help.
std::string why_not_simulated(const Scenario& scenario, const std::string& key);

/// Checks and sets one leaf, whose key is a full one.
void put_entry(Scenario& scenario, const YamlEntry& entry);

/// Checks and sets every leaf of a value that is written in YAML.
void put_yaml(Scenario& scenario, const std::string& key, const std::string& yaml, const std::string& where);

/// Checks and sets the release.
void set_version(Scenario& scenario, const std::string& text, const std::string& where);

/// Those of the recorded runs and those that the scenario sets, as `key=value`.
std::vector<std::string> unmodelled_options(const Scenario& scenario);

/// The names of the others that are not simulated, likewise.
std::vector<std::string> unsimulated_options(const Scenario& scenario);

}  // namespace grposim
