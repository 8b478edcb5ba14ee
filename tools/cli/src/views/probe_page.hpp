// What other pages say about the probe.
#pragma once

#include "views/page.hpp"

namespace grposim::views {

/// For tune: the probe command, where the servers' curve decides the answer and is not yet measured. Otherwise empty.
Section server_probe_section(const Node& document);

}  // namespace grposim::views
