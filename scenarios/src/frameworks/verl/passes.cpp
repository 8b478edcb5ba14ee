// The passes that verl's trainers make over a batch, and the micro-batches of each.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "frameworks/verl/verl.hpp"

namespace grposim::verl {
namespace {

/// The options that size one kind of pass.
struct SizeOptions {
  const char* samples_per_gpu;
  const char* samples;  ///< Over all GPUs, as earlier releases count them.
  const char* is_dynamic;
  const char* tokens_per_gpu;
};

constexpr SizeOptions kActorSizes{
    "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu", "actor_rollout_ref.actor.ppo_micro_batch_size",
    "actor_rollout_ref.actor.use_dynamic_bsz", "actor_rollout_ref.actor.ppo_max_token_len_per_gpu"};
constexpr SizeOptions kOldPolicySizes{"actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu",
                                      "actor_rollout_ref.rollout.log_prob_micro_batch_size",
                                      "actor_rollout_ref.rollout.log_prob_use_dynamic_bsz",
                                      "actor_rollout_ref.rollout.log_prob_max_token_len_per_gpu"};
constexpr SizeOptions kReferenceSizes{
    "actor_rollout_ref.ref.log_prob_micro_batch_size_per_gpu", "actor_rollout_ref.ref.log_prob_micro_batch_size",
    "actor_rollout_ref.ref.log_prob_use_dynamic_bsz", "actor_rollout_ref.ref.log_prob_max_token_len_per_gpu"};
constexpr SizeOptions kCriticSizes{"critic.ppo_micro_batch_size_per_gpu", "critic.ppo_micro_batch_size",
                                   "critic.use_dynamic_bsz", "critic.ppo_max_token_len_per_gpu"};
constexpr SizeOptions kValuesSizes{"critic.forward_micro_batch_size_per_gpu", "critic.forward_micro_batch_size",
                                   "critic.use_dynamic_bsz", "critic.forward_max_token_len_per_gpu"};
constexpr SizeOptions kRewardModelSizes{"reward_model.micro_batch_size_per_gpu", "reward_model.micro_batch_size",
                                        "reward_model.use_dynamic_bsz", "reward_model.forward_max_token_len_per_gpu"};
constexpr const char* kLengthCap = "data.max_response_length";
constexpr double kCriticTokensPerGpu = 32768;

struct PassSize {
  std::optional<double> row_samples;  ///< Unset: all at once.
  bool is_dynamic = false;
  double tokens_per_gpu = 0;
  const char* budget_option = kActorSizes.tokens_per_gpu;  ///< Which gave `tokens_per_gpu`.
};

/// What the options leave open stays as in `size`.
PassSize sized_by(const Config& config, const Plan& plan, const SizeOptions& options, PassSize size) {
  if (const auto samples = config.optional_number(options.samples))
    size.row_samples = std::max(1.0, std::floor(*samples / static_cast<double>(plan.model.policies.batching.rows)));
  if (const auto samples = config.optional_number(options.samples_per_gpu)) size.row_samples = samples;
  if (config.is_set(options.is_dynamic)) size.is_dynamic = config.flag(options.is_dynamic);
  if (const auto tokens = config.optional_number(options.tokens_per_gpu)) {
    size.tokens_per_gpu = *tokens;
    size.budget_option = options.tokens_per_gpu;
  }
  return size;
}

/// verl asserts that the longest sample fits in one packed pass. Assumed lengths cannot tell whether it will.
void check_budget(const Config& config, Plan& plan, const PassSize& size, double sequence_gpus) {
  constexpr double kLongSigmas = 2;
  if (!config.states_lengths() || config.started_with({size.budget_option, kActorSizes.is_dynamic, kLengthCap,
                                                       kSequenceParallel, kFsdpSequenceParallel, kContextParallel}))
    return;
  const Distribution& lengths = plan.model.workload.completion_tokens;
  const double completion_tokens = std::min(lengths.max, lengths.high(kLongSigmas));
  const auto context_tokens = static_cast<double>(plan.model.generation.max_model_len.value_or(INT32_MAX));
  const double long_tokens = std::min(context_tokens, plan.model.workload.prompt_tokens.mean() + completion_tokens);
  if (long_tokens <= sequence_gpus * size.tokens_per_gpu) return;
  const double remedy =
      std::ceil(std::max(long_tokens, static_cast<double>(padded_width_tokens(config))) / sequence_gpus);
  const std::string message = fmt::format(
      "verl stops at the first sample that does not fit in a pass, and these lengths reach about {:.0f} tokens; "
      "raise {} to {:.0f}",
      long_tokens, size.budget_option, remedy);
  if (config.is_set(size.budget_option)) throw Misconfigured(message, size.budget_option, remedy);
  // A launch script gets a budget that is large enough.
  plan.warnings.add(WarningKind::assumed_option, message);
}

void serve_on(const Config& config, Plan& plan, Pool pool, ExtraPass::Kind kind, const char* model_option) {
  for (const char* count : {pool.nodes, pool.gpus_per_node}) {
    if (config.integer(count) == 0 && !config.started_with({kHasRewardPool, kDistills, count}))
      stop_at_start_up(fmt::format("a model with a pool of its own needs GPUs; set {}", count), count, 1.0);
  }
  const std::int64_t gpus = product({config.integer(pool.nodes), config.integer(pool.gpus_per_node)});
  if (gpus > 0) plan_served_model(plan, {.kind = kind, .own_gpus = gpus, .model = config.text(model_option)});
}

}  // namespace

void plan_passes(const Config& config, Plan& plan, double sequence_gpus) {
  using enum ExtraPass::Kind;
  const Policies& policies = plan.model.policies;
  // verl balances the rows' tokens pass by pass, so samples cost their tokens, and a fixed part for each pass.
  const auto count = [&](const PassSize& size, double mini_batches) {
    if (!size.is_dynamic) return size.row_samples ? counted_passes(plan.model, *size.row_samples, mini_batches) : 1;
    check_budget(config, plan, size, sequence_gpus);
    return packed_passes(plan.model, sequence_gpus * size.tokens_per_gpu, mini_batches);
  };
  const auto fetched = static_cast<double>(policies.consumption.micro_batches_per_fetch);
  const PassSize actor = sized_by(config, plan, kActorSizes, {});
  plan.deployment.passes_per_micro_batch = count(actor, 1);

  std::vector<PlannedPass>& passes = plan.deployment.extra_passes;
  const auto add_forward = [&](ExtraPass::Kind kind, const SizeOptions& options) {
    passes.push_back({kind, count(sized_by(config, plan, options, actor), fetched)});
  };
  const bool has_reward_model = config.flag("reward_model.enable") || config.flag(kServesRewardModel);
  if (has_reward_model && config.flag(kHasRewardPool)) {
    serve_on(config, plan, kRewardPool, reward_model, kRewardModel);
  } else if (has_reward_model) {
    add_forward(reward_model, kRewardModelSizes);
    passes.back().model = config.text(kRewardModel);
  }
  if (config.flag(kDistills)) serve_on(config, plan, kTeacherPool, teacher, kTeacher);
  if (!config.flag(kBypassMode)) add_forward(old_policy, kOldPolicySizes);
  if (config.flag("actor_rollout_ref.actor.use_kl_loss") || config.flag("algorithm.use_kl_in_reward"))
    add_forward(reference, kReferenceSizes);
  if (config.is_set("critic.enable") ? !config.flag("critic.enable") : config.text("algorithm.adv_estimator") != "gae")
    return;

  const PassSize critic =
      sized_by(config, plan, kCriticSizes,
               {actor.row_samples, actor.is_dynamic, kCriticTokensPerGpu, kCriticSizes.tokens_per_gpu});
  const bool pads = config.is_set("critic.model.use_remove_padding") && !config.flag("critic.model.use_remove_padding");
  const std::int64_t width_tokens = pads ? padded_width_tokens(config) : 0;
  const double epochs =
      config.optional_number("critic.ppo_epochs").value_or(static_cast<double>(policies.consumption.passes));
  const std::optional<std::string> model = critic_model(config, "critic.model.path");
  passes.push_back(
      {critic_values, count(sized_by(config, plan, kValuesSizes, critic), fetched), width_tokens, 1, 0, model});
  passes.push_back({critic_update, count(critic, 1), width_tokens, epochs, 0, model});
}

}  // namespace grposim::verl
