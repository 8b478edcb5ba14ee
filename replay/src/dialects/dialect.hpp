#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "formats/raw_log.hpp"

namespace grposim::reading {

/// What one framework's metric names mean. The rows may have come from any file format.
struct Dialect {
  std::string_view framework;
  /// Whether a row has a key that only this framework logs.
  bool (*recognises)(const Metrics&);
  /// Turns the rows into steps and adds what they show about the options. `Recording::config` is already filled.
  void (*read)(RawLog&, Recording&);
  /// Options by which a file is known to configure this framework.
  std::span<const std::string_view> signature_options;
  /// Its options have bare names, so any sections around them are the user's own.
  bool flat_options = false;
};

extern const Dialect kTrlAsyncDialect;
extern const Dialect kTrlDialect;
extern const Dialect kMsSwiftDialect;
extern const Dialect kVerlDialect;
extern const Dialect kPipelineRlDialect;
extern const Dialect kArealDialect;
extern const Dialect kSlimeDialect;
extern const Dialect kNemoRlDialect;

/// The dialect of the framework named, or else the one that the keys show. Throws InputError.
const Dialect& choose_dialect(const RawLog& log, std::string_view framework);

// For the dialects to build on.

struct StepRules {
  /// Whether a row holds a step's training metrics, as against evaluation or a summary.
  bool (*is_training)(const Metrics&);
  std::optional<double> (*completion_tokens)(const Metrics&);
  /// A row averages over the steps since the one before, instead of describing one step.
  bool rows_average = false;
  /// The metric that times an evaluation which runs after its step was logged, and so delays the next row.
  std::string_view eval_key;
};

/// Moves the rows into `recording.steps`, one per step, timed by the log's clock where it has one.
/// After a restart the later rows replace the earlier, which still count towards the run's mean length.
/// Returns whether one process wrote all the rows.
bool assemble_steps(RawLog& log, const StepRules& rules, Recording& recording);

/// Seconds per step over the timed steps, evaluation included.
std::optional<double> mean_step_seconds(const Recording& recording);

/// The steps' seconds and evaluations added up, where they cover the run from its first step on.
std::optional<double> summed_wall_time_s(const Recording& recording);

/// The mean of a metric over the steps that have it.
std::optional<double> mean_metric(const Recording& recording, std::string_view key);

/// Drops impossible figures, fills in the whole-run means and lists what the log leaves out.
void summarise(RawLog& log, Recording& recording);

std::optional<double> first_metric(const Metrics& metrics, std::initializer_list<std::string_view> keys);
bool has_prefix(const Metrics& metrics, std::string_view prefix);
bool logs_metric(const Recording& recording, std::string_view key);
bool logs_prefix(const Recording& recording, std::string_view prefix);

/// An option's value, where it is a whole number from 1 to a million.
std::optional<std::int64_t> count_option(const Recording& recording, std::string_view key);

/// The nearest whole number, where it is from 1 to a million and within `tolerance` of `value`.
std::optional<std::int64_t> nearest_count(double value, double tolerance);

/// Sets an option that nothing states.
void infer_option(Recording& recording, std::string_view key, std::int64_t value, std::string_view evidence);

/// Infers the cap on lengths as the longest completion of the steps in which some were truncated.
void infer_length_cap(Recording& recording, std::string_view option, std::string_view longest_key,
                      std::string_view truncated_key);

}  // namespace grposim::reading
