// Finds the commas of a list that were meant to group thousands.
#include "support/thousands.hpp"

#include <algorithm>
#include <functional>

namespace grposim {
namespace {

bool is_short_count(const std::string& text) {
  return !text.empty() && text.size() <= 3 && text.find_first_not_of("0123456789") == std::string::npos;
}

bool may_group(const std::string& before, const std::string& after) {
  return is_short_count(before) && is_short_count(after) && after.size() == 3;
}

/// Joining makes the first value large, so `64,256,128` falls too. A list that was meant to fall does so in small
/// steps.
bool falls_gently(const std::vector<int>& values) {
  const auto is_out_of_step = [](int value, int next) { return next > value || 10 * next < value; };
  return std::ranges::adjacent_find(values, is_out_of_step) == values.end();
}

}  // namespace

std::vector<std::string> with_thousands_rejoined(std::span<const std::string> items,
                                                 const std::vector<bool>& follows_bare_comma) {
  // The first item follows no comma.
  const bool has_spaced_comma = std::count(follows_bare_comma.begin(), follows_bare_comma.end(), false) > 1;
  const bool is_ordered_if_joined = !has_spaced_comma && is_ordered_only_as_thousands(items);
  std::vector<std::string> joined;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const std::string& item = items[i];
    const bool may_be_thousands = i > 0 && follows_bare_comma[i] && may_group(items[i - 1], item);
    if (may_be_thousands &&
        (item.front() == '0' || has_spaced_comma || (is_ordered_if_joined && items[i - 1].size() < 3))) {
      joined.back() += "," + item;
    } else {
      joined.push_back(item);
    }
  }
  return joined;
}

bool is_ordered_only_as_thousands(std::span<const std::string> items) {
  if (!std::ranges::all_of(items, is_short_count)) return false;
  std::vector<int> plain;
  std::vector<int> grouped;
  for (std::size_t i = 0; i < items.size(); ++i) {
    plain.push_back(std::stoi(items[i]));
    if (i > 0 && items[i - 1].size() < 3 && may_group(items[i - 1], items[i])) {
      grouped.back() = 1000 * grouped.back() + plain.back();
    } else {
      grouped.push_back(plain.back());
    }
  }
  const bool is_in_order = std::ranges::is_sorted(plain) || std::ranges::is_sorted(plain, std::greater());
  return !is_in_order && (std::ranges::is_sorted(grouped) || falls_gently(grouped));
}

}  // namespace grposim
