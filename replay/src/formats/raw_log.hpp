// What a format's reader fills in.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/literal.hpp"
#include "grposim/replay/recording.hpp"

namespace grposim::reading {

using Options = decltype(Recording::config);

/// What one call of a logger wrote. A step may have several rows.
struct Row {
  Metrics metrics;
  std::optional<std::int64_t> step;
  std::optional<double> clock_s;  ///< When the row was written, on any clock that is steady within a process.
  double clock_error_s = 0;
  std::size_t line = 0;     ///< Zero in a binary file.
  std::size_t process = 0;  ///< Changes where the file shows that training was started again.
  std::size_t file = 0;     ///< Among those that are read as one log.
};

class ConsoleSyntax;
class RawLog;
using SyntaxMaker = std::unique_ptr<ConsoleSyntax> (*)(RawLog&);

/// A metric that numbers the rows.
struct StepKey {
  /// Best first: an exporter's own count may be one of log calls where the trainer's counter is also there.
  enum class Rank {
    over_syntax,  ///< Replaces even a number that the file's syntax gave the row.
    trainer,
    exporter,
    log_calls,
    last_resort,
  };

  std::string_view name;
  Rank rank = Rank::trainer;
  bool is_metric = true;  ///< Otherwise it is taken out of the row.
  /// Where its value is printed as `3/60`: the metric and the option that the two numbers are.
  std::string_view numerator;
  std::string_view denominator_option;
};

/// A metric that says when its row was written.
struct ClockKey {
  std::string_view name;
  bool counts_from_start = false;
  bool is_date = false;
};

/// What a progress bar shows.
struct Progress {
  std::int64_t count = 0;
  std::int64_t total = 0;
  double elapsed_s = 0;
  std::optional<double> remaining_s;
  std::int64_t untimed_steps = 0;  ///< That had ended when its clock started.

  /// The pace that it expects, or 0.
  double forecast_step_s() const {
    return total > count ? remaining_s.value_or(0) / static_cast<double>(total - count) : 0;
  }
  /// A resumed bar counts steps whose time it has not seen, and its forecast gives that away.
  bool is_resumed_after(std::int64_t earlier_steps) const {
    return forecast_step_s() * static_cast<double>(count - earlier_steps) > 2 * elapsed_s;
  }
};

/// No training step is shorter, so a clock that says so times something else.
inline constexpr double kLeastStepS = 0.01;

/// What a framework puts before a metric's own name on its way to a tracker, and what that stands for.
struct TrackerPrefix {
  std::string_view exported;
  std::string_view own;
};

/// The names and syntaxes by which frameworks' rows are found, before it is known whose they are.
struct Vocabulary {
  std::vector<SyntaxMaker> console;  ///< What console output is shown to, in this order.
  std::vector<StepKey> step_keys;
  std::vector<ClockKey> clock_keys;  ///< These come before those of the trackers.
  std::vector<TrackerPrefix> prefixes;
  std::vector<std::string_view> duration_keys;  ///< Printed like `1h 2m 3s`.
  std::vector<std::string_view> row_keys;       ///< Show that a nested dict is a whole row.
  std::vector<std::string_view> summary_keys;   ///< A finished run's totals, which a tracker keeps apart from the rows.
  std::vector<std::string_view> rounding_keys;  ///< Printed in quotes where a row's values were rounded.

  void add(const Vocabulary& more);
};

/// The rows and options of a log, before any framework gives them a meaning.
class RawLog {
 public:
  RawLog(std::string log_name, Vocabulary frameworks);

  std::string name;
  Vocabulary vocabulary;                    ///< With the trackers' own keys, and the step keys by rank.
  std::shared_ptr<const void> words_owner;  ///< Keeps the words alive that a dialect file gave the vocabulary.
  std::string format;
  std::vector<Row> rows;
  Options options;
  std::optional<std::string> gpu;
  std::optional<std::int64_t> planned_steps;  ///< The run's length, where the framework prints it.
  std::optional<Progress> progress;  ///< The training bar as it last stood, for rows that have no time of their own.
  bool clock_counts_from_start = false;  ///< `Row::clock_s` is zero when training begins.
  bool values_rounded = false;           ///< Metrics were printed with a few digits only.
  bool step_counts_log_calls = false;    ///< `Row::step` is W&B's own counter, which only some frameworks set.
  bool is_growing = false;  ///< Its run is still going, and has not yet come back to the steps that a restart undid.

  /// Adds what a later file holds.
  void append(RawLog later);

  /// `name:line`, or the name alone for line zero.
  std::string where(std::size_t line) const;
  [[noreturn]] void refuse(std::size_t line, std::string_view problem) const;
  /// The same where a later line may mend it.
  [[noreturn]] void refuse_for_now(std::string_view problem) const;

  /// Records a skip or a repair. Repeats of one text are counted.
  void note(std::size_t line, std::string_view repair);
  std::vector<std::string> warnings() const;

  /// The name under which a metric is stored.
  std::string own_name(std::string_view key) const;
  /// Whether a key, in any case and with any exporter's prefix, can number the rows.
  bool is_step_key(std::string_view key) const;

  /// Stores a metric under the framework's own name. Non-finite values are noted and left out.
  void add_metric(Row& row, std::string_view key, double value);
  /// The same for a printed value; false where it is not a number, a step fraction or a time.
  bool add_metric(Row& row, std::string_view key, std::string_view text);
  /// Stores every number in a dict, nested ones included.
  void add_metrics(Row& row, const Literal& dict);
  /// Keeps a row unless it is empty.
  void add_row(Row row);

  /// Stores an option spelled as in Python or JSON. A later value replaces an earlier one.
  void add_option(std::string_view key, std::string_view text, std::size_t line);
  /// Stores every scalar in `value` by its dotted path under `key`; `line` is where the parsed text starts.
  void add_options(const Literal& value, const std::string& key, std::size_t line);

 private:
  struct Note {
    std::size_t order = 0;
    std::size_t first_line = 0;
    std::size_t count = 0;
  };

  [[noreturn]] void refuse_values(std::size_t line) const;
  bool wraps_row(const Literal& dict) const;
  bool add_date(Row& row, std::string_view key, std::string_view text);
  bool add_step_fraction(Row& row, std::string_view key, std::string_view text);
  void add_nested_metrics(Row& row, const Literal& dict, const std::string& prefix);

  std::map<std::string, Note, std::less<>> notes_;
  std::size_t values_ = 0;
  std::size_t name_bytes_ = 0;
};

/// Fills in each row's step and clock from its metrics, where the file's syntax gave none.
void find_steps_and_clock(RawLog& log);
void find_clock(RawLog& log);

/// Where a row keeps its date as read with the day first, until `find_clock` has chosen.
std::string day_first_name(std::string_view key);

inline std::optional<double> metric(const Metrics& metrics, std::string_view key) {
  const auto found = metrics.find(key);
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

/// A whole number from 0 to a trillion, which later arithmetic cannot overflow.
std::optional<std::int64_t> whole_number(std::optional<double> value);

}  // namespace grposim::reading
