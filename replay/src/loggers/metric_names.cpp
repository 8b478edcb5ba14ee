// Each framework's metrics, by the quantity that its source computes for them.
#include <algorithm>

#include "loggers/logger.hpp"

namespace grposim::logging {
namespace {

using enum Quantity;

Logger trl_async_logger(Version version) {
  Logger logger{.startup_s = version >= Version{1, 6} ? 20.0 : 0.0,
                .tool_calls = {"tools/call_frequency"},
                .tool_s = {"tools/latency_s"},
                .reset_s = {"env/reset_s"},
                .equal_rewards = {"frac_zero_std_groups", "frac_reward_zero_std"}};
  if (version < Version{1, 11}) {
    logger.length = batch_length;
    logger.wait_modulo_s = version >= Version{1, 6} && version < Version{1, 9, 1} ? 5 : 0;
    logger.rules = {{"completions/mean_length", batch_length},
                    {"train_seq_len", batch_longest},
                    {"generation_tok_per_s", carried_rate},
                    {"buffer_qsize", carried_depth},
                    {"queue_wait_time_s", carried_take_wait_s},
                    {"scoring_time_ms", carried_score_s, 1000},
                    {"wait_scoring_ms", carried_score_wait_s, 1000},
                    {"training_tok/s", batch_token_rate},
                    {"forward_time_s", batch_forward_s},
                    {"weight_sync_time_s", sync_s},
                    {"step_time", compute_s},
                    {"recorder/compute_s", train_s}};
    return logger;
  }
  const bool renamed = version >= Version{1, 18};
  logger.length = generated_length;
  logger.rules = {{"perf/step_s", step_s},
                  {"perf/rollout_wait_s", wait_s},
                  {"perf/fwd_bwd_s", compute_s},
                  {"perf/fwd_s", forward_s},
                  {"perf/optimizer_s", optimizer_s},
                  {"perf/weight_sync_s", sync_s},
                  {"batch/samples_per_step", samples},
                  {"completions/mean_length", generated_length},
                  {"completions/max_length", generated_longest},
                  {"completions/clipped_ratio", generated_clipped},
                  {"sample/trained_tokens_mean", taken_length},
                  {"sample/staleness_mean", taken_staleness},
                  {"sample/time_in_queue_s", taken_queued_s},
                  {renamed ? "sample/dropped_stale_count" : "sample/dropped_stale_total", dropped},
                  {renamed ? "rollout/queue_size" : "sample/rollout_queue_size", taken_depth},
                  {renamed ? "rollout/concurrency" : "rollout/inflight", in_flight},
                  {renamed ? "rollout/generated_tokens_per_s" : "rollout/generated_tok_s", generated_rate},
                  {"rollout/duration_s", generated_rollout_s},
                  {"rollout/score_s", score_s},
                  {"rollout/score_wait_s", score_wait_s}};
  return logger;
}

Logger rounds_logger() {
  return {.rules = {{"completions/max_length", taken_longest},
                    {"completions/clipped_ratio", taken_clipped},
                    {"response_clip_ratio", taken_clipped}},
          .equal_rewards = {"frac_reward_zero_std"}};
}

Logger verl_logger(const Plan& plan) {
  Logger logger{
      .rules = {{"response_length/mean", taken_length},
                {"response_length/max", taken_longest},
                {"response_length/clip_ratio", taken_clipped},
                {"fully_async/processing_time/avg", taken_rollout_s},
                {"fully_async/processing_time/max", taken_slowest_s},
                {"timing_s/generate_async", taken_slowest_s},
                {"dynamic_resource/mq_size", end_depth, 1 / static_cast<double>(plan.model.workload.group_size)},
                {"training/off_policy/trajectory_staleness_worst/mean", taken_staleness}}};
  const auto timers = [&](std::initializer_list<const char*> names, Quantity quantity) {
    for (const char* prefix : {"timing_s/", "timing/"}) {
      for (const char* name : names) logger.rules.push_back({std::string(prefix) + name, quantity});
    }
  };
  timers({"gen", "wait_prev_gen"}, wait_s);
  timers({"update_actor", "update_critic"}, train_s);
  timers({"old_log_prob", "ref", "values"}, extra_forward_s);
  timers({"update_weights", "sync_rollout_weights", "param_sync", "timing_s/param_sync"}, sync_s);
  if (plan.model.policies.scoring.place == Scoring::Place::trainer) timers({"reward", "adv"}, trainer_scoring_s);
  return logger;
}

Logger areal_logger() {
  return {.rules = {{"timeperf/rollout", wait_s},
                    {"timeperf/train_step", train_s},
                    {"timeperf/recompute_logp", extra_forward_s},
                    {"timeperf/ref_logp", extra_forward_s},
                    {"timeperf/update_weights", sync_s},
                    {"*_actor/seq_len/max", taken_longest_with_prompt},
                    {"*_actor/no_eos_ratios/avg", taken_clipped},
                    {"*/sample_staleness_theta_avg", taken_staleness}}};
}

Logger pipelinerl_logger(const Plan& plan) {
  const Policies& policies = plan.model.policies;
  const auto samples_per_sync =
      static_cast<double>(policies.consumption.samples_per_update * policies.sync.every_updates);
  return {.rules = {{"throughput/sec_per_step", wait_and_compute_s},
                    {"throughput/sec_per_pass", batch_compute_s},
                    {"console/optimizer_s", optimizer_s},
                    {"console/broadcast_s", sync_s},
                    {"stats/lag", worst_staleness, samples_per_sync}}};
}

}  // namespace

Logger logger_for(const Scenario& scenario, const Plan& plan) {
  const std::string& name = scenario.framework;
  if (name == "trl-async") return trl_async_logger(Version::parse(scenario.framework_version));
  if (name == "trl" || name == "ms-swift") return rounds_logger();
  if (name.starts_with("verl")) return verl_logger(plan);
  if (name == "areal") return areal_logger();
  if (name == "pipelinerl") return pipelinerl_logger(plan);
  return {};
}

std::optional<double> logged_value(const Metrics& metrics, const std::string& name) {
  if (!name.starts_with('*')) {
    const auto found = metrics.find(name);
    return found != metrics.end() ? std::optional(found->second) : std::nullopt;
  }
  for (const auto& [key, value] : metrics) {
    if (key.ends_with(std::string_view(name).substr(1))) return value;
  }
  return std::nullopt;
}

std::string name_in(const Recording& recording, const Logger& logger, Quantity quantity) {
  std::string names;
  for (const MetricRule& rule : logger.rules) {
    const auto logs_it = [&](const RecordedStep& step) { return logged_value(step.metrics, rule.name).has_value(); };
    // Drops are logged only when there are some.
    if (rule.quantity != quantity || (quantity != dropped && std::ranges::none_of(recording.steps, logs_it))) continue;
    names += (names.empty() ? "" : " + ") + rule.name.substr(rule.name.starts_with('*') ? 2 : 0);
  }
  if (!names.empty()) return names;
  return quantity == step_s ? "seconds_per_step" : "mean_completion_tokens";
}

Row row_of(const RecordedStep& step, const Logger& logger) {
  Row row;
  row.number = step.number;
  row.span = step.span;
  for (const MetricRule& rule : logger.rules) {
    const std::optional<double> value = logged_value(step.metrics, rule.name);
    // No quantity is negative; some releases log a clipped share that is.
    if (value >= 0.0) row[rule.quantity] = (row.has(rule.quantity) ? row[rule.quantity] : 0) + *value / rule.scale;
  }
  // Drops are a sum over the row's steps, and the key is left out when there were none.
  if (row.has(taken_staleness) && row.has(samples)) {
    row[dropped] = row.has(dropped) ? row[dropped] / static_cast<double>(step.span) : 0;
  }
  row[step_s] = step.seconds > 0.0 ? *step.seconds : NAN;
  row[logger.length] = step.mean_completion_tokens > 0.0 ? *step.mean_completion_tokens : NAN;
  return row;
}

}  // namespace grposim::logging
