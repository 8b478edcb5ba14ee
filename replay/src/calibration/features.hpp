// The targets of a fit.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "calibration/evidence.hpp"
#include "calibration/least_squares.hpp"

namespace grposim::fitting {

/// The numbers that sum up one log, and the same numbers of a simulated one.
class Features {
 public:
  explicit Features(const Evidence& evidence);

  const std::vector<Target>& targets() const { return targets_; }
  /// For a feature that is a steady mean, what it is the mean of.
  std::optional<Quantity> level_of(std::size_t feature) const;
  /// Whether it is the time that the run took, by step or in all.
  bool is_clock(std::size_t feature) const;
  /// Appends one value per target.
  void measure(const logging::SimulatedLog& log, Vector& values) const;

 private:
  struct Feature {
    enum class Kind { level, half, stretch, spread, elasticity, wall_time };
    using Rows = std::vector<std::size_t>;

    Kind kind;
    Quantity quantity = Quantity::step_s;
    Quantity cause = Quantity::step_s;  ///< Of an elasticity.
    double floor = 0;                   ///< Differences much below this do not matter.
    Rows simulated_rows;
    double ceiling = HUGE_VAL;  ///< Of a wall time that includes an unknown start-up, in the log.
  };

  using Keep = std::function<bool(const Row&)>;

  /// `keep` chooses the rows; `keep_simulated`, if given, those of the simulated log.
  bool add(Feature feature, double tolerance, const Keep& keep, const Keep& keep_simulated = {});
  void lay_out_simulated_rows();
  void add_levels();
  void add_halves(Feature feature, double tolerance);
  void add_transients();
  void add_shapes();
  void add_wall_time();

  const Evidence& evidence_;
  std::vector<Row> layout_;  ///< The rows of a simulated log, as numbers and spans.
  std::vector<Feature> features_;
  std::vector<Target> targets_;
};

}  // namespace grposim::fitting
