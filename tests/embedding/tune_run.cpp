#include <grposim/replay/calibrate.hpp>
#include <grposim/scenarios/search.hpp>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::vector runs = {grposim::read_run(argv[1])};
  const grposim::Tuning tuning = grposim::tune(grposim::calibrate(runs).scenario, {});
  const grposim::Prediction& best = tuning.points[tuning.best];
  std::cout << "max_inflight_tasks=" << grposim::to_text(grposim::value_of(best.scenario, "config.max_inflight_tasks"))
            << " trains " << best["tokens_per_second"].value << " tokens per second\n";
}
