// tune --gpus: a coordinate search over the levers for each split of the GPUs.
#include <fmt/core.h>

#include <algorithm>

#include "grposim/engine/errors.hpp"
#include "search/choice.hpp"

namespace grposim {
namespace {

constexpr std::size_t kMostSplits = 8;
constexpr std::size_t kMostFrontPoints = 10;
constexpr std::int64_t kMostGpus = 4096;

template <typename Item>
std::vector<Item> thinned(const std::vector<Item>& items, std::size_t most) {
  if (items.size() <= most) return items;
  std::vector<Item> kept;
  kept.reserve(most);
  for (std::size_t i = 0; i < most; ++i) kept.push_back(items[i * (items.size() - 1) / (most - 1)]);
  return kept;
}

Scenario with_central_costs(const Scenario& scenario) {
  try {
    Scenario central = resolve(scenario);
    for (auto& [key, setting] : central.settings) setting.range.clear();
    return central;
  } catch (const WouldFail&) {
    return scenario;  // Its prediction will say why.
  }
}

std::vector<Scenario> possible_splits(const Scenario& scenario, std::int64_t gpus) {
  if (gpus < 2 || gpus > kMostGpus) throw InputError(fmt::format("--gpus must be from 2 to {}", kMostGpus));
  std::vector<Scenario> splits;
  for (std::int64_t training = 1; training < gpus; ++training) {
    std::optional<Scenario> split = with_gpu_split(scenario, training, gpus - training);
    if (split && !make_plan(*split).deployment.colocated) splits.push_back(std::move(*split));
  }
  if (splits.empty()) {
    throw InputError(fmt::format(
        "--gpus {}: no split keeps the samples per step and the tensor parallelism. A colocated framework has no "
        "split: move to another with --set framework=NAME",
        gpus));
  }
  return thinned(splits, kMostSplits);
}

}  // namespace

std::vector<Scenario> search_gpu_splits(const Scenario& scenario, const TuneRequest& request, const Effort& effort) {
  // The search only shortlists, so it uses the central costs and few seeds.
  Effort brief = effort;
  brief.repeats = 2;
  std::vector<Prediction> tried;
  std::vector<Scenario> origins;
  std::vector<Scenario> shortlist;
  for (Scenario& best : possible_splits(scenario, *request.gpus)) {
    const std::size_t levers = make_plan(best).levers.size();
    // Concurrency comes first and again last, since its best value depends on the others.
    for (std::size_t turn = 0; levers > 0 && turn <= (levers > 1 ? levers : 0); ++turn) {
      const Lever lever = make_plan(best).levers.at(turn % levers);
      std::vector<Scenario> trials = {best};
      for (const double value : lever.values) trials.push_back(with_lever(best, lever.key, value));
      std::vector<Scenario> central;
      central.reserve(trials.size());
      for (const Scenario& trial : trials) central.push_back(with_central_costs(trial));
      std::vector<Prediction> results = predict_each(std::move(central), brief, false);
      best = trials[choose(results, request)];
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (!results[i].failure.empty() || results[i]["stale_drop_fraction"].value > request.max_drop_fraction)
          continue;
        tried.push_back(std::move(results[i]));
        origins.push_back(trials[i]);
      }
    }
    shortlist.push_back(best);
  }
  for (const std::size_t index : thinned(pareto_front(tried), kMostFrontPoints)) {
    const auto is_same = [&](const Scenario& listed) {
      return differences(listed, origins[index]).empty() && differences(origins[index], listed).empty();
    };
    if (std::ranges::none_of(shortlist, is_same)) shortlist.push_back(origins[index]);
  }
  return shortlist;
}

}  // namespace grposim
