// What verl's schedulers share: the options, and what they say of GPUs, rollouts and passes.
#pragma once

#include "frameworks/frameworks.hpp"

namespace grposim::verl {

inline constexpr const char* kTotalGroups = "rollout.total_rollout_steps";
inline constexpr const char* kBatch = "data.train_batch_size";
inline constexpr const char* kMiniBatch = "actor_rollout_ref.actor.ppo_mini_batch_size";
inline constexpr const char* kMaxNumSeqs = "actor_rollout_ref.rollout.max_num_seqs";
inline constexpr const char* kFilterGroups = "algorithm.filter_groups.enable";
inline constexpr const char* kBlock = "data.gen_batch_size";
inline constexpr const char* kMostBlocks = "algorithm.filter_groups.max_num_gen_batches";
inline constexpr const char* kRunningBatches = "algorithm.filter_groups.max_inflight_gen_batches";
inline constexpr const char* kUseV1 = "trainer.use_v1";
inline constexpr const char* kBypassMode = "algorithm.rollout_correction.bypass_mode";
inline constexpr const char* kSequenceParallel = "actor_rollout_ref.actor.ulysses_sequence_parallel_size";
inline constexpr const char* kFsdpSequenceParallel =
    "actor_rollout_ref.actor.fsdp_config.ulysses_sequence_parallel_size";
inline constexpr const char* kContextParallel = "actor_rollout_ref.actor.megatron.context_parallel_size";
inline constexpr const char* kSteps = "trainer.total_training_steps";

/// The options that count some GPUs.
struct Pool {
  const char* nodes;
  const char* gpus_per_node;  ///< Where it is unset, the trainer's count holds.
};

inline constexpr Pool kTrainerPool{"trainer.nnodes", "trainer.n_gpus_per_node"};
inline constexpr Pool kRolloutPool{"rollout.nnodes", "rollout.n_gpus_per_node"};
inline constexpr Pool kV1RolloutPool{"actor_rollout_ref.rollout.nnodes", "actor_rollout_ref.rollout.n_gpus_per_node"};
inline constexpr Pool kRewardPool{"reward.reward_model.nnodes", "reward.reward_model.n_gpus_per_node"};
inline constexpr Pool kTeacherPool{"distillation.nnodes", "distillation.n_gpus_per_node"};

inline constexpr const char* kServesRewardModel = "reward.reward_model.enable";
inline constexpr const char* kHasRewardPool = "reward.reward_model.enable_resource_pool";
inline constexpr const char* kRewardModel = "reward.reward_model.model_path";
inline constexpr const char* kDistills = "distillation.enabled";
inline constexpr const char* kTeacher = "distillation.teacher_models.teacher_model.model_path";

/// The simulated replicas behind one of verl's servers: its data-parallel engines, times their pipeline stages.
std::int64_t replicas_per_server(const Config& config);

/// Whether a synchronous run filters as the DAPO recipe does, on the older trainer.
bool is_dapo_recipe(const Config& config);

/// What a sample is padded to, unless padding is removed.
std::int64_t padded_width_tokens(const Config& config);

/// Sizes the actor's micro-batches, and lists the other passes. `sequence_gpus` share each sequence's tokens.
void plan_passes(const Config& config, Plan& plan, double sequence_gpus);

/// A fetch is `groups`, trained on in mini-batches. Without `servers`, the engines run on the trainer's GPUs.
/// `plan.names.steps` must name the option that gave `steps`.
void configure_fetch(const Config& config, Plan& plan, std::int64_t groups, std::optional<Pool> servers,
                     std::optional<std::int64_t> steps);

/// Sets all but the options that count a step's groups and the run's steps. Returns the groups of a mini-batch.
std::int64_t adopt_fetch(const BatchShape& shape, Scenario& scenario, std::optional<Pool> servers);

}  // namespace grposim::verl
