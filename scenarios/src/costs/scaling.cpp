// Moves costs with the hardware estimate.
#include "costs/scaling.hpp"

#include <algorithm>
#include <cmath>

#include "grposim/scenarios/plan.hpp"

namespace grposim {
namespace {

/// A smaller change of an estimate leaves its cost as it is, and as measured.
bool is_notable(double factor) { return std::abs(std::log(factor)) >= 0.02; }

/// A cost follows its estimate to other hardware or another deployment.
bool follow(Setting& setting, Cost cost, Estimate estimate, bool is_calibrated) {
  const double factor = estimate.value / setting.estimate;
  if (!is_notable(factor)) return false;
  setting.estimate = estimate.value;
  if (is_calibrated) {
    scale_measured(setting, cost, factor, std::vector(kCostSets, factor));
  } else {
    std::get<double>(setting.value) *= factor;
    for (double& value : setting.range) value *= factor;
    setting.origin = Origin::assumed;
  }
  return true;
}

}  // namespace

void scale_measured(Setting& setting, Cost cost, double factor, std::span<const double> factors) {
  auto* value = std::get_if<double>(&setting.value);
  if (value == nullptr || (!is_notable(factor) && std::ranges::none_of(factors, is_notable))) return;
  const Option& option = option_of(cost);
  const auto allowed = [&](double number) {
    return std::clamp(option.type == Option::Type::integer ? std::round(number) : number, option.min, option.max);
  };
  setting.range.resize(kCostSets, *value);
  for (std::size_t set = 0; set < kCostSets; ++set) setting.range[set] = allowed(setting.range[set] * factors[set]);
  *value = allowed(*value * factor);
  setting.origin = Origin::assumed;
}

void assume_cost(Scenario& scenario, CostKey key, Estimate estimate) {
  const std::string name = key_of(key);
  Setting setting{.value = estimate.value, .origin = Origin::assumed, .where = "the hardware estimate"};
  if (estimate.sigma > 0) {
    for (const double z : spread_normals(name)) setting.range.push_back(estimate.value * std::exp(estimate.sigma * z));
  }
  scenario.settings[name] = std::move(setting);
}

void apply_estimate(Scenario& scenario, const HardwareEstimate& all) {
  bool moved = false;
  for (const CostRow& row : cost_table()) {
    const std::optional<Estimate> estimate = row.estimate != nullptr ? row.estimate(all) : std::nullopt;
    const std::string& key = row.option.key;
    const Setting* stated = find_cost(scenario, row.cost);
    if (!estimate) {
      // It followed the estimate for something that the run no longer does, or now has an option for.
      if (stated != nullptr && stated->estimate > 0 && stated->origin != Origin::given) scenario.settings.erase(key);
    } else if (stated != nullptr && stated->estimate > 0 && estimate->value > 0) {
      moved |= follow(scenario.settings[key], row.cost, *estimate, !scenario.calibrated_on.empty());
    } else if (!states(scenario, row.cost)) {
      assume_cost(scenario, row.cost, *estimate);
      scenario.settings[key].estimate = estimate->value;
    }
  }
  if (moved) {
    scenario.warnings.add(WarningKind::moved_costs, "calibrated costs were scaled by the hardware estimate");
  }
  scenario.warnings.add(WarningKind::hardware, all.server.warnings);
  scenario.warnings.add(WarningKind::hardware, all.trainer.warnings);
}

}  // namespace grposim
