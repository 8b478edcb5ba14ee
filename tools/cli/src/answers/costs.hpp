// A scenario's costs, each with its source.
#pragma once

#include "answers/head.hpp"

namespace grposim::answers {

struct CostLine {
  std::string key;
  Value value;
  std::string unit;
  Origin source = Origin::given;
  std::optional<double> low;  ///< Both are set for a cost that is in doubt.
  std::optional<double> high;
};

void list(auto& json, CostLine& item) { GRPOSIM_KEYS(key, value, unit, source, low, high); }

using Costs = std::vector<CostLine>;

/// With the options that the user did not give.
Costs costs_of(const Scenario& scenario);

/// Those that a what-if assumes, and that its base has not or has with another value.
Costs newly_assumed(const Scenario& base, const Scenario& changed);

}  // namespace grposim::answers
