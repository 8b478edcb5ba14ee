// Changes to a scenario, from --set and --vary.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config.hpp"
#include "edits.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/plan.hpp"
#include "move.hpp"

namespace grposim {
namespace {

/// Some options change what things cost, which only a hardware block can follow.
void warn_of_fixed_costs(const Scenario& before, Scenario& after) {
  const auto costs = after.settings.lower_bound("generation.iteration");
  if (costs == after.settings.end() || !costs->first.starts_with("generation.iteration") ||
      after.settings.contains("hardware.gpu"))
    return;
  for (const auto& [key, setting] : after.settings) {
    const bool moves_costs =
        std::ranges::any_of(std::array{"tensor_parallel", "_parallel_size", "gradient_checkpointing",
                                       "gpu_memory_utilization", "lora", "use_vllm", "dtype"},
                            [&](const char* word) { return key.find(word) != std::string::npos; });
    if (moves_costs && setting.value != value_of(before, key)) {
      after.warnings.push_back(key +
                               " changes what things cost, but without a hardware block the costs stay as they were");
    }
  }
}

void assign(Scenario& scenario, const Assignment& assignment) {
  const std::string key = full_key(scenario, assignment.key, assignment.where);
  if (!assignment.text.starts_with('{') && !assignment.text.starts_with('[')) {
    put_entry(scenario, {.key = key, .text = assignment.text, .where = assignment.where});
    return;
  }
  for (YamlEntry& entry : parse_yaml_entries(key + ": " + assignment.text, assignment.where)) {
    entry.where = assignment.where;
    put_entry(scenario, entry);
  }
}

bool is_header(const Assignment& assignment) {
  return assignment.key == "framework" || assignment.key == "framework_version";
}

void assign_all(Scenario& scenario, std::span<const Assignment> assignments) {
  for (const Assignment& assignment : assignments) {
    if (!is_header(assignment)) assign(scenario, assignment);
  }
}

const Assignment* last_of(std::span<const Assignment> assignments, std::string_view key) {
  const auto found =
      std::find_if(assignments.rbegin(), assignments.rend(), [&](const Assignment& one) { return one.key == key; });
  return found == assignments.rend() ? nullptr : &*found;
}

/// The newest release that takes the options which the scenario will have once the assignments are made.
void choose_version(Scenario& scenario, std::span<const Assignment> assignments) {
  const Framework& framework = framework_named(scenario.framework);
  scenario.framework_version = framework.newest_version;
  if (framework.default_version == nullptr) return;
  Scenario finished = scenario;
  assign_all(finished, assignments);
  scenario.framework_version = framework.default_version(Config(finished));
  if (scenario.framework_version != framework.newest_version) {
    scenario.warnings.push_back(
        fmt::format("framework_version is not given; {} is assumed, the newest that has these options",
                    scenario.framework_version));
  }
}

/// A mean length was seen under some cap. It must keep that meaning when a what-if moves the cap.
void pin_mean_to_cap(Scenario& scenario, double cap) {
  if (scenario.settings.contains("workload.completion_tokens.mean")) {
    scenario.settings.try_emplace("workload.completion_tokens.mean_at_cap", Setting{.value = cap});
  }
}

std::optional<double> length_cap(const Scenario& scenario) {
  if (!scenario.settings.contains("workload.completion_tokens.mean") ||
      scenario.settings.contains("workload.completion_tokens.mean_at_cap")) {
    return std::nullopt;
  }
  try {
    return make_plan(scenario).model.workload.completion_tokens.max;
  } catch (const WouldFail&) {
    return std::nullopt;  // The what-if may be the very change that mends it.
  }
}

}  // namespace

Assignment parse_assignment(const std::string& word, const std::string& flag) {
  const std::size_t equals = word.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw InputError(fmt::format("{} {:.80}: write it as KEY=VALUE", flag, word));
  }
  std::string text = word.substr(equals + 1);
  if (text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'')) {
    text = text.substr(1, text.size() - 2);
  }
  return {word.substr(0, equals), text, flag};
}

void set_version(Scenario& scenario, const std::string& text, const std::string& where) {
  const Framework& framework = framework_named(scenario.framework);
  const Version version = Version::parse(text, where);
  scenario.framework_version = text;
  std::erase_if(scenario.warnings, [](const std::string& warning) { return warning.starts_with("framework_version"); });
  if (framework.newest_version.empty()) return;
  if (version < Version::parse(framework.oldest_version)) {
    throw InputError(fmt::format("{}: {} begins with release {}, so it cannot be {}", where, framework.name,
                                 framework.oldest_version, text));
  }
  const Version newest = Version::parse(framework.newest_version);
  if (Version{version.major, version.minor} > newest) {
    scenario.warnings.push_back(fmt::format("framework_version {} is newer than any known; the rules of {} are used",
                                            text, framework.newest_version));
  }
}

void apply_changes(Scenario& scenario, std::span<const Assignment> assignments) {
  const Assignment* framework = last_of(assignments, "framework");
  const Assignment* version = last_of(assignments, "framework_version");
  const bool moves = framework != nullptr && framework->text != scenario.framework;
  if (scenario.framework_version.empty()) choose_version(scenario, moves ? std::span<const Assignment>() : assignments);
  if (assignments.empty()) return;
  const std::optional<double> cap =
      last_of(assignments, "workload.completion_tokens.mean") == nullptr ? length_cap(scenario) : std::nullopt;

  std::optional<Departure> departure;
  if (moves) {
    departure = leave_framework(scenario, framework_named(framework->text, framework->where));
    choose_version(scenario, assignments);
  }
  if (version != nullptr) set_version(scenario, version->text, version->where);
  if (departure) {
    finish_move(scenario, *departure, [&](Scenario& moved) { assign_all(moved, assignments); });
  } else {
    const Scenario before = scenario;
    assign_all(scenario, assignments);
    warn_of_fixed_costs(before, scenario);
  }
  if (cap && cap != length_cap(scenario)) pin_mean_to_cap(scenario, *cap);
}

}  // namespace grposim
