// Reads a scenario from YAML.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "costs/data_sets.hpp"
#include "costs/recorded_workload.hpp"
#include "files/edits.hpp"
#include "files/migration.hpp"
#include "frameworks/keys.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/framework.hpp"
#include "grposim/scenarios/scenario_file.hpp"

namespace grposim {
namespace {

constexpr std::string_view kFitPrefix = "calibration.costs.";
constexpr std::string_view kSetUpKey = "calibration.set_up";
constexpr std::string_view kWarningsPrefix = "calibration.warnings.";

const YamlEntry* entry_named(const std::vector<YamlEntry>& entries, std::string_view key) {
  const auto found = std::ranges::find(entries, key, &YamlEntry::key);
  return found == entries.end() ? nullptr : &*found;
}

int format_of(const std::vector<YamlEntry>& entries) {
  const YamlEntry* stated = entry_named(entries, "version");
  if (stated == nullptr) return kScenarioFormat;
  for (int format = 1; format <= kScenarioFormat; ++format) {
    if (parse_number(stated->text) == format) return format;
  }
  throw InputError(fmt::format(
      "{}: this grposim reads scenario formats 1 to {}, not '{:.20}'; a framework's release goes in framework_version",
      stated->where, kScenarioFormat, stated->text));
}

void read_header(const std::vector<YamlEntry>& entries, Scenario& scenario) {
  const YamlEntry* framework = entry_named(entries, "framework");
  if (framework == nullptr) {
    throw InputError(scenario.name + ":1: 'framework' is missing; add a line such as 'framework: trl-async'");
  }
  scenario.framework = framework_named(framework->text, framework->where).name;
  if (const YamlEntry* version = entry_named(entries, "framework_version");
      version != nullptr && version->text != "null") {
    set_version(scenario, version->text, version->where);
  }
}

/// One field of a line of `calibration.costs`.
void read_fit(const YamlEntry& entry, const Scenario& scenario, std::map<std::string, Setting>& fits) {
  const std::size_t dot = entry.key.rfind('.');
  const std::string key = entry.key.substr(kFitPrefix.size(), dot - std::min(dot, kFitPrefix.size()));
  const std::string field = entry.key.substr(dot + 1);
  const Option* known = find_option(scenario, key);
  if (known == nullptr) refuse_unknown_key(scenario, key, entry.where);
  Option option = *known;
  option.key = entry.key;
  const std::vector<std::string>* items = entry.is_list ? &entry.items : nullptr;
  Setting& fit = fits[key];
  if (field == "value") {
    fit.value = parse_value(option, entry.text, items, entry.where);
  } else if (field == "range") {
    option.type = Option::Type::list;
    option.fallback = 0.0;
    if (is_option_key(key)) option.min = std::min(option.min, kNullInRange);
    fit.range = std::get<std::vector<double>>(parse_value(option, entry.text, items, entry.where));
  } else if (field == "estimate") {
    fit.estimate = std::get<double>(parse_value({.key = entry.key, .fallback = 0.0}, entry.text, items, entry.where));
  } else if (field == "source") {
    option = {.key = entry.key,
              .type = Option::Type::choice,
              .fallback = 0.0,
              .choices = {"given", "measured", "fitted", "assumed"}};
    const auto name = std::get<std::string>(parse_value(option, entry.text, items, entry.where));
    fit.origin = static_cast<Origin>(std::ranges::find(option.choices, name) - option.choices.begin());
  } else {
    throw InputError(
        fmt::format("{}: unknown key '{:.100}'; a cost has source, value, estimate and range", entry.where, entry.key));
  }
}

void read_warnings(const YamlEntry& entry, Scenario& scenario) {
  const auto kind = warning_kind_named(std::string_view(entry.key).substr(kWarningsPrefix.size()));
  if (!kind) throw InputError(fmt::format("{}: '{:.100}' is no kind of warning", entry.where, entry.key));
  if (entry.is_list) {
    scenario.warnings.add(*kind, entry.items);
  } else if (entry.text != "null") {
    scenario.warnings.add(*kind, entry.text);
  }
}

/// A cost keeps its range only while it has the value that was fitted: an edit by hand wins.
void attach_fits(Scenario& scenario, const std::map<std::string, Setting>& fits) {
  for (const auto& [key, fit] : fits) {
    const auto found = scenario.settings.find(key);
    if (found == scenario.settings.end() || found->second.value != fit.value) continue;
    found->second.origin = fit.origin;
    if (!std::holds_alternative<double>(fit.value) && (!is_option_key(key) || fit.value.index() != 0)) continue;
    found->second.range = fit.range;
    found->second.estimate = fit.estimate;
  }
}

/// `tools:` with nothing under it, as is left when its lines are commented out.
bool is_empty_block(const Scenario& scenario, const YamlEntry& entry) {
  if (entry.is_list || entry.text != "null") return false;
  const auto inside = [](const std::string& block) {
    return [prefix = block + "."](const Option& option) { return option.key.starts_with(prefix); };
  };
  return entry.key == "config" || entry.key == "calibration" || entry.key == "calibration.costs" ||
         entry.key + "." == kWarningsPrefix || entry.key + "." == kDataSetPrefix ||
         std::ranges::any_of(cost_options(), inside(entry.key)) ||
         (is_option_key(entry.key) &&
          std::ranges::any_of(framework_named(scenario.framework).options.settable(), inside(bare_key(entry.key))));
}

/// A path in a file is relative to that file.
void find_named_files(Scenario& scenario, const std::filesystem::path& folder) {
  for (const Cost cost : {Cost::gpu, Cost::generation_gpu, Cost::model, Cost::rollouts}) {
    const auto found = scenario.settings.find(key_of(cost));
    auto* text = found != scenario.settings.end() ? std::get_if<std::string>(&found->second.value) : nullptr;
    std::error_code ignored;
    if (text != nullptr && std::filesystem::exists(folder / *text, ignored)) *text = (folder / *text).string();
  }
}

Scenario build_scenario(const std::vector<YamlEntry>& entries, const std::string& name,
                        std::span<const Assignment> changes, RolloutReader reader,
                        const std::filesystem::path& folder = {}) {
  Scenario scenario{.name = name, .read_rollouts = reader};
  const int format = format_of(entries);
  read_header(entries, scenario);
  std::optional<Scenario> saved;
  if (const YamlEntry* set_up = entry_named(entries, kSetUpKey))
    saved = read_set_up(*set_up, *entry_named(entries, "framework"));
  std::map<std::string, Setting> fits;
  for (const YamlEntry& entry : entries) {
    if (entry.key == "version" || entry.key == "framework" || entry.key == "framework_version" ||
        entry.key == kSetUpKey || is_empty_block(scenario, entry))
      continue;
    if (entry.key == "calibration.runs") {
      scenario.calibrated_on = entry.is_list ? entry.items : std::vector{entry.text};
    } else if (entry.key == "calibration.unmodelled") {
      scenario.unmodelled = entry.is_list ? entry.items : std::vector{entry.text};
    } else if (entry.key == "calibration.unsimulated") {
      scenario.unsimulated = entry.is_list ? entry.items : std::vector{entry.text};
    } else if (entry.key == "calibration.clock_error") {
      scenario.clock_error = std::get<double>(parse_value({.key = entry.key, .fallback = 0.0, .min = -1}, entry.text,
                                                          entry.is_list ? &entry.items : nullptr, entry.where));
    } else if (entry.key == "calibration.change_sigma") {
      scenario.change_sigma = std::get<double>(parse_value({.key = entry.key, .fallback = 0.0, .max = 5}, entry.text,
                                                           entry.is_list ? &entry.items : nullptr, entry.where));
    } else if (entry.key.starts_with(kWarningsPrefix)) {
      read_warnings(entry, scenario);
    } else if (entry.key.starts_with(kFitPrefix)) {
      read_fit(entry, scenario, fits);
    } else {
      const std::size_t before = scenario.settings.size();
      put_entry(scenario, entry);
      if (scenario.settings.size() <= before) {
        throw InputError(
            fmt::format("{}: {} repeats or contradicts an earlier line; a distribution takes one of median, "
                        "mean and values",
                        entry.where, entry.key));
      }
    }
  }
  attach_fits(scenario, fits);
  find_named_files(scenario, folder);
  Edits edits;
  if (saved) {
    attach_fits(*saved, fits);
    find_named_files(*saved, folder);
    edits = take_back_edits(scenario, *saved);
  }
  migrate(scenario, format);
  if (states(scenario, Cost::rollouts)) read_named_rollouts(scenario);
  mark_as_logged(scenario);
  apply_edits(scenario, std::move(edits), changes);
  return scenario;
}

}  // namespace

Scenario read_scenario(const std::filesystem::path& file, std::span<const Assignment> changes, RolloutReader reader) {
  return build_scenario(read_yaml_entries(file), file.string(), changes, reader, file.parent_path());
}

Scenario parse_scenario(const std::string& text, const std::string& name, std::span<const Assignment> changes,
                        RolloutReader reader) {
  return build_scenario(parse_yaml_entries(text, name), name, changes, reader);
}

}  // namespace grposim
