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
};

class ConsoleSyntax;
class RawLog;
using SyntaxMaker = std::unique_ptr<ConsoleSyntax> (*)(RawLog&);

/// The rows and options of a log, before any framework gives them a meaning.
class RawLog {
 public:
  RawLog(std::string log_name, std::vector<SyntaxMaker> syntaxes)
      : name(std::move(log_name)), console_syntaxes(std::move(syntaxes)) {}

  std::string name;
  std::vector<SyntaxMaker> console_syntaxes;  ///< What console output is shown to, in this order.
  std::string format;
  std::vector<Row> rows;
  Options options;
  std::optional<std::string> gpu;
  bool clock_counts_from_start = false;  ///< `Row::clock_s` is zero when training begins.
  bool values_rounded = false;           ///< Metrics were printed with a few digits only.
  bool step_counts_log_calls = false;    ///< `Row::step` is W&B's own counter, which only some frameworks set.

  /// `name:line`, or the name alone for line zero.
  std::string where(std::size_t line) const;
  [[noreturn]] void refuse(std::size_t line, std::string_view problem) const;

  /// Records a skip or a repair. Repeats of one text are counted.
  void note(std::size_t line, std::string_view repair);
  std::vector<std::string> warnings() const;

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

  void add_nested_metrics(Row& row, const Literal& dict, const std::string& prefix);

  std::map<std::string, Note, std::less<>> notes_;
  std::size_t values_ = 0;
  std::size_t name_bytes_ = 0;
};

/// Whether a key, in any case and with any exporter's prefix, can number the rows.
bool is_step_key(std::string_view key);

/// Fills in each row's step and clock from its metrics, where the file's syntax gave none.
void find_steps_and_clock(RawLog& log);

inline std::optional<double> metric(const Metrics& metrics, std::string_view key) {
  const auto found = metrics.find(key);
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

/// A whole number from 0 to a trillion, which later arithmetic cannot overflow.
std::optional<std::int64_t> whole_number(std::optional<double> value);

}  // namespace grposim::reading
