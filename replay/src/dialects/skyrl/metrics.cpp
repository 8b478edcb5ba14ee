// SkyRL. Its step timer leaves evaluation out, and saves too when it is fully async.

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <numeric>
#include <utility>

#include "dialects/counts.hpp"
#include "dialects/dialect.hpp"
#include "dialects/identities.hpp"
#include "formats/text.hpp"
#include "grposim/replay/log_limits.hpp"
#include "grposim/scenarios/yaml_entries.hpp"

namespace grposim::reading {
namespace skyrl {
namespace {

constexpr const char* kAsync = "trainer.fully_async.enabled";
constexpr const char* kBatch = "trainer.train_batch_size";
constexpr const char* kMiniBatch = "trainer.policy_mini_batch_size";
constexpr const char* kGroupSize = "generator.n_samples_per_prompt";
constexpr const char* kEpochSteps = "num_steps_per_epoch";
constexpr std::array<std::string_view, 2> kOptions = {kGroupSize, kMiniBatch};
constexpr const char* kLength = "generate/avg_num_tokens";
constexpr const char* kExtraPasses = "timing/fwd_logprobs_values_reward";
constexpr const char* kCriticUpdate = "timing/critic_train";
constexpr const char* kBufferWait = "timing/wait_for_generation_buffer";
/// Worked out here.
constexpr const char* kTurns = "derived/turns";
constexpr const char* kFilteredShare = "derived/filtered_fraction";

bool is_step(const Metrics& metrics) {
  return first_metric(metrics, {kLength, kExtraPasses, kBufferWait, "timing/train_critic_and_policy"}).has_value();
}

std::optional<double> completion_tokens(const Metrics& metrics) { return metric(metrics, kLength); }

/// The group size is in the name of a metric.
void infer_group_size(Recording& recording) {
  for (const auto& [key, value] : recording.steps.front().metrics) {
    const std::optional<std::int64_t> size = count_after(key, "reward/avg_pass_at_");
    if (size > 0 && size <= 1'000'000) infer_option(recording, kGroupSize, *size, key);
  }
}

void infer_batch(Recording& recording, bool is_async) {
  const std::optional<std::int64_t> group_size = count_option(recording, kGroupSize);
  if (!group_size || recording.config.contains(kBatch)) return;
  std::optional<std::int64_t> samples = nearest_count(mean_metric(recording, "generate/batch_num_seq").value_or(0), 0);
  if (!samples) {
    std::vector<LoggedMean> means = float32_means(recording.steps, kLength);
    for (LoggedMean& mean : means) mean.error = 5e-5;  // The console keeps four decimals.
    samples = least_batch(means, *group_size);
  }
  if (!samples || *samples % *group_size != 0) return;
  const std::int64_t groups = *samples / *group_size;
  infer_option(recording, kBatch, groups, "the samples of a step over the group size");
  guess_text(recording, kMiniBatch, std::to_string(is_async ? groups : std::gcd<std::int64_t>(groups, 256)),
             "one that divides the batch");
}

void infer_trainer(Recording& recording, bool is_async) {
  // A forward pass takes about a third as long as the update.
  constexpr double kNoPassShare = 0.03;
  const char* evidence = "the names of the timers";
  if (logs_prefix(recording, "timing/")) {
    const auto stated = recording.config.find(kAsync);
    if (stated != recording.config.end() && (stated->second.text == "true") != is_async) recording.config.erase(stated);
  }
  // A configuration that is whole and has no such switch is from a release that aborted requests at a sync.
  if (is_async && recording.config.size() >= kWholeConfiguration && !recording.config.contains(kAsync))
    infer_text(recording, "trainer.fully_async.clear_kv_cache_on_weight_sync", "true", "the release");
  infer_text(recording, kAsync, is_async ? "true" : "false", evidence);
  if (is_async) infer_text(recording, "trainer.placement.colocate_all", "false", evidence);
  const auto extra_s = mean_metric(recording, kExtraPasses);
  const bool has_no_pass =
      extra_s && *extra_s < kNoPassShare * mean_metric(recording, "timing/policy_train").value_or(0);
  if (has_no_pass) infer_text(recording, "trainer.algorithm.use_kl_loss", "false", "no extra pass is timed");
  if (is_async || has_no_pass)
    guess_text(recording, "trainer.algorithm.policy_loss_type", "rollout_is", "it needs no old log-probabilities");
  if (logs_metric(recording, kCriticUpdate))
    infer_text(recording, "trainer.critic.model.path", "${trainer.policy.model.path}", "a critic's update is timed");
  if (logs_metric(recording, "async/num_groups_dropped"))
    infer_text(recording, "trainer.fully_async.sample_full_batch", "true", "dropped groups are logged");
}

/// The defaults have both, so a log that times neither in that many steps had other intervals.
void infer_intervals(Recording& recording) {
  if (!logs_metric(recording, "timing/step")) return;
  const auto infer = [&](const char* key, auto pause_s, std::size_t usual_steps) {
    const bool has_one =
        std::ranges::any_of(recording.steps, [&](const auto& step) { return (step.*pause_s).has_value(); });
    if (has_one || recording.steps.size() >= usual_steps) guess_text(recording, key, "-1", "the steps that time one");
  };
  infer("trainer.eval_interval", &RecordedStep::eval_s, 5);
  infer("trainer.ckpt_interval", &RecordedStep::save_s, 10);
  for (const RecordedStep& step : recording.steps) {
    if (metric(recording.steps.front().metrics, "trainer/epoch") == 0.0 &&
        metric(step.metrics, "trainer/epoch") == 1.0 && step.number > 1 &&
        !recording.config.contains("trainer.fully_async.sample_full_batch"))
      infer_option(recording, kEpochSteps, step.number - 1, "trainer/epoch");
  }
}

void time_step(RecordedStep& step, bool is_async) {
  // The first step's timer also has the evaluation before training.
  if (step.number > 1) step.eval_s = metric(step.metrics, "timing/eval");
  for (const char* key : {"timing/save_checkpoints", "timing/save_hf_model"}) {
    if (const auto seconds = metric(step.metrics, key)) step.save_s = step.save_s.value_or(0) + *seconds;
  }
  if (const auto seconds = metric(step.metrics, "timing/step")) {
    step.seconds = *seconds + (is_async ? step.save_s.value_or(0) : 0);
    step.seconds_error = 0;
  }
}

void read(RawLog& log, Recording& recording) {
  const bool one_process = assemble_steps(log, {is_step, completion_tokens}, recording);
  const bool is_async = logs_metric(recording, kBufferWait) || logs_prefix(recording, "async/");
  infer_trainer(recording, is_async);
  infer_group_size(recording);
  infer_batch(recording, is_async);
  const auto groups = static_cast<double>(count_option(recording, kBatch).value_or(0));
  solve_identities(
      {"{samples} = generate/batch_num_seq", "{samples} = trainer.train_batch_size * generator.n_samples_per_prompt"},
      recording);
  for (RecordedStep& step : recording.steps) {
    time_step(step, is_async);
    const auto said_tokens = metric(step.metrics, "generate/avg_assistant_tokens");
    if (const auto turn_tokens = metric(step.metrics, "generate/tokens_per_turn_mean");
        said_tokens && turn_tokens >= 1.0)
      step.metrics[kTurns] = std::round(*said_tokens / *turn_tokens * 100) / 100;
    if (const auto dropped = metric(step.metrics, "async/num_groups_dropped"); dropped >= 0.0 && groups > 0)
      step.metrics[kFilteredShare] = *dropped / (*dropped + groups);
  }
  if (one_process) recording.wall_time_s = summed_wall_time_s(recording);
  infer_intervals(recording);
  if (!logs_metric(recording, kLength)) {
    recording.left_out.emplace_back(
        "Every metric but the timers: pass the run's W&B or TensorBoard files, or set trainer.logger=console.");
  }
  if (!recording.config.contains("generator.sampling_params.max_generate_length")) {
    recording.left_out.emplace_back(
        "The configuration: SkyRL prints it at the top of its console output. Pass that, or the script with --config.");
  }
}

/// What follows loguru's `date | LEVEL | module:function:line - `.
std::optional<std::string_view> message_of(std::string_view text) {
  const auto source = text_after(text, "| INFO ");
  return source ? text_after(*source, " -") : std::nullopt;
}

/// The configuration as YAML, in one message of many lines.
class ConfigSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    if (!yaml_.empty() && line.actor == actor_) {
      const std::string_view text = line.text;
      const bool is_key = !text.empty() && std::islower(static_cast<unsigned char>(text.front())) != 0 &&
                          text.find(':') < text.find(' ');
      if ((text.empty() || text.starts_with(' ') || is_key) && yaml_.size() < kMaxLogLineBytes) {
        yaml_.append("\n").append(text);
        return true;
      }
      finish();
    }
    if (!contains(line.text, "| INFO ") || trimmed(message_of(line.text).value_or("")) != "data:") return false;
    yaml_ = "data:";
    actor_ = line.actor;
    first_line_ = line.number;
    return true;
  }

  void finish() override {
    if (yaml_.empty()) return;
    try {
      for (const YamlEntry& entry : parse_yaml_entries(std::exchange(yaml_, {}), log_.name)) {
        if (!entry.is_list && !contains(entry.text, "${")) log_.add_option(entry.key, entry.text, first_line_);
      }
    } catch (const InputError&) {
      log_.note(first_line_, "the printed configuration is mixed with other output; pass it with --config");
    }
  }

 private:
  std::string yaml_;
  std::string actor_;
  std::size_t first_line_ = 0;
};

/// `Step 3: `, then a dict with one metric to a line. Without that logger there are only the timers' own messages.
class StepSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    if (row_.step && line.actor == actor_ && read_dict_line(trimmed(line.text))) return true;
    if (std::string_view text = trimmed(line.text); consume(text, "Training Batches Processed:")) {
      if (const std::optional<Progress> bar = take_bar(text)) log_.planned_steps = bar->total;
    }
    std::string_view message = trimmed(message_of(line.text).value_or(""));
    if (consume(message, "Finished: '")) return read_timer(message, line.number);
    if (const auto steps = count_after(message, "Number of steps per epoch:"))
      log_.add_option(kEpochSteps, std::to_string(*steps), line.number);
    const auto step = consume(message, "Step ") ? take_count(message) : std::nullopt;
    if (!step || message != ":") return false;
    close_row();
    row_ = Row{.step = whole_number(*step), .clock_s = line_timestamp(line.text), .line = line.number};
    actor_ = line.actor;
    return true;
  }

  void finish() override {
    close_row();
    if (!log_.rows.empty()) return;
    for (Row& row : timed_steps_) log_.add_row(std::move(row));
  }

 private:
  bool read_dict_line(std::string_view text) {
    if (!text.starts_with(dict_.empty() ? '{' : '\'') || dict_.size() > kMaxLogLineBytes) return false;
    dict_ += text;
    if (text.ends_with('}')) close_row();
    return true;
  }

  void close_row() {
    Row row = std::exchange(row_, {});
    if (row.step && read_dict(std::exchange(dict_, {}), row)) log_.add_row(std::move(row));
  }

  bool read_timer(std::string_view message, std::size_t line) {
    const std::string name(take_until(message, "'"));
    const std::optional<double> seconds = number_after(message, "time cost:");
    if (!seconds || !log_.rows.empty() || timed_steps_.size() >= kMaxLogRows) return false;
    const bool is_pause = name == "eval" || name.starts_with("save_");
    const bool follows_step = is_pause && !is_step(timers_.metrics) && !timed_steps_.empty();
    if (name == "generate" && !timers_.metrics.contains("timing/generate")) timers_ = {};  // Those of the start-up.
    Row& row = follows_step ? timed_steps_.back() : timers_;
    row.line = line;
    log_.add_metric(row, "timing/" + name, *seconds + metric(row.metrics, "timing/" + name).value_or(0));
    if (name == "step") timed_steps_.push_back(std::exchange(timers_, {}));
    return true;
  }

  Row row_;
  std::string dict_;
  std::string actor_;
  Row timers_;
  std::vector<Row> timed_steps_;
};

logging::Logger logger(const Scenario& /*scenario*/, const Plan& plan) {
  using enum logging::Quantity;
  logging::Logger table{
      .rules = {{kLength, taken_length},
                {"generate/max_num_tokens", taken_longest},
                {"generate/batch_padded_seq_len", taken_longest_with_prompt},
                {"generate/trajectory_completion_time_mean", taken_rollout_s},
                {"generate/trajectory_completion_time_max", taken_slowest_s},
                {"async/staleness_mean", taken_staleness},
                {"timing/generate", wait_s},
                {kBufferWait, wait_s},
                {"timing/policy_train", train_s},
                {"timing/sync_weights", sync_s}},
      .rewards_hold_slots = true,
      .length_has_results = true,
      .times_saves_in_step = true,
      .stated_costs = {{Cost::tool_calls, kTurns, "", 1}, {Cost::zero_variance_fraction, kFilteredShare}},
      .timer_prefixes = {"timing/"},
      .other_timers = {"step", "eval", "save_checkpoints", "save_hf_model", "run_training", "train_critic_and_policy",
                       "fwd_logprobs_values_reward", "convert_to_training_input", "postprocess_generator_output",
                       "compute_advantages_and_returns", "apply_reward_kl_penalty", "cleanup_old_checkpoints"}};
  if (!plan.deployment.extra_passes.empty()) table.rules.push_back({kExtraPasses, extra_forward_s});
  if (plan.deployment.makes(ExtraPass::Kind::critic_update))
    table.rules.push_back(logging::pass_timer(kCriticUpdate, ExtraPass::Kind::critic_update));
  return table;
}

}  // namespace
}  // namespace skyrl

Dialect skyrl_dialect() {
  return {.frameworks = {"skyrl"},
          .recognises = skyrl::is_step,
          .read = skyrl::read,
          .logger = skyrl::logger,
          .vocabulary = {.console = {make_syntax<skyrl::ConfigSyntax>, make_syntax<skyrl::StepSyntax>},
                         .step_keys = {{"trainer/global_step", StepKey::Rank::last_resort}}},
          .signature_options = skyrl::kOptions,
          .model_options = {"trainer.policy.model.path"}};
}

}  // namespace grposim::reading
