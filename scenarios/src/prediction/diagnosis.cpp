// Finds the bottleneck by halving each stage, and puts what binds in words.
#include "prediction/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "grposim/scenarios/plan.hpp"

namespace grposim {
namespace {

/// Time that the stage takes, wherever it is spent. A stage that takes next to none cannot be the bottleneck.
double busy_seconds(const Totals& totals, Stage stage) {
  const std::array seconds = {totals[Count::seconds],
                              totals[Count::tool_s] - totals[Count::reset_s] + totals[Count::tool_wait_s],
                              totals[Count::scoring_s] + totals[Count::judge_wait_s],
                              totals[Phase::compute] + totals[Phase::extra_forward] + totals[Phase::optimizer],
                              totals[Phase::sync],
                              totals[Phase::other] + totals[Phase::save] + totals[Phase::evaluation],
                              totals[Count::reset_s]};
  return seconds.at(static_cast<std::size_t>(stage));
}

/// Slots are full whenever there is credit, so even a minority of the time without any makes credit the limit. A slow
/// trainer withholds credit too, so each repeat counts by how long its trainer waits.
bool lacks_credit(std::span<const Repeat> repeats) {
  double margin = 0;
  for (const Repeat& repeat : repeats) {
    if (!repeat.result) continue;
    const Totals& totals = repeat.result->steady;
    margin += totals[Phase::wait] * (totals[Count::gate_credit_s] - totals[Count::gate_slots_s] / 3);
  }
  return margin >= 0;
}

std::string generation_limit(const Prediction& prediction, std::span<const Repeat> repeats) {
  using enum Count;
  const Totals& totals = prediction.per_step;
  const Model& model = prediction.plan.model;
  const LimitNames& names = prediction.plan.names;
  const double drops = prediction["stale_drop_fraction"].value;
  const auto is_queueing = [&](Count waiting) { return totals.ratio(waiting, in_flight_s) > 0.1; };
  if (is_queueing(connection_wait_s)) {
    return fmt::format("the client's hidden cap of {} connections: {:.0f} rollouts wait for one",
                       *model.policies.client.connections, totals.ratio(connection_wait_s, seconds));
  }
  if (is_queueing(waiting_sequence_s) && totals[preemptions] > 0.01 * totals[finished_samples]) {
    return fmt::format("the servers' KV cache of {} tokens ({}): requests queue and are preempted",
                       *model.generation.kv_cache_tokens, key_of(Cost::kv_cache_tokens));
  }
  // Requests also wait for their prefill and through a sync, so the seats must be mostly taken as well.
  const double seat_s =
      static_cast<double>(model.generation.max_num_seqs) * (totals[server_decode_s] + totals[server_prefill_s]);
  const bool keeps_groups_together = model.policies.client.routing == Client::Routing::group_affinity ||
                                     model.policies.slots.scope == Slots::Scope::dealt;
  const bool may_fill_seats = (keeps_groups_together && model.workload.group_size > model.generation.max_num_seqs) ||
                              most_running_rollouts(model).value_or(HUGE_VAL) >
                                  static_cast<double>(model.generation.max_num_seqs) *
                                      std::max(1.0, static_cast<double>(model.generation.replicas) / 2);
  if (may_fill_seats && is_queueing(waiting_sequence_s) && totals[running_sequence_s] > seat_s / 3 &&
      totals[server_paused_s] < 0.1 * totals[server_decode_s]) {
    return fmt::format("the servers' max_num_seqs of {}: requests queue for a seat", model.generation.max_num_seqs);
  }
  if (drops > 0.15 && !names.staleness.empty()) {
    return fmt::format("generation, and {:.0f}% of its samples arrive too old for {}", 100 * drops, names.staleness);
  }
  if (!names.credit.empty() && lacks_credit(repeats)) {
    return fmt::format("generation, held back by {}", names.credit);
  }
  if (!model.policies.slots.limit || names.slots.empty()) return "generation";
  return fmt::format("generation, with every slot of {} in use ({:.0f} rollouts in flight on average)", names.slots,
                     totals.ratio(in_flight_s, seconds));
}

/// The limit of a service, where its calls spend a good part of their time waiting for it.
std::optional<std::string> service_limit(const CallLimit& limit, const char* owner, double served_s, double wait_s,
                                         const Prediction& prediction, Cost concurrency, Cost rate) {
  const Totals& totals = prediction.per_step;
  if (!limit.binds() || wait_s < 0.25 * served_s) return std::nullopt;
  const std::string waiting = fmt::format("{:.0f} calls wait their turn", wait_s / totals[Count::seconds]);
  const bool seats_bind =
      limit.concurrency &&
      (limit.calls_per_s == 0 || served_s / totals[Count::seconds] > 0.9 * static_cast<double>(*limit.concurrency));
  return seats_bind ? fmt::format("{} limit on calls at once ({}={}): {}", owner, key_of(concurrency),
                                  *limit.concurrency, waiting)
                    : fmt::format("{} rate limit ({}={}): {}", owner, key_of(rate),
                                  to_text(cost_value(prediction.scenario, rate)), waiting);
}

/// A limit outside the framework that the bottleneck's stage runs into.
std::optional<std::string> outside_limit(const Prediction& prediction) {
  using enum Count;
  const Totals& totals = prediction.per_step;
  const Model& model = prediction.plan.model;
  const Stage stage = prediction.bottleneck;
  if (stage == Stage::scoring) {
    const bool counts_calls =
        cost_value(prediction.scenario, Cost::judge_calls_per_s) == Value(model.scoring.limit.calls_per_s);
    return service_limit(model.scoring.limit, "the judge's", totals[scoring_s], totals[judge_wait_s], prediction,
                         Cost::judge_concurrency,
                         counts_calls ? Cost::judge_calls_per_s : Cost::judge_tokens_per_minute);
  }
  if (stage != Stage::generation && stage != Stage::tools && stage != Stage::resets) return std::nullopt;
  auto tools = service_limit(model.workload.tool_limit, "the tools'", totals[tool_s] - totals[reset_s],
                             totals[tool_wait_s], prediction, Cost::tool_concurrency, Cost::tool_calls_per_s);
  if (stage == Stage::tools && tools) return tools;
  const std::optional<std::int64_t>& pool = model.workload.environments;
  if (!pool ||
      (totals[in_flight_s] - totals[environment_wait_s]) / totals[seconds] < 0.9 * static_cast<double>(*pool)) {
    if (totals.ratio(environment_wait_s, in_flight_s) < 0.1) return std::nullopt;
  }
  const char* use = stage == Stage::generation ? "generation" : stage == Stage::tools ? "tool calls" : "resets";
  const double waiting = totals.ratio(environment_wait_s, seconds);
  return fmt::format("the pool of {} environments ({}), held mostly for {}{}", pool.value_or(0),
                     key_of(Cost::environments), use,
                     waiting < 1 ? "" : fmt::format(": {:.0f} rollouts wait for one", waiting));
}

/// The pauses that matter, the longest first. Medians, as the step time is: a mean would follow the widest guess.
std::string pause_limit(const Prediction& prediction, std::span<const Repeat> repeats) {
  struct Pause {
    const char* name;
    Phase phase;
    Cost cost;
    double share = 0;
  };
  std::array<Pause, 3> pauses = {{{"time that the log does not explain", Phase::other, Cost::other_s},
                                  {"saves", Phase::save, Cost::checkpoint_s},
                                  {"evaluation", Phase::evaluation, Cost::evaluation_s}}};
  for (Pause& pause : pauses) {
    std::vector<double> shares;
    for (const Repeat& repeat : repeats) {
      if (repeat.result) shares.push_back(repeat.result->steady[pause.phase] / repeat.result->steady[Count::seconds]);
    }
    pause.share = median_of(shares);
  }
  std::ranges::stable_sort(pauses, std::greater(), &Pause::share);
  std::vector<std::string> parts;
  for (const Pause& pause : pauses) {
    if (!parts.empty() && pause.share <= pauses[0].share / 3) break;
    const Setting* time = find_cost(prediction.scenario, pause.cost);
    const bool is_guess = pause.phase != Phase::other && time != nullptr && time->origin == Origin::assumed;
    parts.push_back(fmt::format("{}: {:.3g} s a step, {:.0f}% of the time{}", pause.name,
                                pause.share * prediction["seconds_per_step"].value, 100 * pause.share,
                                is_guess ? ", by an assumed time for each" : ""));
  }
  return fmt::format("{}", fmt::join(parts, "; and "));
}

std::string binding_limit(const Prediction& prediction, std::span<const Repeat> repeats) {
  const Totals& totals = prediction.per_step;
  const Policies& policies = prediction.plan.model.policies;
  const double busy_s = busy_seconds(totals, prediction.bottleneck);
  const double percent = 100 * busy_s / totals[Count::seconds];
  if (std::optional<std::string> limit = outside_limit(prediction)) return *limit;
  switch (prediction.bottleneck) {
    case Stage::generation:
      return generation_limit(prediction, repeats);
    case Stage::tools:
      if (policies.client.tools == Client::Call::concurrent) return "tool calls, during which a slot generates nothing";
      return fmt::format("tool calls, which block the rollout worker {:.0f}% of the time", percent);
    case Stage::resets:
      if (policies.client.reset == Client::Call::concurrent) return "resets, during which a slot generates nothing";
      return fmt::format("resets, which the rollout worker makes one at a time: they take {:.0f}% of the time",
                         percent);
    case Stage::scoring:
      if (!prediction.plan.model.workload.reward_s.is_zero()) return "the reward, which every rollout waits for";
      if (policies.scoring.place == Scoring::Place::concurrent) return "scoring, which every group waits for";
      return fmt::format("scoring, one group at a time: it is busy {:.0f}% of the time", percent);
    case Stage::training:
      return fmt::format("training, which computes {:.0f}% of the time", percent);
    case Stage::weight_sync:
      if (policies.sync.shared_gpus && prediction.plan.model.training.switch_s > busy_s / 2) {
        return fmt::format("waking the engines and loading the weights into them, which takes {:.0f}% of the time",
                           percent);
      }
      return fmt::format("the weight sync, which takes {:.0f}% of the time", percent);
    case Stage::overhead:
      break;
  }
  return pause_limit(prediction, repeats);
}

using StageGains = std::array<double, kStageCount>;

/// What halving each stage gains in one cost set, on the seed that gave `result`.
StageGains halving_gains(const Scenario& scenario, std::size_t repeat, const Result& result, const Effort& effort) {
  const Model model = with_horizon(make_plan(scenario, repeat).model, std::llround(result.whole[Count::steps]));
  const Totals& totals = result.steady;
  const double rate = totals.ratio(Count::trained_tokens, Count::seconds);
  StageGains gains{};
  for (std::size_t index = 0; index < kStageCount; ++index) {
    const auto stage = static_cast<Stage>(index);
    if (rate <= 0 || busy_seconds(totals, stage) < 0.05 * totals[Count::seconds]) continue;
    // What only feeds the trainer gains nothing once the trainer has stopped waiting.
    const bool only_feeds = stage == Stage::generation || stage == Stage::tools || stage == Stage::resets;
    const bool drains = model.policies.sync.running == Sync::Running::drain;
    if (only_feeds && !drains && totals[Phase::wait] < 0.002 * totals[Count::seconds]) continue;
    Model faster = model;
    scale_stage(faster, stage, 0.5);
    RunOptions options = repeat_options(faster, effort, repeat);
    // As for a listed change, a rough part may stand only beside a run that was itself spared the whole fleet.
    options.is_screening = result.replicas_simulated < model.generation.replicas;
    try {
      gains.at(index) = simulate(faster, options).summary.tokens_per_second / rate - 1;
    } catch (const Stuck&) {
      gains.at(index) = 0;  // A rare timeout, which the prediction itself reports.
    } catch (const InputError&) {
      gains.at(index) = 0;  // So much more is generated, and not trained on, that it passes the limit on work.
    }
  }
  return gains;
}

std::size_t leading_stage(const StageGains& gains) {
  return static_cast<std::size_t>(std::ranges::max_element(gains) - gains.begin());
}

/// Each takes a few simulations, so more follow only where the first ones differ in their bottleneck.
std::size_t cost_sets_to_diagnose(const Prediction& prediction, bool closely, std::span<const StageGains> so_far) {
  if (!has_cost_sets(prediction.scenario)) return 2;
  const std::size_t most = std::min(prediction.runs.size() / 2 + 1, closely ? kCostSets / 2 : 4);
  const bool agree = std::ranges::all_of(
      so_far, [&](const StageGains& set) { return leading_stage(set) == leading_stage(so_far[0]); });
  return agree ? std::max<std::size_t>(2, 2 * most / 5) : most;
}

void name_bottleneck(const Patient& patient, std::span<const StageGains> sets) {
  Prediction& prediction = *patient.prediction;
  for (std::size_t stage = 0; stage < kStageCount; ++stage) {
    std::vector<double> gains;
    double wins = 0;
    for (const StageGains& set : sets) {
      gains.push_back(set.at(stage));
      wins += leading_stage(set) == stage ? 1 : 0;
    }
    prediction.gain_if_twice_as_fast.at(stage) = median_of(gains);
    prediction.bottleneck_odds.at(stage) = wins / static_cast<double>(sets.size());
  }
  std::array<std::size_t, kStageCount> order{};
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t stage) {
    return std::pair(prediction.bottleneck_odds.at(stage), prediction.gain_if_twice_as_fast.at(stage));
  });
  prediction.bottleneck = static_cast<Stage>(order[0]);
  prediction.limit = binding_limit(prediction, patient.repeats);
}

std::optional<Doubt> main_doubt(const Prediction& prediction) {
  const Interval& step = prediction["seconds_per_step"];
  if (step.high - step.low < 0.24 * step.value || prediction.runs.size() < kCostSets / 2) return std::nullopt;
  std::optional<Doubt> doubt;
  for (const auto& [key, setting] : prediction.scenario.settings) {
    std::vector<double> costs;
    std::vector<double> times;
    for (std::size_t i = 0; i < prediction.runs.size() && !setting.range.empty(); ++i) {
      if (!prediction.runs[i]) continue;
      costs.push_back(setting.range[i % setting.range.size()]);
      times.push_back(prediction.runs[i]->seconds_per_step);
    }
    // Fitted costs trade off against each other; the one that lengthens the step is the one to name.
    const double correlation = correlation_of(costs, times);
    const std::optional<CostKey> cost = cost_key(key);
    const double share = cost && is_time(*cost) && correlation < 0 ? 0 : correlation * correlation;
    if (share > (doubt ? doubt->share : 0.2)) doubt = {key, share};
  }
  return doubt;
}

}  // namespace

void diagnose_each(std::span<const Patient> patients, bool closely, const Effort& effort) {
  struct Trial {
    std::size_t patient;
    std::size_t repeat;
    std::size_t place;
  };
  std::vector<std::vector<StageGains>> gains(patients.size());
  std::vector<std::size_t> next_repeat(patients.size());
  for (int round = 0; round < 2; ++round) {
    std::vector<Trial> trials;
    for (std::size_t index = 0; index < patients.size(); ++index) {
      const auto& [prediction, repeats] = patients[index];
      const std::size_t wanted = cost_sets_to_diagnose(*prediction, closely, gains[index]);
      for (std::size_t& repeat = next_repeat[index]; repeat < repeats.size() && gains[index].size() < wanted;
           ++repeat) {
        if (!repeats[repeat].result) continue;
        trials.push_back({index, repeat, gains[index].size()});
        gains[index].emplace_back();
      }
    }
    parallel_for(trials.size(), effort, [&](std::size_t index) {
      const auto [patient, repeat, place] = trials[index];
      gains[patient][place] = halving_gains(patients[patient].prediction->scenario, repeat,
                                            *patients[patient].repeats[repeat].result, effort);
    });
  }
  for (std::size_t index = 0; index < patients.size(); ++index) name_bottleneck(patients[index], gains[index]);
}

void remark_on(Prediction& prediction) {
  using enum Count;
  const Totals& totals = prediction.per_step;
  const LimitNames& names = prediction.plan.names;
  const auto warn = [&](std::string text) { prediction.warnings.add(WarningKind::simulation, std::move(text)); };
  const auto percent = [&](Count count) { return 100 * totals.ratio(count, finished_samples); };
  if (totals[timeouts] > 0) {
    warn(fmt::format("{:.3g} requests per 100 rollouts pass {} and start again from nothing", percent(timeouts),
                     names.timeout));
  }
  if (totals[context_overflows] > 0 && !prediction.plan.context_is_cap) {
    warn(
        fmt::format("{:.3g}% of rollouts reach the servers' context limit and are cut short here; a real "
                    "server may refuse them, which hangs or ends the run",
                    percent(context_overflows)));
  }
  if (totals[oversize_samples] > 0) {
    warn(fmt::format("{:.3g}% of samples are longer than {} and are dropped", percent(oversize_samples),
                     names.token_budget));
  }
  if (totals[failures] > 0) {
    static constexpr std::array kFates = {"are trained on as far as they got", "start again", "are dropped",
                                          "are dropped with their groups", "end the run"};
    warn(fmt::format("{:.3g}% of rollouts fail or time out, and {}", 100 * totals.ratio(failures, started_samples),
                     kFates.at(static_cast<std::size_t>(prediction.plan.model.policies.client.on_failure))));
  }
  const auto died = std::ranges::count_if(prediction.runs, [](const auto& run) { return !run; });
  if (died > 0) {
    warn(fmt::format("{} of {} simulated runs died or passed a limit of the simulator; the figures are for the others",
                     died, prediction.runs.size()));
  }
  if (prediction.plan.model.policies.scoring.drop_equal_rewards &&
      !states(prediction.scenario, Cost::zero_variance_fraction)) {
    warn(fmt::format("this release drops groups with equal rewards; none is assumed until {} is set",
                     key_of(Cost::zero_variance_fraction)));
  }
  if (prediction.runs.size() == 1) warn("with one repeat the intervals hold neither noise nor doubt about the costs");
  prediction.doubt = main_doubt(prediction);
}

std::string explain(const Stuck& stuck, const Plan& plan) {
  const LimitNames& names = plan.names;
  switch (stuck.cause) {
    case Stuck::Cause::no_slots:
      return fmt::format("the run would hang: {}. Raise {}", stuck.what(), names.slots);
    case Stuck::Cause::no_credit:
      return fmt::format("the run would hang: {}. Raise {}, or refund what is dropped{}", stuck.what(), names.credit,
                         names.token_budget.empty() ? "" : ", or raise " + names.token_budget);
    case Stuck::Cause::timeout:
      return fmt::format("the run would die: {}. Raise {} (now {} s), or lower {} or {}", stuck.what(), names.timeout,
                         plan.model.policies.client.timeout->seconds, names.slots, names.length_cap);
    case Stuck::Cause::prompt_too_long:
      return fmt::format("the run would fail: {}. Raise {} and {}", stuck.what(), key_of(Cost::max_model_len),
                         key_of(Cost::kv_cache_tokens));
    case Stuck::Cause::all_oversize:
      return fmt::format("the run would hang: {}. Raise {}", stuck.what(), names.token_budget);
    case Stuck::Cause::rollout_failed:
      return fmt::format(
          "the run would fail: {}. Catch the failure in the environment, and state what then becomes of the rollout "
          "with {}",
          stuck.what(), key_of(Cost::on_failure));
    case Stuck::Cause::too_few_passed:
      return fmt::format("the run would fail: {}. Raise {}, or check {}", stuck.what(), names.blocks,
                         key_of(Cost::zero_variance_fraction));
    case Stuck::Cause::all_filtered:
      break;
  }
  return fmt::format("the run would hang: {}. Check {}", stuck.what(), key_of(Cost::zero_variance_fraction));
}

}  // namespace grposim
