// Courses of lengths, runaways, mixes, pools, limits and failures, against results that can be worked out by hand.
#include <algorithm>
#include <cmath>

#include "engine/models.hpp"
#include "support/catch.hpp"

namespace grposim::test {
namespace {

using enum Count;

Approx near(double share, double value) { return Approx(value).epsilon(share); }

/// 64 slots for rollouts of two turns, a second each, with a tool call of 2 s between them.
Model agent_model() {
  Model model = simple_model();
  model.workload.tool_calls.median = 1;
  model.workload.tool_s.median = 2;
  model.policies.slots.limit = 64;
  model.schedule.steps = 600;
  return model;
}

/// One batch of 8 at a time, with the trainer and the servers taking turns.
Model round_model() {
  Model model = simple_model();
  model.policies.credit = Credit{.groups = 2, .release = Credit::Release::fetch_start};
  model.schedule.steps = 8;
  return model;
}

double rollouts_per_second(const Model& model) { return simulate(model).summary.samples_per_second; }

TEST_CASE("a polyline is flat before its knots and goes on straight after them", "[engine]") {
  const Polyline line{{{2, 10}, {4, 20}, {8, 12}}};
  CHECK(line.at(0) == 10);
  CHECK(line.at(3) == 15);
  CHECK(line.at(4) == 20);
  CHECK(line.at(10) == 8);
  CHECK(line.at(100) == 0);
  CHECK_FALSE(Polyline{{{2, 1}, {2, 3}}}.is_valid());
}

TEST_CASE("lengths follow their course step by step, up to the cap", "[engine]") {
  Model model = round_model();
  model.workload.length_course.knots = {{0, 1}, {4, 3}};
  model.workload.completion_tokens.max = 380;
  const Result result = simulate(model);
  for (std::size_t step = 0; step < 8; ++step) {
    CHECK(result.steps[step][seconds] == near(1e-6, std::min(3.8, 1 + 0.5 * static_cast<double>(step))));
  }
  CHECK(result.typical[steps] == 8);
}

TEST_CASE("a run in rounds counts its first step with its own lengths, and without the start-up", "[engine]") {
  Model model = round_model();
  model.workload.length_course.knots = {{0, 1}, {3, 4}};
  model.schedule.steps = 4;
  model.training.startup_s = 50;
  model.training.warmup_s = 7;
  model.training.other_s.median = 0.5;
  model.generation.startup_s = GENERATE(0.0, 30.0);
  CHECK(simulate(model).typical[seconds] == near(1e-6, 1 + 2 + 3 + 4 + 4 * 0.5));
}

TEST_CASE("a course counts what follows each step once", "[engine]") {
  Model model = round_model();
  model.workload.length_course.knots = {{0, 1}, {3, 4}};
  model.schedule = {.steps = 4, .save_every_steps = 1, .evaluate_every_steps = 1};
  model.training.other_s.median = 0.5;
  model.training.checkpoint_s.median = 3;
  model.training.evaluation_s.median = 5;
  model.policies.credit->run_ahead = GENERATE(0, 1);
  const Totals typical = simulate(model).typical;
  CHECK(typical[Phase::other] == near(1e-6, 4 * 0.5));
  CHECK(typical[Phase::save] == near(1e-6, 4 * 3));
  CHECK(typical[Phase::evaluation] == near(1e-6, 4 * 5));
}

TEST_CASE("a course counts a sync and a switch for each round, however many steps that has", "[engine]") {
  Model model = round_model();
  model.workload.length_course.knots = {{0, 1}, {3, 4}};
  model.weight_sync.seconds.median = 2;
  model.training.switch_s = 0.25;
  model.policies.sync.shared_gpus = true;
  model.policies.sync.point = GENERATE(Sync::Point::before_fetch, Sync::Point::after_update);
  const std::int64_t passes = GENERATE(1, 2);
  model.policies.consumption.passes = model.policies.sync.every_updates = passes;
  CHECK(simulate(model).typical[Phase::sync] == near(1e-6, 8 * 2.25 / static_cast<double>(passes)));
}

TEST_CASE("runaways end at the cap, and count in the mean", "[engine]") {
  Model model = agent_model();
  model.workload.tool_calls = {};
  model.workload.completion_tokens = {.median = 100, .max = 1000, .runaway_fraction = 0.1};
  CHECK(model.workload.completion_tokens.mean() == Approx(190));
  CHECK(rollouts_per_second(model) == near(0.05, 64 / 1.91));
  model.workload.completion_tokens.set_mean(280);
  CHECK(model.workload.completion_tokens.median == near(1e-6, 200));
}

TEST_CASE("data sets keep their shares, lengths and reward times, until stale samples are dropped", "[engine]") {
  Model model = simple_model();
  model.workload.data_sets = {
      {.name = "short", .share = 3, .prompt_tokens = {.median = 10}, .completion_tokens = {.median = 100}},
      {.name = "long",
       .share = 1,
       .prompt_tokens = {.median = 10},
       .completion_tokens = {.median = 900},
       .score_per_sample_s = 0.05}};
  model.policies.slots.limit = 32;
  model.schedule.steps = 2000;
  CHECK(expected_sample_tokens(model.workload) == Approx(310));
  const Result kept = simulate(model);
  CHECK(kept.data_sets[1].trained_samples / kept.steady[trained_samples] == near(0.08, 0.25));
  CHECK(kept.data_sets[1].trained_tokens / kept.data_sets[1].trained_samples == 900);
  CHECK(kept.steady[scoring_s] == near(0.01, 0.05 * kept.data_sets[1].trained_samples));
  CHECK(kept.summary.samples_per_second == near(0.05, 32 / 3.01));

  model.policies.staleness = {.rule = Staleness::Rule::drop, .limit = 3};
  const Result dropped = simulate(model);
  CHECK(dropped.data_sets[1].trained_samples < 0.01 * dropped.data_sets[0].trained_samples);
  CHECK(dropped.data_sets[0].dropped_samples + dropped.data_sets[1].dropped_samples == dropped.steady[stale_samples]);
}

TEST_CASE("a pool, a tool and a judge each have their ceiling", "[engine]") {
  Model model = agent_model();
  CHECK(rollouts_per_second(model) == near(0.02, 64 / 4.0));
  SECTION("environments, each held through its reset, turns and tools") {
    model.workload.environments = 10;
    model.workload.reset_s.median = 1;
    const Result result = simulate(model);
    CHECK(result.summary.samples_per_second == near(0.02, 10 / 5.0));
    CHECK(result.steady.ratio(environment_wait_s, seconds) == near(0.001, 54));
    CHECK(result.steady.ratio(reset_s, tool_s) == near(0.01, 1 / 3.0));
  }
  SECTION("tool calls at once") {
    model.workload.tool_limit.concurrency = 6;
    const Result result = simulate(model);
    CHECK(result.summary.samples_per_second == near(0.01, 6 / 2.0));
    CHECK(result.steady.ratio(tool_wait_s, seconds) == near(0.01, 64 - 3 * 4));
  }
  SECTION("tool calls a second") {
    model.workload.tool_limit.calls_per_s = 5;
    CHECK(rollouts_per_second(model) == near(0.01, 5));
  }
  SECTION("a judge's rate, wherever the reward is computed") {
    model.scoring.limit.calls_per_s = 5;
    model.policies.credit = Credit{.groups = 2, .run_ahead = 16};
    for (const auto place : {Scoring::Place::concurrent, Scoring::Place::serial, Scoring::Place::trainer}) {
      model.policies.scoring.place = place;
      CHECK(rollouts_per_second(model) == near(0.01, 5));
    }
    model.workload.reward_s.median = 0.1;
    CHECK(rollouts_per_second(model) == near(0.01, 5));
  }
  SECTION("a judge's calls at once") {
    model.scoring.limit.concurrency = 3;
    model.workload.reward_s.median = 1.5;
    CHECK(rollouts_per_second(model) == near(0.01, 2));
  }
}

TEST_CASE("a reward or a rate limit blocks a worker that calls on its own loop", "[engine]") {
  Model model = agent_model();
  model.workload.tool_s = {};
  model.policies.client.reset = model.policies.client.tools = Client::Call::blocking;
  SECTION("the reward") { model.workload.reward_s.median = 0.25; }
  SECTION("the limit") { model.workload.tool_limit.calls_per_s = 4; }
  // Four a second, less the time for which a wave of rollouts is at the server and none calls.
  CHECK(rollouts_per_second(model) == near(0.1, 64 / (16 + 2.0)));
}

TEST_CASE("a rollout's own reward comes after its last token", "[engine]") {
  Model model = simple_model();
  model.workload.reward_s.median = 3;
  model.policies.credit = Credit{.groups = 2};
  SECTION("so the servers work at once") {
    // They answer from 2 s on. A reward that came first would hide that wait.
    model.generation.startup_s = 2;
    CHECK(simulate(model).steps[0][seconds] == Approx(2 + 1 + 3));
  }
  SECTION("a worker that awaits rewards or blocks on them takes them one by one") {
    model.policies.client.reset = GENERATE(Client::Call::awaited, Client::Call::blocking);
    CHECK(simulate(model).summary.seconds_per_step == Approx(1 + 8 * 3));
  }
  SECTION("it holds the environment") {
    model.workload.environments = 4;
    CHECK(simulate(model).summary.seconds_per_step == Approx(2 * (1 + 3)));
  }
  SECTION("an attempt that fails has none") {
    model.workload.failure_fraction = 0.5;
    model.policies.client.on_failure = Client::Failure::retry;
    const Totals all = simulate(model).whole;
    CHECK(all[scoring_s] == 3 * all[trained_samples]);
  }
}

TEST_CASE("failed rollouts are kept, tried again or dropped", "[engine]") {
  Model model = agent_model();
  model.workload.failure_fraction = 0.2;
  model.schedule.steps = 3000;
  model.policies.credit = Credit{.groups = 2, .run_ahead = 1000};
  // Half of the failures come after the first turn, at 1 s, and half after the second, at 4 s.
  const double attempts_per_second = 64 / (0.1 * 1 + 0.9 * 4 + 0.02);
  using Failure = Client::Failure;
  for (const auto& [rule, kept_share] : {std::pair(Failure::keep, 1.0),
                                         {Failure::retry, 0.8},
                                         {Failure::drop_sample, 0.8},
                                         {Failure::drop_group, std::pow(0.8, 4)}}) {
    CAPTURE(static_cast<int>(rule));
    model.policies.client.on_failure = rule;
    const Result result = simulate(model);
    const Totals& all = result.whole;
    CHECK(result.summary.samples_per_second == near(0.03, attempts_per_second * kept_share));
    CHECK(all.ratio(failures, started_samples) == near(0.05, 0.2));
    CHECK(all[started_samples] ==
          all[trained_samples] + all[failed_samples] + static_cast<double>(result.held_samples));
  }
  model.policies.client.on_failure = Failure::stop;
  CHECK_THROWS_AS(simulate(model), Stuck);
  model.policies.client.on_failure = Failure::retry;
  model.workload.failure_fraction = 1;
  CHECK_THROWS_AS(simulate(model), Stuck);
}

TEST_CASE("a batch is filled up for what failed", "[engine]") {
  Model model = round_model();
  model.workload.failure_fraction = 0.3;
  for (const auto rule : {Client::Failure::drop_sample, Client::Failure::drop_group}) {
    model.policies.client.on_failure = rule;
    CHECK(simulate(model).whole[trained_samples] == 64);
  }
}

TEST_CASE("a tool call that passes its time limit is cut, and fails its rollout", "[engine]") {
  Model model = agent_model();
  model.workload.tool_s.values = {1, 1, 1, 100};
  model.workload.tool_timeout_s = 5;
  const Result result = simulate(model);
  CHECK(result.whole.ratio(failures, finished_samples) == near(0.1, 0.25));
  CHECK(result.summary.samples_per_second == near(0.04, 64 / (0.75 * 3 + 0.25 * 6)));
}

TEST_CASE("a cap on the response covers all turns and tool results", "[engine]") {
  Model model = round_model();
  model.workload.tool_calls.median = 5;
  model.workload.tool_result_tokens.median = 50;
  model.policies.client.response_cap = Client::ResponseCap{.tokens = 340};
  SECTION("the last turn is cut") {
    const Totals all = simulate(model).whole;
    CHECK(all.ratio(trained_tokens, trained_samples) == 240);
    CHECK(all[generated_tokens] == all[trained_tokens]);
    CHECK(all[context_overflows] == 0);
  }
  SECTION("or runs on, and is cut afterwards") {
    model.policies.client.response_cap->overrun_context_tokens = kMaxSampleTokens;
    const Totals all = simulate(model).whole;
    CHECK(all.ratio(trained_tokens, trained_samples) == 240);
    CHECK(all.ratio(generated_tokens, trained_samples) == 300);
  }
  SECTION("a result that does not fit ends the rollout") {
    model.policies.client.response_cap->tokens = 280;
    Trace trace;
    simulate(model, {.observer = &trace});
    CHECK(trace.rollouts.front().sample.total_tokens == 10 + 250);
  }
}

TEST_CASE("in lockstep every turn and every round of tools waits for its slowest", "[engine]") {
  Model model = round_model();
  model.workload.group_size = 64;
  model.policies.slots.limit = model.policies.batching.samples = 128;
  model.workload.tool_calls.median = 2;
  model.workload.completion_tokens.values = {10, 10, 10, 100};
  model.workload.tool_s.values = {1, 1, 1, 3};
  model.policies.client.turns_in_lockstep = true;
  CHECK(simulate(model).summary.seconds_per_step == near(0.005, 3 * 1 + 2 * 3));
  model.workload.tool_s = {.median = 0.5};
  model.policies.client.tools = Client::Call::blocking;
  CHECK(simulate(model).summary.seconds_per_step == near(0.005, 3 * 1 + 2 * 128 * 0.5));
}

TEST_CASE("sorted micro-batches are trimmed, and the extra passes are not", "[engine]") {
  Model model = round_model();
  model.workload.group_size = 256;
  model.workload.completion_tokens.values = {90, 290};
  model.training.forward_per_token_s = 1e-3;
  model.policies.slots.limit = 512;
  model.policies.batching = {.layout = Batching::Layout::sorted_per_update, .rows = 2, .samples = 4};
  model.policies.consumption = {.micro_batches_per_fetch = 128, .micro_batches_per_update = 128};
  model.training.extra_passes = {{.per_token_s = 1e-3}};
  const Totals all = simulate(model).whole;
  CHECK(all[Phase::extra_forward] / all[steps] == near(1e-6, 256 * 0.3));
  CHECK(all[Phase::compute] / all[steps] == near(0.04, 256 * 0.2));
  model.policies.batching.width_multiple_tokens = 512;
  CHECK(simulate(model).whole[Phase::compute] / 8 == near(1e-6, 256 * 1.024));
}

TEST_CASE("a trainer that polls, and requests that sleep after a sync, lose that time", "[engine]") {
  Model model = round_model();
  model.policies.consumption.poll_s = 0.7;
  CHECK(simulate(model).summary.seconds_per_step == near(1e-6, 1.4));
  model = simple_model();
  model.policies.sync.running = Sync::Running::recompute;
  model.policies.sync.resubmit_s = 0.5;
  model.training.forward_base_s = 0.1;
  model.weight_sync.seconds.median = 0.2;
  CHECK(simulate(model).summary.seconds_per_step == near(0.02, 1.5));
}

}  // namespace
}  // namespace grposim::test
