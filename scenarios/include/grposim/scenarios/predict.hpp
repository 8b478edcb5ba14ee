// Predictions with intervals.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grposim/engine/simulate.hpp"
#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/effort.hpp"
#include "grposim/scenarios/memory.hpp"
#include "grposim/scenarios/plan.hpp"
#include "grposim/scenarios/statistics.hpp"
#include "grposim/scenarios/what_if_error.hpp"

namespace grposim {

/// In one call: configurations times repeats.
inline constexpr std::size_t kMaxSimulations = 100'000;

/// One key of `Prediction::summary`.
struct Figure {
  enum class Kind { duration, rate, fraction, level };

  const char* key;
  double Summary::* member;
  Kind kind;
  const char* name = nullptr;  ///< In a table for people; null to leave it out of those.
};

std::span<const Figure> figures();

/// The cost whose uncertainty does most to widen the step time's interval.
struct Doubt {
  std::string key;
  double share = 0;  ///< Of the variance.
};

/// Why a prediction has no figures.
struct Failure {
  enum class Kind {
    would_fail,  ///< The real run would hang or crash.
    refused,     ///< It is past a limit of the simulator, which says nothing about the real run.
  };

  Kind kind = Kind::would_fail;
  std::string text;
};

struct Prediction {
  Scenario scenario;  ///< Resolved.
  Plan plan;          ///< With the central costs.
  std::optional<MemoryCheck> memory;
  std::optional<Failure> failure;  ///< If it is set, the figures are empty.

  std::map<std::string, Interval, std::less<>> summary;
  std::vector<std::optional<Summary>> runs;     ///< One per repeat; repeat i uses cost set i. Empty where it died.
  std::int64_t steps_simulated = 0;             ///< A long run is cut short, and its wall time extended.
  Totals per_step;                              ///< Means over the steady window and the repeats.
  std::array<Interval, kPhaseCount> phase_s{};  ///< The trainer's time in a step.
  Histogram staleness;
  Histogram generated_lengths;
  Histogram trained_lengths;

  Stage bottleneck = Stage::generation;
  std::array<double, kStageCount> gain_if_twice_as_fast{};  ///< In trained tokens per second; 0.1 is 10%.
  std::string limit;                                        ///< What binds, with the option or cap that sets it.
  std::optional<Doubt> doubt;
  double error_sigma = 0;           ///< By which the intervals are wider than the cost sets make them, in the log.
  std::optional<RunChange> change;  ///< From the run that was logged, if there is one.
  Warnings warnings;
  std::array<double, kStageCount> bottleneck_odds{};  ///< The share of the cost sets in which each is the bottleneck.
  Histogram staleness_steps;
  std::vector<DataSetCounts> data_sets;  ///< Summed over the repeats.
  std::int64_t replicas_simulated = 0;   ///< Fewer than the plan's where a part of the fleet stands for the whole.
  bool is_rough = false;                 ///< In some repeat; see `Result`.

  /// Throws std::out_of_range for a key that is no figure, and for every key of a run that would fail.
  const Interval& operator[](std::string_view key) const;
};

/// The interval of a time that was simulated in several cost sets, with the prediction's own error.
Interval widened_time(std::vector<double> times_s, const Prediction& prediction);

/// None where the error is 0.
Warnings clock_caveat(double clock_error);

/// The caveats that a calibration left in the scenario. A miss of the log's clock comes first.
Warnings calibration_caveats(const Scenario& scenario);

/// Simulates each scenario over its cost sets and seeds. With `diagnose`, also finds each one's bottleneck.
std::vector<Prediction> predict_each(std::vector<Scenario> scenarios, const Effort& effort, bool diagnose = true);

/// The same for one scenario, but a failure is thrown as WouldFail.
Prediction predict(const Scenario& scenario, const Effort& effort = {});

/// Steps enough to train on this many samples and to reach the steady state, and never more than the run has.
std::int64_t horizon_steps(const Model& model, double samples, std::int64_t least_steps);

/// The model cut to the steps that a prediction simulates, which are enough to reach the steady state.
Model with_horizon(Model model, std::int64_t least_steps = 0);

/// The model with the central costs, cut to the steps that this prediction simulated.
Model simulated_model(const Prediction& prediction);

/// How a prediction runs one repeat of a model that is cut to its horizon.
RunOptions repeat_options(const Model& model, const Effort& effort, std::size_t repeat);

/// The seed of one repeat. It is the same for every configuration, so that their difference is not noise.
std::uint64_t repeat_seed(const Effort& effort, std::size_t repeat);

/// `compare(the figure of to, that of from)`, for each repeat that both have survived.
std::vector<double> paired_values(const Prediction& from, const Prediction& to, double Summary::* figure,
                                  const std::function<double(double, double)>& compare);

/// The median factor by which a figure changes within a repeat. The two may have different numbers of repeats.
double paired_ratio(const Prediction& from, const Prediction& to, double Summary::* figure);

/// log(tokens per second of `to` / of `from`), repeat by repeat.
std::vector<double> paired_log_gains(const Prediction& from, const Prediction& to);

/// The odds that `to` is faster. They allow for the error of a what-if, and for that of each framework's model.
double gain_odds(const Prediction& from, const Prediction& to);

/// The gain as an interval, with the same allowance; 0.1 is 10%.
Interval throughput_gain(const Prediction& from, const Prediction& to);

}  // namespace grposim
