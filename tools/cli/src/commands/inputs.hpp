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
std::vector<Axis> axes(const Call& call);
std::vector<Recording> read_runs(Call& call, std::span<const std::string> names);

/// `--server-log`, `--steps`, and the facts under `fact_flags`.
CalibrationRequest calibration_request(Call& call, std::initializer_list<const char*> fact_flags);

struct Loaded {
  Scenario scenario;
  std::vector<Finding> findings;
};

/// One scenario file, or the calibration of one or more runs; either way with `--set` applied.
Loaded load(Call& call, std::span<const std::string> names);

}  // namespace grposim
