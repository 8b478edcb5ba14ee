// Reads a pipe in pieces, of which the first can be looked at.
#include "commands/piped_input.hpp"

#include <filesystem>
#include <iostream>

#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/yaml_entries.hpp"

namespace grposim {

bool PipedInput::is_pipe(const std::string& operand) {
  std::error_code missing;
  return operand == "-" || std::filesystem::is_fifo(operand, missing);
}

PipedInput::PipedInput(const std::string& operand)
    : source_(operand == "-" ? std::cin : pipe_), name_(operand == "-" ? "standard input" : operand) {
  if (operand != "-") pipe_.open(operand, std::ios::binary);
  if (!source_) throw InputError(name_ + ": cannot read this pipe");
  refill();
  is_whole_ = buffer_.size() <= kMaxYamlBytes;
}

void PipedInput::refill() {
  buffer_.resize(kMaxYamlBytes + 1);
  source_.read(buffer_.data(), std::ssize(buffer_));
  buffer_.resize(static_cast<std::size_t>(source_.gcount()));
  if (source_.bad()) throw InputError(name_ + ": reading failed part way");
  setg(buffer_.data(), buffer_.data(), buffer_.data() + buffer_.size());
}

PipedInput::int_type PipedInput::underflow() {
  refill();
  return buffer_.empty() ? traits_type::eof() : traits_type::to_int_type(buffer_.front());
}

}  // namespace grposim
