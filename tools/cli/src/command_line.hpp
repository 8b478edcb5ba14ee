// From words to a command and its call.
#pragma once

#include <string>
#include <vector>

#include "commands/command.hpp"

namespace grposim {

/// The command that the first word names. Throws InputError with the nearest name.
const Command& command_named(const std::vector<std::string>& words);

/// Throws InputError for an unknown flag or the wrong number of operands.
Call parse_call(const Command& command, const std::vector<std::string>& words, const Context& context);

std::string program_help();
std::string command_help(const Command& command);

}  // namespace grposim
