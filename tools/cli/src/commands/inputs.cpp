// Tells scenarios from recorded runs, and loads either.
#include "commands/inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/scenario_file.hpp"
#include "grposim/scenarios/yaml_entries.hpp"

namespace grposim {
namespace {

constexpr std::size_t kMaxRuns = 32;

bool is_scenario(const Call& call, const std::string& name) {
  std::string extension = std::filesystem::path(name).extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (extension == ".yaml" || extension == ".yml") return true;
  std::error_code missing;
  if (call.context().texts.contains(name) || !std::filesystem::is_regular_file(name, missing)) return false;
  try {
    return std::ranges::any_of(read_yaml_entries(name), [](const YamlEntry& entry) {
      const std::optional<CostKey> key = cost_key(entry.key);
      return key && row_of(key->cost).kind == CostRow::Kind::workload;
    });
  } catch (const InputError&) {
    return false;  // Most logs are not YAML.
  }
}

std::int64_t step_bound(const std::string& text, std::int64_t fallback) {
  const Option bound{.key = "a step", .type = Option::Type::integer, .fallback = 0.0, .min = 1};
  return text.empty() ? fallback
                      : static_cast<std::int64_t>(std::get<double>(parse_value(bound, text, nullptr, "--steps")));
}

}  // namespace

std::vector<Assignment> assignments(const Call& call, const std::string& flag) {
  std::vector<Assignment> all;
  for (const std::string& word : call.all(flag)) all.push_back(parse_assignment(word, "--" + flag));
  return all;
}

std::vector<std::string> pinned_keys(const Call& call, const Scenario& scenario) {
  std::vector<std::string> keys;
  for (const Assignment& change : assignments(call, "set"))
    keys.push_back(full_key(scenario, change.key, change.where));
  return keys;
}

std::vector<Axis> axes(const Call& call) {
  std::vector<Axis> all;
  for (const std::string& word : call.all("vary")) all.push_back(parse_axis(word));
  return all;
}

std::vector<Recording> read_runs(Call& call, std::span<const std::string> names) {
  if (names.size() > kMaxRuns)
    throw InputError(fmt::format("that is {} runs, and the limit is {}", names.size(), kMaxRuns));
  const ReadOptions options{
      .format = call.text("format"), .framework = call.text("framework"), .config = call.text("config")};
  call.protect(options.config);
  std::vector<Recording> recordings;
  for (const std::string& name : names) {
    const auto held = call.context().texts.find(name);
    recordings.push_back(held != call.context().texts.end() ? read_run_text(held->second, name, options)
                                                            : read_run(name, options));
    if (call.model.empty()) call.model = recordings.back().model.value_or("");
    if (call.gpu.empty()) call.gpu = recordings.back().gpu.value_or("");
    call.protect(recordings.back().source);
    // An option's `where` is its file and line.
    std::string last_file;
    for (const auto& [key, option] : recordings.back().config) {
      const std::string file = option.where.substr(0, option.where.rfind(':'));
      if (!option.inferred && std::exchange(last_file, file) != file) call.protect(file);
    }
  }
  return recordings;
}

CalibrationRequest calibration_request(Call& call, std::initializer_list<const char*> fact_flags) {
  CalibrationRequest request;
  for (const char* flag : fact_flags) {
    for (const Assignment& fact : assignments(call, flag)) request.given.push_back(fact);
  }
  for (const std::string& file : call.all("server-log")) {
    request.server_logs.push_back(read_server_log(file));
    call.protect(file);
  }
  if (call.has("steps")) {
    const std::string range = call.text("steps");
    const std::size_t colon = range.find_first_of(":-");
    if (colon == std::string::npos) throw InputError(fmt::format("--steps {:.40}: write it as FIRST:LAST", range));
    request.first_step = step_bound(range.substr(0, colon), request.first_step);
    request.last_step = step_bound(range.substr(colon + 1), request.last_step);
  }
  return request;
}

void note_subject(Call& call, const Scenario& scenario) {
  for (const auto& [cost, name] : {std::pair(Cost::model, &call.model), {Cost::gpu, &call.gpu}}) {
    if (const auto* text = std::get_if<std::string>(&cost_value(scenario, cost))) *name = *text;
  }
  if (std::abs(scenario.clock_error) > std::abs(call.clock_error)) call.clock_error = scenario.clock_error;
}

Loaded load(Call& call, std::span<const std::string> names) {
  const std::vector<Assignment> changes = assignments(call, "set");
  if (std::ranges::none_of(names, [&](const std::string& name) { return is_scenario(call, name); })) {
    std::vector<Recording> recordings = read_runs(call, names);
    Calibration calibration = calibrate(recordings, calibration_request(call, {"given"}), call.effort());
    if (!calibration.timed) throw InputError(names[0] + ": " + kNoClock);
    apply_changes(calibration.scenario, changes);
    note_subject(call, calibration.scenario);
    return {std::move(calibration.scenario), std::move(calibration.findings), std::move(recordings)};
  }
  if (names.size() > 1)
    throw InputError("give one scenario, or one or more runs; to see several side by side, use compare");
  for (const char* flag : {"given", "server-log", "steps", "config", "format", "framework"}) {
    if (call.has(flag) && call.operands().size() == 1) {
      throw InputError(
          fmt::format("--{} is for recorded runs, and {} is a scenario; use --set to change it", flag, names[0]));
    }
  }
  call.protect(names[0]);
  const auto held = call.context().texts.find(names[0]);
  Scenario scenario = held != call.context().texts.end() ? parse_scenario(held->second, names[0], changes)
                                                         : read_scenario(names[0], changes);
  note_subject(call, scenario);
  return {std::move(scenario)};
}

}  // namespace grposim
