// The list of commands, their shared flags, and safe writing of files.
#include "commands/command.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <tuple>

#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/launch.hpp"
#include "grposim/scenarios/option.hpp"

namespace grposim {
namespace {

/// Beside the file that a link leads to, so that a rename can put it in that file's place.
std::filesystem::path draft_of(const std::filesystem::path& file) {
  std::error_code unreachable;  // Gives an empty path, which cannot be opened.
  const std::filesystem::path target = std::filesystem::weakly_canonical(file, unreachable);
  return unreachable ? target : std::filesystem::path(fmt::format("{}.{}.tmp", target.string(), getpid()));
}

[[noreturn]] void refuse_to_write(const std::filesystem::path& file) {
  throw InputError(file.string() + ": cannot write this file; check the folder's permissions and free space");
}

}  // namespace

std::span<const Command> commands() {
  static const std::vector<Command> all = {
      tune_command(),     replay_command(), run_scenario_command(), inspect_command(),  calibrate_command(),
      validate_command(), sweep_command(),  compare_command(),      estimate_command(), probe_command(),
      launch_command(),   init_command(),   options_command(),      schema_command()};
  return all;
}

std::vector<Flag> flags(std::initializer_list<std::vector<Flag>> groups) {
  std::vector<Flag> all;
  for (const std::vector<Flag>& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::vector<Flag> effort_flags() {
  return {{"seed", "N", "one seed gives one result (default 0)"},
          {"repeats", "N", "simulations per configuration (default: up to 40)"},
          {"jobs", "N", "threads (default: all cores)"}};
}

std::vector<Flag> log_flags() {
  return {{"config", "FILE", "the run's configuration, where it does not lie beside the log"},
          {"format", "NAME", "the log's format, where it is not recognised"},
          {"framework", "NAME", "the log's framework, where it is not recognised"}};
}

std::vector<Flag> calibration_flags() {
  return flags({{{"server-log", "FILE", "a file from grposim probe, or a vLLM or SGLang log, of the same server", true},
                 {"steps", "FIRST:LAST", "calibrate on these steps only; either end may be left out"}},
                log_flags()});
}

std::vector<std::string> Call::all(const std::string& flag) const {
  return has(flag) ? values_.at(flag) : std::vector<std::string>();
}

std::string Call::text(const std::string& flag, const std::string& fallback) const {
  return has(flag) ? values_.at(flag).back() : fallback;
}

std::string Call::required(const std::string& flag) const {
  if (!has(flag)) throw InputError(fmt::format("--{} is needed; --help has an example", flag));
  return text(flag);
}

std::optional<double> Call::number(const std::string& flag, double min, double max) const {
  if (!has(flag)) return std::nullopt;
  const Option option{.key = "its value", .fallback = 0.0, .min = min, .max = max};
  return std::get<double>(parse_value(option, text(flag), nullptr, "--" + flag));
}

std::optional<std::int64_t> Call::integer(const std::string& flag, double min, double max) const {
  if (!has(flag)) return std::nullopt;
  const Option option{.key = "its value", .type = Option::Type::integer, .fallback = 0.0, .min = min, .max = max};
  return static_cast<std::int64_t>(std::get<double>(parse_value(option, text(flag), nullptr, "--" + flag)));
}

Effort Call::effort() const {
  return {.seed = static_cast<std::uint64_t>(integer("seed", 0, 9e15).value_or(0)),
          .repeats = static_cast<int>(integer("repeats", 1, kMaxRepeats).value_or(0)),
          .jobs = static_cast<int>(integer("jobs", 1, kMaxJobs).value_or(0)),
          .stop = context_.stop,
          .progress = context_.progress};
}

PipedInput* Call::pipe(const std::string& operand) {
  if (context_.texts.contains(operand) || !PipedInput::is_pipe(operand)) return nullptr;
  return &pipes_.try_emplace(operand, operand).first->second;
}

const std::string* Call::held_text(const std::string& operand) {
  if (const PipedInput* piped = pipe(operand)) return piped->text();
  const auto held = context_.texts.find(operand);
  return held != context_.texts.end() ? &held->second : nullptr;
}

std::string Call::shown_name(const std::string& operand) {
  const PipedInput* piped = pipe(operand);
  return piped != nullptr ? piped->name() : operand;
}

std::string Call::repeatable_words() const {
  std::string line;
  const auto add = [&](const std::string& word) { line += " " + shell_quoted(word); };
  for (const std::string& operand : operands_) {
    if (operand != "--") add(operand);
  }
  for (const auto& [flag, values] : values_) {
    if (std::ranges::count(std::array{"report", "trace", "output", "json", "csv", "details", "jobs", "--"}, flag) > 0)
      continue;
    for (const std::string& value : values) {
      add("--" + flag);
      add(value);
    }
  }
  if (has("--")) add("--");
  for (const std::string& word : all("--")) add(word);
  return line;
}

void Call::check_output(const std::filesystem::path& file) const {
  std::error_code missing;
  for (const std::filesystem::path& input : inputs_) {
    if (std::filesystem::equivalent(file, input, missing)) {
      throw InputError(file.string() + ": this command reads or already writes that file; choose another name");
    }
  }
  if (file.empty() || (std::filesystem::exists(file, missing) && !std::filesystem::is_regular_file(file, missing))) {
    throw InputError(file.string() + ": that is not a plain file; name a file to write");
  }
  if (!std::filesystem::is_directory(std::filesystem::absolute(file).parent_path(), missing)) {
    throw InputError(file.string() + ": its folder does not exist");
  }
  // A rename would replace a read-only file, and the superuser may write to one, so its own mark is looked at too.
  const std::filesystem::file_status status = std::filesystem::status(file, missing);
  const bool is_marked = (status.permissions() & std::filesystem::perms::owner_write) == std::filesystem::perms::none;
  if (std::filesystem::exists(status) && (is_marked || access(file.c_str(), W_OK) != 0)) {
    throw InputError(file.string() + ": that file is read-only; choose another name");
  }
  const std::filesystem::path draft = draft_of(file);
  if (!std::ofstream(draft)) refuse_to_write(file);
  std::filesystem::remove(draft, missing);
}

void Call::write(const std::filesystem::path& file, const std::string& content) {
  check_output(file);
  const std::filesystem::path draft = draft_of(file);
  std::ofstream stream(draft, std::ios::binary);
  std::error_code error;
  // Before the content, so that a private file's is never open to others.
  if (struct stat old{}; stat(file.c_str(), &old) == 0) {
    // Only the superuser may give a file away. Anyone else who may write it becomes its owner.
    std::ignore = chown(draft.c_str(), old.st_uid, old.st_gid);
    std::filesystem::permissions(draft, std::filesystem::status(file).permissions(), error);
  }
  stream << content;
  stream.close();
  if (stream && !error) std::filesystem::rename(draft, std::filesystem::weakly_canonical(file), error);
  if (!stream || error) {
    std::filesystem::remove(draft, error);
    refuse_to_write(file);
  }
  protect(file);
}

}  // namespace grposim
