// Checks a scenario's samples and GPUs against those that its log shows.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "grposim/scenarios/costs.hpp"
#include "setup/run_setup.hpp"

namespace grposim::fitting {
namespace {

/// Stated, or worked out from the log beyond doubt.
bool is_known(const Option& option, const Recording& recording, const Scenario& scenario) {
  if (!states_option(scenario, option.key)) return false;
  const auto logged = recording.config.find(option.key);
  return scenario.settings.at(option_key(option.key)).origin == Origin::given ||
         (logged != recording.config.end() && !logged->second.guessed);
}

/// The log's count of samples outranks a count of processes that was worked out from it under another release's rules.
bool divide_processes(Scenario& scenario, std::int64_t planned, std::int64_t samples) {
  for (const Option* option : options_with(framework_named(scenario.framework), Role::processes)) {
    const auto found = scenario.settings.find(option_key(option->key));
    if (found == scenario.settings.end() || found->second.origin == Origin::given) continue;
    const double processes =
        std::get<double>(found->second.value) * static_cast<double>(samples) / static_cast<double>(planned);
    if (processes < 1 || processes != std::floor(processes)) continue;
    found->second.value = processes;
    return true;
  }
  return false;
}

Scenario with_number(Scenario scenario, const std::string& key, double value) {
  put(scenario, key, {.value = value, .origin = Origin::fitted, .where = scenario.name});
  return scenario;
}

std::int64_t step_samples(const Plan& plan) {
  const BatchShape shape = shape_of(plan);
  return shape.samples_per_update * shape.updates_per_step;
}

/// The factors of a step's samples that nothing states, the group size first. Where a run's own configuration is at
/// hand, what it leaves out is the default.
std::vector<const Option*> open_factors(const Recording& recording, const Scenario& scenario) {
  const Framework& framework = framework_named(scenario.framework);
  std::vector<const Option*> factors = options_with(framework, Role::group_size);
  if (const auto size = recording.config.find(factors.front()->key);
      size != recording.config.end() && !size->second.inferred)
    return {};
  std::ranges::copy(options_with(framework, Role::batch), std::back_inserter(factors));
  std::erase_if(factors, [&](const Option* option) {
    return is_known(*option, recording, scenario) ||
           !std::holds_alternative<double>(value_of(scenario, option_key(option->key)));
  });
  return factors;
}

/// The scenario with this factor changed in proportion, if the step's samples follow it.
std::optional<Scenario> scaled_by(const Option& factor, std::int64_t planned, std::int64_t samples,
                                  const Scenario& scenario) {
  const std::string key = option_key(factor.key);
  const double value =
      std::get<double>(value_of(scenario, key)) * static_cast<double>(samples) / static_cast<double>(planned);
  if (value < 1 || value != std::floor(value)) return std::nullopt;
  Scenario scaled = with_number(scenario, key, value);
  Scenario mended = scaled;
  return step_samples(plan_as_it_ran(mended)) == samples ? std::optional(std::move(scaled)) : std::nullopt;
}

/// For a recording with no count of its own.
void mark_unknown_batch(const Recording& recording, std::int64_t planned, Scenario& scenario) {
  std::string wanted;
  for (const Option* factor : open_factors(recording, scenario)) {
    if (scaled_by(*factor, planned, 2 * planned, scenario)) wanted += fmt::format(" --given {}=N", factor->key);
  }
  if (wanted.empty()) return;
  scenario.warnings.add(
      WarningKind::unknown_batch,
      fmt::format("{} does not show the samples of a step, so its tokens/s are unknown; pass --config, or{}",
                  recording.name, wanted));
}

/// Where the options say nothing of the batch, a plain one of the logged size.
void assume_batch(const Recording& recording, Scenario& scenario) {
  const Plan plan = plan_as_it_ran(scenario);
  BatchShape shape = shape_of(plan);
  if (shape.token_budget > 0) return;
  if (!recording.samples_per_step) return mark_unknown_batch(recording, step_samples(plan), scenario);
  const auto samples = static_cast<std::int64_t>(std::llround(std::min(*recording.samples_per_step, 1e9)));
  const std::int64_t planned = step_samples(plan);
  if (samples < 1 || samples == planned || divide_processes(scenario, planned, samples)) return;
  const bool has_stated_batch =
      std::ranges::any_of(options_with(framework_named(scenario.framework), Role::batch),
                          [&](const Option* option) { return states_option(scenario, option->key); });
  // A count that is worked out from mean lengths is a little off.
  if (has_stated_batch && 50 * std::abs(samples - planned) < planned) return;
  if (has_stated_batch) {
    for (const Option* factor : open_factors(recording, scenario)) {
      std::optional<Scenario> solved = scaled_by(*factor, planned, samples, scenario);
      if (!solved) continue;
      scenario = std::move(*solved);
      return;
    }
    scenario.warnings.add(
        4 * std::abs(samples - planned) < planned ? WarningKind::assumed_option : WarningKind::unknown_batch,
        fmt::format("{}: the options give {} samples a step, but the log shows {}; check the options", recording.name,
                    planned, samples));
    return;
  }
  shape.group_size = std::gcd<std::int64_t>(samples, shape.group_size > 1 ? shape.group_size : 8);
  shape.samples_per_update = samples;
  shape.updates_per_step = 1;
  shape.colocated = plan.deployment.colocated;
  shape.training_gpus = std::gcd(samples, shape.training_gpus);
  const Scenario before = scenario;
  framework_named(scenario.framework).adopt(shape, scenario);
  for (auto& [key, setting] : scenario.settings) {
    const auto earlier = before.settings.find(key);
    const bool kept = earlier != before.settings.end() && earlier->second.value == setting.value;
    setting.origin = kept ? earlier->second.origin : Origin::assumed;
  }
  // Adopting a shape also chooses how to deploy it, which here is the run's own affair.
  const auto is_a_choice = [&](const std::string& key) {
    const Option& option = *find_option(before, key);
    return option.role == Role::reference_pass || option.unit == "tokens" ||
           (option.type == Option::Type::flag && option.search != Option::Search::upkeep);
  };
  std::erase_if(scenario.settings, [&](const auto& entry) { return is_a_choice(entry.first); });
  for (const auto& [key, setting] : before.settings) {
    const Role role = find_option(before, key)->role;
    if (is_a_choice(key) || (setting.origin == Origin::given && role != Role::group_size))
      scenario.settings[key] = setting;
  }
}

bool counts_gpus(const Option& option) {
  const bool sizes_one_copy = option.key.find("parallel") != std::string::npos || option.key.ends_with("per_engine");
  return option.role == Role::processes || option.role == Role::generation_gpus ||
         (option.search == Option::Search::split && (option.unit == "GPUs" || option.unit == "nodes") &&
          !sizes_one_copy);
}

struct Split {
  std::int64_t training = 0;
  std::int64_t generation = 0;
  bool colocated = false;
  bool is_guess = false;
};

/// Nothing where the log shows no GPUs. A side that it leaves open is taken to be as large as the other.
std::optional<Split> logged_split(const LoggedGpus& gpus, const Deployment& planned) {
  const auto count = [](const std::optional<LoggedCount>& one) { return one ? one->value : 0; };
  const std::int64_t total = std::max<std::int64_t>(0, count(gpus.total) - planned.other_gpus);
  std::int64_t training = count(gpus.training);
  std::int64_t generation = count(gpus.generation);
  const std::int64_t side = std::max(training, generation);
  if (total + side + count(gpus.rows) == 0) return std::nullopt;
  if (total > 0 && side > 0 ? side >= total : planned.colocated) {
    const std::int64_t all = std::max(total, side);
    return Split{all > 0 ? all : count(gpus.rows), 0, true,
                 all == 0 || (side == 0 && gpus.rows && gpus.rows->value != all)};
  }
  const bool is_guess = (total > 0 ? 1 : 0) + (training > 0 ? 1 : 0) + (generation > 0 ? 1 : 0) < 2;
  if (side == 0) training = count(gpus.rows) > 0 ? count(gpus.rows) : (total + 1) / 2;
  if (generation == 0) generation = total > training ? total - training : training;
  if (training == 0) training = total > generation ? total - generation : generation;
  return Split{training, generation, false, is_guess};
}

void adopt_split(const Split& split, const Plan& plan, Scenario& scenario) {
  BatchShape shape = shape_of(plan);
  shape.is_split = true;
  shape.colocated = split.colocated;
  shape.training_gpus = split.training;
  const std::int64_t serving = split.colocated ? split.training : split.generation;
  shape.tensor_parallel = std::gcd(shape.tensor_parallel, serving);
  shape.replicas = serving / shape.tensor_parallel;
  const Scenario before = scenario;
  framework_named(scenario.framework).adopt(shape, scenario);
  // Adopting restates other options too, which stay as they were.
  for (auto& [key, setting] : std::exchange(scenario.settings, before.settings)) {
    const Option& option = *find_option(before, key);
    const bool places = key == key_of(Cost::replicas) || counts_gpus(option) ||
                        (option.type == Option::Type::flag && setting.value != value_of(before, key));
    if (!places && setting.value == value_of(before, key)) continue;
    if (!places && option.search != Option::Search::split) continue;
    scenario.settings[key] = {setting.value, split.is_guess || !places ? Origin::assumed : Origin::fitted,
                              scenario.name};
  }
}

/// Empty where the plan has the GPUs that the log shows.
std::string disagreement(const LoggedGpus& gpus, const Deployment& planned) {
  const std::int64_t generating = planned.colocated ? planned.training_gpus : planned.generation_gpus;
  for (const auto& [logged, stated, role] : {std::tuple(&gpus.total, planned.gpus(), "in all"),
                                             {&gpus.training, planned.training_gpus, "for training"},
                                             {&gpus.generation, generating, "for generation"}}) {
    if (*logged && (*logged)->value != stated && (*logged)->value != stated - planned.other_gpus)
      return fmt::format("the options give {} GPUs {}, but the log shows {} ({})", stated, role, (*logged)->value,
                         (*logged)->evidence);
  }
  return "";
}

/// Sets the options that are open so that the known ones give the log's GPUs: all of them together, or else any one.
std::optional<Scenario> completed(const Recording& recording, const Plan& plan, const Scenario& scenario) {
  constexpr std::int64_t kMostCount = 128;
  std::vector<std::string> known;
  std::vector<std::string> open;
  for (const Option& option : framework_named(scenario.framework).options) {
    if (counts_gpus(option) && is_known(option, recording, scenario)) known.push_back(option_key(option.key));
    if (counts_gpus(option) && !is_known(option, recording, scenario) && option.type == Option::Type::integer)
      open.push_back(option_key(option.key));
  }
  if (!states(scenario, Cost::replicas)) open.push_back(key_of(Cost::replicas));
  const auto agrees = [&](const Scenario& tried) {
    const std::optional<Plan> runs = plan_if_it_runs(tried);
    return runs && disagreement(recording.gpus, runs->deployment).empty() &&
           std::ranges::all_of(known,
                               [&](const std::string& key) { return value_of(tried, key) == value_of(scenario, key); });
  };
  if (const std::optional<Split> split = logged_split(recording.gpus, plan.deployment); split && !split->is_guess) {
    Scenario tried = scenario;
    adopt_split(*split, plan, tried);
    for (const std::string& key : known) tried.settings.at(key).origin = scenario.settings.at(key).origin;
    if (agrees(tried)) return tried;
  }
  for (const std::string& key : open) {
    for (std::int64_t count = 1; count <= kMostCount; ++count) {
      if (Scenario tried = with_number(scenario, key, static_cast<double>(count)); agrees(tried)) return tried;
    }
  }
  return std::nullopt;
}

void assume_gpus(const Recording& recording, Scenario& scenario) {
  const Plan plan = plan_as_it_ran(scenario);
  const OptionTable& options = framework_named(scenario.framework).options;
  const bool is_stated = std::ranges::any_of(
      options, [&](const Option& one) { return counts_gpus(one) && is_known(one, recording, scenario); });
  const std::optional<Split> split = is_stated ? std::nullopt : logged_split(recording.gpus, plan.deployment);
  if (split) adopt_split(*split, plan, scenario);
  if (const std::string fault = disagreement(recording.gpus, plan_as_it_ran(scenario).deployment); !fault.empty()) {
    std::optional<Scenario> solved = is_stated ? completed(recording, plan, scenario) : std::nullopt;
    if (!solved)
      return scenario.warnings.add(WarningKind::unknown_gpus,
                                   fmt::format("{}: {}; check that they are this run's", recording.name, fault));
    scenario = std::move(*solved);
  }
  if (is_stated) return;
  if (split && !split->is_guess) return;
  const Option* option = std::ranges::find_if(
      options, [](const Option& one) { return counts_gpus(one) && one.key.find("nodes") == std::string::npos; });
  scenario.warnings.add(
      WarningKind::unknown_gpus,
      fmt::format("{} does not show {}, so no change of GPUs is advised; pass --config, or --given {}=...",
                  recording.name, recording.gpus.total ? "how its GPUs are divided" : "its GPUs", option->key));
}

}  // namespace

void follow_logged_counts(const Recording& recording, Scenario& scenario) {
  assume_batch(recording, scenario);
  assume_gpus(recording, scenario);
}

}  // namespace grposim::fitting
