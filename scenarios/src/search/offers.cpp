// Lists what could be changed about a run, without judging it.
#include "search/offers.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "frameworks/launcher.hpp"
#include "hardware/gpu.hpp"
#include "prediction/stack.hpp"
#include "search/space.hpp"

namespace grposim {
namespace {

using Search = Option::Search;
using Needs = Advice::Needs;

constexpr std::size_t kMostSplitsToTry = 3;
constexpr double kRarerBy = 10;
/// A knob is simulated where the arithmetic gives it this much.
constexpr double kLeastPromise = 1.015;
/// A split is not simulated where its trainer, even if it never waited, would have under this share of the present
/// speed.
constexpr double kHopeless = 0.5;

/// The lever's values nearest to a quarter, half, twice and four times where it stands.
std::vector<double> neighbours(const Lever& lever) {
  std::vector<double> values;
  for (const double factor : {0.25, 0.5, 2.0, 4.0}) {
    const double target = std::max(lever.current, 0.25) * factor;
    const double nearest = std::ranges::min(lever.values, {}, [&](double value) { return std::abs(value - target); });
    if (nearest != lever.current && std::ranges::count(values, nearest) == 0) values.push_back(nearest);
  }
  return values;
}

Scenario with_setting(Scenario scenario, const std::string& key, const std::string& text) {
  const std::array change = {Assignment{key, text, "the advice"}};
  apply_changes(scenario, change);
  return scenario;
}

double step_s(const Candidate& candidate) {
  // More room in the servers counts a little even where the arithmetic finds no use for it.
  return (candidate.pace.training_s + candidate.pace.generation_s) * std::pow(candidate.pace.room, -0.05);
}

/// Whether the value is one that can be offered with no count of memory: a switch, or at most twice the present size.
bool is_modest(const Knob& knob, const Value& value) {
  if (knob.method == Search::sleep || knob.method == Search::row_gpus ||
      (knob.method >= Search::tensor && knob.method <= Search::sharding))
    return false;
  const auto* now = std::get_if<double>(&knob.current);
  const auto* next = std::get_if<double>(&value);
  return next == nullptr || (now != nullptr && *next <= 2 * *now);
}

class OfferList {
 public:
  OfferList(const Prediction& base, std::span<const std::string> pinned, const TuneRequest* searched)
      : base_(base),
        plan_(base.plan),
        space_(base.scenario, {.pinned = {pinned.begin(), pinned.end()}}),
        searched_(searched) {}

  std::vector<Offer> all() {
    add_levers();
    add_knobs();
    add_gpus();
    add_generating_ahead();
    add_upkeep();
    add_releases();
    add_formats();
    return std::move(offers_);
  }

 private:
  bool fits(const Candidate& candidate) const {
    return !base_.memory ||
           candidate.memory_share <= std::max({1.0, base_.memory->share(), base_.memory->proven_share});
  }

  /// Whether it resizes a queue that holds nothing back, and in most cost sets is far from full at either size.
  bool resizes_idle_queue(const Scenario& changed) const {
    const std::optional<Plan> plan = plan_if_it_runs(changed);
    const std::optional<std::int64_t> now = plan_.model.policies.queue.capacity_samples;
    const std::optional<std::int64_t> next = plan ? plan->model.policies.queue.capacity_samples : std::nullopt;
    return now && next && now != next &&
           base_.per_step.ratio(Count::gate_backpressure_s, Count::seconds) < kLeastGain / 2 &&
           2 * base_["mean_queue_depth"].value < static_cast<double>(std::min(*now, *next));
  }

  void add_levers() {
    for (const Lever& lever : plan_.levers) {
      if (lever.values.empty()) continue;
      const bool is_searched =
          searched_ != nullptr && (lever.trades == Trade::nothing || searched_->max_staleness_steps);
      const std::vector<double> near = neighbours(lever);
      for (const double value : lever.values) {
        const bool is_near = std::ranges::count(near, value) > 0;
        const bool may_gain = is_near && !is_searched;
        const bool may_be_fresher = value < lever.current && (is_near || lever.trades == Trade::freshness);
        if (!may_gain && !may_be_fresher) continue;
        Scenario changed = with_lever(base_.scenario, lever.key, value);
        if (lever.trades == Trade::nothing && lever.key != plan_.names.slots && resizes_idle_queue(changed)) continue;
        offers_.push_back({std::move(changed), lever.trades, lever.key, Needs::nothing, !may_gain});
      }
    }
  }

  void add_switch(const Knob& knob) {
    const Option& option = *find_option(base_.scenario, knob.keys.front());
    // An adapter reaches the servers as a file.
    if (option.sets == key_of(Cost::sync_through_disk) && (plan_.deployment.lora || knob.current != option.on)) return;
    if (option.role == Role::engine_switch && plan_.deployment.has_engine()) return;
    for (const Value& value : knob.values) {
      if (value != knob.current) {
        offers_.push_back({with_setting(base_.scenario, knob.keys.front(), to_text(value)),
                           knob.method == Search::offered ? Trade::nothing : Trade::freshness, option.key});
      }
    }
  }

  void add_knobs() {
    const std::optional<Candidate> now = space_.realise(space_.origin());
    for (const Knob& knob : space_.knobs(space_.origin().layout)) {
      if (knob.method >= Search::offered) {
        add_switch(knob);
        continue;
      }
      const bool is_blind = knob.takes_memory() && !space_.counts_memory();
      if (!now || (searched_ != nullptr && !is_blind)) continue;
      std::optional<Candidate> best;
      for (const Value& value : knob.values) {
        std::optional<Candidate> next = value != knob.current && (!is_blind || is_modest(knob, value))
                                            ? space_.realise(now->choice.with(knob, value))
                                            : std::nullopt;
        if (next && fits(*next) && (!best || step_s(*next) < step_s(*best))) best = std::move(next);
      }
      // The arithmetic does not see a cache's hits.
      const bool is_unseen = knob.method == Search::turn_on || knob.method == Search::turn_off;
      if (best && (is_unseen || kLeastPromise * step_s(*best) < step_s(*now)))
        offers_.push_back({std::move(best->scenario), Trade::nothing, knob.keys.front(),
                           is_blind ? Needs::memory_check : Needs::nothing});
    }
  }

  /// The most promising that keep the servers' width, and give them GPUs of their own.
  std::vector<Candidate> splits() const {
    const Layout own = space_.origin().layout;
    std::vector<Candidate> found;
    for (const Layout& layout : space_.layouts(plan_.deployment.gpus())) {
      if (layout == own || layout.generation_gpus == 0 || layout.tensor_parallel != own.tensor_parallel) continue;
      if (std::optional<Candidate> split = space_.realise({layout}); split && fits(*split))
        found.push_back(std::move(*split));
    }
    std::ranges::stable_sort(found, {},
                             [](const Candidate& one) { return std::max(one.pace.training_s, one.pace.generation_s); });
    found.resize(std::min(found.size(), kMostSplitsToTry));
    return found;
  }

  bool overloads_trainer(const Candidate& split) const {
    const Pace now = pace_of(plan_, std::nullopt);
    const double slower = (split.pace.training_s / split.pace.tokens) / (now.training_s / now.tokens);
    return kHopeless * slower * base_.per_step[Phase::compute] > base_.per_step[Count::seconds];
  }

  Needs needs_of(const Candidate& split) const {
    const bool shrinks = split.choice.layout.training_gpus < plan_.deployment.training_gpus;
    return shrinks && !space_.counts_memory() && !base_.scenario.calibrated_on.empty() ? Needs::memory_check
                                                                                       : Needs::nothing;
  }

  void add_gpus() {
    if (base_.scenario.warnings.has(WarningKind::unknown_gpus)) return;
    const auto [training, generation, width] = space_.origin().layout;
    const auto add = [&](const Layout& layout) {
      if (std::optional<Candidate> more = space_.realise({layout}))
        offers_.push_back({std::move(more->scenario), Trade::gpus, "more GPUs"});
    };
    add({2 * training, generation, width});
    if (generation == 0) return;
    add({training, 2 * generation, width});
    for (Candidate& split : splits()) {
      if (overloads_trainer(split)) continue;
      if (const Needs needs = needs_of(split);
          searched_ == nullptr || needs == Needs::memory_check || !space_.knows_gpus())
        offers_.push_back({std::move(split.scenario), Trade::nothing, "split", needs});
    }
  }

  void add_generating_ahead() {
    if (plan_.to_generate_ahead.empty()) return;
    const auto add = [&](Scenario start, Needs needs) {
      apply_changes(start, plan_.to_generate_ahead);
      offers_.push_back({std::move(start), Trade::freshness, "ahead", needs});
    };
    if (!plan_.deployment.colocated) return add(base_.scenario, Needs::nothing);
    if (base_.scenario.warnings.has(WarningKind::unknown_gpus)) return;
    for (const Candidate& split : splits()) add(split.scenario, needs_of(split));
  }

  void add_upkeep() {
    const Schedule& schedule = plan_.model.schedule;
    for (const auto& [role, phase, every_steps] :
         {std::tuple(Role::save_interval, Phase::save, schedule.save_every_steps),
          {Role::evaluation_interval, Phase::evaluation, schedule.evaluate_every_steps}}) {
      if (base_.per_step[phase] < kLeastGain / 2 * base_.per_step[Count::seconds] || every_steps <= 0 ||
          every_steps >= schedule.steps)
        continue;
      for (const Option* option : options_with(framework_named(base_.scenario.framework), role)) {
        offers_.push_back({with_lever(base_.scenario, option->key, kRarerBy * static_cast<double>(every_steps)),
                           Trade::upkeep, option->key});
      }
    }
  }

  void add_releases() {
    const Framework& framework = framework_named(base_.scenario.framework);
    const auto keeps_shape = [&](const Scenario& upgraded) {
      const std::optional<Plan> plan = plan_if_it_runs(upgraded);
      return plan && plan->deployment.gpus() == plan_.deployment.gpus() &&
             std::abs(expected_samples_per_step(plan->model) / expected_samples_per_step(plan_.model) - 1) < 0.01;
    };
    for (const std::string& release : framework.faster_releases) {
      if (Version::parse(release) <= Version::parse(base_.scenario.framework_version)) continue;
      Scenario upgraded = with_setting(base_.scenario, "framework_version", release);
      // The same options can mean another batch, or other GPUs, in a later release.
      BatchShape shape = shape_of(plan_);
      shape.colocated = plan_.deployment.colocated;
      if (!keeps_shape(upgraded)) framework.adopt(shape, upgraded);
      if (keeps_shape(upgraded)) offers_.push_back({std::move(upgraded), Trade::nothing, "release"});
    }
  }

  /// Under the framework's own option where it has just one for that.
  void add_cost(Cost cost, const std::string& text, Trade trades, Needs needs) {
    const std::string key = key_of(cost);
    const Option* own = nullptr;
    for (const Option& option : framework_named(base_.scenario.framework).options.rows()) {
      if ((option.sets == key || option.server_cost == key) && applies_to(option, plan_.deployment)) own = &option;
    }
    const bool is_apart = cost != Cost::training_dtype && starts_servers_apart(base_.scenario, plan_);
    if (own == nullptr && !is_apart) return;
    const bool takes_text = own != nullptr && own->kind == Option::Kind::simulated && !is_apart &&
                            cost != Cost::draft_method && own->sets_to.index() == 0;
    Scenario changed =
        with_setting(base_.scenario, takes_text && !states(base_.scenario, cost) ? option_key(own->key) : key, text);
    if (cost == Cost::training_dtype) restate_as_options(changed);
    offers_.push_back({std::move(changed), trades, key, needs});
  }

  /// Only the estimate can price these, and only it knows whether the GPU has FP8.
  void add_formats() {
    const Deployment& deployment = plan_.deployment;
    if (!states_hardware(base_.scenario) || !deployment.has_engine() || deployment.shares_weights) return;
    if (deployment.draft_tokens == 0) add_cost(Cost::draft_method, "eagle3", Trade::nothing, Needs::draft_model);
    const Cost serving =
        states(base_.scenario, Cost::generation_gpu) && !deployment.colocated ? Cost::generation_gpu : Cost::gpu;
    const auto has_fp8 = [&](Cost gpu) {
      return hw::find_gpu(std::get<std::string>(cost_value(base_.scenario, gpu))).fp8_flops > 0;
    };
    if (has_fp8(Cost::gpu) && deployment.uses_megatron && deployment.training_dtype == "bf16" && !deployment.lora)
      add_cost(Cost::training_dtype, "fp8", Trade::precision, Needs::nothing);
    if (!has_fp8(serving)) return;
    if (!hw::weight_format_in(deployment.dtype).value_or(hw::WeightFormat()).quantised() && !deployment.lora)
      add_cost(Cost::dtype, "fp8", Trade::precision, Needs::nothing);
    if (!deployment.kv_cache_dtype.starts_with("fp8"))
      add_cost(Cost::kv_cache_dtype, deployment.uses_sglang ? "fp8_e4m3" : "fp8", Trade::precision, Needs::nothing);
  }

  const Prediction& base_;
  const Plan& plan_;
  Space space_;
  const TuneRequest* searched_;
  std::vector<Offer> offers_;
};

}  // namespace

std::vector<Offer> offers_for(const Prediction& base, std::span<const std::string> pinned,
                              const TuneRequest* searched) {
  return OfferList(base, pinned, searched).all();
}

}  // namespace grposim
