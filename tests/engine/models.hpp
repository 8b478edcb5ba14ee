// Small models with known answers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <vector>

#include "grposim/engine/simulate.hpp"

namespace grposim::test {

/// Groups of 4 rollouts that take a second each, however many run. 8 slots, 8 samples a step, and all else is free.
inline Model simple_model() {
  Model model;
  model.workload = {.group_size = 4, .prompt_tokens = {.median = 10}, .completion_tokens = {.median = 100}};
  model.generation.iteration.base_s = 0.01;
  model.training.backward_ratio = 0;
  model.policies.slots.limit = 8;
  model.policies.batching.samples = 8;
  return model;
}

/// Keeps what an observer is shown.
struct Trace : Observer {
  struct Rollout {
    Sample sample;
    double start_s;
    double end_s;
  };

  struct Take {
    Sample sample;
    TakeEvent::Fate fate;
    double time_s;
    double staleness;
    std::int64_t queue_samples;
  };

  struct Batch {
    std::vector<Sample> samples;
    double start_s;
    std::int64_t version;
    bool reused;
  };

  void on_rollout(const RolloutEvent& event) override {
    rollouts.push_back({event.sample, event.start_s, event.end_s});
  }

  void on_take(const TakeEvent& event) override {
    takes.push_back({event.sample, event.fate, event.time_s, event.staleness, event.queue_samples});
  }

  void on_micro_batch(const MicroBatchEvent& event) override {
    batches.push_back({{event.samples.begin(), event.samples.end()}, event.start_s, event.version, event.reused});
  }

  void on_step(std::int64_t /*step*/, const Levels& levels) override { steps.push_back(levels); }

  std::vector<Rollout> rollouts;
  std::vector<Take> takes;
  std::vector<Batch> batches;
  std::vector<Levels> steps;
};

/// GRPOSIM_TEST_SEEDS=100 makes the property tests draw a hundred times as many cases.
inline int seed_multiplier() {
  const char* text = std::getenv("GRPOSIM_TEST_SEEDS");
  return text == nullptr ? 1 : static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 1L, 100'000L));
}

/// Seeded choices for the property tests.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(Random(seed).derive("dice")) {}

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(most - least + 1));
  }

  bool one_in(std::int64_t count) { return between(1, count) == 1; }

  template <typename Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[random_() % values.size()];
  }

  template <typename Enumeration>
  Enumeration up_to(Enumeration last) {
    return static_cast<Enumeration>(between(0, static_cast<std::int64_t>(last)));
  }

 private:
  Random random_;
};

}  // namespace grposim::test
