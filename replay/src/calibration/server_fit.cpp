// Fits a server's four terms and the shape of its curve to its own measurements.
#include "calibration/server_fit.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "calibration/least_squares.hpp"
#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/statistics.hpp"

namespace grposim::fitting {
namespace {

using servers::CurvePoint;

constexpr std::size_t kTermUnknowns = 4;
/// How far a real curve lies from its best straight line, in the log: a flat stretch and then a steep one reach 0.3.
constexpr double kBendSigma = 0.2;
/// A load that is measured no better than this would bend the curve to its noise.
constexpr double kKnotSigma = 0.06;

/// The loads that are measured well enough to be points of the curve.
Vector knot_loads(ServerPoints points) {
  std::map<long, std::pair<double, double>> weight_and_load;
  for (const CurvePoint& point : points) {
    if (point.running == 0) continue;
    auto& [weight, load] = weight_and_load[servers::load_class(point.running)];
    weight += 1 / (point.sigma * point.sigma);
    load = point.running;
  }
  Vector loads;
  for (const auto& [place, entry] : weight_and_load) {
    if (entry.first * kKnotSigma * kKnotSigma >= 1) loads.push_back(std::round(entry.second));
  }
  loads.erase(std::unique(loads.begin(), loads.end()), loads.end());
  return loads;
}

/// The first unknowns as costs. They are defined at the middle one of the measured loads.
IterationCost terms_at(ServerPoints points, const ServerCurve& curve, const Vector& unknowns) {
  const auto first = std::ranges::find_if(points, [](const CurvePoint& point) { return point.running > 0; });
  const CurvePoint& middle = first[(points.end() - first) / 2];
  const double context_tokens = middle.context_tokens / middle.running;
  return ServerUnknowns{
      middle.iteration_s * std::exp(unknowns[0]),
      typical_knee(context_tokens) * std::exp(kKneeSigma * unknowns[1]),
      kCrossoverTokens * std::exp(kCrossoverSigma * unknowns[2]),
      measured_prefill_share(points).value_or(kPrefillShare) * std::exp(kPrefillShareSigma * unknowns[3]),
      middle.running,
      context_tokens,
      middle.prefill_tokens / middle.running}
      .terms(curve);
}

/// The line of the first unknowns, with each of the others moving it at one of `loads`.
IterationCost bent_line_at(ServerPoints points, const Vector& loads, const Vector& unknowns) {
  IterationCost cost = terms_at(points, {}, unknowns);
  for (std::size_t i = 0; i < loads.size(); ++i) {
    const double line_s = cost.base_s + cost.per_sequence_s * loads[i];
    cost.curve.knots.push_back({loads[i], line_s * std::exp(kBendSigma * unknowns[kTermUnknowns + i])});
  }
  if (!loads.empty()) cost.base_s = cost.per_sequence_s = 0;
  return cost;
}

Posterior solve_for(ServerPoints points, std::size_t unknowns, std::size_t draws,
                    const std::function<IterationCost(const Vector&)>& cost_at) {
  InverseProblem problem{.least_steps = Vector(unknowns, 0.02)};
  for (const CurvePoint& point : points) problem.targets.push_back({std::log(point.iteration_s), point.sigma});
  problem.simulate = [&](const Vector& values, std::uint64_t /*seed*/) {
    const IterationCost cost = cost_at(values);
    Vector logs;
    for (const CurvePoint& point : points) logs.push_back(std::log(point.modelled_s(cost)));
    return std::optional(logs);
  };
  return solve(problem, draws, {.jobs = 1}).value();
}

/// Takes a fixed part off the whole time, and scales the rest so that the highest load counts as itself.
ServerCurve shape_of(const Polyline& whole_s, const Vector& loads) {
  const double least_s = std::ranges::min(whole_s.knots, {}, &Polyline::Knot::y).y;
  const double first_slope_s = (whole_s.at(loads[1]) - whole_s.at(loads[0])) / (loads[1] - loads[0]);
  const double base_s = std::clamp(whole_s.at(loads[0]) - first_slope_s * loads[0], 0.2 * least_s, 0.98 * least_s);
  ServerCurve curve{.running = loads};
  for (const double load : loads) {
    curve.counted.push_back(
        rounded(loads.back() * (whole_s.at(load) - base_s) / (whole_s.at(loads.back()) - base_s), 4));
  }
  return curve;
}

}  // namespace

double typical_knee(double context_tokens) {
  // With `kCrossoverTokens`, the geometric mean of the hardware estimate over every known GPU and model.
  constexpr double kKneeAtNoContext = 165;
  // The host's work for each request adds to the GPU's. It is hidden at best, and vLLM's own profile of an 8B model on
  // an H100 before release 0.6 had it at 1.6 times the GPU's time. This lies midway, in the log.
  constexpr double kHostFactor = 1.6;
  return kKneeAtNoContext / kHostFactor / (1 + context_tokens / kCrossoverTokens);
}

std::optional<double> measured_prefill_share(ServerPoints points) {
  const auto decoding = std::ranges::find_if(points, [](const CurvePoint& point) { return point.running > 0; });
  if (decoding == points.begin() || decoding == points.end()) return std::nullopt;
  return points[0].iteration_s / points[0].prefill_tokens / decoding->iteration_s;
}

IterationCost ServerUnknowns::terms(const ServerCurve& curve) const {
  // In units of the fixed part.
  const double per_context_token = 1 / knee / (crossover_tokens + context_tokens);
  const double per_sequence = per_context_token * crossover_tokens;
  const double base_s =
      iteration_s / (1 + per_sequence * curve.shape().at(running) +
                     running * (per_context_token * context_tokens + prefill_share * prefill_per_token));
  return {base_s, base_s * per_sequence, base_s * per_context_token, base_s * prefill_share};
}

ServerCurve fitted_curve(ServerPoints points) {
  if (points.empty() || points.back().running == 0) return {};
  Vector loads = knot_loads(points);
  if (loads.empty()) loads = {std::round(points.back().running)};
  if (loads.size() < 3) return {loads, loads};
  const auto fit = [&](const Vector& bends) {
    return solve_for(points, kTermUnknowns + bends.size(), 0,
                     [&](const Vector& unknowns) { return bent_line_at(points, bends, unknowns); });
  };
  const Posterior bent = fit(loads);
  // Akaike's rule: an unknown that fits only noise gains less than 2.
  if (fit({}).cost < bent.cost + 2 * static_cast<double>(loads.size())) return {loads, loads};
  return shape_of(bent_line_at(points, loads, bent.best).curve, loads);
}

void adopt_server_curve(std::span<const ServerLog> logs, const Workload& workload, Scenario& scenario) {
  if (logs.empty() || states(scenario, Cost::per_sequence_s) || states(scenario, Cost::curve_running)) return;
  const ServerCurve curve =
      fitted_curve(servers::curve_of(logs, expected_sample_tokens(workload), workload.prompt_tokens.mean()));
  if (curve.running.empty()) return;
  put(scenario, key_of(Cost::curve_running), {curve.running, Origin::measured, logs[0].name});
  put(scenario, key_of(Cost::curve_counted), {curve.counted, Origin::measured, logs[0].name});
}

std::vector<IterationCost> fitted_terms(ServerPoints points, const ServerCurve& curve) {
  const Posterior posterior = solve_for(points, kTermUnknowns, kCostSets, [&](const Vector& unknowns) {
    IterationCost cost = terms_at(points, curve, unknowns);
    curve.bend(cost);
    return cost;
  });
  std::vector<IterationCost> terms = {terms_at(points, curve, posterior.best)};
  for (const Vector& draw : posterior.draws) terms.push_back(terms_at(points, curve, draw));
  return terms;
}

}  // namespace grposim::fitting
