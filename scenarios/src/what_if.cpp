// Changes to a scenario: single keys, and moves to another framework or GPU split.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "config.hpp"
#include "edits.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/plan.hpp"

namespace grposim {
namespace {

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
  for (const Assignment& assignment : assignments) {
    if (!is_header(assignment)) assign(finished, assignment);
  }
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

/// Keeps the costs, and the options that mean the same in both frameworks.
void leave_framework(Scenario& scenario, const Framework& next) {
  const Scenario before = scenario;
  scenario.framework = next.name;
  std::erase_if(scenario.settings, [&](const auto& entry) {
    if (!entry.first.starts_with("config.")) return false;
    const Option* kept = find_option(scenario, entry.first);
    return kept == nullptr || kept->fallback != find_option(before, entry.first)->fallback;
  });
  // These describe the old framework's servers and syncs, not the hardware.
  scenario.settings.erase("generation.replicas");
  scenario.settings.erase("weight_sync.kv_cache");
  std::erase_if(scenario.warnings, [](const std::string& text) { return text.starts_with("framework_version"); });
}

void finish_move(Scenario& scenario, const Plan& before) {
  BatchShape shape = shape_of(before);
  shape.token_budget = 0;
  framework_named(scenario.framework).adopt(shape, scenario);
  if (shape.tensor_parallel > 1 && !scenario.framework.starts_with("verl")) {
    put(scenario, "hardware.tensor_parallel", {.value = static_cast<double>(shape.tensor_parallel)});
  }
  scenario.warnings.push_back(fmt::format(
      "moved to {} with the same costs and batch; each side keeps its GPUs unless you set them, and that framework's "
      "own overheads and sync time may differ",
      scenario.framework));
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

  std::optional<Plan> before;
  if (moves) {
    before = make_plan(scenario);
    leave_framework(scenario, framework_named(framework->text, framework->where));
    choose_version(scenario, assignments);
  }
  if (version != nullptr) set_version(scenario, version->text, version->where);
  if (before) finish_move(scenario, *before);
  for (const Assignment& assignment : assignments) {
    if (!is_header(assignment)) assign(scenario, assignment);
  }
  if (cap) pin_mean_to_cap(scenario, *cap);
}

BatchShape shape_of(const Plan& plan) {
  const Model& model = plan.model;
  const Batching& batching = model.policies.batching;
  const Consumption& consumption = model.policies.consumption;
  // Where a step repeats its own fetch, the repeats are epochs and not more data.
  const bool repeats_within_step = consumption.updates_per_step % consumption.passes == 0;
  const double per_update = expected_samples_per_step(model) * static_cast<double>(consumption.passes) /
                            static_cast<double>(consumption.updates_per_step);
  const double sample_tokens = expected_sample_tokens(model.workload);
  const auto group = static_cast<double>(model.workload.group_size);
  const bool counted = batching.samples > 0 || consumption.samples_per_update > 0;
  // A whole mini-batch stands for many real micro-batches; 32k tokens is a row that fits most GPUs.
  const double row_tokens = batching.token_budget > 0 ? static_cast<double>(batching.token_budget) : 32768;
  const std::int64_t fitting = std::max<std::int64_t>(1, std::llround(row_tokens / std::max(1.0, sample_tokens)));
  const bool real_rows =
      batching.samples > 0 && (batching.layout != Batching::Layout::packed || consumption.micro_batches_ahead == 1);
  return {
      .group_size = model.workload.group_size,
      .samples_per_update = std::llround(counted ? per_update : group * std::max(1.0, std::round(per_update / group))),
      .samples_per_row = real_rows ? std::max<std::int64_t>(1, batching.samples / batching.rows) : fitting,
      .token_budget = counted ? 0 : batching.token_budget,
      .rows_per_update = batching.rows * consumption.micro_batches_per_update,
      .updates_per_step = consumption.updates_per_step / (repeats_within_step ? consumption.passes : 1),
      .passes = consumption.passes,
      .length_cap = static_cast<std::int64_t>(model.workload.completion_tokens.max),
      .steps = model.schedule.steps,
      .save_every_steps = model.schedule.save_every_steps,
      .evaluate_every_steps = model.schedule.evaluate_every_steps,
      .training_gpus = plan.deployment.training_gpus,
      .replicas = model.generation.replicas,
      .tensor_parallel = plan.deployment.tensor_parallel.value_or(1),
      .prompt_tokens = model.workload.prompt_tokens.mean(),
      .sample_tokens = sample_tokens};
}

std::optional<Scenario> with_gpu_split(const Scenario& scenario, std::int64_t training_gpus,
                                       std::int64_t generation_gpus) {
  const Plan before = make_plan(scenario);
  BatchShape shape = shape_of(before);
  if (generation_gpus % shape.tensor_parallel != 0) return std::nullopt;
  shape.training_gpus = training_gpus;
  shape.replicas = generation_gpus / shape.tensor_parallel;
  Scenario split = scenario;
  split.settings.erase("generation.replicas");
  framework_named(scenario.framework).adopt(shape, split);
  try {
    const Plan after = make_plan(split);
    const bool same_batch =
        std::abs(expected_samples_per_step(after.model) / expected_samples_per_step(before.model) - 1) < 1e-9;
    if (same_batch && after.deployment.training_gpus == training_gpus) return split;
  } catch (const WouldFail&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace grposim
