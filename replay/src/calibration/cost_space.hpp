#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calibration/evidence.hpp"
#include "calibration/least_squares.hpp"

namespace grposim::fitting {

using Costs = std::map<std::string, double>;

/// A cost that the logs state outright.
struct Measurement {
  double value = 0;
  double standard_error = 0;
};

/// The costs that calibration must find, as a function of unknowns with standard normal priors. The unknowns are
/// chosen so that what a log pins down (an iteration's time at the run's own load) is apart from what it cannot (how
/// that time divides into terms); the fit is then nearly linear, and the doubt stays where it belongs.
class CostSpace {
 public:
  /// The first run's scenario must hold the given facts and server limits.
  CostSpace(std::span<const Evidence> runs, const Effort& effort);

  Vector least_steps() const;
  /// The measured and the fitted costs. Those that were given are left out.
  Costs costs(const Vector& unknowns) const;
  const std::map<std::string, Measurement>& measured() const { return measured_; }
  /// What the hardware block estimates, by key. Empty without one.
  const std::map<std::string, Setting, std::less<>>& estimates() const { return estimates_; }
  double mean_context_tokens() const { return load_.context_tokens; }

 private:
  /// A positive number with a log-normal prior. Without a spread it is fixed.
  struct Unknown {
    double centre = 0;
    double sigma = 0;
    double least_step = 0.5;  ///< In the log.
    std::size_t index = 0;
  };

  /// The first run's load, at which the unknowns are defined.
  struct Load {
    double running = 1;
    double context_tokens = 1;     ///< Per running sequence.
    double prefill_per_token = 0;  ///< Prefilled tokens per generated one.
    double row_tokens = 1;
    double micro_batches_per_step = 1;
  };

  enum class Name {
    length,
    length_sigma,
    group_odds,
    outside_tokens,
    tool_token_odds,
    tool_s,
    reset_s,
    iteration_s,
    knee,
    crossover_tokens,
    prefill_share,
    kv_tokens,
    server_startup_s,
    score_s,
    score_odds,
    score_sigma,
    forward_s,
    forward_odds,
    backward_ratio,
    optimizer_s,
    other_s,
    warmup_s,
    checkpoint_s,
    sync_s,
    switch_s,
  };

  const Evidence& first() const { return runs_.front(); }
  std::optional<double> logged(Quantity quantity) const;
  bool is_given(const std::string& key) const;
  std::optional<Unknown> estimated(const std::string& key, double sigma) const;
  void measure(const std::string& key, const std::vector<double>& values);
  void read_measurements();
  void set_workload_priors();
  void set_provisional_priors();
  Totals pilot(const Effort& effort);
  void set_generation_priors(const Totals& pilot);
  void set_trainer_priors();
  void number_unknowns();

  std::span<const Evidence> runs_;
  double step_s_;
  double tool_calls_ = 0;
  Load load_;
  std::map<Name, Unknown> unknowns_;
  std::map<std::string, Measurement> measured_;
  std::map<std::string, Setting, std::less<>> estimates_;
};

/// The scenario with these costs.
Scenario with_costs(Scenario scenario, const Costs& costs);

}  // namespace grposim::fitting
