// The trainers that work in rounds: TRL's synchronous one, and ms-swift's, which is derived from it.
#include "grposim/scenarios/plan.hpp"
#include "scenarios/frameworks/small_runs.hpp"

namespace grposim::test {
namespace {

TEST_CASE("Rounds follow the release", "[frameworks][trl]") {
  struct Row {
    const char* run;
    double rounds, extra_passes, samples;
  };
  for (const Row& row : std::vector<Row>{{"trl 0.14.0", 4, 1, 256},  // Its batch size counts prompts.
                                         {"trl 0.16.0", 4, 1, 32},
                                         {"trl 0.17.0", 1, 1, 32},
                                         {"trl 1.9.0", 1, 0, 32},
                                         {"ms-swift 3.2.2", 4, 1, 32},
                                         {"ms-swift 4.5.2", 1, 2, 32}}) {
    CAPTURE(row.run);
    const Point point(row.run);
    CHECK(point.step_s() == near(kSyncS + row.rounds * kGenerateS + 4 * (kTrainS + row.extra_passes * kForwardS)));
    CHECK(point.samples_per_step() == near(row.samples));
    CHECK(point.staleness() == 0);
  }
}

TEST_CASE("One round can serve two steps", "[frameworks][trl]") {
  struct Row {
    const char* changes;
    double new_samples, old_policy_forwards, staleness;
  };
  for (const Row& row : {Row{"num_iterations=2", 16, 4, 0}, Row{"steps_per_generation=8", 32, 8, 0.5}}) {
    CAPTURE(row.changes);
    const Point point("trl", row.changes);
    CHECK(point.step_s() == near((kSyncS + kGenerateS + row.old_policy_forwards * kForwardS) / 2 + 4 * kTrainS));
    CHECK(point.samples_per_step() == near(row.new_samples));
    CHECK(point.staleness() == near(row.staleness));
  }
}

TEST_CASE("ms-swift divides a group among its servers, and TRL does not", "[frameworks][trl]") {
  const auto routing = [](const char* run, const std::string& replicas) {
    const std::string changes = "use_vllm=true; vllm_mode=server; generation.replicas=" + replicas;
    return make_plan(small_run(run, changes)).model.policies.client.routing;
  };
  CHECK(routing("ms-swift 4.5.2", "2") == Client::Routing::group_affinity);
  CHECK(routing("ms-swift 4.5.2", "16") == Client::Routing::round_robin);
  CHECK(routing("trl 1.9.0", "16") == Client::Routing::group_affinity);
}

TEST_CASE("A saved vllm_mode takes no GPU while vLLM is off", "[frameworks][trl]") {
  CHECK(Point("trl", "vllm_mode=server; use_vllm=false").gpus() == 1);
  CHECK(Point("trl", "vllm_mode=server; use_vllm=true").gpus() == 2);
}

TEST_CASE("The old policy's pass follows the release", "[frameworks][trl]") {
  for (const Case& row : std::vector<Case>{{"trl 1.17.1", "vllm_importance_sampling_correction=true", 1},
                                           {"trl 1.20.0", "vllm_importance_sampling_correction=true", 0},
                                           // Both iterations over a round of two micro-batches fall in one step.
                                           {"trl 0.19.1", "num_iterations=2; steps_per_generation=2", 0.5},
                                           {"trl 0.20.0", "num_iterations=2; steps_per_generation=2", 0},
                                           {"ms-swift 3.10.0", "beta=0", 0},
                                           {"ms-swift 4.6.0", "beta=0", 1}}) {
    CAPTURE(row.run);
    CHECK(Point(row.run, row.changes).step_s() == near(kSyncS + kGenerateS + 4 * (kTrainS + row.expected * kForwardS)));
  }
}

TEST_CASE("TRL trims sorted micro-batches from 1.20", "[frameworks][trl]") {
  const std::string two_lengths =
      "workload.completion_tokens=[100, 1000]; workload.prompt_tokens=1; max_completion_length=1024; "
      "per_device_train_batch_size=2; gradient_accumulation_steps=64; training.forward.base_s=0; "
      "training.forward.per_token_s=1e-4; ";
  for (const Case& row : std::vector<Case>{{"trl 1.17.1", "pad_to_multiple_of=1", 1000},
                                           {"trl 1.20.0", "pad_to_multiple_of=1", 550},
                                           {"trl 1.20.0", "pad_to_multiple_of=auto", 576 + 64}}) {
    CAPTURE(row.run, row.changes);
    const double width_tokens = Point(row.run, two_lengths + row.changes).per_step(Phase::compute) / 3e-4 / 128;
    CHECK(width_tokens == within(0.12, row.expected));
  }
}

TEST_CASE("Evaluations without eval_steps follow another interval", "[frameworks][trl]") {
  const std::string evaluates = "eval_strategy=steps; training.evaluation_s=8; ";
  CHECK(Point("trl", evaluates + "logging_steps=4").per_step(Phase::evaluation) == near(2));
  CHECK(Point("ms-swift", evaluates + "save_steps=4").per_step(Phase::evaluation) == near(2));
}

TEST_CASE("ms-swift's colocated engine takes the stated number of sequences", "[frameworks][trl]") {
  const Point whole("ms-swift", "vllm_mode=colocate");
  const Point quarter("ms-swift", "vllm_mode=colocate; vllm_max_num_seqs=8");
  CHECK(quarter.step_s() - whole.step_s() == near(3 * kGenerateS));
}

TEST_CASE("A move to ms-swift still trains all weights", "[frameworks][trl]") {
  const Scenario moved = estimated_run("trl", "framework=ms-swift");
  CHECK(std::get<std::string>(value_of(moved, "config.tuner_type")) == "full");
}

TEST_CASE("a colocated engine's own option limits its context, and a server's it does not", "[frameworks][trl]") {
  for (const auto& [run, option] : {std::pair{"trl", "vllm_max_model_length"}, {"ms-swift", "vllm_max_model_len"}}) {
    CAPTURE(run);
    const std::string limited = std::string(option) + "=200; use_vllm=true; vllm_mode=";
    CHECK(make_plan(small_run(run, limited + "colocate")).model.generation.max_model_len == 200);
    CHECK_FALSE(make_plan(small_run(run, limited + "server")).model.generation.max_model_len.has_value());
  }
}

TEST_CASE("TRL's data-parallel server divides a round among its replicas", "[frameworks][trl]") {
  const std::string run = "vllm_mode=server; generation.max_num_seqs=8; ";
  const Point one("trl", run);
  const Point four("trl", run + "vllm_data_parallel_size=4");
  CHECK(one.per_step(Phase::wait) == near(4 * kGenerateS));
  CHECK(four.per_step(Phase::wait) == near(kGenerateS));
  CHECK(four.gpus() == 5);
}

}  // namespace
}  // namespace grposim::test
