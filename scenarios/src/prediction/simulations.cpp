// Decides how many repeats a point has, and runs those that are missing.
#include "prediction/simulations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "prediction/diagnosis.hpp"
#include "prediction/horizon.hpp"

namespace grposim {
namespace {

/// Simulated requests: a few seconds' worth for one configuration, and about ten minutes' for one call.
constexpr double kRequestsPerPoint = 1e7;
constexpr double kMaxRequests = 2e9;

Prediction prepare(Scenario scenario) {
  Prediction prediction{.scenario = std::move(scenario)};
  try {
    prediction.scenario = resolve(prediction.scenario);
    prediction.plan = make_plan(prediction.scenario);
    prediction.memory = check_memory(prediction.scenario, prediction.plan);
    prediction.replicas_simulated = prediction.plan.model.generation.replicas;
    prediction.steps_simulated = with_horizon(prediction.plan.model).schedule.steps;
  } catch (const WouldFail& failure) {
    prediction.failure = Failure{Failure::Kind::would_fail, failure.what()};
  }
  prediction.warnings = calibration_caveats(prediction.scenario);
  prediction.warnings.add(prediction.scenario.warnings);
  prediction.warnings.add(prediction.plan.warnings);
  return prediction;
}

/// Every cost set where costs are in doubt. Otherwise only noise is left, and large batches have little.
std::size_t repeats_for(const Prediction& prediction, const Repeat& first, const Effort& effort) {
  if (first.failure.kind == Failure::Kind::refused) return 1;
  if (effort.repeats > 0) return static_cast<std::size_t>(effort.repeats);
  const bool in_doubt = has_cost_sets(prediction.scenario);
  const double samples =
      expected_samples_per_step(prediction.plan.model) * static_cast<double>(prediction.steps_simulated);
  const double wanted = in_doubt || samples < horizon_samples(prediction.plan.model.workload) ? kCostSets : 12;
  return static_cast<std::size_t>(std::clamp(kRequestsPerPoint / (first.requests + 1), 4.0, wanted));
}

bool is_same(const Scenario& one, const Scenario& other) {
  const auto is_same_setting = [](const auto& left, const auto& right) {
    return left.first == right.first && left.second.value == right.second.value &&
           left.second.origin == right.second.origin && left.second.range == right.second.range;
  };
  return one.rollouts == other.rollouts && one.framework == other.framework &&
         one.framework_version == other.framework_version &&
         std::ranges::equal(one.settings, other.settings, is_same_setting);
}

}  // namespace

std::size_t Simulations::add(Scenario scenario) {
  Prediction prepared = prepare(scenario);
  const std::size_t all_repeats = prepared.failure ? 0 : 1;
  points_.push_back({std::move(scenario), prepared, prepared, {}, 0, all_repeats});
  if (all_repeats > 0) compare_with_logged(points_.back());
  return points_.size() - 1;
}

void Simulations::compare_with_logged(Point& point) {
  const Scenario& scenario = point.prepared.scenario;
  if (!scenario.as_logged || scenario.calibrated_on.empty()) return;
  const auto [known, is_new] = logged_.try_emplace(scenario.as_logged);
  auto& [prepared, step_s] = known->second;
  // A log with no clock has no costs until a what-if names the hardware.
  if (!states_server_speed(*scenario.as_logged) || !states_trainer_speed(*scenario.as_logged)) return;
  if (is_new) {
    Scenario with_release = *scenario.as_logged;
    apply_changes(with_release, {});
    prepared = prepare(std::move(with_release));
  }
  if (prepared.failure) return;
  point.prepared.change = change_between(prepared.scenario, prepared.plan, scenario, point.prepared.plan);
  point.prepared.change->has_unsimulated = !unmodelled_options(scenario).empty();
  if (!point.prepared.change->resizes) return;
  if (!step_s) {
    const std::optional<Result> result = run_repeat(prepared.scenario, 0, effort_).result;
    step_s = result ? result->summary.seconds_per_step : 0;
  }
  point.logged_step_s = *step_s;
}

std::vector<std::size_t> Simulations::points_for(std::vector<Scenario> scenarios) {
  std::vector<std::size_t> points;
  points.reserve(scenarios.size());
  for (Scenario& scenario : scenarios) {
    const auto known =
        std::ranges::find_if(points_, [&](const Point& point) { return is_same(point.asked, scenario); });
    points.push_back(known != points_.end() ? static_cast<std::size_t>(known - points_.begin())
                                            : add(std::move(scenario)));
  }
  return points;
}

void Simulations::extend(std::span<const std::size_t> points, std::size_t repeats) {
  const std::size_t most =
      points.size() * std::min(repeats, effort_.repeats > 0 ? static_cast<std::size_t>(effort_.repeats) : kCostSets);
  if (most > kMaxSimulations) {
    throw InputError(fmt::format("that is {} simulations, and the limit is {}; use fewer points or --repeats", most,
                                 kMaxSimulations));
  }
  simulate_up_to(points, 1);
  double requests = 0;
  for (const std::size_t index : points) {
    Point& point = points_[index];
    if (point.repeats.empty()) continue;
    point.all_repeats = repeats_for(point.prepared, point.repeats.front(), effort_);
    if (effort_.repeats == 0) point.all_repeats = std::min(point.all_repeats, most_repeats_);
    requests += point.repeats.front().requests * static_cast<double>(std::min(repeats, point.all_repeats));
  }
  if (requests > kMaxRequests) {
    throw InputError(
        fmt::format("that is {:.2g} simulated requests, and the limit is {:.0g}; use fewer points or --repeats, "
                    "or sweep with --shard",
                    requests, kMaxRequests));
  }
  simulate_up_to(points, repeats);
  for (const std::size_t index : points) {
    Point& point = points_[index];
    if (point.prediction.runs.size() == point.repeats.size()) continue;
    const double luck = is_complete(index) ? luck_sigma(point.prepared, point.repeats.size(), effort_) : 0;
    point.prediction = gather(point.prepared, point.repeats, point.logged_step_s, luck);
  }
}

void Simulations::simulate_up_to(std::span<const std::size_t> points, std::size_t repeats) {
  std::vector<std::pair<Point*, std::size_t>> missing;
  for (const std::size_t index : points) {
    Point& point = points_[index];
    while (point.repeats.size() < std::min(repeats, point.all_repeats)) {
      missing.emplace_back(&point, point.repeats.size());
      point.repeats.emplace_back();
    }
  }
  if (missing.empty()) return;
  parallel_for(missing.size(), effort_, [&](std::size_t index) {
    const auto [point, repeat] = missing[index];
    point->repeats[repeat] = run_repeat(point->prepared.scenario, repeat, effort_);
  });
}

void Simulations::diagnose(std::span<const std::size_t> points) {
  std::vector<Patient> patients;
  for (const std::size_t index : points) {
    Point& point = points_[index];
    const bool is_listed = std::ranges::count(patients, &point.prediction, &Patient::prediction) > 0;
    if (!point.prediction.failure && point.prediction.limit.empty() && !is_listed)
      patients.push_back({&point.prediction, point.repeats});
  }
  diagnose_each(patients, points.size() == 1, effort_);
}

bool Simulations::has_survivor(std::size_t point) const {
  return std::ranges::any_of(points_[point].repeats, [](const Repeat& repeat) { return repeat.result.has_value(); });
}

std::vector<Prediction> Simulations::predictions(std::span<const std::size_t> points) const {
  std::vector<Prediction> copies;
  copies.reserve(points.size());
  for (const std::size_t point : points) copies.push_back((*this)[point]);
  return copies;
}

void throw_if_refused(const Prediction& prediction) {
  if (prediction.failure && prediction.failure->kind == Failure::Kind::refused)
    throw InputError(prediction.scenario.name + ": " + prediction.failure->text);
}

}  // namespace grposim
