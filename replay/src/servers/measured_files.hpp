// The files in which grposim's own tools keep what they measured of a server.
#pragma once

#include <optional>
#include <string>

#include "formats/input.hpp"
#include "grposim/replay/server_log.hpp"

namespace grposim::servers {

/// Reads what `grposim probe` or grposim.Recorder wrote. Any other input is left untouched, and gives nothing.
std::optional<ServerLog> read_measured_file(reading::Input& input, const std::string& name);

/// Adds the samples that grposim.Recorder took beside this log of its own, unless they are already among `logs`.
void add_recorded_server(const std::filesystem::path& run_log, std::vector<ServerLog>& logs);

}  // namespace grposim::servers
