// Helpers for the tests of reading.
#pragma once

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "grposim/replay/recording.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace grposim::test {

inline std::filesystem::path log_fixture(const std::string& name) { return source_path("tests/data/logs/" + name); }

inline std::string log_fixture_bytes(const std::string& name) {
  std::ifstream stream(log_fixture(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

inline std::string recorded_option(const Recording& recording, const std::string& key) {
  const auto option = recording.config.find(key);
  return option == recording.config.end() ? "(not set)" : option->second.text;
}

inline std::string all_warnings(const Recording& recording) {
  std::string text;
  for (const std::string& warning : recording.warnings) text += warning + "\n";
  return text;
}

inline std::string with_all_replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace grposim::test
