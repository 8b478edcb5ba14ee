// AReaL. It times each phase but not the step, so steps are timed by the log's clock.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "dialects/dialect.hpp"
#include "dialects/identities.hpp"
#include "formats/text.hpp"

namespace grposim::reading {
namespace {

constexpr std::array<std::string_view, 3> kArealOptions = {"rollout.max_head_offpolicyness", "gconfig.n_samples",
                                                           "rollout.max_concurrent_rollouts"};

bool is_areal_step(const Metrics& metrics) { return has_prefix(metrics, "timeperf/"); }

/// The actor's metrics sit under a scope that the training script names.
constexpr std::array kActorScopes = {"ppo_actor/", "grpo_actor/", "actor/", ""};

std::optional<double> actor_metric(const Metrics& metrics, const std::string& key) {
  for (const char* scope : kActorScopes) {
    if (const std::optional<double> value = metric(metrics, scope + key)) return value;
  }
  return std::nullopt;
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

/// A pass is made exactly where it is timed, whatever options a release has for it.
void infer_areal_passes(Recording& recording) {
  if (!logs_metric(recording, "timeperf/train_step")) return;
  if (logs_metric(recording, "timeperf/recompute_logp"))
    infer_text(recording, "actor.recompute_logprob", "true", "the pass is timed");
  if (logs_metric(recording, "timeperf/critic_values"))
    infer_text(recording, "critic.path", "${actor.path}", "the critic's pass is timed");
  if (logs_metric(recording, "timeperf/teacher_logp"))
    infer_text(recording, "teacher.path", "${actor.path}", "the teacher's pass is timed");
  if (logs_metric(recording, "timeperf/ref_logp")) {
    infer_text(recording, "actor.kl_ctl", "0.1", "the reference's pass is timed");
  } else if (const auto weight = recording.config.find("actor.kl_ctl");
             weight == recording.config.end() || logged_number(weight->second.text) > 0.0) {
    recording.config["actor.kl_ctl"] = {"0", "no pass of a reference is timed", true};
  }
}

void read_areal(RawLog& log, Recording& recording) {
  const bool one_process = assemble_steps(log, {is_areal_step, areal_completion_tokens}, recording);
  // Before the phases stand in for steps without an interval: the first one also waits for the first batch.
  recording.seconds_per_step = mean_step_seconds(recording);
  for (RecordedStep& step : recording.steps) {
    step.eval_s = areal_pause_s(step.metrics, "timeperf/eval");
    step.save_s = areal_pause_s(step.metrics, "timeperf/save");
    step.seconds = step.seconds.value_or(areal_phases_s(step.metrics)) - step.eval_s.value_or(0);
    step.mean_prompt_tokens = actor_metric(step.metrics, "prompt_len/avg");
  }
  std::vector<Identity> identities;
  for (const char* equation : {"{{samples}} = {}n_seqs", "{{tokens}} = {}n_tokens"}) {
    for (const char* scope : kActorScopes) identities.emplace_back(fmt::format(fmt::runtime(equation), scope));
  }
  solve_identities(identities, recording);
  if (one_process) recording.wall_time_s = summed_wall_time_s(recording);
  infer_areal_passes(recording);
  if (!recording.config.contains("rollout.max_head_offpolicyness")) {
    recording.left_out.emplace_back("The staleness bound, group size and concurrency: pass the YAML with --config.");
  }
}

/// `Train step 2/4675 done.`, then box-drawn tables of names and values.
class ArealSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    if (row_.step && read_table(line.text)) return true;
    std::string_view rest = text_after(line.text, "Train step ").value_or("");
    const auto step = take_count(rest);
    if (!step || !contains(rest, " done")) return false;
    finish();
    if (consume(rest, "/")) log_.planned_steps = take_count(rest);
    row_ = Row{.step = step, .clock_s = line_timestamp(line.text), .line = line.number};
    return true;
  }

  void finish() override {
    if (std::exchange(table_open_, false)) {
      log_.note(row_.line, "skipped a step whose table is cut off");
      row_ = {};
    }
    log_.add_row(std::exchange(row_, {}));
  }

 private:
  bool read_table(std::string_view text) {
    constexpr std::string_view kBar = "│";
    text = text.substr(std::min(text.find('\xE2'), text.size()));  // The first byte of every box-drawing character.
    if (text.starts_with("╒") || text.starts_with("╘")) {
      table_open_ = text.starts_with("╒");
      return true;
    }
    if (!table_open_ || !consume(text, kBar)) return false;
    while (!text.empty()) {
      const std::string_view key = trimmed(take_until(text, kBar));
      log_.add_metric(row_, key, take_until(text, kBar));
    }
    return true;
  }

  Row row_;
  bool table_open_ = false;
};

logging::Logger areal_logger(const Scenario& /*scenario*/, const Plan& plan) {
  using enum logging::Quantity;
  // Each row of the trainer counts the sequences that are as long as its own longest.
  const double clip_noise = logging::unclipped_share(expected_samples_per_step(plan.model),
                                                     static_cast<double>(plan.model.policies.batching.rows));
  return {.rules = {{"timeperf/rollout", wait_s},
                    {"timeperf/train_step", train_s},
                    logging::pass_timer("timeperf/recompute_logp", ExtraPass::Kind::old_policy),
                    logging::pass_timer("timeperf/ref_logp", ExtraPass::Kind::reference),
                    logging::pass_timer("timeperf/critic_values", ExtraPass::Kind::critic_values),
                    logging::pass_timer("timeperf/critic_train_step", ExtraPass::Kind::critic_update),
                    logging::pass_timer("timeperf/teacher_logp", ExtraPass::Kind::teacher),
                    {"timeperf/update_weights", sync_s},
                    {"*_actor/seq_len/max", taken_longest_with_prompt},
                    {.name = "*_actor/no_eos_ratios/avg", .quantity = taken_clipped, .noise = clip_noise},
                    {"*/sample_staleness_theta_avg", taken_staleness}},
          .times_saves_in_step = true,
          .timer_prefixes = {"timeperf/"},
          .other_timers = {"e2e", "save", "eval"}};
}

}  // namespace

Dialect areal_dialect() {
  return {.frameworks = {"areal"},
          .recognises = is_areal_step,
          .read = read_areal,
          .logger = areal_logger,
          .vocabulary = {.console = {make_syntax<ArealSyntax>}},
          .signature_options = kArealOptions,
          .model_options = {"actor.path"}};
}

}  // namespace grposim::reading
