// tune: the settings to launch with.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "commands/inputs.hpp"
#include "commands/limits.hpp"
#include "commands/study.hpp"
#include "grposim/scenarios/scenario_file.hpp"

namespace grposim {
namespace {

/// What the framework would work out by itself is shown as a number, so that it has a place on the curve.
void show_levers(answers::Point& point, const Prediction& prediction, bool all) {
  for (const Lever& lever : prediction.plan.levers) {
    if (!lever.is_open && (all || point.config.contains(lever.key)) &&
        !std::holds_alternative<bool>(point.setting(lever.key)))
      point.config[lever.key] = lever.current;
  }
}

/// The lines to change, at their places where the user has a script.
std::vector<LaunchEdit> edits_for(const Loaded& loaded, const Scenario& wanted) {
  const Scenario& start = loaded.as_launched ? *loaded.as_launched : loaded.scenario;
  if (start.framework != wanted.framework || !framework_named(wanted.framework).is_launchable) return {};
  return launch_edits(start, wanted, loaded.launch ? &*loaded.launch : nullptr);
}

std::optional<answers::HowToLaunch> how_to_launch(const Loaded& loaded, const Scenario& best) {
  if (!framework_named(best.framework).is_launchable) return std::nullopt;
  const LaunchScript script = write_launch(best);
  answers::HowToLaunch launch{script.brief, script.blanks, edits_for(loaded, best)};
  for (const Warning& warning : script.warnings) {
    if (!best.warnings.contains(warning.text)) launch.warnings.push_back(warning.text);
  }
  if (loaded.launch && loaded.as_launched.value_or(loaded.scenario).framework == best.framework)
    launch.input = loaded.launch->name;
  return launch;
}

/// It may take most of the work again that the command has done so far.
std::optional<answers::Explorer> explorer_for(const Loaded& loaded, const Tuning& tuning, const TuneRequest& request,
                                              const Call& call) {
  const Effort effort = call.effort();
  const Exploration grid = explore(tuning, request, *effort.work_done * 9 / 10, effort);
  if (grid.controls.empty()) return std::nullopt;
  answers::Explorer explorer{grid.controls, {}, grid.repeats};
  for (const Prediction& prediction : grid.points) {
    answers::ExploredPoint& point = explorer.points.emplace_back();
    point.failure = prediction.failure;
    if (point.failure) continue;
    point = {answers::point_of(prediction, &tuning.current, call.terms()),
             {},
             prediction.memory,
             edits_for(loaded, prediction.scenario)};
    point.config.clear();
    point.within_limits = excess(prediction, request) == 0;
    for (std::size_t phase = 0; phase < kPhaseCount; ++phase)
      point.trainer_s[static_cast<Phase>(phase)] = prediction.phase_s.at(phase);
  }
  return explorer;
}

/// Where the servers' curve decides the answer and is not yet measured.
std::optional<answers::ServerProbeAdvice> server_probe_for(const Tuning& tuning) {
  constexpr std::size_t kLadderRungs = 6;
  const Scenario& scenario = tuning.current.scenario;
  const std::optional<Doubt>& widest = tuning.points[tuning.best].doubt;
  const std::optional<CostKey> doubt = widest ? cost_key(widest->key) : std::nullopt;
  const bool doubts_servers = doubt && row_of(doubt->cost).stage == Stage::generation && tuning.points.size() > 1;
  const auto* curve = std::get_if<std::vector<double>>(&cost_value(scenario, Cost::curve_running));
  const bool is_measured = curve != nullptr && curve->size() >= kLadderRungs && doubt != CostKey(Cost::curve_overload);
  if (is_measured || (!tuning.probe && !doubts_servers)) return std::nullopt;
  double prompt_tokens = NAN;
  for (const Part part : {Part::whole, Part::mean, Part::median}) {
    const Setting* stated = find_cost(scenario, {Cost::prompt_tokens, part});
    if (stated != nullptr && std::holds_alternative<double>(stated->value))
      prompt_tokens = std::fmax(prompt_tokens, std::get<double>(stated->value));
  }
  // Longer prompts would spend the probe's time on prefill, and its long ones cover them.
  return answers::ServerProbeAdvice{std::isnan(prompt_tokens) ? 256
                                                              : std::llround(std::clamp(prompt_tokens, 128.0, 1024.0))};
}

answers::Search search_of(const TuneRequest& request) {
  if (!request.axes.empty() && !request.gpus) return answers::Search::vary;
  return request.gpus || request.max_staleness_steps ? answers::Search::wide : answers::Search::plain;
}

/// All that the search itself found.
answers::TuneAnswer tune_answer(const Tuning& tuning, const TuneRequest& request, const answers::Terms& terms) {
  const Prediction& best = tuning.points[tuning.best];
  answers::TuneAnswer answer;
  add_points(answer, tuning.points, tuning.axes, tuning.current, terms);
  answer.warnings.add(best.warnings);
  for (std::size_t index = 0; index < tuning.points.size(); ++index) {
    answers::Point& point = answer.points[index];
    point.within_limits = excess(tuning.points[index], request) == 0;
    point.is_current = is_current(tuning, index);
    if (index == tuning.off_axis) point.off_axis = true;
    if (request.axes.empty()) show_levers(point, tuning.points[index], false);
  }
  answer.search = search_of(request);
  answer.limits = {request, tuning.meets_limits, tuning.limits_cost_speed};
  answer.best = answer.points[tuning.best];
  answer.reason = tuning.reason;
  answer.memory = best.memory;
  answer.would_fit = tuning.would_fit;
  answer.fastest = answer.points[tuning.fastest];
  answer.front = tuning.front;
  if (tuning.automatic && !tuning.points[*tuning.automatic].failure) {
    answer.automatic = answer.points[*tuning.automatic];
    answer.gain_over_automatic = throughput_gain(tuning.points[*tuning.automatic], best);
  }
  answer.probe = tuning.probe;
  answer.server_probe = server_probe_for(tuning);
  return answer;
}

std::optional<answers::Safer> safer_than_chosen(const RentalPlan& plan) {
  constexpr double kSafeOdds = 0.8;
  const Rental& chosen = plan.rentals[plan.chosen];
  if (chosen.deadline_odds.value_or(1) >= kSafeOdds) return std::nullopt;
  answers::Safer safer{kSafeOdds};
  for (std::size_t index = 0; index < plan.rentals.size(); ++index) {
    const Rental& rental = plan.rentals[index];
    const bool is_safe = rental.on_front && rental.meets_terms && rental.deadline_odds >= kSafeOdds;
    if (is_safe && (!safer.plan || rental.deadline_odds < plan.rentals[*safer.plan].deadline_odds)) safer.plan = index;
  }
  return safer.plan || chosen.meets_terms ? std::optional(safer) : std::nullopt;
}

answers::Renting renting_of(const RentalPlan& plan, const RentalRequest& request, const answers::Terms& terms) {
  answers::Renting renting{terms_of(request, plan.rentals[plan.chosen]), {}, plan.chosen};
  renting.safer = safer_than_chosen(plan);
  for (const Rental& rental : plan.rentals)
    renting.plans.push_back(
        {answers::point_of(rental, &plan.tuning.current, terms), rental.gpus, rental.meets_terms, rental.on_front});
  return renting;
}

/// What else would help: the remedies, the other changes, and the settings for late in the run.
void add_beyond(const Tuning& tuning, const TuneRequest& request, const Call& call, answers::TuneAnswer& answer) {
  const Prediction& best = tuning.points[tuning.best];
  for (const Remedy& remedy : remedies_for(tuning, request, call.effort()))
    answer.remedies.push_back({remedy, key_of(remedy.cost), answers::changes_of(best.scenario, remedy.then)});
  const FurtherAdvice advice = advise_further(tuning, request, call.effort());
  answer.further = offers_of(best, advice.over_best, call);
  answer.current.advice = offers_of(tuning.current, advice.over_current, call);
  answer.agent = agent_use(best, call.effort());
  if (const auto late = request.axes.empty() ? better_late(best, request, call.effort()) : std::nullopt)
    answer.late = answers::Late{*late, answers::changes_of(best.scenario, late->changes)};
}

/// A size that is pinned may change the batch, which every plan then keeps.
void warn_of_another_batch(const Loaded& loaded, Warnings& warnings) {
  const std::optional<Plan> before = loaded.as_launched ? plan_if_it_runs(*loaded.as_launched) : std::nullopt;
  const std::optional<Plan> after = plan_if_it_runs(loaded.scenario);
  if (!before || !after || before->model.policies.batching.samples == 0) return;
  const double samples = expected_samples_per_step(before->model);
  if (const double now = expected_samples_per_step(after->model); std::abs(now - samples) >= 1) {
    warnings.add(WarningKind::other,
                 fmt::format("--set changes the samples of a step from {:.0f} to {:.0f}, for the current settings too",
                             samples, now));
  }
}

Answer run_tune(Call& call) {
  call.chooses_gpus = true;
  TuneRequest request = limits_of(call);
  request.axes = axes(call);
  const RentalRequest rental = rental_request(call);
  const Loaded loaded = load(call, call.operands());
  request.pinned = pinned_keys(call, loaded.scenario);
  const RentalPlan plan = rent(loaded.scenario, request, rental, call.effort());
  const Tuning& tuning = plan.tuning;
  const Prediction& best = tuning.points[tuning.best];
  if (!rental.counts.empty() || !rental.kinds.empty()) request.gpus = best.plan.deployment.gpus();

  answers::TuneAnswer answer = tune_answer(tuning, request, call.terms());
  answer.name = loaded.scenario.name;
  if (rental.is_open() || !rental.kinds.empty()) answer.renting = renting_of(plan, rental, call.terms());
  answer.current = details_of(tuning.current, call);
  if (!tuning.current.failure) {
    show_levers(answer.current, tuning.current, true);
    answer.current.within_limits = excess(tuning.current, request) == 0;
  }
  add_beyond(tuning, request, call, answer);
  // The GPUs were chosen by the user's own terms.
  if (rental.is_open()) std::erase_if(answer.further, [](const Advice& one) { return one.trades == Trade::gpus; });
  warn_of_another_batch(loaded, answer.warnings);
  answer.findings = loaded.findings;
  answer.launch = how_to_launch(loaded, best.scenario);
  if (call.has("report") || call.has("explore")) answer.explorer = explorer_for(loaded, tuning, request, call);
  call.traced = simulated_model(best);
  if (call.has("output")) call.save(write_scenario(best.scenario), answer);
  return answer;
}

}  // namespace

Command tune_command() {
  return {"tune",
          "SCENARIO|RUN...",
          "Which settings should I launch with?",
          "grposim tune replay/examples/heavy_tail --price-per-gpu-hour 2.5",
          flags({limit_flags(),
                 {kVaryFlag,
                  {"output,o", "SCENARIO", "save the recommended scenario"},
                  {"explore", nullptr, "add the points behind the report's controls to the JSON; --report implies it"},
                  kSetFlag,
                  kGivenFlag,
                  kPriceFlag,
                  kReportFlag,
                  kTraceFlag,
                  kCsvFlag},
                 calibration_flags(),
                 effort_flags()}),
          run_tune};
}

}  // namespace grposim
