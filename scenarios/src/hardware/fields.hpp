// The fields of one GPU or model.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "grposim/scenarios/yaml_entries.hpp"

namespace grposim::hw {

/// The fields of one GPU or model, from a row of a table or from a user's file. A null counts as absent.
class Fields {
 public:
  /// Synonyms, of which the first one present is read.
  using Keys = std::initializer_list<std::string_view>;

  explicit Fields(std::string origin) : origin_(std::move(origin)) {}

  /// Adds the entries under `prefix`, without it. Fields that are already here are kept.
  void add(const std::vector<YamlEntry>& entries, std::string_view prefix = "");
  void add(const Fields& defaults);

  /// The rows of the list of mappings called `list`.
  static std::vector<Fields> rows(const std::vector<YamlEntry>& entries, const std::string& list);

  const YamlEntry* find(Keys keys) const;
  std::string text(Keys keys) const;
  std::vector<std::string> items(Keys keys) const;
  bool flag(Keys keys, bool fallback) const;
  /// Required, and above zero.
  double positive(Keys keys) const;
  /// Zero stands for absent, as it does in many config.json files.
  double positive_or(Keys keys, double fallback) const;

  const std::string& origin() const { return origin_; }

 private:
  std::string origin_;
  std::map<std::string, YamlEntry, std::less<>> entries_;
};

/// Lower-case runs of letters, digits and dots.
std::vector<std::string> name_words(std::string_view name);

/// `read(file)`, repeated only when the file has changed: a search asks for the same one thousands of times.
template <auto read>
auto read_once(const std::filesystem::path& file) {
  struct Known {
    std::filesystem::file_time_type modified;
    std::uintmax_t bytes;
    decltype(read(file)) value;
  };
  static std::mutex mutex;
  static std::map<std::filesystem::path, Known> files;

  std::error_code unreadable;  // Left to `read` to report.
  const auto modified = std::filesystem::last_write_time(file, unreadable);
  const auto bytes = std::filesystem::file_size(file, unreadable);
  const std::scoped_lock lock(mutex);
  auto known = files.find(file);
  if (known == files.end() || known->second.modified != modified || known->second.bytes != bytes) {
    known = files.insert_or_assign(file, Known{modified, bytes, read(file)}).first;
  }
  return known->second.value;
}

}  // namespace grposim::hw
