// TOML as the same list of dotted keys that YAML gives.
#pragma once

#include "grposim/scenarios/yaml_entries.hpp"

namespace grposim {

/// The scalars of a document's tables, and its lists of integers as a flag would have them: `0,1`. Throws InputError
/// with the line.
std::vector<YamlEntry> parse_toml_entries(const std::string& text, const std::string& name);

}  // namespace grposim
