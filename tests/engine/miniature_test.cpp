// A part of a large fleet against the whole of it.
#include <functional>
#include <map>
#include <string>

#include "engine/models.hpp"
#include "support/catch.hpp"

namespace grposim::test {
namespace {

/// 64 replicas that a trainer of 64 rows nearly keeps up with.
Model large_model() {
  Model model;
  model.workload = {.group_size = 8,
                    .prompt_tokens = {.median = 200},
                    .completion_tokens = {.median = 400, .sigma = 0.5, .prompt_sigma = 0.3, .max = 2000}};
  model.generation.replicas = 64;
  model.generation.iteration = {.base_s = 0.01, .per_sequence_s = 1e-4, .per_prefill_token_s = 1e-5};
  model.training.forward_per_token_s = 5e-5;
  model.weight_sync.seconds = {.median = 0.3};
  model.schedule.steps = 48;
  model.policies.slots.limit = 4096;
  model.policies.queue.capacity_samples = 4096;
  model.policies.batching.rows = 64;
  model.policies.batching.samples = 512;
  model.policies.consumption.micro_batches_per_update = 4;
  return model;
}

/// 128 replicas, and a micro-batch that lasts as long as the longest of 256 samples.
Model wide_model(double slower_trainer) {
  Model model = large_model();
  model.generation.replicas = 128;
  model.training.forward_per_token_s *= slower_trainer;
  model.policies.batching.layout = Batching::Layout::packed;
  model.policies.batching.rows = model.policies.batching.samples = 256;
  model.policies.consumption.micro_batches_per_update = 16;
  model.schedule.steps = 24;
  return model;
}

constexpr RunOptions kScreening = {.shrinks_fleet = true, .is_screening = true};

Summary mean_of(const Model& model, RunOptions options, std::uint64_t seeds) {
  Totals sum;
  for (options.seed = 0; options.seed < seeds; ++options.seed) sum += simulate(model, options).steady;
  return summarise(sum, 0);
}

void check_part_against_whole(const Model& model) {
  const Summary whole = mean_of(model, {}, 3);
  const Summary part = mean_of(model, kScreening, 12);
  CHECK(part.seconds_per_step == Approx(whole.seconds_per_step).epsilon(0.03));
  CHECK(part.tokens_per_second == Approx(whole.tokens_per_second).epsilon(0.03));
  CHECK(part.mean_staleness == Approx(whole.mean_staleness).epsilon(0.03));
  CHECK(part.drop_fraction == Approx(whole.drop_fraction).margin(0.01));
}

using Changes = std::map<std::string, std::function<void(Model&)>>;

}  // namespace

TEST_CASE("a part of a large fleet is within 3% of the whole", "[slow]") {
  const Changes changes = {
      {"generation limits", [](Model&) {}},
      {"scoring limits",
       [](Model& model) {
         model.policies.scoring.place = Scoring::Place::serial;
         model.policies.scoring.queue_groups = 16;
         model.scoring.per_group_s = 0.03;
       }},
      {"a token budget",
       [](Model& model) {
         model.policies.batching.samples = 0;
         model.policies.batching.token_budget = 6000;
       }},
      {"stale samples are dropped",
       [](Model& model) { model.policies.staleness = {.rule = Staleness::Rule::drop, .limit = 2}; }},
      {"the queue is often full",
       [](Model& model) {
         model.training.forward_per_token_s *= 1.5;
         model.policies.staleness = {.rule = Staleness::Rule::drop, .limit = 3};
       }},
      {"groups of one", [](Model& model) { model.workload.group_size = 1; }},
      {"the KV cache fills", [](Model& model) { model.generation.kv_cache_tokens = 16'000; }},
      {"a small ring buffer overflows",
       [](Model& model) {
         model.training.forward_per_token_s *= 3;
         model.policies.batching.samples = 0;
         model.policies.batching.token_budget = 6000;
         model.policies.consumption.samples_per_update = 2048;
         model.policies.queue = {
             .capacity_samples = 32, .overflow = Queueing::Overflow::drop_oldest, .committed_samples = 4096};
       }},
      {"prompts vary, and the context limit cuts rollouts short",
       [](Model& model) {
         model.workload.prompt_tokens = {.median = 400, .sigma = 0.7, .max = 900};
         model.workload.completion_tokens.median = 600;
         model.generation.max_model_len = 1000;
         model.training.forward_per_token_s *= 3;
         model.policies.batching.layout = Batching::Layout::packed;
         model.policies.queue.overflow = Queueing::Overflow::drop_oldest;
       }},
      {"credit", [](Model& model) { model.policies.credit = {.groups = 256, .run_ahead = 2}; }},
      {"tools",
       [](Model& model) {
         model.workload.tool_calls = {.median = 1};
         model.workload.tool_s = {.median = 2, .sigma = 0.5};
         model.policies.client.tools = Client::Call::concurrent;
       }},
  };
  for (const auto& [name, change] : changes) {
    INFO(name);
    Model model = large_model();
    change(model);
    REQUIRE(replicas_to_simulate(model) < model.generation.replicas / 2);
    check_part_against_whole(model);
  }
}

TEST_CASE("behind a full queue a part has micro-batches of like lengths, as the whole fleet does", "[slow]") {
  for (const double slower_trainer : {1.33, 1.36}) {
    INFO(slower_trainer);
    Model model = wide_model(slower_trainer);
    // Long enough for the queue to fill early.
    model.schedule.steps = 72;
    check_part_against_whole(model);
  }
}

TEST_CASE("a part stands for the whole only where it is known to be right, unless it screens", "[slow]") {
  CHECK(simulate(wide_model(0.8), {.shrinks_fleet = true}).replicas_simulated == 16);
  const auto slow_trainer = [](Model& model) { model.training.forward_per_token_s *= 3; };
  const Changes changes = {
      {"the trainer only just keeps up", [](Model& model) { model.training.forward_per_token_s *= 1.55; }},
      {"waves behind a full queue", slow_trainer},
      {"deep waves with drops",
       [](Model& model) {
         model = wide_model(12);
         model.policies.staleness = {.rule = Staleness::Rule::drop, .limit = 2};
       }},
      {"waves of credit", [](Model& model) { model.policies.credit = {.groups = 512, .run_ahead = 1}; }},
      {"the queue overflows",
       [&](Model& model) {
         slow_trainer(model);
         model.policies.queue.overflow = Queueing::Overflow::drop_oldest;
       }},
      {"nearly all is dropped",
       [](Model& model) {
         model.policies.slots.limit = 32768;
         model.training.forward_per_token_s *= 8;
         model.generation.max_num_seqs = 1024;
         model.policies.queue.capacity_samples.reset();
         model.policies.staleness = {.rule = Staleness::Rule::drop, .limit = 1};
       }},
  };
  for (const auto& [name, change] : changes) {
    INFO(name);
    Model model = wide_model(0.8);
    change(model);
    const Result result = simulate(model, {.shrinks_fleet = true});
    CHECK(result.replicas_simulated == model.generation.replicas);
    CHECK(result.summary.mean_staleness == simulate(model).summary.mean_staleness);
    CHECK_FALSE(result.is_rough);
    const Result screened = simulate(model, kScreening);
    CHECK(screened.replicas_simulated < model.generation.replicas);
    CHECK(screened.is_rough);
  }
}

TEST_CASE("a run that hangs on its slowest rollout or fullest server is simulated whole") {
  const Changes changes = {
      {"no running ahead", [](Model& model) { model.policies.credit = {.groups = 256, .run_ahead = 0}; }},
      {"a sync drains", [](Model& model) { model.policies.sync.running = Sync::Running::drain; }},
      {"batches keep their prompts", [](Model& model) { model.policies.queue.order = Queueing::Order::own_batch; }},
      {"an adaptive cap", [](Model& model) { model.policies.slots.adaptive.emplace(); }},
      {"over-sampling", [](Model& model) { model.policies.over_sampling.emplace(); }},
      {"the trainer's processes score side by side",
       [](Model& model) { model.policies.scoring = {.place = Scoring::Place::trainer, .trainer_processes = 64}; }},
  };
  for (const auto& [name, change] : changes) {
    INFO(name);
    Model model = large_model();
    change(model);
    CHECK(replicas_to_simulate(model) == model.generation.replicas);
  }
}

}  // namespace grposim::test
