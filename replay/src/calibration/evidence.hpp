// What the fit knows of one recorded run.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "grposim/replay/calibrate.hpp"
#include "loggers/logger.hpp"
#include "setup/run_setup.hpp"

namespace grposim::fitting {

using logging::Quantity;
using logging::Row;

/// One recorded run, as the fit sees it.
struct Evidence {
  const Recording* recording = nullptr;
  Scenario scenario;  ///< Its options and the given facts.
  Plan plan;          ///< Likewise: its costs mean nothing.
  logging::Logger logger;
  OpenOptions open;

  std::vector<Row> rows;                    ///< Within the chosen steps.
  std::set<std::int64_t> unsteady;          ///< Rows that hold warm-up, a stall or a save.
  std::map<std::int64_t, double> stalls_s;  ///< By step.
  std::vector<double> saves_s;              ///< As far as the log times them.
  std::vector<Finding> findings;
  std::optional<double> wall_time_s;  ///< Only where all steps are used.

  std::int64_t last_step = 0;
  std::int64_t horizon_steps = 0;  ///< What each of the fit's simulations runs.
  double samples_per_step = 0;
  /// Roughly, to scale priors and tolerances. Empty where nothing in the log is a clock.
  std::optional<double> step_s;

  bool presumes_starved = false;  ///< Where no timer tells, the fit starts from a trainer that waits for samples.

  std::vector<Slots::Rung> opening;  ///< The ladder of limits with which the recorder began the run.

  Polyline course;  ///< Of the logged lengths, by step. Empty where they do not drift.

  /// The samples in one of the fit's simulations, as a multiple of the most that ordinary batches give it.
  double simulation_size() const;
  /// The quantity over the steady rows, weighted by their spans; nothing if they lack it.
  std::optional<double> steady_mean(Quantity quantity) const;
  std::vector<double> steady_values(Quantity quantity) const;
  /// What the rows were made from.
  std::span<const RecordedStep> chosen_steps() const;
  /// The times of what few steps have, such as a save: in the chosen steps, or else in any.
  std::vector<double> rare_times_s(std::optional<double> RecordedStep::* time_s) const;
  /// What the steady rows were made from.
  std::vector<const RecordedStep*> steady_steps() const;
  /// The largest in any row.
  std::optional<double> peak(Quantity quantity) const;
  bool is_steady(const Row& row) const;
  /// Whether a save falls between the end of the row before and the end of this one.
  bool follows_save(const Row& row) const;
};

/// A recorded run's options with the facts that are given. `seconds_per_step` is no key of a scenario, and is left out.
Scenario options_of_run(const Recording& recording, const CalibrationRequest& request);

Evidence gather_evidence(const Recording& recording, const CalibrationRequest& request,
                         const std::map<std::string, double>& assumed_options = {});

/// Finds stalls, stragglers, saves and the course of the lengths in the rows, and marks those that are not steady.
void examine(Evidence& evidence);

}  // namespace grposim::fitting
