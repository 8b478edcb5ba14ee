// NeMo-RL. Its step timer covers validation and saving.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "dialects/counts.hpp"
#include "dialects/dialect.hpp"
#include "dialects/identities.hpp"
#include "formats/printed_dict.hpp"
#include "formats/text.hpp"

namespace grposim::reading {
namespace {

constexpr std::array<std::string_view, 2> kNemoRlOptions = {"grpo.num_prompts_per_step",
                                                            "grpo.num_generations_per_prompt"};
constexpr std::string_view kNemoStepTime = "timing/train/total_step_time";
const std::string kNemoTimers = "timing/train/";
/// Generation, with the switches between it and training.
constexpr const char* kNemoWait = "derived/generation_and_switches";
constexpr const char* kNemoTiedShare = "derived/filtered_fraction";

bool is_nemo_rl_step(const Metrics& metrics) { return metrics.contains(kNemoStepTime); }

std::optional<double> nemo_rl_completion_tokens(const Metrics& metrics) {
  // The console of an async run has only the second, which also counts the environment's few tokens.
  return first_metric(metrics, {"mean_gen_tokens_per_sample", "mean_total_tokens_per_sample"});
}

std::optional<double> nemo_timer_s(const RecordedStep& step, const std::string& name) {
  return metric(step.metrics, kNemoTimers + name);
}

/// Colocated engines wake, and the trainer's state comes and goes, in timers of their own beside the sync.
void derive_nemo_wait(RecordedStep& step) {
  const auto generation_s = nemo_timer_s(step, "generation");
  if (!generation_s) return;
  const double prepare_s = nemo_timer_s(step, "prepare_for_generation/total").value_or(0);
  const double sync_s = nemo_timer_s(step, "prepare_for_generation/transfer_and_update_weights").value_or(0);
  step.metrics[kNemoWait] = *generation_s + prepare_s - sync_s + nemo_timer_s(step, "training_prep").value_or(0) +
                            nemo_timer_s(step, "logprob_inference_prep").value_or(0);
}

void infer_nemo_mode(Recording& recording) {
  if (!logs_metric(recording, kNemoTimers + "exposed_generation")) return;
  infer_text(recording, "grpo.async_grpo.enabled", "true", "the wait for the buffer is timed");
  infer_text(recording, "policy.generation.colocated.enabled", "false", "async GRPO needs servers of its own");
  double oldest_steps = 0;
  for (const RecordedStep& step : recording.steps)
    oldest_steps = std::max(oldest_steps, metric(step.metrics, "avg_trajectory_age").value_or(0));
  if (const auto age = nearest_count(std::ceil(oldest_steps), 0))
    infer_option(recording, "grpo.async_grpo.max_trajectory_age_steps", *age, "the oldest batch");
}

/// The configuration is logged with its references worked out. These must go on following the context in a what-if.
void forget_nemo_derived_options(Recording& recording) {
  const auto context = count_option(recording, "policy.max_total_sequence_length");
  if (!context) return;
  const std::int64_t pass_tokens = *context * count_option(recording, "policy.train_micro_batch_size").value_or(0);
  for (const auto& [key, derived] : {std::pair{"policy.generation.max_new_tokens", *context},
                                     {"policy.generation.vllm_cfg.max_model_len", *context},
                                     {"policy.sequence_packing.train_mb_tokens", pass_tokens},
                                     {"policy.dynamic_batching.train_mb_tokens", pass_tokens}}) {
    if (count_option(recording, key) == derived) recording.config.erase(key);
  }
}

void infer_nemo_filter(Recording& recording) {
  constexpr const char* kBlocks = "dynamic_sampling_num_gen_batches";
  if (!logs_metric(recording, kBlocks)) return;
  const auto groups = static_cast<double>(count_option(recording, "grpo.num_prompts_per_step").value_or(0));
  const auto stated = recording.config.find("grpo.batch_multiplier");
  const double multiplier = stated != recording.config.end() ? logged_number(stated->second.text).value_or(1) : 1;
  infer_text(recording, "grpo.use_dynamic_sampling", "true", "its rounds are logged");
  if (groups * multiplier >= 1)
    derive_tied_share(recording, kBlocks, std::floor(groups * multiplier), groups, kNemoTiedShare);
}

/// Under dynamic sampling the printed batch is a round's. The console's labels follow the names that trackers get.
void solve_nemo_counts(Recording& recording) {
  const bool resamples = logs_prefix(recording, "dynamic_sampling_") || is_on(recording, "grpo.use_dynamic_sampling");
  solve_identities(
      {resamples ? "{groups} = grpo.num_prompts_per_step" : "{samples} = console/batch_size",
       "{samples} = performance/samples_per_sec * timing/train/total_step_time",
       "{samples} = e2e_(samples/sec) * timing/train/total_step_time",
       "{samples} = grpo.num_prompts_per_step * grpo.num_generations_per_prompt", "{tokens} = total_num_tokens",
       "performance/tokens_per_sec = performance/tokens_per_sec_per_gpu * {gpus}",
       "e2e_(tokens/sec) = e2e_(tokens/sec/gpu) * {gpus}",
       "global_valid_toks = timing/train/valid_tokens_per_sec_per_gpu * timing/train/total_step_time * {gpus}",
       ("performance/training_worker_group_tokens_per_sec = performance/training_worker_group_tokens_per_sec_per_gpu * "
        "{training_gpus}"),
       "training_worker_group_(tokens/sec) = training_worker_group_(tokens/sec/gpu) * {training_gpus}",
       "performance/generation_tokens_per_sec = performance/generation_tokens_per_sec_per_gpu * {generation_gpus}",
       "generation_worker_group_(tokens/sec) = generation_worker_group_(tokens/sec/gpu) * {generation_gpus}"},
      recording);
}

void read_nemo_rl(RawLog& log, Recording& recording) {
  const bool one_process = assemble_steps(log, {is_nemo_rl_step, nemo_rl_completion_tokens}, recording);
  for (RecordedStep& step : recording.steps) {
    step.eval_s = metric(step.metrics, "timing/validation/total_validation_time");
    step.save_s = metric(step.metrics, "timing/train/checkpointing");
    step.seconds = step.metrics.find(kNemoStepTime)->second - step.eval_s.value_or(0);
    step.mean_prompt_tokens = metric(step.metrics, "mean_prompt_length");
    derive_nemo_wait(step);
  }
  solve_nemo_counts(recording);
  infer_nemo_mode(recording);
  infer_nemo_filter(recording);
  infer_length_cap(recording, "policy.generation.max_new_tokens", "max_gen_tokens_per_sample", "truncation_rate");
  forget_nemo_derived_options(recording);
  if (!recording.mean_completion_tokens)
    recording.left_out.emplace_back(
        "The lengths, without which it cannot be replayed: add the lines under \"Performance Metrics\".");
  if (one_process) recording.wall_time_s = summed_wall_time_s(recording);
}

logging::Logger nemo_rl_logger(const Scenario& /*scenario*/, const Plan& plan) {
  using enum logging::Quantity;
  const bool is_async = plan.model.policies.queue.order == Queueing::Order::own_batch;
  logging::Logger logger{
      .rules = {{kNemoTimers + "policy_training", train_s},
                {kNemoTimers + "policy_and_reference_logprobs", extra_forward_s},
                {"max_gen_tokens_per_sample", taken_longest},
                {"truncation_rate", taken_clipped}},
      .rewards_hold_slots = true,
      .times_saves_in_step = true,
      .stated_costs = {{Cost::tool_calls, "avg_turns_per_sample", "max_turns_per_sample", 1},
                       {Cost::zero_variance_fraction, kNemoTiedShare},
                       {Cost::accepted_tokens, "vllm/spec_acceptance_length"}},
      .timer_prefixes = {kNemoTimers},
      .other_timers = {"total_step_time", "checkpointing", "valid_tokens_per_sec_per_gpu", "data_processing",
                       "reward_calculation", "advantage_calculation", "logprob_inference_prep", "training_prep"}};
  std::vector<logging::MetricRule>& rules = logger.rules;
  if (is_async) {
    rules.insert(rules.end(), {{kNemoTimers + "exposed_generation", wait_s},
                               {kNemoTimers + "weight_sync", sync_s},
                               {"avg_trajectory_age", taken_staleness}});
  } else if (plan.deployment.colocated) {
    rules.insert(rules.end(), {{kNemoWait, wait_s},
                               {kNemoTimers + "generation", generate_s},
                               {kNemoTimers + "prepare_for_generation/transfer_and_update_weights", sync_s}});
  } else {
    rules.insert(rules.end(),
                 {{kNemoTimers + "generation", wait_s}, {kNemoTimers + "prepare_for_generation/total", sync_s}});
  }
  return logger;
}

class NemoRlConfigSyntax : public PrintedDictSyntax {
 public:
  using PrintedDictSyntax::PrintedDictSyntax;

 private:
  bool opens_dict(std::string_view text) override {
    return std::exchange(announced_, text.starts_with("Final config:")) &&
           (text.starts_with("{'") || text.starts_with("MasterConfig("));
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
        epochs_ = count_after(text, "/").value_or(1);
      }
      const auto step = whole_number(number_after(text, "= Step "));
      if (!step) return false;
      finish();
      last_step_ = earlier_steps_ + *step;
      if (const auto steps = number_after(text, "/")) plan_steps(*steps);
      row_ = Row{.step = last_step_, .line = line.number};
      return true;
    }
    if (const auto samples = count_after(text, "Generating responses for batch of size "); samples && row_.step)
      log_.add_metric(row_, "console/batch_size", static_cast<double>(*samples));
    // Other programs print lists too, so a paste's own bullets count only from a label that opens one of these blocks.
    const bool is_printed = text.starts_with("• ") || (row_.step && contains(text, "• "));
    if (is_printed) text = text_after(text, "• ").value_or("");
    if (text.empty() || (!is_printed && !consume_bullet(text))) return false;
    const std::string label = lower_case(take_until(text, ": "));
    const bool opens_block = label == "loss" || label == "total step time" || label == "total validation time";
    if (!is_printed && !opens_block && (row_.metrics.empty() || row_.metrics.size() > kMostPastedLines)) return false;
    const std::string_view value = take_until(text, " ");
    // Without banners, a step starts with its validation, its loss or its timers.
    if (!row_.step && is_nemo_rl_step(row_.metrics) && opens_block) finish();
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
  static constexpr std::size_t kMostPastedLines = 64;

  static std::string snake_case(std::string label) {
    std::ranges::replace(label, ' ', '_');
    return label;
  }

  /// A banner's total is that of an epoch, or `max_num_steps` if that is less. Of several epochs it gives only a bound.
  void plan_steps(double banner_total) {
    if (epoch_ == 0 || (epochs_ > 1 && !log_.options.contains("grpo.max_num_steps"))) return;
    log_.planned_steps =
        whole_number(static_cast<double>(earlier_steps_) + banner_total * static_cast<double>(epochs_ - epoch_ + 1));
  }

  void add_seconds(std::string_view key, std::string_view value) {
    if (value.ends_with('s')) log_.add_metric(row_, key, value.substr(0, value.size() - 1));
  }

  Row row_;
  std::int64_t last_step_ = 0;
  std::int64_t earlier_steps_ = 0;
  std::int64_t epoch_ = 0;
  std::int64_t epochs_ = 1;
};

}  // namespace

Dialect nemo_rl_dialect() {
  return {.frameworks = {"nemo-rl"},
          .recognises = is_nemo_rl_step,
          .read = read_nemo_rl,
          .logger = nemo_rl_logger,
          .vocabulary = {.console = {make_syntax<NemoRlConfigSyntax>, make_syntax<NemoRlSyntax>}},
          .signature_options = kNemoRlOptions,
          .model_options = {"policy.model_name"}};
}

}  // namespace grposim::reading
