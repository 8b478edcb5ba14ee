// AReaL. It times each phase but not the step, so steps are timed by the log's clock.

#include <array>
#include <cmath>

#include "dialects/dialect.hpp"

namespace grposim::reading {
namespace {

constexpr std::array<std::string_view, 3> kArealOptions = {"rollout.max_head_offpolicyness", "gconfig.n_samples",
                                                           "rollout.max_concurrent_rollouts"};

bool is_areal_step(const Metrics& metrics) { return has_prefix(metrics, "timeperf/"); }

/// The actor's metrics sit under a scope that the training script names.
std::optional<double> actor_metric(const Metrics& metrics, const std::string& key) {
  return first_metric(metrics, {"ppo_actor/" + key, "grpo_actor/" + key, "actor/" + key, key});
}

std::optional<double> areal_completion_tokens(const Metrics& metrics) {
  const auto sequence_tokens = actor_metric(metrics, "seq_len/avg");
  const auto prompt_tokens = actor_metric(metrics, "prompt_len/avg");
  return sequence_tokens && prompt_tokens ? std::optional(*sequence_tokens - *prompt_tokens) : std::nullopt;
}

double areal_phases_s(const Metrics& metrics) {
  double seconds = 0;
  for (const auto& [key, value] : metrics) {
    if (key.starts_with("timeperf/") && key != "timeperf/e2e" && key.rfind('/') == key.find('/')) seconds += value;
  }
  return seconds;
}

/// Every step times these phases, if only to find that none is due.
std::optional<double> areal_pause_s(const Metrics& metrics, std::string_view key) {
  constexpr double kIdleCheckSeconds = 0.05;
  const auto seconds = metric(metrics, key);
  return seconds > kIdleCheckSeconds ? seconds : std::nullopt;
}

void read_areal(RawLog& log, Recording& recording) {
  const bool one_process = assemble_steps(log, {is_areal_step, areal_completion_tokens}, recording);
  // Before the phases stand in for steps without an interval: the first one also waits for the first batch.
  recording.seconds_per_step = mean_step_seconds(recording);
  for (RecordedStep& step : recording.steps) {
    step.eval_s = areal_pause_s(step.metrics, "timeperf/eval");
    step.save_s = areal_pause_s(step.metrics, "timeperf/save");
    step.seconds = step.seconds.value_or(areal_phases_s(step.metrics)) - step.eval_s.value_or(0);

    const auto sequence_tokens = actor_metric(step.metrics, "seq_len/avg");
    const auto total_tokens = actor_metric(step.metrics, "n_tokens");
    step.mean_prompt_tokens = actor_metric(step.metrics, "prompt_len/avg");
    step.samples = actor_metric(step.metrics, "n_seqs");
    if (!step.samples && total_tokens && sequence_tokens > 0)
      step.samples = std::round(*total_tokens / *sequence_tokens);
  }
  if (one_process) recording.wall_time_s = summed_wall_time_s(recording);
  if (!recording.config.contains("rollout.max_head_offpolicyness")) {
    recording.left_out.emplace_back("The staleness bound, group size and concurrency: pass the YAML with --config.");
  }
}

}  // namespace

const Dialect kArealDialect = {"areal", is_areal_step, read_areal, kArealOptions};

}  // namespace grposim::reading
