// ms-swift's subclass of TRL's synchronous GRPOTrainer.
#include "frameworks/rounds.hpp"

namespace grposim {
namespace {

bool swift_trains_adapter(const Config& config) {
  for (const char* key : {"tuner_type", "train_type"}) {
    if (config.is_set(key)) return config.text(key) != "full";
  }
  return !config.is_from_log() && !config.states(Cost::lora);
}

void configure_swift_engines(const Config& config, Plan& plan) {
  if (config.version() >= Version{3, 12, 4} && config.flag("use_vllm") && !states_vllm_mode(config) &&
      !config.started_with({"use_vllm", "vllm_mode"}))
    stop_at_start_up("with use_vllm, ms-swift needs vllm_mode=colocate or server", "vllm_mode",
                     std::string("colocate"));
  if (const auto turns = config.optional_integer("max_turns")) limit_tool_calls(plan, *turns - 1);
  Deployment& deployment = plan.deployment;
  if (!deployment.gpu_memory_utilization) deployment.gpu_memory_utilization = 0.9;
  plan.deals_requests = true;
  if (!deployment.colocated) return;
  if (deployment.has_engine()) limit_context(config, plan, {"vllm_max_model_len"});
  deployment.offloads = config.flag("offload_model") || config.flag("offload_optimizer");
  if (config.is_set("vllm_max_num_seqs")) deployment.max_num_seqs = config.integer("vllm_max_num_seqs");
  if (config.text("completion_length_limit_scope") == "total") cap_whole_responses(config, plan);
}

/// The last of the further rounds is generated, and never looked at.
void configure_swift_filter(const Config& config, Plan& plan) {
  const std::int64_t times = config.integer("max_resample_times");
  if (!config.flag("dynamic_sample") || times == 0) return;
  Policies& policies = plan.model.policies;
  policies.scoring.drop_equal_rewards = true;
  policies.over_sampling = OverSampling{.block_groups = static_cast<std::int64_t>(policies.credit->groups),
                                        .refill = OverSampling::Refill::after_block,
                                        .most_blocks = times,
                                        .at_limit = OverSampling::AtLimit::train_on_first};
}

void configure_ms_swift(const Config& config, Plan& plan) {
  const Version version = config.version();
  configure_transformers(config, plan, "save_steps");
  Cycle cycle{.needs_old_policy = version >= Version{3, 11} || config.integer("num_iterations") > 1,
              .one_ahead = config.flag("async_generate"),
              .sleeps = config.integer("sleep_level") > 0};
  if (version < Version{3, 5}) cycle.round = version < Version{3, 4} ? Round::micro_batch : Round::step;
  configure_rounds(config, plan, cycle);
  configure_swift_engines(config, plan);
  configure_swift_filter(config, plan);
  plan_named_model(config, plan, ExtraPass::Kind::reward_model, "reward_model");
  plan_named_model(config, plan, ExtraPass::Kind::teacher, "teacher_model");
  plan.deployment.lora |= swift_trains_adapter(config);
  // Where the servers have their own GPUs, overlap costs none more, so it is the first thing to try.
  plan.levers.insert(plan.deployment.colocated ? plan.levers.end() : plan.levers.begin(),
                     Lever::staler("async_generate", {0, 1}, cycle.one_ahead ? 1.0 : 0.0));
}

void adopt_ms_swift(const BatchShape& shape, Scenario& scenario) {
  adopt_rounds(Config(scenario).version() < Version{3, 4} ? in_whole_groups(shape, false) : shape, scenario);
}

}  // namespace

Framework ms_swift_framework() {
  return {.name = "ms-swift",
          .title = "ms-swift",
          .oldest_version = "3.2.0",
          .newest_version = "4.6.0",
          .syntax = Framework::Syntax::flags,
          .options = {"ms-swift", {"ms_swift/options.yaml", "transformers.yaml"}},
          .configure = configure_ms_swift,
          .adopt = adopt_ms_swift,
          .faster_releases = {"3.4.0"}};
}

}  // namespace grposim
