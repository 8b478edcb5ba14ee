// Finds what was edited in a calibrated scenario since it was saved.
#include "files/edits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "changes/what_if.hpp"
#include "frameworks/keys.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/framework.hpp"
#include "hardware/gpu.hpp"
#include "hardware/model.hpp"

namespace grposim {
namespace {

constexpr std::string_view kFrameworkItem = "framework=";
constexpr std::string_view kReleaseKey = "framework_version";

bool is_of_set_up(const std::string& key) {
  if (is_option_key(key)) return true;
  const std::optional<CostKey> cost = cost_key(key);
  if (!cost || key.starts_with("workload.")) return false;
  const CostRow& row = row_of(cost->cost);
  return row.kind == CostRow::Kind::setup && !row.stage && row.option.type != Option::Type::list;
}

/// A new path for a file that has moved is a repair, and no what-if.
bool names_lost_file(const std::string& key, const Value& value) {
  const auto* name = std::get_if<std::string>(&value);
  if (name == nullptr) return false;
  try {
    if (key == key_of(Cost::model)) hw::find_model(*name);
    if (key == key_of(Cost::gpu) || key == key_of(Cost::generation_gpu)) hw::find_gpu(*name);
  } catch (const InputError&) {
    return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> set_up_of(const Scenario& scenario) {
  std::vector<std::string> items = {std::string(kFrameworkItem) + scenario.framework};
  if (!scenario.framework_version.empty())
    items.push_back(fmt::format("{}={}", kReleaseKey, scenario.framework_version));
  for (const auto& [key, setting] : scenario.settings) {
    if (is_of_set_up(key)) items.push_back(fmt::format("{}={}", key, to_text(setting.value)));
  }
  return items;
}

Scenario read_set_up(const YamlEntry& record, const YamlEntry& framework) {
  if (record.items.empty() || !record.items[0].starts_with(kFrameworkItem))
    throw InputError(fmt::format("{}: {} is a list that begins with {}NAME", record.where, record.key, kFrameworkItem));
  Scenario saved{.framework = framework_named(record.items[0].substr(kFrameworkItem.size()), record.where).name};
  if (saved.framework != framework_named(framework.text, framework.where).name) {
    throw InputError(fmt::format("{}: the costs belong to {}. Keep that here, and ask with --set framework={}",
                                 framework.where, saved.framework, framework.text));
  }
  for (const std::string& item : std::span(record.items).subspan(1)) {
    const std::size_t equals = item.find('=');
    const std::string key = item.substr(0, equals);
    const std::string text = equals == std::string::npos ? "" : item.substr(equals + 1);
    if (key == kReleaseKey) {
      set_version(saved, text, record.where);
    } else if (is_of_set_up(key) && !text.empty()) {
      put_yaml(saved, key, text, record.where);
    } else {
      throw InputError(fmt::format("{}: each item of {} is a setting, as KEY=VALUE", record.where, record.key));
    }
  }
  return saved;
}

Edits take_back_edits(Scenario& scenario, const Scenario& saved) {
  Edits edits;
  const auto edited = scenario.settings;
  for (const auto& [key, setting] : edited) {
    if (!is_of_set_up(key)) continue;
    const auto before = saved.settings.find(key);
    if (before != saved.settings.end() &&
        (before->second.value == setting.value || names_lost_file(key, before->second.value)))
      continue;
    const auto* word = std::get_if<std::string>(&setting.value);
    edits.assigned.push_back({key, word != nullptr ? *word : to_text(setting.value), setting.where});
    scenario.settings.erase(key);
  }
  for (const auto& [key, setting] : saved.settings) {
    if (!edited.contains(key)) {
      if (names_lost_file(key, setting.value)) continue;
      edits.removed.push_back(key);
    }
    scenario.settings.try_emplace(key, setting);
  }
  if (!saved.framework_version.empty()) {
    if (!scenario.framework_version.empty() && scenario.framework_version != saved.framework_version)
      edits.assigned.push_back({std::string(kReleaseKey), scenario.framework_version, scenario.name});
    scenario.framework_version = saved.framework_version;
  }
  return edits;
}

void apply_edits(Scenario& scenario, Edits edits, std::span<const Assignment> changes) {
  // After a move the edits would be read as the new framework's options.
  const bool is_move = std::ranges::count(changes, "framework", &Assignment::key) > 0;
  if (is_move && !(edits.assigned.empty() && edits.removed.empty())) {
    apply_changes(scenario, edits.assigned, edits.removed);
    edits = {};
  }
  edits.assigned.insert(edits.assigned.end(), changes.begin(), changes.end());
  apply_changes(scenario, edits.assigned, edits.removed);
}

}  // namespace grposim
