// Reads the fields of a data sheet, with errors that name their line.
#include "hardware/fields.hpp"

#include <fmt/core.h>

#include <cctype>

#include "grposim/engine/errors.hpp"

namespace grposim::hw {
namespace {

// Wide of any real GPU or model, and narrow enough that products of fields stay finite.
constexpr double kSmallestField = 1e-3;
constexpr double kLargestField = 1e9;

double field_number(const YamlEntry& entry, bool zero_allowed) {
  const auto value = parse_number(entry.text);
  if (value && zero_allowed && *value == 0) return 0;
  if (!value || *value < kSmallestField || *value > kLargestField) {
    throw InputError(fmt::format("{}: '{}' must be a positive number up to {:g}, not {}", entry.where, entry.key,
                                 kLargestField, entry.is_list ? "a list" : "'" + entry.text.substr(0, 40) + "'"));
  }
  return *value;
}

}  // namespace

void Fields::add(const std::vector<YamlEntry>& entries, std::string_view prefix) {
  for (const YamlEntry& entry : entries) {
    if (entry.key.starts_with(prefix)) entries_.try_emplace(entry.key.substr(prefix.size()), entry);
  }
}

void Fields::add(const Fields& defaults) { entries_.insert(defaults.entries_.begin(), defaults.entries_.end()); }

std::vector<Fields> Fields::rows(const std::vector<YamlEntry>& entries, const std::string& list) {
  std::vector<Fields> found;
  while (true) {
    Fields row(fmt::format("{}.{}", list, found.size()));
    row.add(entries, row.origin() + ".");
    if (row.entries_.empty()) return found;
    found.push_back(std::move(row));
  }
}

const YamlEntry* Fields::find(Keys keys) const {
  for (const std::string_view key : keys) {
    const auto entry = entries_.find(key);
    if (entry != entries_.end() && entry->second.text != "null") return &entry->second;
  }
  return nullptr;
}

std::string Fields::text(Keys keys) const {
  const YamlEntry* entry = find(keys);
  return entry ? entry->text : "";
}

std::vector<std::string> Fields::items(Keys keys) const {
  const YamlEntry* entry = find(keys);
  return entry ? entry->items : std::vector<std::string>();
}

bool Fields::flag(Keys keys, bool fallback) const {
  const YamlEntry* entry = find(keys);
  if (!entry) return fallback;
  const auto words = name_words(entry->text);
  if (words.size() != 1 || (words[0] != "true" && words[0] != "false")) {
    throw InputError(fmt::format("{}: '{}' must be true or false", entry->where, entry->key));
  }
  return words[0] == "true";
}

double Fields::positive(Keys keys) const {
  const YamlEntry* entry = find(keys);
  if (!entry) throw InputError(fmt::format("{}: '{}' is missing; add it", origin_, *keys.begin()));
  return field_number(*entry, false);
}

double Fields::positive_or(Keys keys, double fallback) const {
  const YamlEntry* entry = find(keys);
  const double value = entry ? field_number(*entry, true) : 0;
  return value > 0 ? value : fallback;
}

std::vector<std::string> name_words(std::string_view name) {
  std::vector<std::string> words(1);
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || letter == '.') {
      words.back() += static_cast<char>(std::tolower(byte));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

}  // namespace grposim::hw
