// Paths and scratch files for tests.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace grposim::test {

/// A path inside the checkout.
std::filesystem::path source_path(std::string_view relative);

/// A folder that is removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(std::string_view name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

}  // namespace grposim::test
