// Reads the data sets of a scenario.
#include "costs/data_sets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "costs/cost_set.hpp"
#include "grposim/engine/errors.hpp"
#include "support/option_builders.hpp"

namespace grposim {
namespace {

/// In the order of `data_set_options`, after the share.
constexpr std::array kOwnCosts = {
    Cost::prompt_tokens,      Cost::completion_tokens, Cost::tool_calls,        Cost::tool_s,
    Cost::tool_result_tokens, Cost::reset_s,           Cost::score_per_sample_s};

std::string data_set_block(const std::string& name) { return fmt::format("{}{}.", kDataSetPrefix, name); }

}  // namespace

std::span<const Option> data_set_options() {
  static const auto options = [] {
    std::vector all = {
        define::number("share", define::kNull, "", "Of the prompts, relative to the other data sets' shares")};
    for (const Cost cost : kOwnCosts) {
      Option& option = all.emplace_back(option_of(cost));
      option.key = cost == Cost::score_per_sample_s ? "reward_s" : option.key.substr(option.key.find('.') + 1);
    }
    return all;
  }();
  return options;
}

std::optional<DataSetKey> data_set_key(std::string_view key) {
  if (!key.starts_with(kDataSetPrefix)) return std::nullopt;
  key.remove_prefix(kDataSetPrefix.size());
  const std::size_t dot = key.find('.');
  if (dot == 0 || dot == std::string_view::npos) return std::nullopt;
  const std::string name(key.substr(0, dot));
  key.remove_prefix(dot + 1);
  const std::span<const Option> options = data_set_options();
  if (key == options.front().key) return DataSetKey{name, std::nullopt, options.data()};
  for (std::size_t index = 0; index < kOwnCosts.size(); ++index) {
    const std::string& own = options[index + 1].key;
    if (!key.starts_with(own)) continue;
    const std::optional<CostKey> cost = cost_key(key_of(kOwnCosts.at(index)).append(key.substr(own.size())));
    if (cost && cost->cost == kOwnCosts.at(index)) return DataSetKey{name, cost, &option_of(*cost)};
  }
  return std::nullopt;
}

std::vector<std::string> data_set_names(const Scenario& scenario) {
  std::vector<std::string> names;
  for (auto at = scenario.settings.lower_bound(kDataSetPrefix); at != scenario.settings.end(); ++at) {
    const std::optional<DataSetKey> key = data_set_key(at->first);
    if (!key) break;
    if (names.empty() || names.back() != key->name) names.push_back(key->name);
    if (names.size() > kMaxDataSets) {
      throw InputError(
          fmt::format("{}: there are more data sets than the limit of {}", at->second.where, kMaxDataSets));
    }
  }
  return names;
}

Scenario as_data_set(const Scenario& scenario, const std::string& name) {
  Scenario own{.name = scenario.name};
  for (const auto& [key, setting] : scenario.settings) {
    const std::optional<CostKey> cost = cost_key(key);
    const bool is_course = cost == CostKey(Cost::course_tokens) || cost == CostKey(Cost::course_steps);
    if (is_course || (cost && std::ranges::count(kOwnCosts, cost->cost) > 0)) own.settings.emplace(key, setting);
  }
  const std::string block = data_set_block(name);
  for (auto at = scenario.settings.lower_bound(block); at != scenario.settings.end() && at->first.starts_with(block);
       ++at) {
    const std::optional<DataSetKey> key = data_set_key(at->first);
    if (key && key->cost) put(own, key_of(*key->cost), at->second);
  }
  return own;
}

std::vector<DataSet> read_data_sets(const Scenario& scenario, std::optional<std::size_t> cost_set, double length_cap) {
  std::vector<DataSet> sets;
  for (const std::string& name : data_set_names(scenario)) {
    const std::string block = data_set_block(name);
    const auto require = [&](bool stated, const std::string& key) {
      if (stated) return;
      throw InputError(
          fmt::format("{}: {}{} is missing", scenario.settings.lower_bound(block)->second.where, block, key));
    };
    const auto share = scenario.settings.find(block + data_set_options()[0].key);
    require(share != scenario.settings.end() && share->second.value.index() != 0, data_set_options()[0].key);
    const Scenario own = as_data_set(scenario, name);
    require(states_centre(own, Cost::completion_tokens) || states(own, Cost::course_tokens), "completion_tokens");
    const CostSet costs(own, cost_set);
    sets.push_back({name, std::get<double>(share->second.value), costs.distribution(Cost::prompt_tokens),
                    costs.distribution(Cost::completion_tokens, length_cap), costs.distribution(Cost::tool_calls),
                    costs.distribution(Cost::tool_s), costs.distribution(Cost::tool_result_tokens),
                    costs.distribution(Cost::reset_s), costs.given(Cost::score_per_sample_s).value_or(0)});
  }
  if (!sets.empty() && std::ranges::max(sets, {}, &DataSet::share).share == 0) {
    throw InputError(scenario.settings.lower_bound(kDataSetPrefix)->second.where + ": every data set has a share of 0");
  }
  return sets;
}

}  // namespace grposim
