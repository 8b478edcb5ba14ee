// A launch command as a recorded run's configuration, and a configuration file in place of a launch command.
#pragma once

#include <filesystem>
#include <string>

#include "grposim/replay/recording.hpp"
#include "grposim/scenarios/launch.hpp"

namespace grposim {

/// The options that are known, for `ReadOptions::stated`.
decltype(Recording::config) options_of(const Launch& launch);

/// Warns of what the launch leaves unknown, and where it is another framework's.
void note_launch(const Launch& launch, Recording& recording);

/// Reads any file that `ReadOptions::config` takes. Throws InputError where it does not configure this framework.
Launch read_config_file(const std::filesystem::path& file, const std::string& framework);

}  // namespace grposim
