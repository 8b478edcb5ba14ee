// The page of the launch command.
#include "views/page.hpp"

namespace grposim::views {

Page launch_page(const Node& /*document*/) { return {}; }

}  // namespace grposim::views
