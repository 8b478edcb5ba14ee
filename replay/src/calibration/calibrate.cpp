#include "grposim/replay/calibrate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "calibration/cost_space.hpp"
#include "calibration/features.hpp"
#include "calibration/server_evidence.hpp"
#include "grposim/scenarios/plan.hpp"
#include "grposim/scenarios/statistics.hpp"

namespace grposim {
namespace fitting {
namespace {

constexpr int kDigits = 4;
/// A cost whose range is still this much of its prior's was not learned from the logs.
constexpr double kUnlearnedShare = 0.7;

/// The runs, their features and the costs to find, as one inverse problem.
class Fit {
 public:
  Fit(std::span<const Evidence> runs, std::span<const ServerLog> server_logs, const Effort& effort)
      : runs_(runs), effort_(effort), space_(runs, effort), curve_(server_logs, space_.mean_context_tokens()) {
    InverseProblem problem{
        .least_steps = space_.least_steps(),
        .targets = curve_.targets(),
        .simulate = [this](const Vector& unknowns, std::uint64_t seed) { return measure(unknowns, seed); }};
    for (const Evidence& run : runs) {
      const std::vector<Target>& targets = features_.emplace_back(run).targets();
      problem.targets.insert(problem.targets.end(), targets.begin(), targets.end());
    }
    const std::optional<Posterior> posterior = solve(problem, kCostSets, effort);
    if (!posterior) {
      throw InputError(runs[0].recording->name +
                       ": the run's options cannot be simulated with costs like those in the log; "
                       "check that they belong to this run (grposim inspect shows them)");
    }
    posterior_ = *posterior;
  }

  /// Each cost with its origin and range.
  std::map<std::string, Setting> settings() const {
    std::map<std::string, Setting> settings;
    std::map<std::string, std::vector<double>> prior_logs;
    for (const auto& [key, value] : space_.costs(posterior_.best))
      settings[key] = {.value = tidy(key, value), .where = "the calibration"};
    Random random;
    for (const Vector& draw : posterior_.draws) {
      for (const auto& [key, value] : space_.costs(draw)) settings[key].range.push_back(tidy(key, value));
      Vector from_prior(draw.size());
      for (double& unknown : from_prior) unknown = random.normal();
      for (const auto& [key, value] : space_.costs(from_prior)) prior_logs[key].push_back(std::log(value + 1e-300));
    }
    for (auto& [key, setting] : settings) {
      std::vector<double> logs;
      logs.reserve(setting.range.size());
      for (const double value : setting.range) logs.push_back(std::log(value + 1e-300));
      setting.origin = deviation_of(logs) < kUnlearnedShare * deviation_of(prior_logs[key]) - 1e-9 ? Origin::fitted
                                                                                                   : Origin::assumed;
      if (const auto found = space_.measured().find(key); found != space_.measured().end())
        mark_measured(key, found->second, setting);
      if (key.ends_with("mean_at_cap")) setting.origin = Origin::given;
      if (std::ranges::count(setting.range, setting.range[0]) == std::ssize(setting.range)) setting.range.clear();
      if (const auto found = space_.estimates().find(key); found != space_.estimates().end())
        setting.estimate = rounded(found->second.estimate, kDigits);
    }
    return settings;
  }

  /// The logged metrics whose mean the best fit cannot reproduce.
  std::vector<std::string> warnings() const {
    std::vector<std::string> warnings;
    std::size_t target = curve_.targets().size();
    const auto is_off = [](double misfit) { return std::abs(misfit) > 4; };
    if (std::any_of(posterior_.misfits.begin(), posterior_.misfits.begin() + static_cast<std::ptrdiff_t>(target),
                    is_off)) {
      warnings.emplace_back(
          "the server log disagrees with the run and was given less weight; is it from the same model and GPU?");
    }
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      std::string names;
      for (std::size_t i = 0; i < features_[run].targets().size(); ++i) {
        const std::optional<Quantity> quantity = features_[run].level_of(i);
        if (is_off(posterior_.misfits[target++]) && quantity)
          names += (names.empty() ? "" : ", ") + metric_name(runs_[run], *quantity);
      }
      if (!names.empty()) {
        warnings.push_back(
            fmt::format("{}: the model does not reproduce {}; trust what depends on that less than the intervals say",
                        runs_[run].recording->name, names));
      }
    }
    return warnings;
  }

 private:
  static double tidy(const std::string& key, double value) {
    return key.ends_with("kv_cache_tokens") || key.ends_with("mean_at_cap") ? value : rounded(value, kDigits);
  }

  static std::string metric_name(const Evidence& run, Quantity quantity) {
    return logging::name_in(*run.recording, run.logger, quantity);
  }

  static void mark_measured(const std::string& key, const Measurement& measurement, Setting& setting) {
    setting.origin = key.ends_with(".sigma") ? Origin::assumed : Origin::measured;
    const std::vector<double> normals = spread_normals(key);
    const double most = key.ends_with("fraction") ? 1 : HUGE_VAL;
    for (std::size_t i = 0; i < kCostSets; ++i) {
      setting.range[i] =
          rounded(std::clamp(measurement.value + measurement.standard_error * normals[i], 0.0, most), kDigits);
    }
  }

  std::optional<Vector> measure(const Vector& unknowns, std::uint64_t seed) const {
    const Costs costs = space_.costs(unknowns);
    Vector values;
    try {
      for (std::size_t i = 0; i < runs_.size(); ++i) {
        const Evidence& run = runs_[i];
        Model model = make_plan(with_costs(run.scenario, costs)).model;
        if (i == 0) curve_.measure(model.generation.iteration, values);
        model.schedule.steps = run.horizon_steps;
        // Costs under which nearly all that is generated goes to waste would take for ever, and are surely wrong.
        const double samples = run.samples_per_step * static_cast<double>(run.horizon_steps);
        const auto max_work =
            static_cast<std::int64_t>(std::min(4e7, 1e6 + 100 * samples * (1 + model.workload.tool_calls.mean())));
        const RunOptions options{.seed = Random(seed).derive(i)(), .stop = effort_.stop, .max_work = max_work};
        features_[i].measure(logging::simulate_logged(model, run.logger, options), values);
      }
    } catch (const WouldFail&) {
      return std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
    return values;
  }

  std::span<const Evidence> runs_;
  const Effort& effort_;
  CostSpace space_;
  ServerCurve curve_;
  std::vector<Features> features_;
  Posterior posterior_;
};

/// Start-up is what the recorded time has beyond the simulated: over the first row, or else over the whole run.
void add_startup(const Evidence& run, const Effort& effort, Scenario& scenario) {
  const Row& first = run.rows.front();
  const bool first_is_timed = first.number == first.span && first.has(Quantity::step_s) && run.rows.size() > 1;
  const bool shows_startup = first_is_timed || (run.wall_time_s && run.logger.startup_s > 0);
  if (!shows_startup || scenario.settings.contains("training.startup_s")) return;
  const std::int64_t steps = first_is_timed ? first.number : run.last_step;
  double recorded_s = first_is_timed ? first[Quantity::step_s] * static_cast<double>(steps) : *run.wall_time_s;
  for (const auto& [step, stall_s] : run.stalls_s) recorded_s -= step <= steps ? stall_s : 0;
  std::vector<double> simulated_s(8);
  parallel_for(simulated_s.size(), effort, [&](std::size_t i) {
    Model model = make_plan(scenario, i).model;
    model.policies.client.timeout.reset();
    model.schedule.steps = std::min(steps, run.horizon_steps);
    const Result result = simulate(model, {.seed = effort.seed + i, .stop = effort.stop});
    simulated_s[i] = result.summary.seconds_per_step * static_cast<double>(steps - model.schedule.steps);
    for (const Totals& step : result.steps) simulated_s[i] += step[Count::seconds];
  });
  const double startup_s = recorded_s - mean_of(simulated_s);
  if (startup_s > 0)
    put(scenario, "training.startup_s", {.value = rounded(startup_s, kDigits), .origin = Origin::fitted});
}

bool has_timing(const Evidence& run) {
  const auto has = [&](const char* prefix) {
    return std::ranges::any_of(run.scenario.settings,
                               [&](const auto& entry) { return entry.first.starts_with(prefix); });
  };
  return run.step_s || has("hardware.gpu") || (has("generation.iteration") && has("training.forward"));
}

std::vector<Evidence> gather_all(std::span<const Recording> recordings, const CalibrationRequest& request) {
  if (recordings.empty()) throw InputError("no run was given");
  std::vector<Evidence> runs;
  for (const Recording& recording : recordings) {
    if (recording.model && recordings[0].model &&
        std::filesystem::path(*recording.model).filename() != std::filesystem::path(*recordings[0].model).filename()) {
      throw InputError(fmt::format("{} is a run of {}, and {} of {}; one set of costs needs one model",
                                   recordings[0].name, *recordings[0].model, recording.name, *recording.model));
    }
    Evidence& run = runs.emplace_back(gather_evidence(recording, request));
    adopt_server_limits(request.server_logs, run.scenario);
  }
  return runs;
}

void warn_of_unseen_costs(const Evidence& run, const CalibrationRequest& request, Scenario& scenario) {
  const Schedule schedule = make_plan(scenario).model.schedule;
  if (schedule.save_every_steps > 0 && schedule.save_every_steps < schedule.steps &&
      !scenario.settings.contains("training.checkpoint_s") && !scenario.settings.contains("hardware.gpu") &&
      schedule.save_every_steps >= run.last_step) {
    scenario.warnings.emplace_back(
        "the log holds no save, so saves are assumed to take no time; set training.checkpoint_s");
  }
  const bool is_split_known = std::ranges::any_of(
      std::array{Quantity::wait_s, Quantity::carried_rate, Quantity::batch_compute_s, Quantity::train_s},
      [&](Quantity quantity) { return run.steady_mean(quantity).has_value(); });
  const bool has_cycle = std::ranges::count(run.findings, "cycle", &Finding::kind) > 0;
  const bool was_told = !request.server_logs.empty() || run.scenario.settings.contains("hardware.gpu") ||
                        run.scenario.settings.contains("training.forward.per_token_s");
  if (run.step_s && !is_split_known && !has_cycle && !was_told) {
    scenario.warnings.emplace_back(
        "this log cannot tell generation from training, so the bottleneck is a guess and what-ifs are wide. To narrow "
        "them, give hardware.gpu and hardware.model, training.forward.per_token_s, or a --server-log");
  }
}

}  // namespace
}  // namespace fitting

Calibration calibrate(std::span<const Recording> recordings, const CalibrationRequest& request, const Effort& effort) {
  using namespace fitting;
  const std::vector<Evidence> runs = gather_all(recordings, request);
  const Fit fit(runs, request.server_logs, effort);
  std::map<std::string, Setting> costs = fit.settings();
  const bool timed = has_timing(runs.front());
  if (!timed)
    std::erase_if(
        costs, [](const auto& entry) { return !entry.first.starts_with("workload.") || entry.first.ends_with("_s"); });

  Calibration calibration{.timed = timed};
  std::vector<std::string> warnings;
  for (const Evidence& run : runs) {
    Scenario scenario = run.scenario;
    scenario.settings.insert(costs.begin(), costs.end());
    for (const Recording& recording : recordings) scenario.calibrated_on.push_back(recording.name);
    // These trainers have no option for it, yet the fitted costs are per replica and must stay so in a what-if.
    if (find_option(scenario, "config.num_processes") != nullptr) {
      scenario.settings.try_emplace("generation.replicas",
                                    Setting{static_cast<double>(run.plan.model.generation.replicas), Origin::assumed});
    }
    if (timed) add_startup(run, effort, scenario);
    warnings.insert(warnings.end(), run.recording->warnings.begin(), run.recording->warnings.end());
    warnings.insert(warnings.end(), scenario.warnings.begin(), scenario.warnings.end());
    calibration.findings.insert(calibration.findings.end(), run.findings.begin(), run.findings.end());
    calibration.runs.push_back({std::move(scenario), run.stalls_s});
  }
  for (const std::string& warning : fit.warnings()) warnings.push_back(warning);
  for (const Finding& finding : calibration.findings) {
    if (finding.kind == "drift")
      warnings.push_back(finding.run + ": lengths drift, so the costs fit the end of the run less well");
  }
  if (!timed) warnings.emplace_back(kNoClock);
  calibration.scenario = calibration.runs.front().scenario;
  calibration.scenario.warnings.clear();
  for (const std::string& warning : warnings) {
    if (std::ranges::count(calibration.scenario.warnings, warning) == 0)
      calibration.scenario.warnings.push_back(warning);
  }
  warn_of_unseen_costs(runs.front(), request, calibration.scenario);
  return calibration;
}

}  // namespace grposim
