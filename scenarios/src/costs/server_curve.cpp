// From the shape of a server's curve to the engine's seconds.
#include "grposim/scenarios/server_curve.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/costs.hpp"

namespace grposim {

Polyline ServerCurve::shape() const {
  if (running.empty()) return {{{0, 0}, {1, 1}}};
  Polyline line{{{0, 0}}};
  for (std::size_t i = 0; i < running.size(); ++i) line.knots.push_back({running[i], counted[i]});
  // The last two points may be close, and their slope mostly noise, so the whole last doubling gives it.
  const Polyline::Knot top = line.knots.back();
  line.knots.push_back({2 * top.x, top.y + 2 * std::max(0.0, top.y - line.at(top.x / 2))});
  return line;
}

void ServerCurve::bend(IterationCost& cost) const {
  if (running.empty()) return;
  cost.curve = shape();
  cost.curve.scale(cost.per_sequence_s);
  cost.per_sequence_s = 0;
  // At twice the load, throughput is as it was if an iteration takes twice as long.
  const double flat_s = cost.base_s + 2 * cost.curve.at(running.back());
  double& twice_s = cost.curve.knots.back().y;
  // More sequences never make each one dearer for long, so a last stretch that says so is not continued.
  twice_s = std::lerp(std::min(twice_s, flat_s), flat_s, overload);
}

ServerCurve stated_curve(const Scenario& scenario) {
  const auto list = [&](Cost cost) {
    const auto* values = std::get_if<std::vector<double>>(&cost_value(scenario, cost));
    return values != nullptr ? *values : std::vector<double>();
  };
  ServerCurve curve{list(Cost::curve_running), list(Cost::curve_counted)};
  if (curve.running.size() == curve.counted.size() && (curve.running.empty() || curve.running[0] > 0) &&
      std::ranges::adjacent_find(curve.running, std::greater_equal()) == curve.running.end()) {
    return curve;
  }
  const Setting* stated = find_cost(scenario, curve.running.empty() ? Cost::curve_counted : Cost::curve_running);
  throw InputError(fmt::format("{}: {} must rise from above 0, and {} must have one number for each of them",
                               stated->where, key_of(Cost::curve_running), key_of(Cost::curve_counted)));
}

}  // namespace grposim
