// The state that the stages share, and the count of their work.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "clock.hpp"
#include "group_lives.hpp"
#include "grposim/engine/simulate.hpp"
#include "inlining.hpp"
#include "limiter.hpp"
#include "sources.hpp"

namespace grposim::detail {

/// How many items a pass handles in the time of one event, which is the unit of work.
enum class Pass : std::int64_t {
  pause = 2,     ///< Stops a server and starts it again.
  touch = 4,     ///< Updates a server or a running request.
  visit = 8,     ///< Follows a pointer to a rollout.
  reset = 16,    ///< Reads and clears a row.
  compare = 64,  ///< Reads neighbouring numbers.
};

/// What the stages of one simulation share.
struct World {
  World(const Model& simulated, const RunOptions& run_options, double stands_for = 1)
      : model(simulated),
        policies(simulated.policies),
        options(run_options),
        scale(stands_for),
        random(run_options.seed),
        data_sets(data_sets_of(simulated.workload, simulated.scoring)),
        source(make_source(simulated.workload, data_sets, random)),
        rollouts_compute_rewards(source->computes_rewards()),
        judge(simulated.scoring.limit) {
    result.data_sets.resize(data_sets.size());
  }

  /// Counts work, and now and then checks the limit on it and the caller's stop flag.
  void charge(std::int64_t units = 1) {
    work_before_check -= units;
    if (work_before_check <= 0) check_work();
  }
  std::int64_t work() const { return work_at_check - work_before_check; }

  /// Counts a pass over this many items as work.
  void charge_scan(std::int64_t items, Pass pass = Pass::compare) { charge(items / static_cast<std::int64_t>(pass)); }

  void add(Count count, std::int64_t amount) { totals[count] += static_cast<double>(amount); }

  /// Books a sample that will never be trained on, under a count of samples and the count of their tokens.
  void discard(const Sample& sample, Count samples, Count tokens) {
    add(samples, 1);
    add(tokens, sample.completion_tokens);
    --held_samples;
    if (steady) ++result.data_sets[sample.data_set].dropped_samples;
  }

  /// The same for a sample of a cancelled group.
  void discard_cancelled(const Sample& sample) {
    if (policies.over_sampling) return discard(sample, Count::surplus_samples, Count::surplus_tokens);
    discard(sample, Count::stale_samples, Count::stale_tokens);
  }

  std::int64_t context_limit_tokens() const {
    return std::min({model.generation.max_model_len.value_or(kMaxSampleTokens),
                     model.generation.kv_cache_tokens.value_or(kMaxSampleTokens), kMaxSampleTokens});
  }

  Levels levels() const { return {clock.now_s(), queue_samples.value(), in_flight.value(), kv_tokens}; }

  const Model& model;
  const Policies& policies;
  const RunOptions& options;
  const double scale;      ///< The real replicas that each simulated one stands for.
  GroupLives group_lives;  ///< Only a miniature keeps them, for its stand-ins.
  const Random random;
  std::vector<DataSet> data_sets;  ///< With the lengths of the step in progress.
  const std::unique_ptr<const RolloutSource> source;
  const bool rollouts_compute_rewards;
  Limiter judge;
  Clock clock;
  Totals totals;
  Result result;
  bool steady = false;

  std::int64_t version = 0;
  std::int64_t held_samples = 0;
  std::int64_t kv_tokens = 0;
  Level queue_samples;
  Level in_flight;

 private:
  [[gnu::noinline]] void check_work();

  std::int64_t work_at_check = 0;
  std::int64_t work_before_check = 0;
};

}  // namespace grposim::detail
