// slime and its forks. A step is one rollout, which may feed several updates.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "dialects/dialect.hpp"
#include "dialects/identities.hpp"
#include "formats/text.hpp"
#include "grposim/scenarios/statistics.hpp"

namespace grposim::reading {
namespace {

constexpr std::array<std::string_view, 2> kSlimeOptions = {"rollout_batch_size", "n_samples_per_prompt"};
constexpr const char* kRolloutTime = "perf/rollout_time";
constexpr const char* kSyncTime = "perf/update_weights_time";
constexpr const char* kSaveTime = "perf/save_model_time";
/// `perf/train_wait_time` without the sync, the save and the evaluation that it holds.
constexpr const char* kWait = "derived/wait_time";
/// Where no rollout is timed: the wait without the trainer's sleeping and waking.
constexpr const char* kGenerate = "derived/generate_time";
/// The critic has no timers. It works while the policy's trainer waits, so they are taken out of that wait.
constexpr const char* kCriticValues = "derived/critic_values_time";
constexpr const char* kCriticUpdate = "derived/critic_train_time";
constexpr const char* kEqualRewards = "derived/equal_reward_share";
/// Of a rollout's time. The two timers run in different processes, and agree far better than this.
constexpr double kLeastOverlap = 0.01;

/// The trainer's row. The rollout side logs a step earlier, and when it runs ahead, before the previous one is trained.
bool is_slime_step(const Metrics& metrics) {
  return metrics.contains("perf/train_wait_time") || metrics.contains("perf/step_time");
}

bool is_slime_row(const Metrics& metrics) { return is_slime_step(metrics) || metrics.contains(kRolloutTime); }

std::optional<double> slime_completion_tokens(const Metrics& metrics) {
  return first_metric(metrics, {"rollout/response_len/mean", "rollout/response_lengths"});
}

double figure_of(const RecordedStep& step, std::string_view key) { return metric(step.metrics, key).value_or(0); }

void infer_slime_sizes(Recording& recording, double updates) {
  solve_identities(
      {"{samples} * rollout/total_lengths = perf/actor_train_tok_per_s * perf/actor_train_time",
       "{samples} = rollout_batch_size * n_samples_per_prompt",
       "{samples} * {completion_tokens} = perf/tokens_per_gpu_per_sec * perf/rollout_time * {generation_gpus}"},
      recording);
  if (const std::optional<std::int64_t> samples = nearest_count(recording.steps.back().samples.value_or(0), 0)) {
    const auto groups = count_option(recording, "rollout_batch_size");
    const std::int64_t size =
        count_option(recording, "n_samples_per_prompt")
            .value_or(groups ? std::max<std::int64_t>(1, *samples / *groups) : std::gcd<std::int64_t>(*samples, 8));
    guess_text(recording, "n_samples_per_prompt", std::to_string(size), "a usual size that divides the step's samples");
    guess_text(recording, "rollout_batch_size", std::to_string(std::max<std::int64_t>(1, *samples / size)),
               "the step's samples, by the trained tokens");
  }
  if (count_option(recording, "global_batch_size") || count_option(recording, "num_steps_per_rollout")) return;
  const auto per_step = nearest_count(updates / static_cast<double>(recording.steps.size()), 0.2);
  recording.config["num_steps_per_rollout"] = {std::to_string(per_step.value_or(1)),
                                               per_step ? "the rows of updates" : "the usual number", true, !per_step};
}

/// A pass is made exactly where it is timed, whatever rule a release or a fork has for it.
void infer_slime_passes(Recording& recording) {
  if (!logs_metric(recording, "perf/actor_train_time")) return;
  if (logs_metric(recording, "perf/ref_log_probs_time") && !recording.config.contains("kl_coef"))
    infer_text(recording, "use_kl_loss", "true", "the reference's pass is timed");
  const auto update_samples = static_cast<double>(count_option(recording, "global_batch_size").value_or(0));
  const bool has_one_update =
      count_option(recording, "num_steps_per_rollout") == 1 || recording.steps.back().samples == update_samples;
  if (!logs_metric(recording, "perf/log_probs_time")) {
    if (!has_one_update) infer_text(recording, "use_rollout_logprobs", "true", "no such pass is timed");
  } else if (has_one_update) {
    infer_text(recording, "skip_actor_forward_only", "false", "the pass is timed");
  }
}

bool states_fully_async(const Recording& recording) {
  const auto function = recording.config.find("rollout_function_path");
  return (function != recording.config.end() && contains(function->second.text, "fully_async")) ||
         is_on(recording, "fully_async");
}

/// No option names the script. A trainer that waits less than a rollout takes has been working meanwhile.
void infer_slime_mode(Recording& recording) {
  if (logs_prefix(recording, "rollout/fully_async/"))
    infer_text(recording, "fully_async", "true", "miles logs its buffer");
  std::vector<double> overlaps;
  for (const RecordedStep& step : recording.steps) {
    if (step.metrics.contains(kWait) && step.metrics.contains(kRolloutTime) && step.number > 1)
      overlaps.push_back((figure_of(step, kRolloutTime) - figure_of(step, kWait)) / figure_of(step, kRolloutTime));
  }
  std::erase_if(overlaps, [](double share) { return !std::isfinite(share); });
  if (states_fully_async(recording) || (!overlaps.empty() && median_of(overlaps) > kLeastOverlap)) {
    recording.framework = "slime-async";
  } else if (logs_metric(recording, "perf/wake_up_time")) {
    infer_text(recording, "colocate", "true", "the trainer sleeps while the engines generate");
  } else if (overlaps.empty() && recording.framework == "slime") {
    recording.left_out.emplace_back(
        "Whether train.py ran, as is assumed: for train_async.py, pass --framework slime-async.");
  }
}

/// A row's wait holds the save and the evaluation that followed the step before it. No timer covers the evaluation, so
/// it is what that wait has over the usual one.
void book_slime_pauses(Recording& recording) {
  const auto interval = count_option(recording, "eval_interval");
  const auto evaluates = [&](const RecordedStep& step) {
    // The one that is logged with the first step came before it.
    return interval ? step.number % *interval == 0 : step.number > 1 && has_prefix(step.metrics, "eval_");
  };
  const bool overlaps = recording.framework == "slime-async";
  const auto untimed_s = [&](const RecordedStep& step) {
    return figure_of(step, kWait) - (overlaps ? 0 : figure_of(step, kRolloutTime));
  };
  std::vector<RecordedStep>& steps = recording.steps;
  std::vector<double> usual_s;
  for (std::size_t i = 1; i < steps.size(); ++i) {
    if (!evaluates(steps[i - 1])) usual_s.push_back(untimed_s(steps[i]));
  }
  const double base_s = usual_s.empty() ? HUGE_VAL : median_of(usual_s);
  for (std::size_t i = 1; i < steps.size(); ++i) {
    RecordedStep& before = steps[i - 1];
    RecordedStep& step = steps[i];
    if (!step.metrics.contains(kWait) || !step.seconds || !before.seconds || step.number != before.number + 1) continue;
    before.save_s = metric(step.metrics, kSaveTime);
    if (evaluates(before) && !usual_s.empty()) before.eval_s = std::max(0.0, untimed_s(step) - base_s);
    *before.seconds += before.save_s.value_or(0);
    *step.seconds -= before.save_s.value_or(0) + before.eval_s.value_or(0);
    step.metrics.find(kWait)->second -= before.eval_s.value_or(0);
  }
}

/// The critic has the policy's shape, so it takes as long as the policy's own passes, as far as the wait has room.
void book_slime_critic(Recording& recording) {
  constexpr double kForwardShareOfUpdate = 0.3;
  constexpr double kLeastShare = 0.001;  // A timer of 0 would be taken for a pass that was not timed.
  if (logs_metric(recording, "rollout/values"))
    infer_text(recording, "advantage_estimator", "ppo", "a critic's values are logged");
  const auto estimator = recording.config.find("advantage_estimator");
  if (estimator == recording.config.end() || estimator->second.text != "ppo") return;
  for (RecordedStep& step : recording.steps) {
    const double update_s = figure_of(step, "perf/actor_train_time");
    if (update_s <= 0 || !step.metrics.contains(kWait)) continue;
    const double values_s = metric(step.metrics, "perf/log_probs_time").value_or(kForwardShareOfUpdate * update_s);
    const double room_s = figure_of(step, kWait) -
                          (recording.framework == "slime" ? figure_of(step, kRolloutTime) : 0) -
                          figure_of(step, "perf/sleep_time") - figure_of(step, "perf/wake_up_time");
    const double share = std::clamp(room_s / (values_s + update_s), kLeastShare, 1.0);
    step.metrics[kCriticValues] = share * values_s;
    step.metrics[kCriticUpdate] = share * update_s;
    step.metrics[kWait] = std::max(0.0, figure_of(step, kWait) - share * (values_s + update_s));
  }
}

/// The share of the finished groups whose rewards were all equal, whether or not a filter dropped them.
void derive_equal_rewards(RecordedStep& step, double groups) {
  double kept = 0;
  double dropped = 0;
  for (const auto& [key, value] : step.metrics) {
    if (key.starts_with("rollout/zero_std/count_")) kept += value;
    if (key.starts_with("rollout/dynamic_filter/drop_")) dropped += value;
  }
  step.metrics[kEqualRewards] = std::min(1.0, (kept + dropped) / (groups + dropped));
}

/// The arguments are logged with their defaults worked out. These must go on following the others in a what-if.
void forget_slime_derived_options(Recording& recording) {
  const auto count = [&](const char* key) { return count_option(recording, key).value_or(0); };
  if (count("over_sampling_batch_size") == count("rollout_batch_size"))
    recording.config.erase("over_sampling_batch_size");
  if (count("num_steps_per_rollout") > 0) recording.config.erase("global_batch_size");
  if (count("log_probs_max_tokens_per_gpu") == count("max_tokens_per_gpu"))
    recording.config.erase("log_probs_max_tokens_per_gpu");
  if (is_on(recording, "colocate") &&
      count("rollout_num_gpus") == count("actor_num_nodes") * count("actor_num_gpus_per_node"))
    recording.config.erase("rollout_num_gpus");
}

void read_slime(RawLog& log, Recording& recording) {
  const bool has_trainer = std::ranges::any_of(log.rows, is_slime_step, &Row::metrics);
  const auto updates =
      std::ranges::count_if(log.rows, [](const Row& row) { return row.metrics.contains("grad_norm"); });
  const bool one_process =
      assemble_steps(log, {has_trainer ? is_slime_step : is_slime_row, slime_completion_tokens}, recording);
  if (!has_trainer) {
    recording.left_out.push_back(
        fmt::format("The trainer's times: these are the rollout side's lines, at {:.0f} s a rollout. Add the lines "
                    "with perf/step_time.",
                    mean_metric(recording, kRolloutTime).value_or(0)));
  }
  const auto groups = count_option(recording, "rollout_batch_size");
  const bool counts_ties = logs_prefix(recording, "rollout/zero_std/") || logs_prefix(recording, "rollout/dynamic_f");
  for (RecordedStep& step : recording.steps) {
    step.number = step.step + 1;
    const auto wait_s = metric(step.metrics, "perf/train_wait_time");
    const auto train_s = metric(step.metrics, "perf/train_time");
    if (wait_s && train_s) step.seconds = *wait_s + *train_s;
    if (const auto total_s = metric(step.metrics, "perf/step_time")) step.seconds = total_s;
    if (wait_s) step.metrics[kWait] = *wait_s - figure_of(step, kSyncTime) - figure_of(step, kSaveTime);
    const auto sequence_tokens = metric(step.metrics, "rollout/total_lengths");
    const auto response_tokens = metric(step.metrics, "rollout/response_lengths");
    if (sequence_tokens && response_tokens) step.mean_prompt_tokens = *sequence_tokens - *response_tokens;
    if (groups && counts_ties) derive_equal_rewards(step, static_cast<double>(*groups));
  }
  infer_slime_mode(recording);
  infer_slime_sizes(recording, static_cast<double>(updates));
  infer_slime_passes(recording);
  forget_slime_derived_options(recording);
  book_slime_pauses(recording);
  book_slime_critic(recording);
  // With no GPUs to hand over, what a synchronous wait has over its rollout is the trainer's own work.
  if (recording.framework == "slime" && !is_on(recording, "colocate")) {
    for (RecordedStep& step : recording.steps) {
      if (const auto rollout_s = metric(step.metrics, kRolloutTime)) step.metrics[kWait] = *rollout_s;
    }
  }
  if (!logs_metric(recording, kRolloutTime) && logs_metric(recording, "perf/wake_up_time")) {
    for (RecordedStep& step : recording.steps) {
      step.metrics[kGenerate] =
          figure_of(step, kWait) - figure_of(step, "perf/sleep_time") - figure_of(step, "perf/wake_up_time");
    }
  }
  if (one_process) recording.wall_time_s = summed_wall_time_s(recording);
  if (logs_metric(recording, "perf/teacher_log_probs_time"))
    infer_text(recording, "use_opd", "true", "the teacher's pass is timed");
  infer_length_cap(recording, "rollout_max_response_len", "rollout/response_len/max", "rollout/truncated_ratio");
}

logging::Logger slime_logger(const Scenario& /*scenario*/, const Plan& plan) {
  using enum logging::Quantity;
  const Policies& policies = plan.model.policies;
  const double groups = 1 / static_cast<double>(plan.model.workload.group_size);
  logging::Logger logger{.rules = {{"perf/actor_train_time", train_s},
                                   logging::pass_timer("perf/log_probs_time", ExtraPass::Kind::old_policy),
                                   logging::pass_timer("perf/ref_log_probs_time", ExtraPass::Kind::reference),
                                   logging::pass_timer("perf/teacher_log_probs_time", ExtraPass::Kind::teacher),
                                   {kWait, wait_s},
                                   {kSyncTime, sync_s},
                                   {"rollout/response_len/max", taken_longest},
                                   {"rollout/truncated_ratio", taken_clipped},
                                   {"rollout/fully_async/avg_staleness", taken_staleness, 1, true},
                                   {"rollout/fully_async/stale_groups_filtered", dropped, groups, true}},
                         .rewards_hold_slots = true,
                         .length_has_results = true,
                         .times_saves_in_step = true,
                         .stated_costs = {{Cost::zero_variance_fraction, kEqualRewards},
                                          {Cost::accepted_tokens, "rollout/spec_accept_length"}},
                         .timer_prefixes = {"perf/"},
                         .other_timers = {"step_time", "train_time", "train_wait_time", "rollout_time", "sleep_time",
                                          "wake_up_time", "save_model_time"},
                         .timer_suffix = "_time"};
  if (plan.deployment.makes(ExtraPass::Kind::critic_update)) {
    logger.rules.push_back(logging::pass_timer(kCriticValues, ExtraPass::Kind::critic_values));
    logger.rules.push_back(logging::pass_timer(kCriticUpdate, ExtraPass::Kind::critic_update));
  }
  const bool overlaps = policies.sync.point == Sync::Point::after_fetch;
  if (plan.deployment.colocated)
    logger.rules.insert(logger.rules.end(), {{kRolloutTime, generate_s}, {kGenerate, generate_s}});
  // When fully async, a rollout's time is only that of collecting a batch.
  if (overlaps && policies.credit && !policies.over_sampling &&
      expected_samples_per_step(plan.model) <= static_cast<double>(*policies.slots.limit))
    logger.rules.push_back({kRolloutTime, taken_slowest_s});
  return logger;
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

/// `perf 1: {...}`, `rollout 1:` and `eval 1:`. Lines that start `step 1:` count optimizer updates and are left out.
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
    const bool is_known = kind.ends_with("perf") || kind.ends_with("rollout") || kind.ends_with("eval");
    if (!row.step || !number.empty() || !is_known) return false;
    if (read_dict(line.text.substr(brace), row)) log_.add_row(std::move(row));
    return true;
  }
};

}  // namespace

Dialect slime_dialect() {
  return {.frameworks = {"slime", "slime-async"},
          .recognises = is_slime_row,
          .read = read_slime,
          .logger = slime_logger,
          .vocabulary = {.console = {make_syntax<ArgumentTableSyntax>, make_syntax<SlimeSyntax>},
                         .step_keys = {{"rollout/step"}}},
          .signature_options = kSlimeOptions,
          .model_options = {"hf_checkpoint"}};
}

}  // namespace grposim::reading
