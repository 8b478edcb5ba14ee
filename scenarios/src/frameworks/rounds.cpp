// Turns the options of a round of generation into policies, and a batch shape into those options.
#include "frameworks/rounds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "grposim/engine/simulate.hpp"

namespace grposim {
namespace {

std::int64_t micro_batches_per_round(const Config& config, const Policies& policies, Round round) {
  const std::int64_t per_step = policies.consumption.micro_batches_per_update;
  if (round != Round::configured) return round == Round::step ? per_step : 1;
  // A saved configuration holds both, resolved; steps_per_generation is the one that a sweep varies.
  if (config.is_set("steps_per_generation") || !config.is_set("generation_batch_size")) {
    return config.optional_integer("steps_per_generation").value_or(per_step);
  }
  const std::int64_t samples = config.integer("generation_batch_size");
  if (samples % policies.batching.samples == 0) return samples / policies.batching.samples;
  stop_at_start_up(fmt::format("generation_batch_size must be a multiple of the "
                               "global batch, and {} is no multiple of {}",
                               samples, policies.batching.samples),
                   "steps_per_generation",
                   std::ceil(static_cast<double>(samples) / static_cast<double>(policies.batching.samples)));
}

void place_engines(const Config& config, Plan& plan, const Cycle& cycle, std::int64_t round_samples) {
  Deployment& deployment = plan.deployment;
  const bool vllm = config.flag("use_vllm");
  // A saved configuration holds a vllm_mode even where vLLM is off.
  const bool has_engines = vllm || cycle.one_ahead;
  const bool colocates = states_vllm_mode(config) ? config.text("vllm_mode") == "colocate"
                                                  : !cycle.one_ahead && config.release_default("vllm_mode") ==
                                                                            Value(std::string("colocate"));
  deployment.colocated = !has_engines || colocates;
  deployment.engine_in_doubt = !has_engines && config.is_assumed("use_vllm");
  if (deployment.engine_in_doubt) {
    plan.warnings.add(WarningKind::assumed_option,
                      "the log does not say whether vLLM generated, so an engine is simulated. If none did, turning it "
                      "on comes first; to see that gain, give the log with --given use_vllm=false");
  }
  if (!has_engines && !deployment.engine_in_doubt) deployment.decoding = Decoding::trainer;
  deployment.prefix_caching = vllm;
  plan.model.policies.client.routing = Client::Routing::group_affinity;
  if (!deployment.colocated) return;
  if (cycle.one_ahead) stop_at_start_up("async_generate needs vllm_mode=server", "vllm_mode", std::string("server"));
  plan.model.policies.sync.shared_gpus = deployment.shares_process = true;
  deployment.sleeps = has_engines && cycle.sleeps;
  deployment.generation_gpus = deployment.training_gpus;
  deployment.tensor_parallel = config.optional_integer("vllm_tensor_parallel_size");
  deployment.gpu_memory_utilization = config.optional_number("vllm_gpu_memory_utilization");
  // Each process generates its own share of the round, which may be less than a group.
  const std::int64_t share = round_samples / deployment.training_gpus * deployment.tensor_parallel.value_or(1);
  deployment.max_num_seqs = share;
  deployment.max_num_batched_tokens = std::max<std::int64_t>(4096, share);
  plan.deals_requests = true;
}

}  // namespace

bool states_vllm_mode(const Config& config) {
  return config.is_set("vllm_mode") && config.text("vllm_mode") != "default";
}

void configure_rounds(const Config& config, Plan& plan, const Cycle& cycle) {
  Policies& policies = plan.model.policies;
  Consumption& consumption = policies.consumption;
  const std::int64_t group_size = plan.model.workload.group_size;
  if (cycle.batch_counts_prompts) policies.batching.samples = product({policies.batching.samples, group_size});
  const std::int64_t per_step = consumption.micro_batches_per_update;
  const std::int64_t per_round = micro_batches_per_round(config, policies, cycle.round);
  const std::int64_t round_samples = product({per_round, policies.batching.samples});
  use_whole_batches(policies,
                    exact_quotient(round_samples, group_size, "num_generations",
                                   "a round of generation must hold whole groups of num_generations"),
                    cycle.one_ahead);
  policies.scoring.trainer_processes = policies.batching.rows;
  policies.sync.version_per_update = true;
  policies.sync.evaluates_on_servers = true;
  policies.batching.layout = cycle.layout;
  consumption.micro_batches_per_fetch = per_round;
  consumption.passes = cycle.reuses ? config.integer("num_iterations") : 1;
  consumption.micro_batches_per_pass = cycle.round == Round::micro_batch ? per_step : per_round;

  const bool off_policy = per_step % product({per_round, consumption.passes}) != 0;
  plan_log_probs(plan, off_policy || cycle.needs_old_policy, config.number("beta") > 0);
  place_engines(config, plan, cycle, round_samples);

  plan.names.credit = "the round, which waits for its longest completion";
  if (cycle.round != Round::configured) return;
  const auto step = static_cast<double>(per_step);
  plan.levers.push_back({"steps_per_generation",
                         {step, 2 * step, 4 * step, 8 * step},
                         static_cast<double>(per_round),
                         step,
                         true,
                         Trade::freshness});
}

void cap_whole_responses(const Config& config, Plan& plan) {
  // Every turn is generated under the full cap, and cut to what is left of it afterwards.
  plan.model.policies.client.response_cap = Client::ResponseCap{.tokens = config.integer("max_completion_length"),
                                                                .overrun_context_tokens = kMaxSampleTokens};
}

BatchShape in_whole_groups(BatchShape shape, bool counts_prompts) {
  if (counts_prompts) {
    shape.samples_per_update = std::max<std::int64_t>(1, shape.samples_per_update / shape.group_size);
    shape.samples_per_row = std::max<std::int64_t>(1, shape.samples_per_row / shape.group_size);
    return shape;
  }
  const std::int64_t least = shape.group_size / std::gcd(shape.group_size, shape.training_gpus);
  const std::int64_t units = std::max<std::int64_t>(1, shape.samples_per_update / shape.training_gpus / least);
  shape.samples_per_row = least * std::gcd(units, std::max<std::int64_t>(1, shape.samples_per_row / least));
  return shape;
}

void adopt_rounds(const BatchShape& shape, Scenario& scenario) {
  const Config config(scenario);
  const std::int64_t per_step = config.integer("gradient_accumulation_steps");
  const std::int64_t per_round = config.optional_integer("steps_per_generation").value_or(0);
  adopt_transformers(shape, scenario);
  // A round keeps its length in steps, however many micro-batches a step now has.
  if (const std::int64_t scaled = product({per_round, config.integer("gradient_accumulation_steps")}); scaled > 0) {
    scenario.settings.erase("config.generation_batch_size");
    put_config(scenario, "steps_per_generation", std::max<std::int64_t>(1, scaled / per_step));
  }
  put_config(scenario, "num_iterations", shape.passes);
  if (shape.colocated) {
    // The share of a server that had its own GPUs would leave the trainer no room.
    if (states_vllm_mode(config) && config.text("vllm_mode") == "server")
      scenario.settings.erase(key_of(Cost::gpu_memory_utilization));
    if (config.flag("use_vllm")) put_config(scenario, "vllm_mode", std::string("colocate"));
    if (shape.is_split && config.optional_integer("vllm_tensor_parallel_size").value_or(1) != shape.tensor_parallel)
      put_config(scenario, "vllm_tensor_parallel_size", shape.tensor_parallel);
    if (shape.is_split) scenario.settings.erase(key_of(Cost::tensor_parallel));
    return;
  }
  put_config(scenario, "use_vllm", Value(true));
  put_config(scenario, "vllm_mode", std::string("server"));
  adopt_servers(shape, scenario);
}

}  // namespace grposim
