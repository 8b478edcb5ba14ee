// Changes to a scenario, from --set and --vary.
#include "changes/what_if.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "changes/move.hpp"
#include "costs/recorded_workload.hpp"
#include "frameworks/config.hpp"
#include "frameworks/keys.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/plan.hpp"

namespace grposim {
namespace {

void assign(Scenario& scenario, const Assignment& assignment) {
  const std::string key = full_key(scenario, assignment.key, assignment.where);
  scenario.warnings.settle(key);
  if (assignment.text.starts_with('{') || assignment.text.starts_with('[')) {
    put_yaml(scenario, key, assignment.text, assignment.where);
  } else {
    put_entry(scenario, {.key = key, .text = assignment.text, .where = assignment.where});
  }
}

bool is_header(const Assignment& assignment) {
  return assignment.key == "framework" || assignment.key == "framework_version";
}

void assign_all(Scenario& scenario, std::span<const Assignment> assignments) {
  for (const Assignment& assignment : assignments) {
    if (!is_header(assignment) && assignment.key != key_of(Cost::rollouts)) assign(scenario, assignment);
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
    scenario.warnings.add(
        WarningKind::release,
        fmt::format("framework_version is not given; {} is assumed, the newest that has these options",
                    scenario.framework_version));
  }
}

const CostKey kMeanLength(Cost::completion_tokens, Part::mean);
const CostKey kCapOfMean(Cost::completion_tokens, Part::mean_at_cap);

/// The cap under which a mean length holds, where only the framework's options say so.
std::optional<double> implied_cap(const Scenario& scenario) {
  if (find_cost(scenario, kMeanLength) == nullptr || find_cost(scenario, kCapOfMean) != nullptr) return std::nullopt;
  const std::optional<Plan> plan = plan_if_it_runs(scenario);
  return plan ? std::optional(plan->model.workload.completion_tokens.max) : std::nullopt;
}

/// A new mean holds under the scenario's own cap. Recorded rollouts keep theirs while the mean can be had below it.
void forget_cap_of_mean(const Scenario& before, Scenario& scenario) {
  const Value& cap = cost_value(scenario, kCapOfMean);
  if (cap == cost_value(before, kCapOfMean) && !(scenario.rollouts && cost_value(scenario, kMeanLength) < cap))
    scenario.settings.erase(key_of(kCapOfMean));
}

/// Until a scenario has costs, what is assigned to it describes a run and does not change one.
void warn_of_unsimulated(const Scenario& before, Scenario& scenario, std::span<const Assignment> assignments) {
  if (before.framework != scenario.framework || !(states_server_speed(scenario) || states_hardware(scenario))) return;
  if (is_from_log(scenario) && !scenario.as_logged) return;
  for (const Assignment& assignment : assignments) {
    const std::string key = full_key(scenario, assignment.key, assignment.where);
    if (is_simulated(scenario, key)) continue;
    scenario.warnings.add(WarningKind::ignored_option, why_not_simulated(scenario, key) +
                                                           ", so grposim cannot tell what changing it gains or costs");
  }
}

}  // namespace

Assignment parse_assignment(const std::string& word, const std::string& flag) {
  const std::size_t equals = word.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw InputError(flag + " takes a setting that is written as KEY=VALUE");
  }
  std::string text = word.substr(equals + 1);
  if (text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'')) {
    text = text.substr(1, text.size() - 2);
  }
  return {word.substr(0, equals), text, flag};
}

void apply_changes(Scenario& scenario, std::span<const Assignment> assignments) {
  apply_changes(scenario, assignments, {});
}

void apply_changes(Scenario& scenario, std::span<const Assignment> assignments, std::span<const std::string> removed) {
  const Assignment* framework = last_of(assignments, "framework");
  const Assignment* version = last_of(assignments, "framework_version");
  const bool moves = framework != nullptr && framework->text != scenario.framework;
  if (scenario.framework_version.empty()) choose_version(scenario, moves ? std::span<const Assignment>() : assignments);
  if (assignments.empty() && removed.empty()) return;
  // First, so that the other changes apply to them.
  if (const Assignment* rollouts = last_of(assignments, key_of(Cost::rollouts))) {
    assign(scenario, *rollouts);
    read_named_rollouts(scenario);
  }
  std::optional<double> cap = implied_cap(scenario);

  const Scenario before = scenario;
  for (const std::string& key : removed) scenario.settings.erase(key);
  // A new course is meant in tokens, and replaces the old one with its level.
  if (const Assignment* course = last_of(assignments, key_of(Cost::course_tokens));
      course != nullptr && course->text.starts_with('[')) {
    for (const Part part : {Part::whole, Part::median, Part::mean, Part::values})
      scenario.settings.erase(key_of({Cost::completion_tokens, part}));
    if (!scenario.rollouts) scenario.settings.erase(key_of(kCapOfMean));
    for (const Cost cost : {Cost::course_steps, Cost::course_exponent, Cost::course_continued_fraction})
      scenario.settings.erase(key_of(cost));
  }
  std::optional<Departure> departure;
  if (moves) {
    departure = leave_framework(scenario, framework_named(framework->text, framework->where));
    choose_version(scenario, assignments);
  }
  if (version != nullptr) set_version(scenario, version->text, version->where);
  if (departure) {
    finish_move(scenario, *departure, [&](Scenario& moved) { assign_all(moved, assignments); });
  } else {
    assign_all(scenario, assignments);
  }
  if (last_of(assignments, key_of(kMeanLength)) != nullptr ||
      cost_value(scenario, kMeanLength) != cost_value(before, kMeanLength)) {
    cap.reset();
    if (last_of(assignments, key_of(kCapOfMean)) == nullptr) forget_cap_of_mean(before, scenario);
  }
  follow_change(before, scenario);
  warn_of_unsimulated(before, scenario, assignments);
  // A mean length was seen under some cap. It must keep that meaning when a what-if moves the cap.
  if (cap && cap != implied_cap(scenario) && find_cost(scenario, kMeanLength) != nullptr) {
    scenario.settings.try_emplace(key_of(kCapOfMean), Setting{.value = *cap});
  }
}

}  // namespace grposim
