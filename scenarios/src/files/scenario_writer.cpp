// Writes a scenario as commented YAML.
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/split.hpp>

#include "costs/data_sets.hpp"
#include "files/edits.hpp"
#include "grposim/scenarios/framework.hpp"
#include "grposim/scenarios/predict.hpp"
#include "grposim/scenarios/scenario_file.hpp"

namespace grposim {
namespace {

/// The keys that are set, in the order of the option tables, with each block's keys together.
std::vector<std::string> keys_in_order(const Scenario& scenario) {
  std::vector<std::string> keys;
  const auto add = [&](const std::string& key) {
    if (!scenario.settings.contains(key)) return;
    const auto shared = [&](const std::string& other) {
      return std::count(key.begin(), std::ranges::mismatch(key, other).in1, '.');
    };
    const auto closest = std::max_element(keys.rbegin(), keys.rend(),
                                          [&](const auto& a, const auto& b) { return shared(a) < shared(b); });
    keys.insert(closest.base(), key);
  };
  for (const Option& option : framework_named(scenario.framework).options.settable()) add(option_key(option.key));
  const auto add_all = [&](const std::string& block, std::span<const Option> options) {
    for (const Option& option : options) {
      add(block + option.key);
      for (const Option& part : distribution_parts()) add(block + option.key + "." + part.key);
    }
  };
  add_all("", cost_options());
  for (const std::string& name : data_set_names(scenario))
    add_all(fmt::format("{}{}.", kDataSetPrefix, name), data_set_options());
  return keys;
}

std::string remark(const Scenario& scenario, const std::string& key, bool explain) {
  const Setting& setting = scenario.settings.find(key)->second;
  if (explain) {
    const Option& option = *find_option(scenario, key);
    return option.unit.empty() ? option.help : fmt::format("{} ({})", option.help, option.unit);
  }
  if (is_option_key(key) && setting.origin == Origin::given) return "";
  if (setting.range.size() < 4) return std::string(name_of(setting.origin));
  std::vector<double> sorted = setting.range;
  std::ranges::sort(sorted);
  if (sorted.front() < 0) return fmt::format("{}, null or up to {:.3g}", name_of(setting.origin), sorted.back());
  return fmt::format("{}, {:.3g} to {:.3g}", name_of(setting.origin), sorted[1], sorted[sorted.size() - 2]);
}

std::string list_text(std::vector<std::string> items) {
  for (std::string& item : items) item = to_text(item);
  return fmt::format("[{}]", fmt::join(items, ", "));
}

/// Those that arose while the scenario was made. The others follow from what it holds, so they come back by themselves.
std::string warnings_block(const Scenario& scenario) {
  const Warnings recurring = calibration_caveats(scenario);
  std::map<WarningKind, std::string> lines;
  for (const auto& [kind, text] : scenario.warnings) {
    if (!recurring.contains(text)) lines[kind] += fmt::format("      - {}\n", to_text(text));
  }
  std::string block =
      lines.empty() ? "" : "  warnings:  # Every answer repeats these. Delete one that you have settled.\n";
  for (const auto& [kind, texts] : lines) block += fmt::format("    {}:\n{}", name_of(kind), texts);
  return block;
}

std::string calibration_block(const Scenario& scenario, const std::vector<std::string>& keys) {
  std::string text;
  for (const std::string& key : keys) {
    const Setting& setting = scenario.settings.find(key)->second;
    if (setting.origin == Origin::given && setting.range.empty()) continue;
    text += fmt::format("    {}: {{source: {}, value: {}", key, name_of(setting.origin), to_text(setting.value));
    if (setting.estimate > 0) text += fmt::format(", estimate: {}", setting.estimate);
    if (!setting.range.empty()) text += ", range: " + to_text(setting.range);
    text += "}\n";
  }
  std::string caveats;
  if (!scenario.calibrated_on.empty()) caveats += fmt::format("  set_up: {}\n", list_text(set_up_of(scenario)));
  if (!scenario.unmodelled.empty()) caveats += fmt::format("  unmodelled: {}\n", list_text(scenario.unmodelled));
  if (!scenario.unsimulated.empty()) caveats += fmt::format("  unsimulated: {}\n", list_text(scenario.unsimulated));
  if (scenario.clock_error != 0) caveats += fmt::format("  clock_error: {}\n", scenario.clock_error);
  if (scenario.change_sigma > 0) caveats += fmt::format("  change_sigma: {:.3g}\n", scenario.change_sigma);
  caveats += warnings_block(scenario);
  if (scenario.calibrated_on.empty() && text.empty() && caveats.empty()) return "";
  return fmt::format(
      "\n# The cost sets, which are all equally likely; every interval is taken over them. No need to edit this:\n"
      "# a cost that you change above is used as you wrote it, and an option as if you had asked with --set.\n"
      "calibration:\n  runs: {}\n{}  costs:\n{}",
      list_text(scenario.calibrated_on), caveats, text);
}

}  // namespace

std::string write_scenario(const Scenario& scenario, bool explain) {
  std::string text = fmt::format("version: {}\nframework: {}\n", kScenarioFormat, scenario.framework);
  if (!scenario.framework_version.empty())
    text += fmt::format("framework_version: {}\n", to_text(scenario.framework_version));
  const std::vector<std::string> keys = keys_in_order(scenario);
  std::vector<std::string> open;
  for (const std::string& key : keys) {
    std::vector<std::string> path;
    boost::split(path, key, [](char letter) { return letter == '.'; });
    // A plain number that has gained a spread is that distribution's median.
    if (std::ranges::any_of(keys, [&](const std::string& other) { return other.starts_with(key + "."); })) {
      path.emplace_back(std::holds_alternative<double>(value_of(scenario, key)) ? "median" : "values");
    }
    const std::string leaf = path.back();
    path.pop_back();
    for (auto depth = static_cast<std::size_t>(std::ranges::mismatch(path, open).in1 - path.begin());
         depth < path.size(); ++depth) {
      text += fmt::format("{:{}}{}:\n", "", 2 * depth, to_text(path[depth]));
    }
    open = path;
    const std::string line = fmt::format("{:{}}{}: {}", "", 2 * path.size(), leaf, to_text(value_of(scenario, key)));
    const std::string comment = remark(scenario, key, explain);
    text += comment.empty() ? line + "\n" : fmt::format("{:38} # {}\n", line, comment);
  }
  return text + calibration_block(scenario, keys);
}

}  // namespace grposim
