// The errors that every layer throws.
#pragma once

#include <stdexcept>
#include <string>

namespace grposim {

/// Input that is wrong or past a limit. The message says where, and what to do.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& message);
};

/// A well-formed configuration that would hang, crash or run out of memory in a real run.
class WouldFail : public std::runtime_error {
 public:
  explicit WouldFail(const std::string& message);
};

/// The caller asked for the work to stop.
class Cancelled : public std::runtime_error {
 public:
  Cancelled();
};

}  // namespace grposim
