// Parses a command's words, and writes its help.
#include "command_line.hpp"

#include <fmt/core.h>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>
#include <sstream>

#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/yaml_entries.hpp"

namespace grposim {
namespace {

namespace po = boost::program_options;

std::vector<Flag> all_flags(const Command& command) {
  return flags({command.flags,
                {{"details", nullptr, "print everything; the default is one screen"},
                 {"json", nullptr, "print one JSON document"},
                 {"help,h", nullptr, "show this help"}}});
}

std::string long_name(const Flag& flag) {
  return std::string(flag.name).substr(0, std::string_view(flag.name).find(','));
}

po::options_description describe_flags(const Command& command) {
  po::options_description description("Options", 100, 60);
  for (const Flag& flag : all_flags(command)) {
    if (flag.value_name == nullptr) {
      description.add_options()(flag.name, flag.help);
    } else {
      description.add_options()(flag.name, po::value<std::string>()->value_name(flag.value_name), flag.help);
    }
  }
  return description;
}

void check_operands(const Command& command, const std::vector<std::string>& operands) {
  const std::string_view wanted = command.operands;
  const std::size_t least = wanted.empty() || wanted.starts_with('[') ? 0 : 1;
  const std::size_t most = wanted.ends_with("...") ? SIZE_MAX : wanted.empty() ? 0 : 1;
  if (operands.size() < least) {
    throw InputError(fmt::format("{} needs {}. For example:\n  {}", command.name, wanted, command.example));
  }
  if (operands.size() > most) {
    throw InputError(
        fmt::format("{} does not expect '{}'. For example:\n  {}", command.name, operands[most], command.example));
  }
}

}  // namespace

const Command& command_named(const std::vector<std::string>& words) {
  if (words.empty()) throw InputError("no command was given; grposim --help lists them");
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    if (words[0] == command.name) return command;
    names.emplace_back(command.name);
  }
  throw InputError(fmt::format("unknown command '{:.60}'; did you mean '{}'? (grposim --help lists them)", words[0],
                               nearest_name(words[0], names)));
}

Call parse_call(const Command& command, const std::vector<std::string>& words, const Context& context) {
  std::map<std::string, std::vector<std::string>> values;
  std::vector<std::string> operands;
  const po::options_description description = describe_flags(command);
  try {
    // No abbreviations: a script that used one would break when a flag is added.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    const std::vector<std::string> rest(words.begin() + 1, words.end());
    for (const po::option& option : po::command_line_parser(rest).options(description).style(style).run().options) {
      (option.position_key >= 0 ? operands : values[option.string_key])
          .push_back(option.value.empty() ? "" : option.value[0]);
    }
  } catch (const po::unknown_option& error) {
    std::vector<std::string> names;
    for (const Flag& flag : all_flags(command)) names.push_back("--" + long_name(flag));
    throw InputError(fmt::format("{} has no option {:.60}; did you mean {}?", command.name, error.get_option_name(),
                                 nearest_name(error.get_option_name(), names)));
  } catch (const po::error& error) {
    throw InputError(fmt::format("{}; see grposim {} --help", error.what(), command.name));
  }
  for (const Flag& flag : command.flags) {
    const auto found = values.find(long_name(flag));
    if (!flag.repeatable && found != values.end() && found->second.size() > 1) {
      throw InputError(fmt::format("--{} is given twice; keep one", found->first));
    }
  }
  if (values.contains("json") && values.contains("csv")) throw InputError("choose one of --json and --csv");
  if (!values.contains("help")) check_operands(command, operands);
  return {std::move(values), std::move(operands), context};
}

std::string program_help() {
  std::string text =
      "grposim predicts the speed, queue depth and staleness of asynchronous GRPO training.\n\n"
      "Usage: grposim COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command& command : commands()) text += fmt::format("  {:10} {}\n", command.name, command.summary);
  return text +
         "\nExample:\n  grposim tune path/to/run\n\n"
         "A RUN is a log file, a run's folder, or - for standard input. grposim COMMAND --help says more.\n"
         "Exit status: 0 done; 2 bad input or usage; 3 the configuration would hang or crash the real run.\n";
}

std::string command_help(const Command& command) {
  std::ostringstream options;
  options << describe_flags(command);
  return fmt::format("{}\n\nUsage: grposim {} {}{}[OPTIONS]\n\n{}\nExample:\n  {}\n", command.summary, command.name,
                     command.operands, *command.operands == '\0' ? "" : " ", options.str(), command.example);
}

}  // namespace grposim
