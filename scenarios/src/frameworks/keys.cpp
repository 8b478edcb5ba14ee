// Finds the option that a key names, and suggests one for a key that names none.
#include "frameworks/keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "costs/data_sets.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/framework.hpp"

namespace grposim {

Version Version::parse(std::string_view text, const std::string& where) {
  std::array<int, 3> parts{};
  const char* at = text.data() + (text.starts_with('v') ? 1 : 0);
  const char* end = text.data() + text.size();
  for (int& part : parts) {
    const auto parsed = std::from_chars(at, end, part);
    if (parsed.ec != std::errc() && &part == parts.data()) {
      throw InputError(fmt::format("{}: '{:.40}' is not a release; write it like 1.9.0", where, text));
    }
    if (parsed.ptr == end || *parsed.ptr != '.') break;
    at = parsed.ptr + 1;
  }
  return {parts[0], parts[1], parts[2]};
}

const Option* find_option(const Scenario& scenario, std::string_view key) {
  if (is_option_key(key)) {
    return framework_named(scenario.framework).options.find(key.substr(kConfigPrefix.size()));
  }
  if (const std::optional<DataSetKey> own = data_set_key(key)) return own->option;
  const std::optional<CostKey> cost = cost_key(key);
  return cost ? &option_of(*cost) : nullptr;
}

const Value& value_of(const Scenario& scenario, std::string_view key) {
  const auto setting = scenario.settings.find(key);
  if (setting != scenario.settings.end()) return setting->second.value;
  const Option* option = find_option(scenario, key);
  if (option == nullptr) throw InputError(fmt::format("{} has no option {}", scenario.framework, key));
  return option->fallback;
}

bool is_simulated(const Scenario& scenario, std::string_view key) {
  const Option* option = is_option_key(key) ? find_option(scenario, key) : nullptr;
  if (option != nullptr && option->kind != Option::Kind::simulated) {
    // The estimate prices how the trainer's state is divided.
    return states_hardware(scenario) &&
           (option->search == Option::Search::experts || option->search == Option::Search::sharding);
  }
  // These act only through the hardware estimate.
  constexpr std::array kEstimated = {Cost::generation_gpu, Cost::training_dtype, Cost::shares_weights,
                                     Cost::sync_through_disk};
  const std::optional<CostKey> cost = cost_key(option != nullptr ? option->sets : key);
  const bool sizes_cache = option != nullptr ? option->search == Option::Search::memory_share
                                             : cost && cost->cost == Cost::gpu_memory_utilization;
  const bool needs_estimate =
      sizes_cache ? !states(scenario, Cost::kv_cache_tokens) : cost && std::ranges::count(kEstimated, cost->cost) > 0;
  return !needs_estimate || states_hardware(scenario) || !states_server_speed(scenario);
}

std::string why_not_simulated(const Scenario& scenario, const std::string& key) {
  Scenario named = scenario;
  named.settings[key_of(Cost::gpu)] = named.settings[key_of(Cost::model)] = {.value = std::string("any")};
  return fmt::format(
      "the effect of {} on speed is not simulated{}", bare_key(key),
      is_simulated(named, key) ? fmt::format(" without {} and {}", key_of(Cost::gpu), key_of(Cost::model)) : "");
}

void refuse_unknown_key(const Scenario& scenario, const std::string& key, const std::string& where) {
  std::vector<std::string> known = {"version", "framework", "framework_version"};
  for (const Option& option : framework_named(scenario.framework).options.settable())
    known.push_back(option_key(option.key));
  for (const Option& option : cost_options()) known.push_back(option.key);
  if (key.starts_with(kDataSetPrefix)) {
    const std::string set = key.substr(0, key.find('.', kDataSetPrefix.size()));
    known.clear();
    for (const Option& option : data_set_options()) known.push_back(set + "." + option.key);
  } else {
    known.push_back(fmt::format("{}NAME.{}", kDataSetPrefix, data_set_options().front().key));
  }
  const std::string block = key.substr(0, key.rfind('.'));
  if (const Option* whole = find_option(scenario, block);
      block != key && whole != nullptr && whole->type == Option::Type::distribution) {
    for (const Option& part : distribution_parts()) known.push_back(block + "." + part.key);
  }
  const auto child = std::ranges::find_if(known, [&](const std::string& name) { return name.starts_with(key + "."); });
  if (child != known.end() && find_option(scenario, key) == nullptr) {
    throw InputError(fmt::format("{}: '{}' is a block, not a value; it holds keys such as '{}'", where, key, *child));
  }
  // A right name in the wrong block is likelier than a misspelling of some other key.
  const std::string leaf = key.substr(std::min(key.rfind('.'), key.size()));
  const auto same_leaf = std::ranges::find_if(
      known, [&](const std::string& name) { return name.ends_with(leaf.empty() ? "." + key : leaf); });
  const std::string misplaced = same_leaf != known.end() ? *same_leaf : "";
  if (leaf.empty()) {
    for (const Option& option : framework_named(scenario.framework).options) known.push_back(option.key);
  }
  const std::string nearest = misplaced.empty() ? nearest_name(key, known) : misplaced;
  throw InputError(fmt::format("{}: unknown key '{:.100}'; did you mean '{}'? (grposim options {} lists them)", where,
                               key, nearest, scenario.framework));
}

std::string full_key(const Scenario& scenario, const std::string& key, const std::string& where) {
  if (key == "framework" || key == "framework_version" || find_option(scenario, key) != nullptr) return key;
  if (std::string prefixed = option_key(key); find_option(scenario, prefixed) != nullptr) return prefixed;
  std::vector<std::string> matches;
  for (const Option& option : framework_named(scenario.framework).options) {
    if (!option.written_in_full && option.key.ends_with("." + key)) matches.push_back(option_key(option.key));
  }
  if (matches.empty()) refuse_unknown_key(scenario, key, where);
  if (matches.size() > 1) {
    throw InputError(fmt::format("{}: '{}' could be {} or {}; write it in full", where, key, matches[0], matches[1]));
  }
  return matches[0];
}

std::string short_key(const Scenario& scenario, const std::string& key) {
  std::string name = bare_key(key);
  constexpr std::size_t kShortEnough = 24;
  if (name.size() <= kShortEnough || !is_option_key(key) || find_option(scenario, key)->written_in_full) return name;
  const OptionTable& options = framework_named(scenario.framework).options;
  for (std::size_t dot = name.rfind('.'); dot != std::string::npos && dot > 0; dot = name.rfind('.', dot - 1)) {
    std::string end = name.substr(dot + 1);
    const auto ends_so = [&](const Option& other) { return !other.written_in_full && other.key.ends_with("." + end); };
    // A bare word such as `enabled` says nothing.
    if (end.find_first_of("._-") != std::string::npos && options.find(end) == nullptr &&
        std::ranges::count_if(options, ends_so) == 1)
      return end;
  }
  return name;
}

void put_entry(Scenario& scenario, const YamlEntry& entry) {
  const Option* known = find_option(scenario, entry.key);
  if (known == nullptr) refuse_unknown_key(scenario, entry.key, entry.where);
  Option option = *known;
  option.key = entry.key;
  put(scenario, entry.key,
      {.value = parse_value(option, entry.text, entry.is_list ? &entry.items : nullptr, entry.where),
       .where = entry.where});
}

void put_yaml(Scenario& scenario, const std::string& key, const std::string& yaml, const std::string& where) {
  for (YamlEntry& entry : parse_yaml_entries(fmt::format("{}: {}", key, yaml), where)) {
    entry.where = where;
    put_entry(scenario, entry);
  }
}

std::vector<std::string> unmodelled_options(const Scenario& scenario) {
  std::vector<std::string> listed = scenario.unmodelled;
  for (const auto& [key, setting] : scenario.settings) {
    const Option* option = is_option_key(key) ? find_option(scenario, key) : nullptr;
    if (option == nullptr || option->kind != Option::Kind::not_simulated) continue;
    const std::string text = to_text(setting.value);
    const auto names_it = [&](const std::string& entry) { return entry.starts_with(option->key + "="); };
    if (!is_harmless(*option, text) && std::ranges::none_of(listed, names_it))
      listed.push_back(option->key + "=" + text);
  }
  return listed;
}

std::vector<std::string> unsimulated_options(const Scenario& scenario) {
  const OptionTable& table = framework_named(scenario.framework).options;
  std::vector<std::string> names = scenario.unsimulated;
  // What the scenario says of an option outranks what its run had.
  std::erase_if(names, [&](const std::string& name) { return scenario.settings.contains(option_key(name)); });
  for (const auto& [key, setting] : scenario.settings) {
    if (is_option_key(key) && table.must_name(bare_key(key), to_text(setting.value))) names.push_back(bare_key(key));
  }
  return names;
}

void set_version(Scenario& scenario, const std::string& text, const std::string& where) {
  const Framework& framework = framework_named(scenario.framework);
  const Version version = Version::parse(text, where);
  scenario.framework_version = text;
  scenario.warnings.remove(WarningKind::release);
  if (framework.newest_version.empty()) return;
  if (version < Version::parse(framework.oldest_version)) {
    throw InputError(fmt::format("{}: {} begins with release {}, so it cannot be {}", where, framework.name,
                                 framework.oldest_version, text));
  }
  const Version newest = Version::parse(framework.newest_version);
  if (Version{version.major, version.minor} > newest) {
    scenario.warnings.add(WarningKind::release,
                          fmt::format("framework_version {} is newer than any known; the rules of {} are used", text,
                                      framework.newest_version));
  }
}

}  // namespace grposim
