// From a command's words to scenarios and recordings.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands/command.hpp"
#include "grposim/replay/calibrate.hpp"
#include "grposim/scenarios/search.hpp"

namespace grposim {

std::vector<Assignment> assignments(const Call& call, const std::string& flag);
/// The full keys that `--set` names.
std::vector<std::string> pinned_keys(const Call& call, const Scenario& scenario);
std::vector<Axis> axes(const Call& call);
std::vector<Recording> read_runs(Call& call, std::span<const std::string> names);

/// `--server-log`, `--steps`, and the facts under `fact_flags`.
CalibrationRequest calibration_request(Call& call, std::initializer_list<const char*> fact_flags);

/// Remembers the scenario's hardware, and whether its calibration missed the clock.
void note_subject(Call& call, const Scenario& scenario);

struct Loaded {
  Scenario scenario;
  std::vector<Finding> findings;
  std::vector<Recording> recordings;  ///< Empty for a scenario file.
};

/// One scenario file, or the calibration of one or more runs; either way with `--set` applied.
Loaded load(Call& call, std::span<const std::string> names);

}  // namespace grposim
