// A recorded run, and how to read one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "grposim/engine/errors.hpp"

namespace grposim {

class GrowingLogs;
struct Rollouts;

/// Finite values under the framework's own metric names, without any prefix that an exporter added.
using Metrics = std::map<std::string, double, std::less<>>;

/// One row of training metrics, and what it says in plain units. What the log leaves out stays empty.
struct RecordedStep {
  std::int64_t step = 0;    ///< As the log numbers it.
  std::int64_t number = 0;  ///< Training steps finished when the row was written: 1 for a run's first step.
  std::int64_t span = 1;    ///< Steps that the row averages over.
  Metrics metrics;

  /// Mean wall time of the row's steps, without evaluation. Empty unless the log measures it.
  std::optional<double> seconds;
  double seconds_error = 0;      ///< Worst-case rounding error of `seconds`.
  std::optional<double> eval_s;  ///< Evaluation that followed this step.
  std::optional<double> save_s;  ///< A save that followed this step. It is also inside some row's `seconds`.

  std::optional<double> mean_completion_tokens;
  std::optional<double> mean_prompt_tokens;
  std::optional<double> samples;  ///< Completions (never groups) per step.
};

/// One option of the recorded run.
struct RecordedOption {
  std::string text;       ///< As YAML would spell it: `8`, `true`, `null`, `steps`.
  std::string where;      ///< `file:line`, or the evidence from which it was worked out.
  bool inferred = false;  ///< Worked out from the log's numbers, not stated anywhere.
  bool guessed = false;   ///< Inferred, but other values fit those numbers as well.
};

/// A count that follows from logged figures.
struct LoggedCount {
  std::int64_t value = 0;
  std::string evidence;  ///< The identity that gave it.
};

/// What a log's figures say of the run's GPUs, whatever its options say.
struct LoggedGpus {
  std::optional<LoggedCount> total, training, generation;
  std::optional<LoggedCount> rows;  ///< The trainer's data-parallel ranks, each of one GPU or more.
};

/// What one log, and the files beside it, say about a run.
struct Recording {
  std::string name;              ///< The path as the user gave it.
  std::filesystem::path source;  ///< The file that the rows came from.
  std::string format;

  /// As a scenario's `framework`.
  std::string framework;
  std::string dialect;  ///< The name of the dialect file through which it was read, if any.
  /// The releases that the log allows, both ends included. Equal where it states one; empty where unbounded.
  std::string oldest_version;
  std::string newest_version;

  /// The run's options by dotted path in the framework's own configuration. Those that do not affect timing have
  /// no text, since that may be a secret.
  std::map<std::string, RecordedOption, std::less<>> config;
  std::optional<std::string> gpu;
  std::optional<std::string> model;

  std::vector<RecordedStep> steps;    ///< In order, one per step; never empty.
  std::optional<double> wall_time_s;  ///< From the start of training to the last row, where one process ran it all.

  // For the whole run.
  std::optional<std::int64_t> planned_steps;  ///< As the framework printed them, having counted its data and epochs.
  std::optional<double> seconds_per_step;
  std::optional<double> mean_completion_tokens;
  std::optional<double> samples_per_step;
  LoggedGpus gpus;

  std::vector<std::string> left_out;  ///< What this log cannot tell, each with how to supply it.
  std::vector<std::string> warnings;  ///< What was skipped or repaired.

  /// Other values of options that the log leaves open, where those change how the run works. Calibration tries each
  /// set.
  std::vector<std::map<std::string, double>> alternatives;
  std::vector<std::string> unmodelled;       ///< Options that affect timing and are not simulated, as `key=value`.
  std::vector<std::string> unsimulated;      ///< The names of the others that may, and of those that are not known.
  std::shared_ptr<const Rollouts> rollouts;  ///< From `ReadOptions::rollouts`, or found beside the log.
  bool names_slow_reward = false;            ///< A reward's name or options say that it runs code or calls a model.
};

struct ReadOptions {
  std::string format;            ///< Empty: recognise it from the content.
  std::string framework;         ///< Empty: recognise it from the keys.
  std::filesystem::path config;  ///< Empty: look beside the log, and in it.
  /// Options from a launch command. They outrank every other source.
  std::map<std::string, RecordedOption, std::less<>> stated;
  std::string launched;            ///< The framework of that command, which says which of a family's schedulers ran.
  std::filesystem::path rollouts;  ///< Empty: look beside the log.
  bool reads_rollouts = true;
  std::filesystem::path dialect;  ///< A file that says what the log's metrics mean.
  /// For a run that is still going. Of a folder's logs, those that were written to last then come first.
  GrowingLogs* growing = nullptr;
};

/// A log or a folder that has no step, though it may get one.
class NoStepYet : public InputError {
 public:
  using InputError::InputError;
};

/// A log whose metrics no known framework writes.
class UnplacedLog : public InputError {
 public:
  UnplacedLog(const std::string& message, std::string dialect_draft)
      : InputError(message), draft(std::move(dialect_draft)) {}

  std::string draft;  ///< Of a dialect file, guessed from the names in the log.
};

/// Reads a log file, a run's folder, or standard input for "-". Throws InputError.
Recording read_run(const std::filesystem::path& run, const ReadOptions& options = {});

/// The same for a log held in memory; `name` stands for its path in messages.
Recording read_run_text(const std::string& text, const std::string& name, const ReadOptions& options = {});

/// The same for a stream, which is read once to its end.
Recording read_run_stream(std::istream& stream, const std::string& name, const ReadOptions& options = {});

}  // namespace grposim
