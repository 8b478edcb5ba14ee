// From a path to a recording: picks the log, its format and its dialect.
#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <sstream>
#include <tuple>

#include "dialects/dialect.hpp"
#include "formats/formats.hpp"
#include "formats/text.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/replay/recording.hpp"
#include "runs/run_config.hpp"
#include "runs/run_folder.hpp"

namespace grposim {
namespace reading {
namespace {

Recording interpret_rows(RawLog& log, const std::filesystem::path& source, const ReadOptions& options) {
  find_steps_and_clock(log);
  const Dialect& dialect = choose_dialect(log, options.framework);
  Recording recording{.name = log.name, .source = source, .format = log.format, .config = options.stated};
  gather_config(log, dialect, options.config, recording);
  const Dialect& reader = options.framework.empty() ? unmask(dialect, recording.config) : dialect;
  recording.framework = options.framework.empty() ? reader.frameworks.front() : options.framework;
  add_own_names(recording.framework, recording.config);
  reader.read(log, recording);
  if (!options.framework.empty()) recording.framework = options.framework;
  note_unmodelled(recording);
  summarise(log, recording);
  const std::vector<std::string> repairs = log.warnings();
  recording.warnings.insert(recording.warnings.begin(), repairs.begin(), repairs.end());
  return recording;
}

Recording read_log_stream(std::istream& stream, const std::string& name, const ReadOptions& options) {
  RawLog log(printable(name), all_vocabulary());
  read_rows(stream, {}, options.format, log);
  return interpret_rows(log, {}, options);
}

Recording read_log_files(const LogFiles& files, const ReadOptions& options) {
  RawLog log(printable(files.back().string()), all_vocabulary());
  for (const std::filesystem::path& file : files) {
    std::ifstream stream = open_log(file);
    // A writer that died at once leaves an empty event file beside the others.
    if (files.size() > 1 && stream.peek() == std::ifstream::traits_type::eof()) continue;
    read_rows(stream, file, options.format, log);
  }
  return interpret_rows(log, files.back(), options);
}

/// More steps come first, then a time for each, then more of the configuration.
auto source_merit(const Recording& recording) {
  const auto stated =
      std::ranges::count(recording.config, false, [](const auto& entry) { return entry.second.inferred; });
  return std::tuple(recording.steps.size(), mean_step_seconds(recording).has_value(), stated);
}

Recording read_run_folder(const std::filesystem::path& folder, const ReadOptions& options) {
  std::optional<Recording> best;
  std::optional<InputError> first_error;
  std::size_t readable = 0;
  for (const LogFiles& files : find_logs(folder)) {
    try {
      Recording recording = read_log_files(files, options);
      ++readable;
      if (!best || source_merit(recording) > source_merit(*best)) best = std::move(recording);
      if (best->source.filename() == "grposim_run.jsonl") break;
    } catch (const InputError& error) {
      if (!first_error) first_error = error;
    }
  }
  if (!best) throw InputError(first_error->what());
  if (readable > 1) {
    best->warnings.push_back(
        fmt::format("{}: the fullest of {} logs in the folder; name a file to read another", best->name, readable));
  }
  best->name = printable(folder.string());
  return std::move(*best);
}

}  // namespace
}  // namespace reading

Recording read_run(const std::filesystem::path& run, const ReadOptions& options) {
  if (run == "-") return reading::read_log_stream(std::cin, "standard input", options);
  std::error_code error;
  if (std::filesystem::is_directory(run, error)) return reading::read_run_folder(run, options);
  return reading::read_log_files({run}, options);
}

Recording read_run_text(const std::string& text, const std::string& name, const ReadOptions& options) {
  std::istringstream stream(text);
  return reading::read_log_stream(stream, name, options);
}

}  // namespace grposim
