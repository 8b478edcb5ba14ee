// The data sets of a mixed workload. Each may state its own value for some of the costs, under its own name.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grposim/scenarios/costs.hpp"

namespace grposim {

inline constexpr std::string_view kDataSetPrefix = "workload.data_sets.";

struct DataSetKey {
  std::string name;
  std::optional<CostKey> cost;  ///< What it replaces. Nothing for the set's share.
  const Option* option = nullptr;
};

/// Nothing unless the key is a data set's name between the prefix and one of `data_set_options`.
std::optional<DataSetKey> data_set_key(std::string_view key);

/// What one data set may state.
std::span<const Option> data_set_options();

/// In alphabetical order.
std::vector<std::string> data_set_names(const Scenario& scenario);

/// The workload and scoring of the scenario, as one data set has them.
Scenario as_data_set(const Scenario& scenario, const std::string& name);

/// Throws InputError for a data set with no share or no lengths.
std::vector<DataSet> read_data_sets(const Scenario& scenario, std::optional<std::size_t> cost_set, double length_cap);

}  // namespace grposim
