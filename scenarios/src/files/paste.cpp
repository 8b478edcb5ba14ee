// A setting as its framework's users write it.
#include <fmt/core.h>

#include "grposim/scenarios/framework.hpp"

namespace grposim {

std::string paste_text(const Framework& framework, std::string_view key, const Value& value) {
  std::string text = to_text(value);
  if (!is_option_key(key)) return fmt::format("{}: {}", key, text);
  key.remove_prefix(kConfigPrefix.size());
  switch (framework.syntax) {
    case Framework::Syntax::python:
      if (const auto* flag = std::get_if<bool>(&value)) text = *flag ? "True" : "False";
      if (const auto* word = std::get_if<std::string>(&value)) text = fmt::format("\"{}\"", *word);
      return fmt::format("{}={}", key, value.index() == 0 ? "None" : text);
    case Framework::Syntax::flags:
      return fmt::format("--{} {}", key, text);
    case Framework::Syntax::hydra:
      return fmt::format("{}={}", key, text);
    case Framework::Syntax::yaml:
      break;
  }
  return fmt::format("{}: {}", key, text);
}

}  // namespace grposim
