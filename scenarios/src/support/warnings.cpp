// Keeps each warning once, with its kind.
#include "grposim/scenarios/warnings.hpp"

#include <algorithm>

namespace grposim {

void Warnings::add(WarningKind kind, std::string text) {
  kinds_[text] = kind;
  if (std::ranges::count(*this, text) == 0) push_back(std::move(text));
}

void Warnings::add(WarningKind kind, std::span<const std::string> texts) {
  for (const std::string& text : texts) add(kind, text);
}

void Warnings::add(const Warnings& others) {
  for (const std::string& text : others) add(others.kind_of(text), text);
}

std::size_t Warnings::remove(WarningKind kind) {
  return std::erase_if(*this, [&](const std::string& text) { return kind_of(text) == kind; });
}

WarningKind Warnings::kind_of(std::string_view text) const {
  const auto found = kinds_.find(text);
  return found != kinds_.end() ? found->second : WarningKind::other;
}

}  // namespace grposim
