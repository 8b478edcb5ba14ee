// slime and its forks. A step is one rollout, which may feed several updates.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "dialects/dialect.hpp"
#include "formats/text.hpp"

namespace grposim::reading {
namespace {

constexpr std::array<std::string_view, 2> kSlimeOptions = {"rollout_batch_size", "n_samples_per_prompt"};

/// The trainer's row. The rollout side logs a step earlier, and when it runs ahead, before the previous one is trained.
bool is_slime_step(const Metrics& metrics) {
  return metrics.contains("perf/train_wait_time") || metrics.contains("perf/step_time");
}

bool is_slime_row(const Metrics& metrics) { return is_slime_step(metrics) || metrics.contains("perf/rollout_time"); }

std::optional<double> slime_completion_tokens(const Metrics& metrics) {
  return first_metric(metrics, {"rollout/response_len/mean", "rollout/response_lengths"});
}

void read_slime(RawLog& log, Recording& recording) {
  const bool has_trainer = std::ranges::any_of(log.rows, is_slime_step, &Row::metrics);
  const bool one_process =
      assemble_steps(log, {has_trainer ? is_slime_step : is_slime_row, slime_completion_tokens}, recording);
  if (!has_trainer) {
    recording.left_out.push_back(
        fmt::format("The trainer's times: these are the rollout side's lines, at {:.0f} s a rollout. Add the lines "
                    "with perf/step_time.",
                    mean_metric(recording, "perf/rollout_time").value_or(0)));
  }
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

/// Megatron's table of arguments: `  rollout_batch_size .............. 8`
class ArgumentTableSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    if (line.text.starts_with("---") && contains(line.text, "- arguments -")) in_table_ = true;
    if (!in_table_) return false;
    if (contains(line.text, "end of arguments")) in_table_ = false;
    std::string_view rest = trimmed(line.text);
    const std::string_view key = take_until(rest, " ");
    const std::string_view dots = take_until(rest, " ");
    if (dots.empty() || dots.find_first_not_of('.') != kNowhere) return false;
    log_.add_option(key, rest, line.number);
    return true;
  }

 private:
  bool in_table_ = false;
};

/// `perf 1: {...}` and `rollout 1: {...}`. Lines that start `step 1:` count optimizer updates and are left out.
class SlimeSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    const std::size_t brace = line.text.find('{');
    if (brace == kNowhere || !line.text.substr(0, brace).ends_with(": ")) return false;
    const std::string_view label = line.text.substr(0, brace - 2);
    const std::size_t space = label.rfind(' ');
    if (space == kNowhere) return false;
    const std::string_view kind = label.substr(0, space);
    std::string_view number = label.substr(space + 1);
    Row row{.step = take_count(number), .line = line.number};
    if (!row.step || !number.empty() || !(kind.ends_with("perf") || kind.ends_with("rollout"))) return false;
    if (read_dict(line.text.substr(brace), row)) log_.add_row(std::move(row));
    return true;
  }
};

}  // namespace

Dialect slime_dialect() {
  return {.frameworks = {"slime"},
          .recognises = is_slime_row,
          .read = read_slime,
          .vocabulary = {.console = {make_syntax<ArgumentTableSyntax>, make_syntax<SlimeSyntax>},
                         .step_keys = {{"rollout/step"}}},
          .signature_options = kSlimeOptions,
          .model_options = {"hf_checkpoint"}};
}

}  // namespace grposim::reading
