// Describes a scenario to the data sheets' estimate, and corrects that by what real runs take.
#include "prediction/estimate.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "frameworks/launcher.hpp"
#include "grposim/scenarios/plan.hpp"
#include "hardware/memory.hpp"

namespace grposim {
namespace {

Hardware hardware_of(const Scenario& scenario, const Plan& plan) {
  const Deployment& deployment = plan.deployment;
  const Model& model = plan.model;
  const auto replicas = static_cast<double>(model.generation.replicas);
  const double in_flight = most_running_rollouts(model).value_or(expected_samples_per_step(model));
  hw::TrainerLayout layout{.gpus = static_cast<double>(deployment.training_gpus)};
  if (const Launcher* launcher = find_launcher(scenario.framework)) launcher->lay_out(Config(scenario), plan, layout);
  return {
      .gpu = std::get<std::string>(cost_value(scenario, Cost::gpu)),
      .model = std::get<std::string>(cost_value(scenario, Cost::model)),
      .dtype = deployment.dtype,
      .tensor_parallel = static_cast<int>(*deployment.tensor_parallel),
      .gpu_memory_utilization = deployment.gpu_memory_utilization,
      .training_gpus = static_cast<int>(deployment.training_gpus),
      .training_rows = static_cast<int>(model.policies.batching.rows),
      .generation_gpus = static_cast<int>(deployment.generation_gpus),
      .colocated = deployment.colocated,
      .lora = deployment.lora,
      .gradient_checkpointing = deployment.gradient_checkpointing,
      .mean_sequence_tokens = std::max(2.0, expected_sample_tokens(model.workload)),
      .mean_prompt_tokens = std::max(1.0, model.workload.prompt_tokens.mean()),
      .typical_concurrency = std::clamp(in_flight / replicas, 1.0, static_cast<double>(model.generation.max_num_seqs)),
      .kv_cache_dtype = deployment.kv_cache_dtype,
      .decoding = deployment.decoding,
      .syncs_adapter = deployment.syncs_adapter,
      .training_tensor_parallel = static_cast<int>(layout.tensor_parallel),
      .training_pipeline_parallel = static_cast<int>(layout.pipeline_parallel),
      .training_expert_parallel = static_cast<int>(layout.expert_parallel),
      .gathers_weights = layout.sharded == hw::TrainerLayout::Sharded::weights,
      .passes_per_update = std::max(1.0, deployment.passes_per_micro_batch *
                                             static_cast<double>(model.policies.consumption.micro_batches_per_update)),
      .training_dtype = deployment.training_dtype,
      .shares_process = deployment.shares_process,
      .shares_weights = deployment.shares_weights,
      .quantises_at_sync = true,
      .syncs_through_disk = deployment.syncs_through_disk,
      .trainer_sleeps = deployment.trainer_sleeps,
      .is_checked_apart = framework_named(scenario.framework).is_launchable,
      .training_spans_nodes = deployment.training_nodes > 1};
}

}  // namespace

const EstimateTerms& estimate_terms() {
  static const EstimateTerms terms = [] {
    const YAML::Node file = YAML::Load(
#include "estimate_terms.yaml.inc"
    );
    const auto term = [&](const char* name) { return file[name].as<double>(); };
    return EstimateTerms{term("micro_batch"), term("token"),
                         term("iteration"),   term("sequence"),
                         term("handover"),    term("faster"),
                         term("slower"),      {term("length_over_cap"), term("length_over_cap_sigma")}};
  }();
  return terms;
}

HardwareEstimate estimate_hardware(const Scenario& scenario, const Plan& plan) {
  const Hardware training = hardware_of(scenario, plan);
  Hardware serving = training;
  if (states(scenario, Cost::generation_gpu) && !plan.deployment.colocated)
    serving.gpu = std::get<std::string>(cost_value(scenario, Cost::generation_gpu));
  HardwareEstimate all{plan.deployment, estimate_server(serving), estimate_trainer(training)};
  const EstimateTerms& terms = estimate_terms();
  all.server.base_s.value *= terms.iteration;
  all.server.per_sequence_s.value *= terms.sequence;
  all.trainer.forward_base_s.value *= terms.micro_batch;
  all.trainer.forward_per_token_s.value *= terms.token;
  all.trainer.sync_s.value *= terms.handover;
  all.trainer.switch_s.value *= terms.handover;
  if (states(scenario, Cost::generation_gpu) && plan.deployment.colocated)
    all.server.warnings.push_back(key_of(Cost::generation_gpu) +
                                  " is not used, since the engines are on the trainer's GPUs");
  return all;
}

}  // namespace grposim
