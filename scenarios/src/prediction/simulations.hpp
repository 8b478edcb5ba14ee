// The simulations behind the predictions of one call.
#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "prediction/repeats.hpp"

namespace grposim {

/// Configurations with the repeats that each has had so far. A search asks for few at first and for more where they
/// may change its answer, and nothing is simulated twice.
class Simulations {
 public:
  /// As a number of repeats: those of a prediction by itself.
  static constexpr std::size_t kAll = SIZE_MAX;

  /// `most_repeats` bounds the number that it chooses, and not one that `effort` asks for.
  explicit Simulations(Effort effort, std::size_t most_repeats = kAll)
      : effort_(std::move(effort)), most_repeats_(most_repeats) {}

  const Effort& effort() const { return effort_; }

  /// Returns the number of a new point, which has no repeats yet.
  std::size_t add(Scenario scenario);
  /// The same for each, but a scenario that is here already keeps its number.
  std::vector<std::size_t> points_for(std::vector<Scenario> scenarios);

  /// Brings each point up to this many repeats, or to all of them if those are fewer.
  void extend(std::span<const std::size_t> points, std::size_t repeats = kAll);
  /// Finds the bottlenecks that are not yet known. A point that is named alone gets more cost sets.
  void diagnose(std::span<const std::size_t> points);

  std::size_t repeats(std::size_t point) const { return points_[point].repeats.size(); }
  bool is_complete(std::size_t point) const { return repeats(point) >= points_[point].all_repeats; }
  bool has_survivor(std::size_t point) const;

  /// From its repeats so far.
  const Prediction& operator[](std::size_t point) const { return points_[point].prediction; }
  std::vector<Prediction> predictions(std::span<const std::size_t> points) const;

 private:
  struct Point {
    Scenario asked;
    Prediction prepared;  ///< Before any repeat.
    Prediction prediction;
    std::vector<Repeat> repeats;
    double logged_step_s = 0;     ///< Where the size of the change counts.
    std::size_t all_repeats = 0;  ///< Settled by the first, which shows how much work one is.
  };

  /// The run from which what-ifs depart.
  struct Logged {
    Prediction prepared;
    std::optional<double> step_s;
  };

  void compare_with_logged(Point& point);
  void simulate_up_to(std::span<const std::size_t> points, std::size_t repeats);

  Effort effort_;
  std::size_t most_repeats_;
  std::deque<Point> points_;
  std::map<std::shared_ptr<const Scenario>, Logged> logged_;
};

/// Throws InputError if the simulator refused the point.
void throw_if_refused(const Prediction& prediction);

}  // namespace grposim
