// Commas that group thousands, in lists that commas also separate.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace grposim {

/// Puts `1` and `024` back together as `1,024`, which a reader of numbers then refuses with advice. A comma with no
/// space after it is taken to group thousands where a zero follows it, where other commas do have a space, or
/// where the values are in order only so.
std::vector<std::string> with_thousands_rejoined(std::span<const std::string> items,
                                                 const std::vector<bool>& follows_bare_comma);

/// Whether values that are in no order would be in order if their commas grouped thousands, as in `8,192,16,384`.
bool is_ordered_only_as_thousands(std::span<const std::string> items);

}  // namespace grposim
