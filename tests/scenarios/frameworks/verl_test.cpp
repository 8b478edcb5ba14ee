// verl's trainers: colocated, the modes of its v1 trainer, and fully async.
#include "scenarios/frameworks/small_runs.hpp"

namespace grposim::test {
namespace {

const std::string kSeparateAsync =
    "trainer_mode=separate_async; actor_rollout_ref.rollout.nnodes=1; trainer.use_v1=true; parameter_sync_step=2; ";

/// Of a colocated step, whose two updates each take this many micro-batches.
double verl_step_s(double micro_batches) { return kGenerateS + kSyncS + 2 * micro_batches * (kForwardS + kTrainS); }

TEST_CASE("Colocated verl takes its phases in turn", "[frameworks][verl]") {
  for (const double epochs : {1, 2}) {
    const Point point("verl", "ppo_epochs=" + text_of(epochs));
    CHECK(point.step_s() == near(kGenerateS + 2 * (kForwardS + epochs * kTrainS) + kSyncS));
    CHECK(point.gpus() == 1);
  }
}

TEST_CASE("verl pays the fixed cost for each micro-batch", "[frameworks][verl]") {
  CHECK(Point("verl", "ppo_micro_batch_size_per_gpu=4").step_s() == near(verl_step_s(4)));
  // The last pass is half empty: once in each update, and once in the old policy's pass over both.
  CHECK(Point("verl", "use_dynamic_bsz=true; ppo_max_token_len_per_gpu=480").step_s() ==
        near(verl_step_s(4.5) - kForwardS / 2));
}

TEST_CASE("verl stops where a packed pass cannot hold a sample", "[frameworks][verl]") {
  const std::string option = GENERATE("actor.ppo_max_token_len_per_gpu", "rollout.log_prob_max_token_len_per_gpu");
  const std::string packed = "use_dynamic_bsz=true; trainer.n_gpus_per_node=2; " + option;
  // A sample has 120 tokens.
  CHECK(Point("verl", packed + "=120").step_s() > 0);
  CHECK_THROWS_WITH(Point("verl", packed + "=119"), Mentions("raise actor_rollout_ref." + option));
  CHECK(Point("verl", packed + "=119; generation.max_model_len=119").step_s() > 0);
  CHECK(Point("verl", packed + "=60; fsdp_config.ulysses_sequence_parallel_size=2").step_s() > 0);
}

TEST_CASE("verl's GPUs that share a row leave fewer rows", "[frameworks][verl]") {
  for (const std::string size : {"fsdp_config.ulysses_sequence_parallel_size", "megatron.tensor_model_parallel_size",
                                 "megatron.pipeline_model_parallel_size"}) {
    CAPTURE(size);
    const Point point("verl", "trainer.n_gpus_per_node=4; ppo_micro_batch_size_per_gpu=4; " + size + "=2");
    CHECK(point.step_s() == near(verl_step_s(2)));
  }
}

TEST_CASE("verl validates before training", "[frameworks][verl]") {
  const Point first("verl", "training.evaluation_s=50; val_before_train=true");
  const Point without("verl", "training.evaluation_s=50; val_before_train=false");
  CHECK(first.figure("wall_time_s") - without.figure("wall_time_s") == near(50));
}

TEST_CASE("A short name means the least nested option of its block", "[frameworks][verl]") {
  const Scenario scenario = small_run("verl", "trainer.n_gpus_per_node=2; rollout.tensor_model_parallel_size=2");
  CHECK(to_text(value_of(scenario, "config.actor_rollout_ref.rollout.tensor_model_parallel_size")) == "2");
}

TEST_CASE("verl's v1 trainer looks for samples every two seconds", "[frameworks][verl]") {
  CHECK(Point("verl", "use_v1=true").step_s() == near(verl_step_s(1) - kGenerateS + 2));
}

TEST_CASE("verl's v1 trainer runs ahead by its warm-up batches", "[frameworks][verl]") {
  const std::string mode = GENERATE("colocate_async", "separate_async");
  const double warmup = GENERATE(0, 1, 2);
  CAPTURE(mode, warmup);
  const Point point("verl", kFastGeneration + "trainer_mode=" + mode + "; trainer.v1." + mode +
                                ".num_warmup_batches=" + text_of(warmup) +
                                "; actor_rollout_ref.rollout.nnodes=1; actor_rollout_ref.rollout.n_gpus_per_node=2; "
                                "parameter_sync_step=2");
  CHECK(point.staleness() == near(warmup));
  CHECK(point.gpus() == (mode == "separate_async" ? 3 : 1));
}

TEST_CASE("verl's warm-up may be part of a batch", "[frameworks][verl]") {
  const Point point("verl", kSeparateAsync + kFastGeneration + "separate_async.num_warmup_batches=0.5");
  CHECK(point.staleness() == near(0.5));
}

TEST_CASE("A null threshold keeps every group", "[frameworks][verl]") {
  CHECK(Point("verl", kSeparateAsync + kFastGeneration + "max_off_policy_threshold=1").stale_drops() > 0);
  CHECK(Point("verl", kSeparateAsync + kFastGeneration + "max_off_policy_threshold=null").stale_drops() == 0);
}

TEST_CASE("verl's rollout nodes are as large as the trainer's", "[frameworks][verl]") {
  CHECK(Point("verl", kSeparateAsync + "trainer.n_gpus_per_node=4").gpus() == 8);
}

TEST_CASE("verl's filter replaces groups in its async modes, and warns where it has none", "[frameworks][verl]") {
  const std::string filter = "algorithm.filter_groups.enable=true; workload.zero_variance_fraction=0.5";
  const Point separate("verl", kSeparateAsync + filter);
  CHECK(separate.per_step(Count::filtered_samples) == within(0.25, separate.per_step(Count::trained_samples)));
  const Point one_step_off("verl-one-step-off", filter);
  CHECK(one_step_off.per_step(Count::filtered_samples) == 0);
  CHECK_THAT(one_step_off.warnings(), Mentions("filter_groups"));
}

TEST_CASE("verl's separate modes copy the weights for the old policy", "[frameworks][verl]") {
  for (const Case& row : std::vector<Case>{
           // The first fetch saves its weights. Each later one saves its own, restores the first, and restores its own.
           {"verl", kSeparateAsync, 1 + 3},
           {"verl-fully-async", "bypass_mode=false; trigger_parameter_sync_step=4; ", 1 + 3 * 3},
           {"verl-fully-async", "bypass_mode=false; trigger_parameter_sync_step=1; ", 1},
           {"verl-fully-async", "", 0},
           {"verl-one-step-off", "bypass_mode=false; ", 0},
           {"verl", "", 0}}) {
    CAPTURE(row.run, row.changes);
    const auto extra_s = [&](const char* more) {
      return Point(row.run, row.changes + more).per_step(Phase::extra_forward);
    };
    // The weights are a quarter of the state.
    CHECK(extra_s("training.offload_s=4") - extra_s("training.offload_s=0") == near(row.expected));
  }
}

TEST_CASE("Fully async runs ahead by its budget", "[frameworks][verl]") {
  for (const double threshold : {0.0, 0.5, 2.0}) {
    const Point point("verl-fully-async", kFastGeneration + "staleness_threshold=" + text_of(threshold));
    CHECK(point.staleness() == near(threshold));
    CHECK(point.stale_drops() == 0);
  }
}

TEST_CASE("Fully async holds a number of groups for each server", "[frameworks][verl]") {
  constexpr double kResubmitS = 1;  // verl sleeps before it sends an interrupted request again.
  const std::string two_groups =
      "staleness_threshold=8; concurrent_samples_per_replica=2; weight_sync.seconds=0; rollout.n_gpus_per_node=2; ";
  CHECK(Point("verl-fully-async", two_groups).step_s() == near(kGenerateS * 8 / (2 * 2) + kResubmitS));
  for (const char* size : {"data_parallel_size=", "rollout.pipeline_model_parallel_size="}) {
    CAPTURE(size);
    const std::string changes = two_groups + "partial_rollout=false; training.forward.base_s=1e-4; " + size;
    const Point two_servers("verl-fully-async 0.7", changes + "1");
    CHECK(Point("verl-fully-async 0.7", changes + "2").step_s() == within(0.25, 2 * two_servers.step_s()));
  }
}

TEST_CASE("verl sends a request to the server with the fewest", "[frameworks][verl]") {
  // Each server runs one request at a time. Dealt in turn, a request would wait while another server is idle.
  const Point point("verl-fully-async",
                    kFreeTrainer +
                        "rollout.n_gpus_per_node=4; rollout.n=1; max_num_seqs=1; concurrent_samples_per_replica=1; "
                        "staleness_threshold=1; trigger_parameter_sync_step=64; workload.completion_tokens=[10, 190]; "
                        "total_rollout_steps=4096");
  CHECK(point.samples_per_s() == within(0.07, 4 / kGenerateS));
}

TEST_CASE("Fully async generates on through a validation", "[frameworks][verl]") {
  const Point point("verl-fully-async", "staleness_threshold=1; test_freq=1; training.evaluation_s=5");
  CHECK(point.step_s() == near(5 + 2 * kTrainS + kSyncS));
}

TEST_CASE("Fully async counts its run in groups, and does not read total_training_steps", "[frameworks][verl]") {
  CHECK(Point("verl-fully-async", "trainer.total_training_steps=null; rollout.total_rollout_steps=160").steps() == 20);
  const Point with_both("verl-fully-async", "total_rollout_steps=160");
  CHECK(with_both.steps() == 20);
  CHECK_THAT(with_both.warnings(), Mentions("does not read total_training_steps"));
}

TEST_CASE("a short name that two of verl's options end in is refused", "[frameworks][verl]") {
  CHECK_THROWS_WITH(small_run("verl", "tensor_model_parallel_size=2"), Mentions("write it in full"));
}

}  // namespace
}  // namespace grposim::test
