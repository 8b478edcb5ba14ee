// Why two recorded runs differ in speed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "grposim/replay/recording.hpp"
#include "grposim/scenarios/effort.hpp"
#include "grposim/scenarios/scenario.hpp"
#include "grposim/scenarios/statistics.hpp"

namespace grposim {

/// One recorded figure of both runs, and the seconds of a step that its change accounts for.
struct Cause {
  enum class Unit { tokens, samples, seconds_per_token, seconds_per_step };

  std::string name;
  Unit unit = Unit::tokens;
  double first = 0;
  double second = 0;
  double seconds = 0;
};

struct ChangedOption {
  std::string key;
  std::string first;
  std::string second;
  /// What the change alone does to a step of the first run, for the same samples. This is simulated, and overlaps with
  /// the causes. Nothing for what is not simulated, or cannot be changed alone.
  std::optional<Interval> seconds;
};

struct RunDifference {
  double first_step_s = 0;
  double second_step_s = 0;
  std::vector<Cause> causes;               ///< Their seconds add up to the difference of the step times.
  std::vector<ChangedOption> options;      ///< Those that affect timing, with the framework, model and GPU.
  std::vector<std::string> other_options;  ///< The keys of the rest that differ.
};

struct ComparedRun {
  const Recording& recording;
  const Scenario& scenario;  ///< Calibrated on it.
};

/// Nothing unless both logs have a clock and lengths.
std::optional<RunDifference> explain_difference(const ComparedRun& first, const ComparedRun& second,
                                                const Effort& effort = {});

}  // namespace grposim
