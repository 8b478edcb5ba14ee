// The texts of the engine's errors.
#include "grposim/engine/errors.hpp"

namespace grposim {

InputError::InputError(const std::string& message) : std::runtime_error(message) {}

WouldFail::WouldFail(const std::string& message) : std::runtime_error(message) {}

Cancelled::Cancelled() : std::runtime_error("interrupted") {}

}  // namespace grposim
