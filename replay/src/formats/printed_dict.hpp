// A configuration that a job prints as a Python dict, over many lines and among other processes' output.
#pragma once

#include <string>

#include "formats/console.hpp"

namespace grposim::reading {

class PrintedDictSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) final;
  void finish() final;

 private:
  /// Whether this line starts the configuration. It is shown the lines in order.
  virtual bool opens_dict(std::string_view text) = 0;

  void append(const ConsoleLine& line);
  bool continues(const ConsoleLine& line);

  std::string dict_;
  std::string actor_;
  std::size_t first_line_ = 0;
  std::size_t last_line_ = 0;
  std::ptrdiff_t open_brackets_ = 0;
};

}  // namespace grposim::reading
