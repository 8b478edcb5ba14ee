// Wires the stages together and runs the clock.
#include "grposim/engine/simulate.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "check_model.hpp"
#include "miniature.hpp"
#include "trainer.hpp"

namespace grposim {
namespace detail {

void World::check_work() {
  constexpr std::int64_t kWorkBetweenChecks = 4096;
  std::int64_t work = work_at_check - std::exchange(work_before_check, kWorkBetweenChecks);
  // With this many in flight nearly every event misses the processor's cache, and the limit is meant to bound time.
  if (in_flight.value() > 65'536) work += 2 * kWorkBetweenChecks;
  work_at_check = work + kWorkBetweenChecks;
  if (options.stop != nullptr && options.stop->load(std::memory_order_relaxed)) throw Cancelled();
  if (work > options.max_work) {
    throw InputError("the simulator passed its own limit of " + std::to_string(options.max_work) +
                     " events, which says nothing about the real run; simulate fewer steps, or check the costs for a "
                     "stage that is far too fast");
  }
  if (held_samples > kMaxHeldSamples) {
    throw InputError("more than the simulator's limit of " + std::to_string(kMaxHeldSamples) +
                     " samples would be in flight or queued at once; lower the concurrency, or bound the queue");
  }
}

namespace {

/// The stages of one simulation, wired together.
struct Pipeline {
  Pipeline(const Model& model, const RunOptions& options, double scale) : world(model, options, scale) {}

  World world;
  EventLoop loop{world};
  Admission admission{world};
  RolloutQueue queue{world, admission};
  Scorer scorer{world,
                loop,
                admission,
                queue,
                {.on_room = [this] { worker.scorer_has_room(); },
                 .on_push = [this] { trainer.samples_arrived(); },
                 .on_settled = [this](Group& group) { worker.recycle(group); }}};
  Worker worker{world, loop, admission, scorer};
  Trainer trainer{world, admission, queue, scorer, worker};
};

/// About forty bins up to where lengths become rare.
double length_bin_tokens(const Workload& workload) {
  double stretch = workload.length_course.empty() ? 1 : 0;
  for (const Polyline::Knot& knot : workload.length_course.knots) stretch = std::max(stretch, knot.y);
  double widest_tokens = 1;
  for (const DataSet& data_set : data_sets_of(workload)) {
    const Distribution& lengths = data_set.completion_tokens;
    const double turns = data_set.tool_calls.mean() + 1;
    const double rare = lengths.runaway_fraction > 0 ? lengths.max : std::min(lengths.max, lengths.high(2.5) * stretch);
    widest_tokens = std::max(widest_tokens, std::ceil(std::max(1.0, rare / 40) * turns));
  }
  return widest_tokens;
}

Result run_pipeline(const Model& model, const RunOptions& options, double scale) {
  Pipeline pipeline(model, options, scale);
  World& world = pipeline.world;
  Result& result = world.result;
  result.generated_lengths.bin_width = result.trained_lengths.bin_width = length_bin_tokens(model.workload);

  Process training = pipeline.trainer.run();
  for (training.start(); !training.await_ready(); world.charge()) {
    if (!world.clock.advance()) {
      throw Stuck(Stuck::Cause::no_credit,
                  "at step " + std::to_string(result.steps.size() + 1) +
                      " the trainer waits for samples that generation is not allowed to start");
    }
  }
  training.await_resume();
  result.held_samples = world.held_samples;
  result.replicas_simulated = model.generation.replicas;
  if (options.work_done != nullptr) *options.work_done += world.work();
  return std::move(result);
}

/// All the steps, as if the first had been an ordinary one.
Totals without_start(const Model& model, const Result& result) {
  const Totals& first = result.steps[0];
  Totals totals = result.whole;
  const auto set = [&](Phase phase, double seconds) {
    totals[Count::seconds] += seconds - std::exchange(totals[phase], seconds);
  };
  const std::optional<Credit>& credit = model.policies.credit;
  if (credit && credit->run_ahead == 0 && credit->release == Credit::Release::fetch_start) {
    // It fills no pipeline, and so keeps its own lengths. It lacks only the sync with which later rounds begin.
    const auto next_round = std::find_if(std::next(result.steps.begin()), result.steps.end(),
                                         [](const Totals& step) { return step[Phase::wait] > 0; });
    if (model.policies.sync.point != Sync::Point::after_update && next_round != result.steps.end())
      set(Phase::sync, totals[Phase::sync] - first[Phase::sync] + (*next_round)[Phase::sync]);
    set(Phase::wait, totals[Phase::wait] - std::min(model.generation.startup_s, first[Phase::wait]));
    set(Phase::compute, totals[Phase::compute] - model.training.warmup_s);
  } else {
    totals = totals - first;
    totals += result.steps[1];
  }
  // What follows a step is booked to the next, and the whole run has that of the last too.
  set(Phase::save, result.whole[Phase::save]);
  set(Phase::evaluation, result.whole[Phase::evaluation]);
  set(Phase::other, result.whole[Phase::other] - model.training.startup_s);
  return totals;
}

/// A part of the fleet where that will do, and else the whole.
Result run_fleet(const Model& model, const RunOptions& options) {
  const std::int64_t replicas = options.shrinks_fleet ? replicas_to_simulate(model) : model.generation.replicas;
  if (replicas < model.generation.replicas) {
    const double scale = static_cast<double>(model.generation.replicas) / static_cast<double>(replicas);
    Result part = run_pipeline(miniature_of(model, scale), options, scale);
    part.is_rough = !stands_for_whole(model, part);
    if (options.is_screening || !part.is_rough) {
      enlarge(part, model, scale);
      return part;
    }
  }
  return run_pipeline(model, options, 1);
}

}  // namespace
}  // namespace detail

Result simulate(const Model& model, const RunOptions& options) {
  detail::check_model(model);
  if (model.policies.slots.limit == 0)
    throw Stuck(Stuck::Cause::no_slots, "there are no slots, so nothing is generated");
  Result result = detail::run_fleet(model, options);
  result.summary = summarise(result.steady, result.whole[Count::seconds]);
  const bool follows_course = !model.workload.length_course.empty() && result.steps.size() > 1;
  result.typical = follows_course ? detail::without_start(model, result) : result.steady;
  result.summary.course_tokens_per_second = result.typical.ratio(Count::trained_tokens, Count::seconds);
  return result;
}

}  // namespace grposim
