// Cutting a page down to one screen.
#pragma once

#include "views/page.hpp"

namespace grposim::views {

inline constexpr std::size_t kScreenLines = 45;

/// Removes the part of the page that matters least. False where nothing more can go.
bool shorten(Page& page);

}  // namespace grposim::views
