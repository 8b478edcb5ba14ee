// Walks a framework's table of options, and spells each as its command line takes it.
#include "launch/launch_commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "frameworks/speculation.hpp"

namespace grposim {
namespace {

/// Hydra has a grammar of its own under the shell's. A reference to another option stays one.
std::string hydra_text(const std::string& text) {
  const auto is_plain = [](std::string_view part) {
    return !part.empty() && boost::algorithm::all(part, boost::is_alnum() || boost::is_any_of("_-./:+|"));
  };
  const bool is_reference = text.starts_with("${") && text.ends_with('}') && text.find(':') == std::string::npos &&
                            is_plain(std::string_view(text).substr(2, text.size() - 3));
  if (is_plain(text) || is_reference) return text;
  if (text.starts_with('{')) {
    const Speculation stated = read_speculation(text);
    return fmt::format("{{method:{}{}{}}}", hydra_text(stated.method),
                       stated.model.empty() ? "" : ",model:" + hydra_text(stated.model),
                       stated.tokens ? fmt::format(",num_speculative_tokens:{}", *stated.tokens) : "");
  }
  return "\"" + boost::replace_all_copy(boost::replace_all_copy(text, "\"", "\\\""), "${", "\\${") + "\"";
}

Argument spelled(const Draft::Entry& entry, const Framework& framework, const Launcher& launcher) {
  const bool is_hydra = framework.syntax == Framework::Syntax::hydra;
  const auto* text = std::get_if<std::string>(&entry.value);
  const bool has_switches = framework.syntax == Framework::Syntax::switches;
  const std::string flag =
      "--" + (has_switches && !framework.keeps_underscores ? boost::replace_all_copy(entry.key, "_", "-") : entry.key);
  if (has_switches && entry.value == Value(true)) return {flag, "", entry.key, entry.is_default};
  // `++` sets an option whether or not the user's file has it.
  const std::string prefix =
      is_hydra ? fmt::format("{}{}=", launcher.overrides_a_file ? "++" : entry.hydra_prefix, entry.key) : flag + " ";
  const std::string value = text == nullptr ? to_text(entry.value) : is_hydra ? hydra_text(*text) : *text;
  return {prefix, entry.blank.empty() ? shell_quoted(value) : entry.blank, entry.key, entry.is_default};
}

Draft first_draft(const Scenario& scenario, const Plan& plan, const Launcher& launcher) {
  Draft draft{.scenario = scenario, .release = scenario.framework_version};
  for (const Option& option : framework_named(scenario.framework).options.settable()) {
    const Value& value = value_of(scenario, option_key(option.key));
    const bool is_default = value == option.fallback;
    if (option.kind == Option::Kind::named && value.index() == 0) continue;
    // Even a null would make a block that the user's file does not have, and some blocks turn a feature on.
    const bool is_aside = option.kind != Option::Kind::simulated || !option.sets.empty() ||
                          (option.role == Role::host_optimizer && value.index() == 0);
    const bool says_nothing = value.index() == 0 && is_default && !launcher.overrides_a_file;
    if (says_nothing || (is_aside && is_default)) continue;
    const bool is_main = option.role == Role::batch || option.role == Role::group_size ||
                         option.role == Role::generation_gpus ||
                         std::ranges::count(launcher.batch_options, option.key) > 0;
    draft.entries.push_back(
        {.key = option.key, .value = value, .is_default = is_default && !is_main && !launcher.overrides_a_file});
  }
  // How long a logged run was is not how long its owner wants the next run to be.
  const auto length = scenario.settings.find(option_key(plan.names.steps));
  const double* steps = length != scenario.settings.end() ? std::get_if<double>(&length->second.value) : nullptr;
  if (steps == nullptr || *steps <= 0 || length->second.origin != Origin::given)
    draft.fill_in(plan.names.steps, "STEPS", "how many steps to train");
  return draft;
}

/// Takes out the choices about learning that the scenario does not make.
void leave_to_the_user(const Config& config, const Plan& plan, const Launcher& launcher, Draft& draft) {
  const auto is_kept = [&](const Draft::Entry& entry) {
    if (std::ranges::count(launcher.loss_options, entry.key) > 0) return config.is_given(entry.key);
    const Role role = find_option(draft.scenario, option_key(entry.key))->role;
    const bool shapes_samples = role == Role::batch || role == Role::group_size || role == Role::staleness_limit ||
                                entry.key == plan.names.length_cap ||
                                std::ranges::count(launcher.sample_options, entry.key) > 0;
    if (launcher.sample_options.empty() || !shapes_samples) return true;
    return draft.scenario.settings.contains(option_key(entry.key)) && !config.is_assumed(entry.key);
  };
  const auto unstated = std::ranges::stable_partition(draft.entries, is_kept);
  draft.left.assign(unstated.begin(), unstated.end());
  draft.entries.erase(unstated.begin(), unstated.end());
}

}  // namespace

LaunchCommands commands_of(const Scenario& scenario, const Plan& plan) {
  const Framework& framework = framework_named(scenario.framework);
  const Launcher* launcher = find_launcher(framework.name);
  if (launcher == nullptr) {
    throw InputError(
        fmt::format("{}: no program implements the framework {}, so there is no command to start it; choose "
                    "one with --set framework=NAME",
                    scenario.name, framework.name));
  }
  Draft draft = first_draft(scenario, plan, *launcher);
  const Config config(scenario);
  leave_to_the_user(config, plan, *launcher, draft);
  launcher->write(config, plan, draft);
  for (const Option& option : framework.options.rows()) {
    if (config.version_text().empty()) break;
    if (config.version() < option.since || config.version() >= option.until) draft.drop(option.key);
  }
  if (framework.syntax == Framework::Syntax::switches)
    std::erase_if(draft.entries, [](const Draft::Entry& entry) { return entry.value == Value(false); });
  // What the user brings comes before what the plan sets.
  std::ranges::stable_partition(draft.entries, [&](const Draft::Entry& entry) {
    return !entry.blank.empty() || std::ranges::count(launcher->model_options, entry.key) > 0;
  });
  LaunchCommands commands{.setup = std::move(draft.setup),
                          .server = std::move(draft.server),
                          .server_copies = draft.server_copies,
                          .trainer = std::move(draft.trainer),
                          .blanks = std::move(draft.blanks),
                          .notes = std::move(draft.notes),
                          .warnings = std::move(draft.warnings),
                          .release = std::move(draft.release),
                          .left = std::move(draft.left)};
  for (const Draft::Entry& entry : draft.entries) commands.trainer.push_back(spelled(entry, framework, *launcher));
  return commands;
}

}  // namespace grposim
