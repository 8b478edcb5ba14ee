// Times the engine, or the least work that any simulator could do, on one scenario. run.py reads the JSON it prints.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <functional>
#include <map>
#include <queue>
#include <string>
#include <vector>

#include "grposim/engine/simulate.hpp"
#include "grposim/replay/read_rollouts.hpp"
#include "grposim/scenarios/plan.hpp"
#include "grposim/scenarios/scenario_file.hpp"
#include "memory.hpp"

namespace {

using namespace grposim;

double processor_s() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void time_engine(const Model& model) {
  const double start_s = processor_s();
  const Result result = simulate(model);
  const double spent_s = processor_s() - start_s;
  const Summary& summary = result.summary;
  fmt::print(
      R"({{"processor_s": {}, "rollouts": {}, "memory_mb": {}, "simulated_s": {}, "tokens_per_second": {}, )"
      R"("generated_tokens_per_second": {}, "seconds_per_step": {}, "mean_staleness": {}, "mean_rollout_s": {}}})",
      spent_s, result.whole[Count::finished_samples], peak_memory_megabytes(), summary.wall_time_s,
      summary.tokens_per_second, summary.generated_tokens_per_second, summary.seconds_per_step, summary.mean_staleness,
      result.whole.ratio(Count::rollout_s, Count::finished_samples));
}

/// The mean over seeds of the whole fleet and of the part that stands for it, which is noisier and gets more of them.
void compare_fleets(const Model& model) {
  const auto means = [&](bool shrinks_fleet, std::uint64_t seeds) {
    Totals sum;
    std::uint64_t parts = 0;
    for (std::uint64_t seed = 0; seed < seeds; ++seed) {
      const Result result = simulate(model, {.seed = seed, .max_work = INT64_MAX, .shrinks_fleet = shrinks_fleet});
      sum += result.steady;
      parts += result.replicas_simulated < model.generation.replicas ? 1 : 0;
    }
    if (shrinks_fleet && 2 * parts <= seeds) throw InputError("most seeds simulate the whole of this fleet");
    const Summary summary = summarise(sum, 0);
    return fmt::format(R"({{"seconds_per_step": {}, "tokens_per_second": {}, "mean_staleness": {}}})",
                       summary.seconds_per_step, summary.tokens_per_second, summary.mean_staleness);
  };
  fmt::print(R"({{"whole": {}, "part": {}}})", means(false, 6), means(true, 32));
}

/// One server that is always full. Per rollout: one length draw, one pop, one push and the closed-form advance.
void time_floor(const Model& model) {
  constexpr int kRollouts = 2'000'000;
  struct Sequence {
    std::int32_t finish_iteration;
    std::int32_t tokens;

    bool operator<(const Sequence& other) const { return finish_iteration > other.finish_iteration; }
  };
  Distribution lengths = model.workload.completion_tokens;
  lengths.sigma = std::hypot(lengths.sigma, lengths.prompt_sigma);
  const IterationCost& cost = model.generation.iteration;
  const std::int64_t in_flight = *model.policies.slots.limit;
  const auto sequences = static_cast<double>(in_flight);
  Random random;
  std::priority_queue<Sequence> running;
  std::int32_t iteration = 0;
  const auto start = [&] {
    const auto tokens = static_cast<std::int32_t>(lengths.draw(random)) + 1;
    running.push({iteration + tokens, tokens});
  };

  const double start_s = processor_s();
  for (std::int64_t i = 0; i < in_flight; ++i) start();
  double context_tokens = sequences * model.workload.prompt_tokens.mean();
  double now_s = 0;
  for (int i = 0; i < kRollouts; ++i) {
    const Sequence next = running.top();
    running.pop();
    const double k = next.finish_iteration - iteration;
    now_s += k * (cost.base_s + cost.per_sequence_s * sequences +
                  cost.per_context_token_s * (context_tokens + sequences * (k - 1) / 2));
    context_tokens += k * sequences - next.tokens;
    iteration = next.finish_iteration;
    start();
  }
  fmt::print(R"({{"processor_s": {}, "rollouts": {}, "generated_tokens_per_second": {}}})", processor_s() - start_s,
             kRollouts, sequences * iteration / now_s);
}

/// What the other simulators need to run the same load, so that the scenario is its only source.
void describe(const Model& model) {
  const auto& [workload, generation, scoring, training, weight_sync, schedule, policies] = model;
  const Distribution& lengths = workload.completion_tokens;
  const auto field = [](const char* name, auto value) { fmt::print(R"("{}": {}, )", name, value); };
  fmt::print("{{");
  field("group_size", workload.group_size);
  field("prompt_tokens", workload.prompt_tokens.median);
  field("median_tokens", lengths.median);
  field("sigma", lengths.sigma);
  field("prompt_sigma", lengths.prompt_sigma);
  field("max_tokens", lengths.max);
  field("base_s", generation.iteration.base_s);
  field("per_sequence_s", generation.iteration.per_sequence_s);
  field("per_context_token_s", generation.iteration.per_context_token_s);
  field("per_prefill_token_s", generation.iteration.per_prefill_token_s);
  field("max_num_seqs", generation.max_num_seqs);
  field("max_num_batched_tokens", generation.max_num_batched_tokens);
  field("slots", policies.slots.limit.value_or(0));
  field("scoring_s", scoring.per_group_s);
  field("scoring_queue_groups", policies.scoring.queue_groups.value_or(0));
  field("queue_samples", policies.queue.capacity_samples.value_or(0));
  field("max_staleness", policies.staleness.limit);
  field("rows", policies.batching.rows);
  field("token_budget", policies.batching.token_budget);
  field("micro_batches", policies.consumption.micro_batches_per_update);
  field("forward_base_s", training.forward_base_s);
  field("forward_per_token_s", training.forward_per_token_s);
  field("backward_ratio", training.backward_ratio);
  field("optimizer_s", training.optimizer_s.median);
  field("sync_s", weight_sync.seconds.median);

  struct FirstLengths : Observer {
    void on_rollout(const RolloutEvent& event) override {
      if (event.start_s > 0) return;
      tokens.resize(std::max(tokens.size(), static_cast<std::size_t>(event.slot)));
      tokens[static_cast<std::size_t>(event.slot - 1)] = event.sample.completion_tokens;
    }
    std::vector<std::int32_t> tokens;
  } first;
  simulate(model, {.observer = &first});
  std::string lengths_text;
  for (const std::int32_t tokens : first.tokens)
    lengths_text += (lengths_text.empty() ? "" : ", ") + std::to_string(tokens);
  fmt::print(R"("first_lengths": [{}]}})", lengths_text);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::map<std::string, std::function<void(const Model&)>> modes = {
      {"engine", time_engine}, {"floor", time_floor}, {"fleets", compare_fleets}, {"describe", describe}};
  if (words.size() < 2 || !modes.contains(words[0])) {
    throw InputError("usage: benchmark_engine engine|floor|fleets|describe SCENARIO [KEY=VALUE...]");
  }
  std::vector<Assignment> changes;
  for (std::size_t i = 2; i < words.size(); ++i) changes.push_back(parse_assignment(words[i], "argument"));
  modes.at(words[0])(make_plan(resolve(read_scenario(words[1], changes, read_rollouts))).model);
  fmt::print("\n");
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
