// NeMo-RL. Its step timer covers validation and saving.

#include <algorithm>
#include <array>
#include <utility>

#include "dialects/dialect.hpp"
#include "formats/printed_dict.hpp"
#include "formats/text.hpp"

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

class NemoRlConfigSyntax : public PrintedDictSyntax {
 public:
  using PrintedDictSyntax::PrintedDictSyntax;

 private:
  bool opens_dict(std::string_view text) override {
    return std::exchange(announced_, text.starts_with("Final config:")) && text.starts_with("{'");
  }

  bool announced_ = false;
};

/// A `=== Step 10/50 ===` banner, then bullet lists; a paste may lack the banner. Values get the names that NeMo-RL
/// gives them in W&B.
class NemoRlSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    std::string_view text = trimmed(line.text);
    if (text.ends_with("=====")) {
      if (const auto epoch = count_after(text, "= Epoch ")) {
        // The step in the banner counts within the epoch.
        earlier_steps_ = *epoch > epoch_ ? last_step_ : *epoch == 1 ? 0 : earlier_steps_;
        epoch_ = *epoch;
      }
      const auto step = whole_number(number_after(text, "= Step "));
      if (!step) return false;
      finish();
      last_step_ = earlier_steps_ + *step;
      row_ = Row{.step = last_step_, .line = line.number};
      return true;
    }
    text = row_.step || text.starts_with("• ") ? text_after(text, "• ").value_or("") : "";
    if (text.empty()) return false;
    const std::string label = lower_case(take_until(text, ": "));
    const std::string_view value = take_until(text, " ");
    // Without banners, a step starts with its loss, or else with its timers.
    if (!row_.step && is_nemo_rl_step(row_.metrics) && (label == "loss" || label == "total step time")) finish();
    if (row_.line == 0) row_.line = line.number;
    if (label == "total validation time") {
      add_seconds("timing/validation/total_validation_time", value);
    } else if (value.ends_with('s')) {
      add_seconds("timing/train/" + snake_case(label), value);
    } else {
      log_.add_metric(row_, label == "mean generation length" ? "mean_gen_tokens_per_sample" : snake_case(label),
                      value);
    }
    return row_.step.has_value();
  }

  void finish() override {
    Row row = std::exchange(row_, {});
    if (row.step || is_nemo_rl_step(row.metrics)) log_.add_row(std::move(row));
  }

 private:
  static std::string snake_case(std::string label) {
    std::ranges::replace(label, ' ', '_');
    return label;
  }

  void add_seconds(std::string_view key, std::string_view value) {
    if (value.ends_with('s')) log_.add_metric(row_, key, value.substr(0, value.size() - 1));
  }

  Row row_;
  std::int64_t last_step_ = 0;
  std::int64_t earlier_steps_ = 0;
  std::int64_t epoch_ = 0;
};

}  // namespace

Dialect nemo_rl_dialect() {
  return {.frameworks = {"nemo-rl"},
          .recognises = is_nemo_rl_step,
          .read = read_nemo_rl,
          .vocabulary = {.console = {make_syntax<NemoRlConfigSyntax>, make_syntax<NemoRlSyntax>}},
          .signature_options = kNemoRlOptions,
          .model_options = {"policy.model_name"}};
}

}  // namespace grposim::reading
