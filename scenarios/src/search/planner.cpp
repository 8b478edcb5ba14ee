// Simulates the layouts that may still win, and then takes back every change that the winner does not need.
#include "search/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "search/arrangement.hpp"
#include "search/choice.hpp"
#include "search/descent.hpp"

namespace grposim {
namespace {

/// The arithmetic leaves out how lengths change and which samples are dropped, so a run can pass it by a little.
constexpr double kBoundSlack = 1.1;
constexpr std::size_t kMostLayouts = 16;
constexpr std::size_t kLeastSplits = 3;
/// Layouts this near the best, in the log of the throughput, get the full search over their levers.
constexpr double kNearBest = 0.08;
constexpr std::size_t kMostNearLayouts = 3;
constexpr std::size_t kMostOtherLayouts = 4;
constexpr std::size_t kMostFrontPoints = 6;
/// Without a log, all the changes that are taken back may together cost this much.
constexpr double kMostForSimplicity = 0.015;
constexpr std::size_t kTestRepeats = 12;

std::vector<Layout> layouts_to_search(const Space& space) {
  const Layout own = space.origin().layout;
  const std::optional<std::int64_t> gpus = space.request().gpus;
  if (!gpus && !space.knows_gpus()) return {own};
  std::vector<Layout> all = space.layouts(gpus.value_or(space.plan().deployment.gpus()));
  if (space.counts_memory()) return all;
  // Nothing says whether fewer GPUs, or shared ones, would hold the trainer.
  const bool is_logged = !space.start().calibrated_on.empty();
  std::vector<Layout> safe;
  std::ranges::copy_if(all, std::back_inserter(safe), [&](const Layout& layout) {
    const bool starts_sharing = layout.generation_gpus == 0 && own.generation_gpus > 0;
    const bool is_narrower = layout.training_gpus < own.training_gpus || layout.tensor_parallel != own.tensor_parallel;
    return is_logged ? !starts_sharing && !is_narrower : gpus || !starts_sharing;
  });
  if (safe.empty() && !all.empty() && is_logged && gpus) {
    throw InputError(fmt::format(
        "--gpus {}: that leaves the trainer less memory than it had, and nothing says whether it would fit; "
        "name the run's --gpu and --model",
        *gpus));
  }
  return safe.empty() ? all : safe;
}

class Planner {
 public:
  Planner(const Space& space, const Arrangements& arranged, const Effort& effort)
      : space_(space),
        descent_(space, std::max(arranged.most_share, arranged.candidates.front().memory_share), effort),
        tests_(effort) {}

  /// The best of each layout that was simulated, the best first.
  std::vector<const Trial*> rank(std::span<const Candidate> candidates) {
    std::vector<const Trial*> bests;
    std::set<std::int64_t> splits;
    for (const Candidate& candidate : candidates) {
      const Trial* leader = bests.empty() ? nullptr : bests.front();
      const bool is_beaten = leader != nullptr && leader->excess == 0 &&
                             std::log(kBoundSlack * candidate.pace.highest_tokens_per_s()) < leader->merit;
      // Whoever asks for the split wants to see that others are slower.
      const bool is_shown = space_.request().gpus && splits.size() < kLeastSplits &&
                            splits.insert(candidate.choice.layout.training_gpus).second;
      if ((is_beaten || bests.size() >= kMostLayouts) && !is_shown && candidate.choice.layout != space_.origin().layout)
        continue;
      Choice hinted = candidate.choice;
      if (leader != nullptr) hinted.levers = leader->choice.levers;
      if (const Trial* start = descent_.best_of({candidate.choice, hinted}))
        bests.push_back(descent_.settle(start, leader == nullptr));
      sort(bests);
    }
    for (std::size_t place = 0; place < std::min(bests.size(), kMostNearLayouts); ++place) {
      if (is_near(*bests[place], *bests.front())) bests[place] = descent_.polish(descent_.settle(bests[place], true));
    }
    sort(bests);
    return bests;
  }

  static bool is_near(const Trial& trial, const Trial& best) { return trial.merit > best.merit - kNearBest; }

  /// Without the changes that do not earn their place.
  const Trial* simplest(const Trial* best, bool keeps_split) {
    const double least_merit = best->merit - kMostForSimplicity;
    const auto take_back = [&](const Choice& without) {
      const Trial* plainer = without < best->choice || best->choice < without ? descent_.best_of({without}) : nullptr;
      if (plainer != nullptr && without.layout != best->choice.layout) plainer = descent_.settle(plainer, false);
      if (plainer != nullptr && !is_needed(*plainer, *best, least_merit)) best = plainer;
    };
    const Layout own = space_.origin().layout;
    const std::int64_t own_gpus = space_.plan().deployment.gpus();
    if (!keeps_split && space_.request().gpus.value_or(own_gpus) == own_gpus) {
      take_back({own, {}, best->choice.levers});
      take_back({own, best->choice.knobs, best->choice.levers});
    }
    Choice narrow = best->choice;
    narrow.layout.tensor_parallel = own.tensor_parallel;
    take_back(narrow);
    take_back({best->choice.layout, {}, best->choice.levers});
    for (const Knob& knob : searched_knobs(space_, best->choice.layout))
      take_back(best->choice.with(knob, knob.current));
    const std::vector<Lever> levers = descent_.levers_of(*best);
    for (const Lever& lever : levers) {
      Choice without = best->choice;
      if ((is_wide(space_.request()) || &lever != &levers.front()) && without.levers.erase(lever.key) > 0)
        take_back(without);
    }
    return best;
  }

  /// Those with the best one's layout and knobs that the closer look should see too.
  std::vector<const Trial*> around(const Trial* best) {
    std::vector<const Trial*> near = descent_.neighbours(best);
    std::vector<const Trial*> front = descent_.front(best);
    const std::size_t kept = std::min(front.size(), kMostFrontPoints);
    for (std::size_t i = 0; i < kept; ++i) near.push_back(front[kept > 1 ? i * (front.size() - 1) / (kept - 1) : 0]);
    return near;
  }

 private:
  /// The current layout wins a near tie.
  void sort(std::vector<const Trial*>& trials) const {
    std::ranges::stable_sort(trials, {}, [&](const Trial* trial) {
      return std::pair(std::ceil(trial->excess / kNearExcess),
                       -trial->merit - (trial->choice.layout == space_.origin().layout ? kNearTie : 0));
    });
  }

  /// After a log, each change must pass the test of a recommendation, with the doubt that its effect has.
  bool is_needed(const Trial& without, const Trial& with, double least_merit) {
    if (without.excess > with.excess + (with.excess > 0 ? kNearExcess : 0)) return true;
    if (without.merit >= least_merit) return false;
    if (space_.start().calibrated_on.empty()) return true;
    const std::vector<std::size_t> points = tests_.points_for({without.scenario, with.scenario});
    tests_.extend(points, kTestRepeats);
    return choose_or_keep(tests_.predictions(points), 0, space_.request()) == 1;
  }

  const Space& space_;
  Descent descent_;
  Simulations tests_;
};

}  // namespace

Shortlist plan_run(const Space& space, Effort effort) {
  effort.is_screening = true;
  const TuneRequest& request = space.request();
  const Arrangements arranged = arrange(space, layouts_to_search(space), effort);
  if (arranged.candidates.empty() && request.gpus) {
    throw InputError(fmt::format(
        "--gpus {}: with that many, the {:.0f} samples of a step do not divide evenly among the trainers, or the model "
        "does not fit the servers{}",
        *request.gpus, expected_samples_per_step(space.plan().model),
        request.pinned.empty() ? "" : ", or an option given with --set would have to change"));
  }
  if (arranged.candidates.empty()) return {{space.start()}, false};
  Shortlist listed;
  const Candidate& only = arranged.candidates.front();
  // The closer look tries every value of the first lever.
  if (!is_wide(request) && arranged.candidates.size() == 1 && searched_knobs(space, only.choice.layout).empty() &&
      open_levers(space.start(), request).size() < 2)
    return {{only.scenario}, false};

  Planner planner(space, arranged, effort);
  const std::vector<const Trial*> ranked = planner.rank(arranged.candidates);
  if (ranked.empty()) return {{only.scenario}};
  std::vector<const Trial*> trials = {planner.simplest(ranked.front(), false)};
  if (is_wide(request)) {
    std::ranges::copy(planner.around(trials.front()), std::back_inserter(trials));
    std::set<std::int64_t> splits = {trials.front()->choice.layout.training_gpus};
    for (std::size_t place = 0; place < ranked.size(); ++place) {
      const Trial* other = ranked[place];
      const bool may_win = place > 0 && place < kMostNearLayouts && Planner::is_near(*other, *ranked.front());
      const bool is_new =
          splits.size() <= kMostOtherLayouts && splits.insert(other->choice.layout.training_gpus).second;
      if (may_win || is_new)
        trials.push_back(Planner::is_near(*other, *ranked.front()) ? planner.simplest(other, true) : other);
    }
  }
  for (auto trial = trials.begin(); trial != trials.end(); ++trial) {
    if (std::find(trials.begin(), trial, *trial) == trial) listed.scenarios.push_back((*trial)->scenario);
  }
  return listed;
}

}  // namespace grposim
