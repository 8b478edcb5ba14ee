// From a recording's options to a scenario that can be planned.
#include "setup/run_setup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dialects/dialect.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/replay/calibrate.hpp"
#include "grposim/scenarios/plan.hpp"

namespace grposim {
namespace fitting {
namespace {

void put_option(Scenario& scenario, const std::string& option, Value value, Origin origin) {
  put(scenario, option_key(option), {.value = std::move(value), .origin = origin, .where = scenario.name});
}

/// Of the releases that the log allows, the one to simulate.
std::string likeliest_version(const Recording& recording) {
  const Framework& framework = framework_named(recording.framework);
  if (framework.newest_version.empty()) return "";
  const std::string& newest = recording.newest_version.empty() ? framework.newest_version : recording.newest_version;
  if (recording.oldest_version == newest) return newest;
  for (const std::string_view typical : reading::dialect_of(recording.framework).typical_releases) {
    const Version version = Version::parse(typical);
    if (version <= Version::parse(newest) &&
        (recording.oldest_version.empty() || Version::parse(recording.oldest_version) <= version)) {
      return std::string(typical);
    }
  }
  return newest;
}

void copy_options(const Recording& recording, Scenario& scenario) {
  for (const Option& option : framework_named(scenario.framework).options) {
    const auto found = recording.config.find(option.key);
    if (found == recording.config.end()) continue;
    const auto& [text, where, inferred, guessed] = found->second;
    if (text.empty() || (text == "null" && !option.nullable)) continue;
    if (option.kind == Option::Kind::not_simulated && is_harmless(option, text)) continue;
    // A saved Python enumeration reads IntervalStrategy.STEPS.
    const std::string word = option.type == Option::Type::choice ? text.substr(text.rfind('.') + 1) : text;
    // A log shows the product of the batch options, and how many processes share it only by luck.
    const Origin origin = !inferred                                   ? Origin::given
                          : guessed || option.role == Role::processes ? Origin::assumed
                                                                      : Origin::fitted;
    put(scenario, option_key(option.key),
        {.value = parse_value(option, word, nullptr, where), .origin = origin, .where = where});
  }
}

/// Options that are shown as assumed where nothing states them, because so much follows from them.
void assume_defaults(Scenario& scenario) {
  for (const Option& option : framework_named(scenario.framework).options) {
    if (states_option(scenario, option.key)) continue;
    if (option.role == Role::group_size) put_option(scenario, option.key, option.fallback, Origin::assumed);
    // Its default would say that no engine generated, and the run is simulated with one.
    if (option.role == Role::engine_switch) put_option(scenario, option.key, {}, Origin::assumed);
  }
}

/// An option may give only an upper bound, since the data and the epochs can end the run sooner.
void settle_run_length(const Recording& recording, const Plan& plan, Scenario& scenario) {
  const std::string& option = plan.names.steps;
  const std::int64_t last = std::max<std::int64_t>(1, recording.steps.back().number);
  constexpr std::int64_t kMostSteps = 1'000'000'000;  // What a scenario can hold.
  std::optional<std::int64_t> planned = recording.planned_steps;
  if (planned < last || planned > kMostSteps) planned.reset();
  if (states_option(scenario, option)) {
    const Setting& stated = scenario.settings.at(option_key(option));
    const auto logged = recording.config.find(option);
    const bool is_a_bound = logged != recording.config.end() && logged->second.where == stated.where && planned &&
                            *planned < plan.model.schedule.steps &&
                            stated.value == Value(static_cast<double>(plan.model.schedule.steps));
    if (std::get<double>(stated.value) > 0 && !is_a_bound) return;
  }
  put_option(scenario, option, static_cast<double>(planned.value_or(last)),
             planned ? Origin::measured : Origin::assumed);
}

void assume_length_cap(const Recording& recording, const Plan& plan, Scenario& scenario) {
  if (states_option(scenario, plan.names.length_cap)) return;
  const logging::Logger logger = reading::logger_for(scenario, plan);
  double longest = 0;
  for (const RecordedStep& step : recording.steps) {
    const logging::Row row = logging::row_of(step, logger);
    for (const auto quantity :
         {logger.length, logging::Quantity::taken_longest, logging::Quantity::generated_longest}) {
      if (row.has(quantity)) longest = std::max(longest, row[quantity]);
    }
  }
  if (const Setting* mean = find_cost(scenario, {Cost::completion_tokens, Part::mean});
      mean != nullptr && mean->value.index() != 0)
    longest = std::max(longest, 2 * std::get<double>(mean->value));
  const double fallback = plan.model.workload.completion_tokens.max;
  const double cap = longest <= fallback ? fallback : std::exp2(std::ceil(std::log2(std::min(longest, 1e8))));
  put_option(scenario, plan.names.length_cap, cap, Origin::assumed);
}

/// Sets the options of a pause, such as evaluation, from the steps that timed one.
void schedule_pauses(const Recording& recording, std::optional<double> RecordedStep::* pause_s, Role interval,
                     Role on_switch, Scenario& scenario) {
  std::int64_t every_steps = 0;
  for (const RecordedStep& step : recording.steps) {
    // The last step often has one out of turn.
    if (step.*pause_s && (every_steps == 0 || &step != &recording.steps.back()))
      every_steps = std::gcd(every_steps, step.number);
  }
  if (every_steps == 0) return;
  for (const Option& option : framework_named(scenario.framework).options) {
    if (option.role == interval) put_option(scenario, option.key, static_cast<double>(every_steps), Origin::measured);
    if (option.role == on_switch) put_option(scenario, option.key, option.on, Origin::measured);
  }
}

/// An interval that is only a default gives way to a log that passed it without an evaluation.
void cancel_unseen_evaluations(const Recording& recording, std::int64_t every_steps, Scenario& scenario) {
  const RecordedStep& first = recording.steps.front();
  if (recording.steps.back().number / every_steps == (first.number - first.span) / every_steps ||
      std::ranges::any_of(recording.steps, [](const RecordedStep& step) { return step.eval_s.has_value(); }))
    return;
  for (const Option* option : options_with(framework_named(scenario.framework), Role::evaluation_interval)) {
    if (!states_option(scenario, option->key) && option->fallback.index() != 0)
      put_option(scenario, option->key, std::min(0.0, option->min), Origin::fitted);
  }
}

void warn_of_defaults(const Recording& recording, const Plan& plan, Scenario& scenario) {
  if (std::ranges::all_of(recording.config, [](const auto& entry) { return entry.second.inferred; })) {
    scenario.warnings.add(WarningKind::assumed_option,
                          scenario.name +
                              " has no configuration, so its options were worked out from its numbers or assumed; pass "
                              "--config to narrow the intervals");
  }
  const OpenOptions open = open_options(recording, scenario, plan);
  std::string unknown;
  for (const Lever& lever : plan.levers) {
    if (states_option(scenario, lever.key) || lever.follows_others) continue;
    const Value fallback = value_of(scenario, option_key(lever.key));
    if (fallback.index() != 0) put_option(scenario, lever.key, fallback, Origin::assumed);
    if (lever.key == open.slots || lever.key == open.staleness_limit) continue;
    unknown += fmt::format("{}{}={}", unknown.empty() ? "" : ", ", lever.key,
                           to_text(std::holds_alternative<bool>(fallback) ? fallback : lever.current));
  }
  if (!unknown.empty()) {
    scenario.warnings.add(
        WarningKind::assumed_option,
        fmt::format("{} does not state these options, so they are assumed: {}", scenario.name, unknown));
  }
}

}  // namespace

OpenOptions open_options(const Recording& recording, const Scenario& scenario, const Plan& plan) {
  // A whole configuration lacks an option only where that release has none, and behaves as the default does.
  if (recording.config.size() >= reading::kWholeConfiguration) return {};
  const auto unless_known = [&](const std::string& option) {
    const auto found = scenario.settings.find(option_key(option));
    const bool is_known = found != scenario.settings.end() && found->second.origin != Origin::assumed;
    return is_known || recording.config.contains(option) ? "" : option;
  };
  OpenOptions open;
  // A limit that follows from other options is a setting that few runs touch.
  if (plan.model.policies.slots.limit && std::ranges::none_of(plan.levers, [&](const Lever& lever) {
        return lever.key == plan.names.slots && lever.follows_others;
      })) {
    open.slots = unless_known(plan.names.slots);
  }
  for (const Option* option : options_with(framework_named(scenario.framework), Role::staleness_limit))
    open.staleness_limit = unless_known(option->key);
  return open;
}

bool states_option(const Scenario& scenario, const std::string& option) {
  const auto found = scenario.settings.find(option_key(option));
  return found != scenario.settings.end() && found->second.value.index() != 0;
}

Plan plan_as_it_ran(Scenario& scenario) {
  constexpr int kMostRemedies = 8;
  for (int attempt = 0;; ++attempt) {
    try {
      return make_plan(scenario);
    } catch (const Misconfigured& fault) {
      if (attempt == kMostRemedies) {
        throw InputError(
            fmt::format("{}: the run finished, but its options as they were read cannot be simulated ({}); check them "
                        "with grposim inspect",
                        scenario.name, fault.what()));
      }
      const auto stated = scenario.settings.find(option_key(fault.option));
      if (stated != scenario.settings.end() && stated->second.origin == Origin::given) {
        scenario.warnings.add(WarningKind::assumed_option,
                              fmt::format("{}={} does not go with the run's other options, so {} is simulated",
                                          fault.option, to_text(stated->second.value), to_text(fault.remedy)));
      }
      put_option(scenario, fault.option, fault.remedy, Origin::assumed);
    }
  }
}

}  // namespace fitting

Scenario scenario_of(const Recording& recording, std::span<const Assignment> given) {
  using namespace fitting;
  Scenario scenario{.name = recording.name, .framework = recording.framework};
  std::vector<Assignment> facts;
  if (const std::string version = likeliest_version(recording); !version.empty()) {
    facts.push_back({"framework_version", version, recording.name});
  }
  for (const Assignment& fact : given) {
    if (fact.key == "framework" && fact.text != recording.framework) {
      throw InputError(
          fmt::format("{}: this log is from {}; --framework overrides that, and --set framework= on the "
                      "calibrated scenario moves it",
                      fact.where, recording.framework));
    }
    facts.push_back(fact);
  }
  copy_options(recording, scenario);
  apply_changes(scenario, facts);
  if (!recording.oldest_version.empty() && recording.oldest_version != recording.newest_version &&
      std::ranges::count(given, "framework_version", &Assignment::key) == 0) {
    scenario.warnings.add(
        WarningKind::release,
        fmt::format("framework_version is {} to {} by the log's keys; {} is assumed", recording.oldest_version,
                    recording.newest_version.empty() ? "the newest" : recording.newest_version,
                    scenario.framework_version));
  }

  assume_defaults(scenario);
  const Plan plan = plan_as_it_ran(scenario);
  settle_run_length(recording, plan, scenario);
  assume_length_cap(recording, plan, scenario);
  follow_logged_counts(recording, scenario);
  const Schedule schedule = plan_as_it_ran(scenario).model.schedule;
  if (schedule.evaluate_every_steps > 0) cancel_unseen_evaluations(recording, schedule.evaluate_every_steps, scenario);
  if (schedule.evaluate_every_steps == 0)
    schedule_pauses(recording, &RecordedStep::eval_s, Role::evaluation_interval, Role::evaluation_switch, scenario);
  if (schedule.save_every_steps == 0)
    schedule_pauses(recording, &RecordedStep::save_s, Role::save_interval, Role::save_switch, scenario);
  scenario.unmodelled = recording.unmodelled;
  scenario.unsimulated = recording.unsimulated;
  warn_of_defaults(recording, plan, scenario);
  return scenario;
}

}  // namespace grposim
