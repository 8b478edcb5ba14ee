// slime and its forks. A step is one rollout, which may feed several updates.

#include <array>

#include "dialects/dialect.hpp"

namespace grposim::reading {
namespace {

constexpr std::array<std::string_view, 2> kSlimeOptions = {"rollout_batch_size", "n_samples_per_prompt"};

/// The trainer's row. The rollout side logs a step earlier, and when it runs ahead, before the previous one is trained.
bool is_slime_step(const Metrics& metrics) {
  return metrics.contains("perf/train_wait_time") || metrics.contains("perf/step_time");
}

std::optional<double> slime_completion_tokens(const Metrics& metrics) {
  return first_metric(metrics, {"rollout/response_len/mean", "rollout/response_lengths"});
}

void read_slime(RawLog& log, Recording& recording) {
  const bool one_process = assemble_steps(log, {is_slime_step, slime_completion_tokens}, recording);
  const auto groups = count_option(recording, "rollout_batch_size");
  const auto group_size = count_option(recording, "n_samples_per_prompt");
  for (RecordedStep& step : recording.steps) {
    step.number = step.step + 1;
    const auto wait_s = metric(step.metrics, "perf/train_wait_time");
    const auto train_s = metric(step.metrics, "perf/train_time");
    if (wait_s && train_s) step.seconds = *wait_s + *train_s;
    if (const auto total_s = metric(step.metrics, "perf/step_time")) step.seconds = total_s;
    step.save_s = metric(step.metrics, "perf/save_model_time");
    const auto sequence_tokens = metric(step.metrics, "rollout/total_lengths");
    const auto response_tokens = metric(step.metrics, "rollout/response_lengths");
    if (sequence_tokens && response_tokens) step.mean_prompt_tokens = *sequence_tokens - *response_tokens;
    if (groups && group_size) step.samples = static_cast<double>(*groups * *group_size);
  }
  if (one_process) recording.wall_time_s = summed_wall_time_s(recording);
  infer_length_cap(recording, "rollout_max_response_len", "rollout/response_len/max", "rollout/truncated_ratio");
}

}  // namespace

const Dialect kSlimeDialect = {"slime", is_slime_step, read_slime, kSlimeOptions};

}  // namespace grposim::reading
