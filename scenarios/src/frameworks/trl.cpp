// TRL's synchronous GRPOTrainer, which Unsloth also uses, and ms-swift's subclass of it.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "frameworks/frameworks.hpp"
#include "grposim/engine/errors.hpp"

namespace grposim {
namespace {

constexpr const char* kCorrection = "vllm_importance_sampling_correction";

/// How much one round of generation holds.
enum class Round { micro_batch, step, configured };

/// What differs between the releases of the two trainers.
struct Cycle {
  Round round = Round::configured;
  bool reuses = true;
  bool batch_counts_prompts = false;
  bool colocates_by_default = true;
  bool corrects_for_vllm = false;  ///< An extra forward pass weighs the samples against vLLM's probabilities.
  bool one_ahead = false;
  bool sleeps = false;
  bool is_eager = false;
  double default_beta = 0;
  Batching::Layout layout = Batching::Layout::padded;
};

std::vector<Option> round_options(double batch_size) {
  using namespace define;
  return joined(
      {
          integer("num_iterations", 1.0, 1, "passes", "Times that each round is trained on"),
          integer("steps_per_generation", kNull, 1, "micro-batches", "Per round. Default: gradient_accumulation_steps"),
          as(Role::batch,
             integer("generation_batch_size", kNull, 1, "samples", "Per round, in place of steps_per_generation")),
          as(Role::reference_pass, number("beta", kNull, "", "Above 0 adds a reference pass. Default: the release's"),
             kSomeKlWeight),
          as(Role::engine_switch, flag("use_vllm", false, "Otherwise transformers generates, on the training GPUs"),
             true),
          choice("vllm_mode", {"default", "colocate", "server"}, "On the training GPUs, or on their own"),
          integer("vllm_tensor_parallel_size", kNull, 1, "GPUs", "Per colocated engine"),
          number("vllm_gpu_memory_utilization", kNull, "", "Of a colocated engine. Default: the framework's", 1),
      },
      transformers_options(batch_size, kNull));
}

std::int64_t micro_batches_per_round(const Config& config, const Policies& policies, Round round) {
  const std::int64_t per_step = policies.consumption.micro_batches_per_update;
  if (round != Round::configured) return round == Round::step ? per_step : 1;
  // A saved configuration holds both, resolved; steps_per_generation is the one that a sweep varies.
  if (config.is_set("steps_per_generation") || !config.is_set("generation_batch_size")) {
    return config.optional_integer("steps_per_generation").value_or(per_step);
  }
  const std::int64_t samples = config.integer("generation_batch_size");
  if (samples % policies.batching.samples == 0) return samples / policies.batching.samples;
  throw Misconfigured(fmt::format("the run would stop at start-up: generation_batch_size must be a multiple of the "
                                  "global batch, and {} is no multiple of {}",
                                  samples, policies.batching.samples),
                      "steps_per_generation",
                      std::ceil(static_cast<double>(samples) / static_cast<double>(policies.batching.samples)));
}

void place_engines(const Config& config, Plan& plan, const Cycle& cycle, std::int64_t round_samples) {
  Deployment& deployment = plan.deployment;
  const std::string mode = config.text("vllm_mode");
  const bool vllm = config.flag("use_vllm");
  // A saved configuration holds a vllm_mode even where vLLM is off.
  const bool has_engines = vllm || cycle.one_ahead;
  const bool colocates = mode == "default" ? !cycle.one_ahead && cycle.colocates_by_default : mode == "colocate";
  deployment.colocated = !has_engines || colocates;
  deployment.engine_in_doubt = !has_engines && config.is_assumed("use_vllm");
  if (deployment.engine_in_doubt) {
    plan.warnings.add(WarningKind::assumed_option,
                      "the log does not say whether vLLM generated. If it did not, try use_vllm=true first; state it "
                      "with --given use_vllm=false to see the gain");
  }
  if (!has_engines && !deployment.engine_in_doubt) deployment.decoding = Decoding::trainer;
  if (has_engines && cycle.is_eager) deployment.decoding = Decoding::eager;
  deployment.prefix_caching = vllm;
  plan.model.policies.client.routing = Client::Routing::group_affinity;
  if (!deployment.colocated) return;
  if (cycle.one_ahead)
    throw Misconfigured("the run would stop at start-up: async_generate needs vllm_mode=server", "vllm_mode",
                        std::string("server"));
  plan.model.policies.sync.shared_gpus = true;
  deployment.sleeps = has_engines && cycle.sleeps;
  deployment.generation_gpus = deployment.training_gpus;
  deployment.tensor_parallel = config.optional_integer("vllm_tensor_parallel_size");
  deployment.gpu_memory_utilization = config.optional_number("vllm_gpu_memory_utilization");
  // Each process generates its own share of the round, which may be less than a group.
  const std::int64_t share = round_samples / deployment.training_gpus * deployment.tensor_parallel.value_or(1);
  deployment.max_num_seqs = share;
  deployment.max_num_batched_tokens = std::max<std::int64_t>(4096, share);
  if (share % plan.model.workload.group_size != 0) plan.model.policies.client.routing = Client::Routing::round_robin;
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
  policies.sync.version_per_update = true;
  policies.sync.evaluates_on_servers = true;
  policies.batching.layout = cycle.layout;
  consumption.micro_batches_per_fetch = per_round;
  consumption.passes = cycle.reuses ? config.integer("num_iterations") : 1;
  consumption.micro_batches_per_pass = cycle.round == Round::micro_batch ? per_step : per_round;

  const bool off_policy = per_step % product({per_round, consumption.passes}) != 0 || consumption.passes > 1;
  consumption.extra_forwards = (config.optional_number("beta").value_or(cycle.default_beta) > 0 ? 1 : 0) +
                               (off_policy || (cycle.corrects_for_vllm && config.flag("use_vllm")) ? 1 : 0);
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

void configure_trl(const Config& config, Plan& plan) {
  const Version version = config.version();
  configure_transformers(config, plan, version >= Version{1, 10} ? 512 : 256);
  Cycle cycle{.reuses = version >= Version{0, 16},
              .batch_counts_prompts = version < Version{0, 15},
              .colocates_by_default = version >= Version{1, 0},
              .corrects_for_vllm = version >= Version{0, 23} && config.flag(kCorrection),
              .sleeps = config.flag("vllm_enable_sleep_mode"),
              .default_beta = version < Version{0, 19} ? 0.04 : 0,
              .layout = Batching::Layout::padded_per_fetch};
  if (version < Version{0, 18}) cycle.round = version < Version{0, 17} ? Round::micro_batch : Round::step;
  configure_rounds(config, plan, cycle);
  Deployment& deployment = plan.deployment;
  if (deployment.colocated && !deployment.gpu_memory_utilization) deployment.gpu_memory_utilization = 0.3;
}

void configure_ms_swift(const Config& config, Plan& plan) {
  const Version version = config.version();
  configure_transformers(config, plan, 512);
  Cycle cycle{.colocates_by_default = version >= Version{3, 5},
              .one_ahead = config.flag("async_generate"),
              .sleeps = config.integer("sleep_level") > 0,
              .is_eager = config.flag("vllm_enforce_eager"),
              .default_beta = 0.04};
  if (version < Version{3, 5}) cycle.round = version < Version{3, 4} ? Round::micro_batch : Round::step;
  configure_rounds(config, plan, cycle);
  plan.deployment.offloads =
      plan.deployment.colocated && (config.flag("offload_model") || config.flag("offload_optimizer"));
  // Where the servers have their own GPUs, overlap costs none more, so it is the first thing to try.
  plan.levers.insert(plan.deployment.colocated ? plan.levers.end() : plan.levers.begin(),
                     Lever::staler("async_generate", {0, 1}, cycle.one_ahead ? 1.0 : 0.0));
}

/// The shape in the units of releases that generate for each micro-batch, which must then hold whole groups.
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
  const Version version = config.version();
  const bool is_trl = scenario.framework == "trl";
  const bool per_micro_batch = version < (is_trl ? Version{0, 17} : Version{3, 4});
  const std::int64_t per_step = config.integer("gradient_accumulation_steps");
  const std::int64_t per_round = config.optional_integer("steps_per_generation").value_or(0);
  adopt_transformers(per_micro_batch ? in_whole_groups(shape, is_trl && version < Version{0, 15}) : shape, scenario);
  // A round keeps its length in steps, however many micro-batches a step now has.
  if (const std::int64_t scaled = product({per_round, config.integer("gradient_accumulation_steps")}); scaled > 0) {
    scenario.settings.erase("config.generation_batch_size");
    put_config(scenario, "steps_per_generation", std::max<std::int64_t>(1, scaled / per_step));
  }
  put_config(scenario, "num_iterations", shape.passes);
  if (shape.colocated) {
    if (config.flag("use_vllm")) put_config(scenario, "vllm_mode", std::string("colocate"));
    return;
  }
  put_config(scenario, "use_vllm", Value(true));
  put_config(scenario, "vllm_mode", std::string("server"));
  adopt_servers(shape, scenario);
}

}  // namespace

Framework trl_framework() {
  return {.name = "trl",
          .title = "TRL GRPOTrainer",
          .oldest_version = "0.14.0",
          .newest_version = "1.20.0",
          .syntax = Framework::Syntax::python,
          .options = define::joined(
              round_options(8),
              {define::flag(kCorrection, true, "From 0.23; adds a forward pass"),
               define::flag("vllm_enable_sleep_mode", false, "A colocated engine frees its memory during training")}),
          .configure = configure_trl,
          .adopt = adopt_rounds,
          // One round of generation for each step, and not for each micro-batch.
          .faster_releases = {"0.17.0"}};
}

Framework ms_swift_framework() {
  return {
      .name = "ms-swift",
      .title = "ms-swift",
      .oldest_version = "3.2.0",
      .newest_version = "4.5.2",
      .syntax = Framework::Syntax::flags,
      .options = define::joined(
          {define::flag("async_generate", false, "Generate one round ahead, on a server"),
           define::integer("sleep_level", 0.0, 0, "", "Above 0, a colocated engine frees its memory during training"),
           define::flag("vllm_enforce_eager", false, "Decode without CUDA graphs"),
           define::flag("offload_model", false, "To the host, while a colocated engine generates"),
           define::flag("offload_optimizer", false, "Likewise")},
          round_options(1)),
      .configure = configure_ms_swift,
      .adopt = adopt_rounds,
      .faster_releases = {"3.4.0"}};
}

}  // namespace grposim
