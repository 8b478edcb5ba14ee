// What the logs state outright, and the priors of the rest. docs/accuracy.md gives the reasons for their widths.
#include <algorithm>
#include <cmath>

#include "calibration/cost_space.hpp"
#include "grposim/scenarios/plan.hpp"
#include "grposim/scenarios/statistics.hpp"

namespace grposim::fitting {
namespace {

using Q = Quantity;

/// A prior whose centre was read from the log: wide enough that the log, and not the prior, decides.
constexpr double kLooseSigma = 0.8;

std::vector<double> named_values(std::span<const Evidence> runs, std::vector<std::string> logging::Logger::* names) {
  std::vector<double> values;
  for (const Evidence& run : runs) {
    for (const RecordedStep& step : run.recording->steps) {
      for (const std::string& name : run.logger.*names) {
        if (const std::optional<double> value = logging::logged_value(step.metrics, name); value >= 0.0)
          values.push_back(*value);
      }
    }
  }
  return values;
}

/// The steady rows' values in all runs, each divided by how many such costs one of its steps holds.
template <typename Count>
std::vector<double> unit_values(std::span<const Evidence> runs, Q quantity, Count count) {
  std::vector<double> values;
  for (const Evidence& run : runs) {
    for (const double value : run.steady_values(quantity)) values.push_back(value / count(run));
  }
  return values;
}

}  // namespace

std::optional<double> CostSpace::logged(Quantity quantity) const {
  const std::optional<double> mean = first().steady_mean(quantity);
  return mean > 0.0 ? mean : std::nullopt;
}

std::optional<CostSpace::Unknown> CostSpace::estimated(const std::string& key, double sigma) const {
  const auto found = estimates_.find(key);
  return found != estimates_.end() ? std::optional(Unknown{found->second.estimate, sigma}) : std::nullopt;
}

void CostSpace::measure(const std::string& key, const std::vector<double>& values) {
  if (values.empty()) return;
  // One value shows no spread of its own; a tenth is typical.
  const double spread = values.size() > 1 ? deviation_of(values) : 0.1 * values[0];
  measured_[key] = {mean_of(values), spread / std::sqrt(static_cast<double>(values.size()))};
}

void CostSpace::read_measurements() {
  std::vector<double> saves_s;
  std::vector<double> evaluations_s;
  std::vector<double> prompt_tokens;
  for (const Evidence& run : runs_) {
    saves_s.insert(saves_s.end(), run.saves_s.begin(), run.saves_s.end());
    for (const RecordedStep& step : run.recording->steps) {
      if (step.eval_s) evaluations_s.push_back(*step.eval_s);
      if (step.mean_prompt_tokens > 0.0) prompt_tokens.push_back(*step.mean_prompt_tokens);
    }
  }
  measure("training.checkpoint_s", saves_s);
  measure("training.evaluation_s", evaluations_s);
  measure("workload.zero_variance_fraction", named_values(runs_, &logging::Logger::equal_rewards));
  measure("workload.reset_s", named_values(runs_, &logging::Logger::reset_s));
  measure("workload.tools.seconds.mean", named_values(runs_, &logging::Logger::tool_s));
  measure("training.optimizer_s", unit_values(runs_, Q::optimizer_s, [](const Evidence& run) {
            return static_cast<double>(run.plan.model.policies.consumption.updates_per_step);
          }));
  measure("scoring.per_sample_s",
          unit_values(runs_, Q::trainer_scoring_s, [](const Evidence& run) { return run.samples_per_step; }));
  // A sync that drains is mostly the wait for the running rollouts.
  if (first().plan.model.policies.sync.running != Sync::Running::drain) {
    measure("weight_sync.seconds", unit_values(runs_, Q::sync_s, [](const Evidence&) { return 1.0; }));
  }

  const std::vector<double> calls = named_values(runs_, &logging::Logger::tool_calls);
  tool_calls_ = is_given("workload.tools.calls") ? first().plan.model.workload.tool_calls.mean() : mean_of(calls);
  if (mean_of(calls) > 0) {
    measured_["workload.tools.calls.mean"] = {mean_of(calls), 0};
    // A mean that is no whole number comes from rollouts that differ.
    if (std::abs(tool_calls_ - std::round(tool_calls_)) > 0.02) measured_["workload.tools.calls.sigma"] = {0.5, 0};
  }
  if (!prompt_tokens.empty()) unknowns_[Name::outside_tokens] = {mean_of(prompt_tokens)};
  if (tool_calls_ == 0) measure("workload.prompt_tokens", prompt_tokens);
}

void CostSpace::set_workload_priors() {
  const Evidence& run = first();
  const double length = logged(run.logger.length).value_or(1);
  unknowns_[Name::length] = {length / (tool_calls_ + 1), 0.4, 0.12};
  // Step means vary by sigma over the root of the independent samples, of which a group holds about three.
  const std::vector<double> means = run.steady_values(run.logger.length);
  const double independent =
      run.samples_per_step / std::max(1.0, static_cast<double>(run.plan.model.workload.group_size) / 3);
  const bool is_capped = length > 0.6 * run.plan.model.workload.completion_tokens.max;
  const double seen =
      means.size() < 5 || is_capped
          ? 0.6
          : deviation_of(means) / length * std::sqrt(independent * static_cast<double>(run.rows.back().span));
  unknowns_[Name::length_sigma] = {std::clamp(seen, 0.005, 0.8), 0.7, 0.25};
  unknowns_[Name::group_odds] = {0.7, 1.2, 0.8};

  if (!unknowns_.contains(Name::outside_tokens)) {
    const std::optional<double> longest = logged(Q::batch_longest);
    const double excess = 1 + 1.5 * unknowns_[Name::length_sigma].centre / std::sqrt(tool_calls_ + 1);
    unknowns_[Name::outside_tokens] = {longest ? std::max(*longest - excess * length, 0.25 * *longest) : 256,
                                       kLooseSigma, 0.25};
  }
  if (tool_calls_ > 0) unknowns_[Name::tool_token_odds] = {0.5, 1.2, 1};
}

void CostSpace::set_provisional_priors() {
  unknowns_[Name::iteration_s] = {0.3 * step_s_ / logged(first().logger.length).value_or(1)};
  unknowns_[Name::knee] = {60};
  unknowns_[Name::crossover_tokens] = {1000};
  unknowns_[Name::prefill_share] = {1.0 / 450};
  load_.running = 32;
  const Model model = make_plan(with_costs(first().scenario, costs({}))).model;
  const Consumption& consumption = model.policies.consumption;
  const auto rows = static_cast<double>(model.policies.batching.rows);
  const double step_tokens =
      first().samples_per_step * static_cast<double>(consumption.passes) * expected_sample_tokens(model.workload);
  load_.micro_batches_per_step =
      consumption.samples_per_update > 0 && model.policies.batching.token_budget > 0
          ? std::ceil(step_tokens / rows / static_cast<double>(model.policies.batching.token_budget))
          : static_cast<double>(std::max(consumption.micro_batches_per_update * consumption.updates_per_step,
                                         consumption.samples_per_update > 0 ? consumption.micro_batches_per_fetch : 1));
  load_.row_tokens = std::max(1.0, step_tokens / load_.micro_batches_per_step / rows);
  load_.context_tokens = expected_sample_tokens(model.workload);
  if (auto kv = estimated("generation.kv_cache_tokens", 0.12)) unknowns_[Name::kv_tokens] = *kv;
  set_trainer_priors();
}

Totals CostSpace::pilot(const Effort& effort) {
  Model model = make_plan(with_costs(first().scenario, costs({}))).model;
  model.schedule.steps = first().horizon_steps;
  // The guessed costs may be far too slow, which must not end the calibration.
  model.policies.client.timeout.reset();
  const Totals totals = simulate(model, {.seed = effort.seed, .stop = effort.stop}).whole;
  const double busy_s = totals[Count::server_decode_s] + totals[Count::server_prefill_s];
  load_.running = std::max(1.0, totals[Count::running_sequence_s] / busy_s);
  load_.context_tokens = std::max(1.0, totals.ratio(Count::context_token_s, Count::running_sequence_s));
  load_.prefill_per_token = totals.ratio(Count::prefilled_tokens, Count::generated_tokens);
  const double forward_s = totals[Phase::compute] / (1 + model.training.backward_ratio) / totals[Count::steps] /
                           load_.micro_batches_per_step;
  if (model.training.forward_per_token_s > 0 && model.policies.batching.layout != Batching::Layout::packed) {
    load_.row_tokens = std::max(1.0, (forward_s - model.training.forward_base_s -
                                      model.training.warmup_s / totals[Count::steps] / load_.micro_batches_per_step) /
                                         model.training.forward_per_token_s);
  }
  return totals;
}

void CostSpace::set_generation_priors(const Totals& pilot) {
  const Evidence& run = first();
  const Policies& policies = run.plan.model.policies;
  const double length = logged(run.logger.length).value_or(1);
  const auto replicas = static_cast<double>(run.plan.model.generation.replicas);
  const bool alternates = policies.sync.shared_gpus || policies.sync.point == Sync::Point::before_fetch;
  const std::optional<double> rate = logged(Q::carried_rate) ? logged(Q::carried_rate) : logged(Q::generated_rate);
  const std::optional<double> rollout_s =
      logged(Q::taken_rollout_s) ? logged(Q::taken_rollout_s) : logged(Q::generated_rollout_s);

  // The servers' busy seconds a step, by the most direct evidence that there is.
  const double waited_s = logged(Q::wait_s).value_or(0);
  double busy_s = alternates                 ? logged(Q::wait_s).value_or(0.55 * step_s_)
                  : waited_s > 0.1 * step_s_ ? 0.9 * step_s_
                                             : 0.4 * step_s_;
  if (rate)
    busy_s = run.samples_per_step * length / *rate * (1 - std::min(0.8, pilot[Phase::sync] / pilot[Count::seconds]));
  const double pilot_busy_s = (pilot[Count::server_decode_s] + pilot[Count::server_prefill_s]) / replicas;
  const double pilot_s = pilot_busy_s * run.samples_per_step * length / pilot[Count::generated_tokens];
  double iteration_s = rollout_s ? 0.9 * *rollout_s / length : unknowns_[Name::iteration_s].centre * busy_s / pilot_s;
  // A trainer that never waits shows only that the servers kept up, which common ones do with ease.
  if (!rate && !rollout_s && !alternates && waited_s <= 0.1 * step_s_) iteration_s = std::min(iteration_s, 0.015);
  if (tool_calls_ > 0) {
    // Tools and decoding share a rollout's time. Blocking ones cannot take more than all of the worker's.
    const double between_s = rate ? length / *rate : step_s_ / run.samples_per_step;
    const double slot_s = between_s * static_cast<double>(policies.slots.limit.value_or(1));
    const double tools_s = policies.client.tools == Client::Call::blocking ? std::min(0.5 * between_s, 0.3 * slot_s)
                                                                           : 0.3 * rollout_s.value_or(slot_s);
    unknowns_[Name::tool_s] = {tools_s / tool_calls_,
                               measured_.contains("workload.tools.seconds.mean") ? 0 : kLooseSigma, 0.25};
    iteration_s = 0.6 * rollout_s.value_or(slot_s) / length;
    // A blocking reset runs between a group's end and its scoring, so it is the floor under every wait for the scorer.
    std::vector<double> waits_s = run.steady_values(Q::carried_score_wait_s);
    std::ranges::sort(waits_s);
    if (policies.client.reset == Client::Call::blocking && !waits_s.empty()) {
      unknowns_[Name::reset_s] = {std::clamp(waits_s[waits_s.size() / 10], 1e-5, 0.3 * tools_s + 1e-5), 0.7, 0.5};
    }
  }
  unknowns_[Name::iteration_s] = {iteration_s, 1.0, 0.2};
  // Servers reach the knee at tens to hundreds of sequences: sooner at long contexts, and later where iterations are
  // long, because a large model's weights add far more to the fixed part than to each sequence.
  const double slowness = std::clamp(iteration_s / 7e-3, 1.0, 5.0);
  unknowns_[Name::knee] = {36 * slowness * std::pow(load_.context_tokens / 300, -0.2), 1.0, 0.7};
  unknowns_[Name::crossover_tokens] = {1000, 1.0, 1};
  unknowns_[Name::prefill_share] = {1.0 / 450, 0.9, 1};
  // Only a lag shows how long this framework's rollouts spend on their rewards.
  if (logged(Q::worst_staleness) && !measured_.contains("workload.reset_s"))
    unknowns_[Name::reset_s] = {step_s_, 1.2, 0.5};

  const auto term = [this](const char* name) {
    const std::string key = std::string("generation.iteration.") + name;
    return estimates_.contains(key) ? estimates_.at(key).estimate : 0;
  };
  const double base_s = term("base_s");
  const double sequence_s = term("per_sequence_s") + term("per_context_token_s") * load_.context_tokens;
  if (base_s == 0 || term("per_sequence_s") == 0 || term("per_context_token_s") == 0 ||
      term("per_prefill_token_s") == 0)
    return;
  // The estimate knows the GPU but not the client, whose CPU time per request looks like a cost per sequence.
  unknowns_[Name::knee] = {base_s / sequence_s, 0.6, 0.5};
  unknowns_[Name::crossover_tokens] = {term("per_sequence_s") / term("per_context_token_s"), 0.8, 1};
  unknowns_[Name::prefill_share] = {term("per_prefill_token_s") / base_s, 0.5, 1};
  const double estimate_s =
      base_s + load_.running * (sequence_s + term("per_prefill_token_s") * load_.prefill_per_token);
  if (!rate && !rollout_s) unknowns_[Name::iteration_s] = {estimate_s, run.step_s ? 0.5 : 0.25, 0.2};
}

void CostSpace::set_trainer_priors() {
  const Evidence& run = first();
  const Model& model = run.plan.model;
  const double batches = load_.micro_batches_per_step;
  const auto updates = static_cast<double>(model.policies.consumption.updates_per_step);
  const double extra = model.policies.consumption.extra_forwards;

  std::optional<double> forward_s = logged(Q::batch_forward_s);
  if (logged(Q::forward_s)) forward_s = *logged(Q::forward_s) / batches;
  std::optional<double> compute_s = logged(Q::compute_s) ? logged(Q::compute_s) : logged(Q::train_s);
  if (logged(Q::batch_compute_s)) compute_s = *logged(Q::batch_compute_s) * batches;
  Unknown backward = estimated("training.backward_ratio", 0.2).value_or(Unknown{2.4, 0.3});
  if (forward_s && compute_s) backward = {std::max(0.1, *compute_s / batches / *forward_s - 1), 0.5};
  backward.least_step = 0.2;
  unknowns_[Name::backward_ratio] = backward;
  if (!forward_s && compute_s) forward_s = *compute_s / batches / (1 + backward.centre);

  Unknown forward{forward_s.value_or(0.3 * step_s_ / batches / (1 + backward.centre + extra)), kLooseSigma, 0.15};
  // A whole mini-batch stands for many real micro-batches, whose fixed costs then grow with its tokens.
  unknowns_[Name::forward_odds] = {std::min(0.25, 1000 / load_.row_tokens), 1.2, 0.8};
  if (const auto per_token = estimated("training.forward.per_token_s", 0),
      base = estimated("training.forward.base_s", 0);
      per_token && base) {
    unknowns_[Name::forward_odds] = {base->centre / (per_token->centre * load_.row_tokens), 0.9, 0.8};
    if (!forward_s) forward = {base->centre + per_token->centre * load_.row_tokens, run.step_s ? 0.5 : 0.3, 0.15};
  }
  unknowns_[Name::forward_s] = forward;

  const double step_compute_s = forward.centre * batches * (1 + backward.centre);
  const auto unless_measured = [&](Name name, const char* key, Unknown prior) {
    if (!measured_.contains(key)) unknowns_[name] = prior;
  };
  unless_measured(Name::optimizer_s, "training.optimizer_s",
                  estimated("training.optimizer_s", 0.8)
                      .value_or(Unknown{0.04 * std::min(step_compute_s / updates, 10.0), 1.0, 0.8}));
  unless_measured(Name::sync_s, "weight_sync.seconds",
                  estimated("weight_sync.seconds", 1.2).value_or(Unknown{std::min(0.03 * step_s_, 5.0), 1.2, 0.8}));
  // A colocated trainer's generation timer also covers waking the engines, offloading and the last rewards.
  if (model.policies.sync.shared_gpus && logged(Q::wait_s))
    unknowns_[Name::switch_s] = {0.05 * *logged(Q::wait_s), 1.0, 0.8};
  const bool saw_save = model.schedule.save_every_steps > 0 && model.schedule.save_every_steps < run.last_step;
  if (saw_save && !logged(Q::step_s)) {
    unless_measured(Name::checkpoint_s, "training.checkpoint_s",
                    estimated("training.checkpoint_s", 1.0).value_or(Unknown{std::min(0.5 * step_s_, 20.0), 1.3, 0.5}));
  }

  // What the logged parts leave of the step.
  const double waited_s = logged(Q::wait_s).value_or(logged(Q::carried_take_wait_s).value_or(0) * run.samples_per_step);
  const double synced_s =
      logged(Q::sync_s).value_or(0) * updates / static_cast<double>(model.policies.sync.every_updates);
  const double parts_s = waited_s + step_compute_s + logged(Q::extra_forward_s).value_or(0) +
                         logged(Q::trainer_scoring_s).value_or(0) + synced_s;
  // Waits for dropped samples are in no older metric, so there a gap is overhead only if the trainer never waits.
  const bool gap_is_overhead = forward_s && (logged(Q::wait_s) || waited_s < 0.02 * step_s_);
  const double least_s = 0.03 * std::min(step_compute_s, 30.0);
  unknowns_[Name::other_s] = gap_is_overhead && step_s_ - parts_s > least_s ? Unknown{step_s_ - parts_s, 1.0, 0.15}
                                                                            : Unknown{least_s, 1.2, 0.8};

  if (const std::optional<double> score_s =
          logged(Q::carried_score_s) ? logged(Q::carried_score_s) : logged(Q::score_s)) {
    // Blocking tools stretch the logged time far beyond the reward's own.
    const bool stretched = tool_calls_ > 0 && model.policies.client.tools == Client::Call::blocking;
    unknowns_[Name::score_s] = {*score_s * (stretched ? 0.4 : 1), stretched ? 1.0 : 0.5, 0.25};
    unknowns_[Name::score_odds] = {1, 1.3, 1};
    unknowns_[Name::score_sigma] = {0.3, 0.7, 0.5};
  }
  // The first steps matter where metrics are cumulative or stamped early: they set what later rows show.
  if (!logged(Q::carried_rate)) return;
  const double unexplained_s = logged(Q::step_s) && run.wall_time_s ? *run.wall_time_s - run.logger.startup_s -
                                                                          step_s_ * static_cast<double>(run.last_step)
                                                                    : 0;
  const double start_s = std::max(0.03 * step_s_, unexplained_s / 3);
  unknowns_[Name::server_startup_s] = unknowns_[Name::warmup_s] = {start_s, 1.2, 0.4};
}

}  // namespace grposim::fitting
