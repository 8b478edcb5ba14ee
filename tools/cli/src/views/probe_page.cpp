// The page of the probe command.
#include "views/page.hpp"

namespace grposim::views {

Page probe_page(const Node& /*document*/) { return {}; }

}  // namespace grposim::views
