// Lists a scenario's costs from the table of costs.
#include "answers/costs.hpp"

#include <algorithm>

#include "grposim/scenarios/costs.hpp"

namespace grposim::answers {

Costs costs_of(const Scenario& scenario) {
  Costs costs;
  for (const auto& [key, setting] : scenario.settings) {
    if (is_option_key(key) && setting.origin == Origin::given) continue;
    const std::optional<CostKey> part = cost_key(key);
    const Option& measured = part && !part->is_spread() ? option_of(part->cost) : *find_option(scenario, key);
    costs.push_back({key, setting.value, measured.unit, setting.origin});
    if (setting.range.empty()) continue;
    const Interval range = interval_of(setting.range);
    costs.back().low = std::max(0.0, range.low);
    costs.back().high = range.high;
  }
  return costs;
}

Costs newly_assumed(const Scenario& base, const Scenario& changed) {
  Costs costs = costs_of(changed);
  std::erase_if(costs, [&](const CostLine& cost) {
    const auto before = base.settings.find(cost.key);
    return cost.source != Origin::assumed || (before != base.settings.end() && before->second.value == cost.value);
  });
  return costs;
}

}  // namespace grposim::answers
