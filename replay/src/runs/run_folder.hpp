// The logs in a run's folder.
#pragma once

#include <filesystem>
#include <vector>

namespace grposim::reading {

/// One file, or the event files that one run left in a folder, oldest first.
using LogFiles = std::vector<std::filesystem::path>;

/// The logs in a run's folder, the most promising kinds first. Throws InputError for a folder of several runs, or none.
std::vector<LogFiles> find_logs(const std::filesystem::path& folder);

}  // namespace grposim::reading
