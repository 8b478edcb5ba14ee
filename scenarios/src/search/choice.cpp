// Ranks simulated points by speed and staleness, within the limits.
#include "search/choice.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace grposim {
namespace {

/// Throughputs this close count as a tie, which staleness then decides.
constexpr double kNearTie = 0.015;

/// The mean over the cost sets of the log of the throughput: its best point has the least expected regret.
double merit(const Prediction& point) {
  std::vector<double> logs;
  logs.reserve(point.runs.size());
  for (const std::optional<Summary>& run : point.runs) {
    // A run that dies counts as one at a tenth of the speed.
    logs.push_back(std::log(std::max(1e-9, run ? run->tokens_per_second : point["tokens_per_second"].value / 10)));
  }
  return logs.empty() ? -HUGE_VAL : mean_of(logs);
}

std::vector<std::size_t> indices_of(std::span<const Prediction> points) {
  std::vector<std::size_t> indices(points.size());
  std::iota(indices.begin(), indices.end(), std::size_t{0});
  return indices;
}

}  // namespace

/// Points are compared in steps, because rarer syncs lower the count of versions while they make the samples older.
double staleness_in_steps(const Prediction& point) {
  const Policies& policies = point.plan.model.policies;
  const double versions = point["mean_staleness"].value;
  if (policies.sync.version_per_update) return versions;
  const double steps =
      static_cast<double>(policies.sync.every_updates) / static_cast<double>(policies.consumption.updates_per_step);
  return versions * steps + (steps - 1) / 2;
}

double excess(const Prediction& point, const TuneRequest& request) {
  if (!point.failure.empty()) return HUGE_VAL;
  const double staleness = point["mean_staleness"].value;
  const double too_stale = request.max_mean_staleness ? (staleness - *request.max_mean_staleness) / (1 + staleness) : 0;
  return std::max(0.0, point["stale_drop_fraction"].value - request.max_drop_fraction) + std::max(0.0, too_stale);
}

std::size_t choose(std::span<const Prediction> points, const TuneRequest& request) {
  std::vector<std::size_t> left = indices_of(points);
  const auto over = [&](std::size_t index) { return excess(points[index], request); };
  const double least_excess = over(std::ranges::min(left, {}, over));
  if (std::isinf(least_excess)) return 0;
  // Where nothing keeps to the limits, points about as near as the nearest still compete on speed.
  std::erase_if(left, [&](std::size_t index) { return over(index) > (least_excess > 0 ? least_excess + 0.01 : 0); });
  const auto speed = [&](std::size_t index) { return merit(points[index]); };
  const double fastest = speed(std::ranges::max(left, {}, speed));
  std::erase_if(left, [&](std::size_t index) { return speed(index) < fastest - kNearTie; });
  const auto staleness = [&](std::size_t index) { return staleness_in_steps(points[index]); };
  const double freshest = staleness(std::ranges::min(left, {}, staleness));
  // Equal staleness: the first, which is the current or the smallest setting.
  return *std::ranges::find_if(left, [&](std::size_t index) { return staleness(index) <= freshest + 0.01; });
}

std::vector<std::size_t> pareto_front(std::span<const Prediction> points) {
  std::vector<std::size_t> order = indices_of(points);
  std::erase_if(order, [&](std::size_t index) { return !points[index].failure.empty(); });
  std::ranges::sort(order, {}, [&](std::size_t index) {
    return std::tuple(staleness_in_steps(points[index]), -merit(points[index]), index);
  });
  std::vector<std::size_t> front;
  for (const std::size_t index : order) {
    if (front.empty() || merit(points[index]) > merit(points[front.back()]) + kNearTie) front.push_back(index);
  }
  return front;
}

}  // namespace grposim
