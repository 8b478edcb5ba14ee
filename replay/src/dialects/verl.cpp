// verl: colocated, one-step-off, fully async, and the V1 trainer's modes.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "dialects/dialect.hpp"
#include "formats/printed_dict.hpp"
#include "formats/text.hpp"
#include "grposim/replay/log_limits.hpp"

namespace grposim::reading {
namespace {

constexpr std::array<std::string_view, 4> kVerlOptions = {"actor_rollout_ref.rollout.n", "data.max_response_length",
                                                          "actor_rollout_ref.actor.ppo_mini_batch_size",
                                                          "async_training.staleness_threshold"};

bool is_verl_step(const Metrics& metrics) {
  return first_metric(metrics, {"timing_s/step", "timing_s/gen", "timing_s/update_actor", "timing/gen",
                                "perf/time_per_step", "response_length/mean"})
      .has_value();
}

std::optional<double> verl_completion_tokens(const Metrics& metrics) { return metric(metrics, "response_length/mean"); }

/// Logs of 2024 say `timing/` for `timing_s/`.
std::optional<double> verl_phase_s(const Metrics& metrics, std::string_view phase) {
  return first_metric(metrics, {fmt::format("timing_s/{}", phase), fmt::format("timing/{}", phase)});
}

/// The phases that run one after another. Other timers lie inside these.
double verl_serial_phases_s(const Metrics& metrics) {
  double seconds = 0;
  for (const std::string_view phase :
       {"gen", "gen_max", "wait_prev_gen", "reward", "old_log_prob", "ref", "values", "adv", "update_critic",
        "update_actor", "update_weights", "sync_rollout_weights"}) {
    seconds += verl_phase_s(metrics, phase).value_or(0);
  }
  return seconds;
}

void time_verl_step(RecordedStep& step, bool fully_async) {
  const Metrics& metrics = step.metrics;
  const double phases_s = verl_serial_phases_s(metrics);
  step.eval_s = verl_phase_s(metrics, "testing");
  step.save_s = verl_phase_s(metrics, "save_checkpoint");
  const auto total_s = first_metric(metrics, {"timing_s/step", "perf/time_per_step"});
  if (!total_s) {
    if (verl_phase_s(metrics, "gen") && verl_phase_s(metrics, "update_actor")) {
      step.seconds = phases_s + step.save_s.value_or(0);
    }
    return;
  }
  // Releases differ in whether the step's timer covers validation and saving. The time that no phase explains tells.
  double unexplained_s = *total_s - phases_s;
  step.seconds = total_s;
  step.seconds_error = 0;
  if (step.eval_s && unexplained_s >= 0.9 * *step.eval_s) {
    *step.seconds -= *step.eval_s;
    unexplained_s -= *step.eval_s;
  }
  if (step.save_s && unexplained_s < 0.9 * *step.save_s) *step.seconds += *step.save_s;
  // Early fully async releases time the sync outside the step; later ones, inside and under a doubled prefix.
  if (fully_async) *step.seconds += metric(metrics, "timing_s/param_sync").value_or(0);
}

std::string verl_variant(const Recording& recording) {
  if (logs_prefix(recording, "fully_async/") || recording.config.contains("async_training.staleness_threshold")) {
    return "verl-fully-async";
  }
  for (const std::string_view key :
       {"timing_s/generate_async", "timing_s/wait_prev_gen", "timing_s/sync_rollout_weights"}) {
    if (logs_metric(recording, key)) return "verl-one-step-off";
  }
  return "verl";
}

/// The fully async trainer logs a step under the version after the one that it produced.
void renumber_by_version(Recording& recording) {
  const RecordedStep& first = recording.steps.front();
  if (metric(first.metrics, "fully_async/count/current_param_version") != static_cast<double>(first.number - 2)) return;
  if (first.number < 2) return;
  for (RecordedStep& step : recording.steps) --step.number;
}

/// A step as verl itself reports it, which is the figure that its users know; in 2024, the sum of its phases.
std::optional<double> reported_step_s(const Recording& recording) {
  if (const auto total_s = mean_metric(recording, "timing_s/step")) return total_s;
  double sum_s = 0;
  double steps = 0;
  for (const RecordedStep& step : recording.steps) {
    sum_s += step.seconds.value_or(0);
    steps += step.seconds ? 1 : 0;
  }
  return steps > 0 ? std::optional(sum_s / steps) : std::nullopt;
}

void infer_verl_options(Recording& recording) {
  infer_length_cap(recording, "data.max_response_length", "response_length/max", "response_length/clip_ratio");
  if (const auto threshold = mean_metric(recording, "fully_async/static/staleness_threshold")) {
    recording.config.try_emplace(
        "async_training.staleness_threshold",
        RecordedOption{fmt::format("{:.6g}", *threshold), "fully_async/static/staleness_threshold", true});
  }
  if (!recording.config.contains("actor_rollout_ref.rollout.n")) {
    recording.left_out.emplace_back(
        "The configuration: verl prints it at the top of its console output. Pass that, or the YAML with --config.");
  }
}

void read_verl(RawLog& log, Recording& recording) {
  const bool one_process = assemble_steps(log, {is_verl_step, verl_completion_tokens}, recording);
  if (recording.framework == "verl") recording.framework = verl_variant(recording);
  const bool fully_async = recording.framework == "verl-fully-async";
  if (fully_async) renumber_by_version(recording);

  const auto groups = count_option(recording, "data.train_batch_size");
  for (RecordedStep& step : recording.steps) {
    time_verl_step(step, fully_async);
    step.mean_prompt_tokens = metric(step.metrics, "prompt_length/mean");
    const auto total_tokens = metric(step.metrics, "perf/total_num_tokens");
    if (total_tokens && step.mean_completion_tokens > 0 && step.mean_prompt_tokens) {
      step.samples = std::round(*total_tokens / (*step.mean_completion_tokens + *step.mean_prompt_tokens));
    } else if (groups && !fully_async) {
      step.samples = static_cast<double>(*groups * count_option(recording, "actor_rollout_ref.rollout.n").value_or(1));
    }
  }
  recording.seconds_per_step = reported_step_s(recording);
  if (one_process) recording.wall_time_s = summed_wall_time_s(recording);
  infer_verl_options(recording);
}

class VerlConfigSyntax : public PrintedDictSyntax {
 public:
  using PrintedDictSyntax::PrintedDictSyntax;

 private:
  bool opens_dict(std::string_view text) override { return text.starts_with("{'actor_rollout_ref':"); }
};

/// `step:3 - timing_s/gen:42.9 - timing_s/step:162.7`
class VerlSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    if (line.text.starts_with("[FullyAsyncTrainer] Loop collection completed")) {
      queue_depth_ = number_after(line.text, "mq_len:");
      return true;
    }
    std::string_view rest = text_after(line.text, "step:").value_or("");
    Row row{.step = take_count(rest), .line = line.number};
    if (!row.step || !consume(rest, " - ")) return false;
    std::string_view key;
    while (!rest.empty()) {
      const std::string_view pair = take_until(rest, " - ");
      const std::size_t colon = pair.rfind(':');
      key = pair.substr(0, colon);
      if (colon != kNowhere) log_.add_metric(row, key, pair.substr(colon + 1));
    }
    // Nothing marks the end of a line, so a cut one shows only by ending on a key that no other line ended on.
    if (!line.terminated && !closing_keys_.empty() && !closing_keys_.contains(key)) {
      log_.note(line.number, "skipped the last line, which is cut off");
      return true;
    }
    if (!row.metrics.empty()) closing_keys_.emplace(key.substr(0, kMaxLogKeyBytes));
    if (queue_depth_ && row.metrics.contains("timing_s/step")) log_.add_metric(row, "console/mq_len", *queue_depth_);
    log_.add_row(std::move(row));
    return true;
  }

 private:
  std::set<std::string, std::less<>> closing_keys_;
  std::optional<double> queue_depth_;
};

logging::Logger verl_logger(const Scenario& /*scenario*/, const Plan& plan) {
  using enum logging::Quantity;
  logging::Logger logger{
      .rules = {{"response_length/mean", taken_length},
                {"response_length/max", taken_longest},
                {"response_length/clip_ratio", taken_clipped},
                {"fully_async/processing_time/avg", taken_rollout_s},
                {"fully_async/processing_time/max", taken_slowest_s},
                {"timing_s/generate_async", taken_slowest_s},
                {"dynamic_resource/mq_size", end_depth, 1 / static_cast<double>(plan.model.workload.group_size)},
                {"training/off_policy/trajectory_staleness_worst/mean", taken_staleness}}};
  const auto timers = [&](std::initializer_list<const char*> names, logging::Quantity quantity) {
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

}  // namespace

Dialect verl_dialect() {
  return {.frameworks = {"verl", "verl-one-step-off", "verl-fully-async"},
          .recognises = is_verl_step,
          .read = read_verl,
          .logger = verl_logger,
          .console = {make_syntax<VerlConfigSyntax>, make_syntax<VerlSyntax>},
          .signature_options = kVerlOptions,
          .model_options = {"actor_rollout_ref.model.path"}};
}

}  // namespace grposim::reading
