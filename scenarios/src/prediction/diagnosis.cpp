// Finds the bottleneck by halving each stage, and puts what binds in words.
#include "prediction/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace grposim {
namespace {

/// Time that the stage takes, wherever it is spent. A stage that takes next to none cannot be the bottleneck.
double busy_seconds(const Totals& totals, Stage stage) {
  const std::array seconds = {
      totals[Count::seconds],   totals[Count::tool_s],
      totals[Count::scoring_s], totals[Phase::compute] + totals[Phase::extra_forward] + totals[Phase::optimizer],
      totals[Phase::sync],      totals[Phase::other] + totals[Phase::save] + totals[Phase::evaluation]};
  return seconds.at(static_cast<std::size_t>(stage));
}

std::string generation_limit(const Prediction& prediction) {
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
  if (is_queueing(waiting_sequence_s) && totals[server_prefill_s] < 0.5 * totals[server_decode_s] &&
      totals[server_paused_s] < 0.1 * totals[server_decode_s]) {
    return fmt::format("the servers' max_num_seqs of {}: requests queue for a seat", model.generation.max_num_seqs);
  }
  if (drops > 0.15 && !names.staleness.empty()) {
    return fmt::format("generation, of which {:.0f}% arrives too old for {}", 100 * drops, names.staleness);
  }
  // Slots are full whenever there is credit, so even a minority of the time without any makes credit the limit.
  if (totals[gate_credit_s] >= totals[gate_slots_s] / 3 && !names.credit.empty()) {
    return fmt::format("generation, held back by {}", names.credit);
  }
  if (!model.policies.slots.limit || names.slots.empty()) return "generation";
  return fmt::format("generation, with every slot of {} in use ({:.0f} rollouts in flight)", names.slots,
                     totals.ratio(in_flight_s, seconds));
}

std::string binding_limit(const Prediction& prediction) {
  const Totals& totals = prediction.per_step;
  const Policies& policies = prediction.plan.model.policies;
  const double busy_s = busy_seconds(totals, prediction.bottleneck);
  const double percent = 100 * busy_s / totals[Count::seconds];
  switch (prediction.bottleneck) {
    case Stage::generation:
      return generation_limit(prediction);
    case Stage::tools:
      if (policies.client.tools != Client::Call::blocking)
        return "tool calls and resets, during which a slot generates nothing";
      return fmt::format("tool calls and resets, which block the rollout worker {:.0f}% of the time", percent);
    case Stage::scoring:
      if (policies.scoring.place == Scoring::Place::concurrent) return "scoring, which every group waits for";
      return fmt::format("scoring, one group at a time: it is busy {:.0f}% of the time", percent);
    case Stage::training:
      return fmt::format("training, which computes {:.0f}% of the time", percent);
    case Stage::weight_sync:
      return fmt::format("the weight sync, which takes {:.0f}% of the time", percent);
    case Stage::overhead:
      break;
  }
  const char* cause =
      totals[Phase::other] > busy_s / 2 ? "time after each step that is in no metric" : "saves and evaluation";
  return fmt::format("{}: {:.3g} s a step, {:.0f}% of the time", cause, busy_s, percent);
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

void diagnose_each(std::vector<Prediction>& predictions, const Effort& effort) {
  // Each stage in turn and then none, on the same seeds.
  constexpr std::size_t kVariants = kStageCount + 1;
  constexpr std::size_t kSeeds = 2;
  std::vector<double> rates(predictions.size() * kVariants * kSeeds);
  parallel_for(rates.size(), effort, [&](std::size_t index) {
    const Prediction& prediction = predictions[index / (kVariants * kSeeds)];
    const std::size_t variant = index / kSeeds % kVariants;
    if (!prediction.failure.empty()) return;
    Model model = with_horizon(prediction.plan.model);
    if (variant < kStageCount) {
      const auto stage = static_cast<Stage>(variant);
      if (busy_seconds(prediction.per_step, stage) < 0.05 * prediction.per_step[Count::seconds]) return;
      scale_stage(model, stage, 0.5);
    }
    try {
      rates[index] =
          simulate(model, {.seed = repeat_seed(effort, index % kSeeds), .stop = effort.stop}).summary.tokens_per_second;
    } catch (const Stuck&) {
      rates[index] = 0;  // A rare timeout, which the prediction itself reports.
    } catch (const InputError&) {
      rates[index] = 0;  // So much more is generated, and not trained on, that it passes the limit on work.
    }
  });
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    Prediction& prediction = predictions[i];
    if (!prediction.failure.empty()) continue;
    const auto rate = [&](std::size_t variant) {
      return mean_of(std::span(rates).subspan((i * kVariants + variant) * kSeeds, kSeeds));
    };
    auto& gains = prediction.gain_if_twice_as_fast;
    for (std::size_t stage = 0; stage < kStageCount; ++stage) {
      gains.at(stage) = rate(stage) > 0 && rate(kStageCount) > 0 ? rate(stage) / rate(kStageCount) - 1 : 0;
    }
    prediction.bottleneck = static_cast<Stage>(std::ranges::max_element(gains) - gains.begin());
    prediction.limit = binding_limit(prediction);
  }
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
  if (totals[context_overflows] > 0) {
    warn(
        fmt::format("{:.3g}% of rollouts reach the servers' context limit and are cut short here; a real "
                    "server may refuse them, which hangs or ends the run",
                    percent(context_overflows)));
  }
  if (totals[oversize_samples] > 0) {
    warn(fmt::format("{:.3g}% of samples are longer than {} and are dropped", percent(oversize_samples),
                     names.token_budget));
  }
  const auto died = std::ranges::count_if(prediction.runs, [](const auto& run) { return !run; });
  if (died > 0) {
    warn(fmt::format("{} of {} simulated runs died or passed a limit; the figures are for the others", died,
                     prediction.runs.size()));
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
    case Stuck::Cause::all_filtered:
      break;
  }
  return fmt::format("the run would hang: {}. Check {}", stuck.what(), key_of(Cost::zero_variance_fraction));
}

}  // namespace grposim
