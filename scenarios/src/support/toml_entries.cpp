// toml11 parses. Debian and Ubuntu have its release 3 and conda has 4, which tell a line's number in different ways.
#include "support/toml_entries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <toml.hpp>

#include "grposim/engine/errors.hpp"

namespace grposim {
namespace {

/// toml11 recurses at each bracket, and at each dot of a name, with no limit of its own. prime-rl's examples stay
/// under a fifth of each of these.
constexpr std::size_t kMaxTomlBytes = std::size_t{128} << 10U;
constexpr std::ptrdiff_t kMaxTomlBrackets = 512;
constexpr std::ptrdiff_t kMaxTomlDots = 4096;

#if TOML11_VERSION_MAJOR >= 4
std::size_t line_of(const toml::source_location& place) { return place.first_line_number(); }

std::size_t line_of(const toml::syntax_error& error) {
  const auto& faults = error.errors();
  return faults.empty() || faults[0].locations().empty() ? 1 : line_of(faults[0].locations()[0].first);
}
#else
std::size_t line_of(const toml::source_location& place) { return place.line(); }

std::size_t line_of(const toml::syntax_error& error) { return line_of(error.location()); }
#endif

std::optional<std::string> scalar_text(const toml::value& value) {
  if (value.is_boolean()) return value.as_boolean() ? "true" : "false";
  if (value.is_integer()) return std::to_string(value.as_integer());
  if (value.is_floating()) return fmt::format("{}", value.as_floating());
  if (value.is_array() && std::ranges::all_of(value.as_array(), &toml::value::is_integer)) {
    std::string list;
    for (const toml::value& item : value.as_array())
      list += fmt::format("{}{}", list.empty() ? "" : ",", item.as_integer());
    return list;
  }
  if (!value.is_string()) return std::nullopt;
  const std::string& text = value.as_string();
  return text == "None" ? "null" : text;  // TOML has no null, and Python's programs write this for it.
}

using EntriesByLine = std::multimap<std::size_t, YamlEntry>;

void add_toml_value(const toml::value& value, const std::string& key, const std::string& name, EntriesByLine& entries) {
  if (value.is_table()) {
    for (const auto& [member, inner] : value.as_table())
      add_toml_value(inner, key.empty() ? member : fmt::format("{}.{}", key, member), name, entries);
  } else if (value.is_array()) {
    for (std::size_t index = 0; index < value.as_array().size(); ++index) {
      const toml::value& item = value.as_array()[index];
      if (item.is_table()) add_toml_value(item, fmt::format("{}.{}", key, index), name, entries);
    }
  }
  if (const std::optional<std::string> text = scalar_text(value)) {
    const std::size_t line = line_of(value.location());
    entries.emplace(line, YamlEntry{.key = key, .text = *text, .where = fmt::format("{}:{}", name, line)});
  }
}

/// The first line of `[error] toml::function: problem`, which a drawing of the place follows.
std::string_view problem_of(const toml::syntax_error& error) {
  std::string_view text = error.what();
  text = text.substr(0, text.find('\n'));
  const std::size_t colon = text.find(": ");
  return colon == std::string_view::npos ? text : text.substr(colon + 2);
}

}  // namespace

std::vector<YamlEntry> parse_toml_entries(const std::string& text, const std::string& name) {
  if (text.size() > kMaxTomlBytes || std::ranges::count(text, '.') > kMaxTomlDots ||
      std::ranges::count(text, '[') + std::ranges::count(text, '{') > kMaxTomlBrackets) {
    throw InputError(fmt::format("{}: larger than the limit for a TOML file, of {} KB, {} brackets and {} dots", name,
                                 kMaxTomlBytes >> 10U, kMaxTomlBrackets, kMaxTomlDots));
  }
  EntriesByLine by_line;
  try {
    std::istringstream stream(text);
    add_toml_value(toml::parse(stream, name), "", name, by_line);
  } catch (const toml::syntax_error& error) {
    throw InputError(fmt::format("{}:{}: not valid TOML: {}", name, line_of(error), problem_of(error)));
  } catch (const std::exception&) {  // Release 3 stumbles over some bad files with errors of other kinds.
    throw InputError(name + ": not valid TOML");
  }
  std::vector<YamlEntry> entries;
  for (auto& [line, entry] : by_line) entries.push_back(std::move(entry));
  return entries;
}

}  // namespace grposim
