// NeMo-RL. Its step timer covers validation and saving.

#include <array>

#include "dialects/dialect.hpp"

namespace grposim::reading {
namespace {

constexpr std::array<std::string_view, 2> kNemoRlOptions = {"grpo.num_prompts_per_step",
                                                            "grpo.num_generations_per_prompt"};
constexpr std::string_view kNemoStepTime = "timing/train/total_step_time";

bool is_nemo_rl_step(const Metrics& metrics) { return metrics.contains(kNemoStepTime); }

std::optional<double> nemo_rl_completion_tokens(const Metrics& metrics) {
  return metric(metrics, "mean_gen_tokens_per_sample");
}

void read_nemo_rl(RawLog& log, Recording& recording) {
  const bool one_process = assemble_steps(log, {is_nemo_rl_step, nemo_rl_completion_tokens}, recording);
  const auto groups = count_option(recording, "grpo.num_prompts_per_step");
  const auto group_size = count_option(recording, "grpo.num_generations_per_prompt");
  for (RecordedStep& step : recording.steps) {
    step.eval_s = metric(step.metrics, "timing/validation/total_validation_time");
    step.save_s = metric(step.metrics, "timing/train/checkpointing");
    step.seconds = step.metrics.find(kNemoStepTime)->second - step.eval_s.value_or(0);
    step.mean_prompt_tokens = metric(step.metrics, "mean_prompt_length");
    if (groups && group_size) step.samples = static_cast<double>(*groups * *group_size);
  }
  if (one_process) recording.wall_time_s = summed_wall_time_s(recording);
}

}  // namespace

const Dialect kNemoRlDialect = {"nemo-rl", is_nemo_rl_step, read_nemo_rl, kNemoRlOptions};

}  // namespace grposim::reading
