// Standard input or a named pipe, which can be read only once and has no extension to say what it holds.
#pragma once

#include <fstream>
#include <streambuf>
#include <string>

namespace grposim {

/// Keeps the start of the stream to look at, and then gives all of it to a reader.
class PipedInput : public std::streambuf {
 public:
  /// Whether the operand is `-` or names a pipe, as the shell's `<(command)` does.
  static bool is_pipe(const std::string& operand);

  explicit PipedInput(const std::string& operand);

  const std::string& name() const { return name_; }
  /// The whole input, if it is short enough to be a scenario or a script. Otherwise null, and it can only be a log.
  const std::string* text() const { return is_whole_ ? &buffer_ : nullptr; }

 protected:
  int_type underflow() override;

 private:
  void refill();

  std::ifstream pipe_;
  std::istream& source_;
  std::string name_;
  std::string buffer_;
  bool is_whole_ = false;
};

}  // namespace grposim
