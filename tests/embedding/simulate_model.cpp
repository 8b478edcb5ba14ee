#include <grposim/engine/simulate.hpp>
#include <iostream>

int main() {
  grposim::Model model;
  model.workload.prompt_tokens = {.median = 128};
  model.workload.completion_tokens = {.median = 200, .sigma = 0.5, .max = 1024};
  model.generation.iteration = {.base_s = 1e-3, .per_sequence_s = 1e-5};
  model.training.optimizer_s = {.median = 2};
  model.policies.slots.limit = 32;
  model.policies.queue.capacity_samples = 64;
  model.policies.batching.samples = 16;

  const grposim::Result result = grposim::simulate(model, {.seed = 1});
  std::cout << result.summary.samples_per_second << " samples per second\n";
}
