// Temporary folders for tests.
#include "support/files.hpp"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace grposim::test {

std::filesystem::path source_path(std::string_view relative) {
  return std::filesystem::path(GRPOSIM_SOURCE_DIR) / relative;
}

Scratch::Scratch() {
  std::string pattern = (std::filesystem::temp_directory_path() / "grposim-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make a temporary folder");
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path Scratch::write(std::string_view name, std::string_view content) const {
  auto file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace grposim::test
