// Makes a point of a prediction.
#include "answers/point.hpp"

#include <algorithm>
#include <cmath>

namespace grposim::answers {
namespace {

/// A second stage is named where the first is the bottleneck in fewer of the cost sets than this.
constexpr double kSureOdds = 0.8;
constexpr double kRivalOdds = 0.15;

std::optional<Stage> rival_of(Stage first, const ByStage& odds) {
  if (odds.at(first) >= kSureOdds) return std::nullopt;
  std::optional<Stage> rival;
  for (const auto& [stage, share] : odds) {
    if (stage != first && share >= kRivalOdds && (!rival || share > odds.at(*rival))) rival = stage;
  }
  return rival;
}

std::optional<std::int64_t> steps_left_of(const Prediction& prediction, const Terms& terms) {
  const std::int64_t steps = prediction.plan.model.schedule.steps - terms.steps_done;
  return terms.steps_done > 0 && steps > 0 ? std::optional(steps) : std::nullopt;
}

void add_gain(Point& point, const Prediction& prediction, const Prediction& base, const Terms& terms) {
  const auto changed = differences(base.scenario, prediction.scenario);
  point.changes = changes_of(prediction.scenario, changed);
  for (std::size_t place = 0; place < changed.size(); ++place) {
    const std::string& key = changed[place].first;
    const auto lever = std::ranges::find(base.plan.levers, bare_key(key), &Lever::key);
    Value& was = point.changes->at(place).was;
    if (find_option(base.scenario, key) != nullptr) was = value_of(base.scenario, key);
    if (key == "framework_version") was = base.scenario.framework_version;
    // What the framework works out by itself is shown as its number.
    if (lever != base.plan.levers.end() && !lever->is_open && !std::holds_alternative<bool>(changed[place].second))
      was = lever->current;
  }
  if (prediction.failure) return;
  if (!base.failure && base.scenario.framework != prediction.scenario.framework) {
    if (std::vector<std::string> lost = work_left_out(base.plan, prediction.plan); !lost.empty()) {
      point.cannot_tell = std::move(lost);
      return;
    }
  }
  std::vector<std::string> unsimulated;
  for (const auto& [key, value] : changed) {
    if (!is_simulated(prediction.scenario, key) && base.scenario.framework == prediction.scenario.framework)
      unsimulated.push_back(bare_key(key));
  }
  if (!unsimulated.empty()) point.cannot_tell = unsimulated;
  if (base.failure || (point.cannot_tell && unsimulated.size() == changed.size())) return;
  // Within each cost set a gain is surer than either throughput. Its middle is theirs, so that a table has one ranking.
  const Interval paired = throughput_gain(base, prediction);
  const double shown = prediction["tokens_per_second"].value / base["tokens_per_second"].value - 1;
  point.gain =
      std::isfinite(shown) ? Interval{shown, std::min(shown, paired.low), std::max(shown, paired.high)} : paired;
  point.gain_odds = gain_odds(base, prediction);
  point.saves = saving_of(base, prediction["wall_time_s"].value, fleet_of(prediction), terms);
}

}  // namespace

Figures::Figures() {
  for (const Figure& figure : figures()) set(figure.member, kUnknown);
}

void Figures::set(double Summary::* figure, const Interval& interval) {
  value.*figure = interval.value;
  low.*figure = interval.low;
  high.*figure = interval.high;
}

Changes changes_of(const Scenario& scenario, std::span<const std::pair<std::string, Value>> differences) {
  Changes changes;
  for (const auto& [key, value] : differences) {
    const Option* option = is_option_key(key) ? find_option(scenario, key) : nullptr;
    const Option::Search method = option != nullptr ? option->search : Option::Search::unlisted;
    const Role role = option != nullptr ? option->role : Role::none;
    changes.push_back({.key = bare_key(key),
                       .value = value,
                       .is_option = option != nullptr && role != Role::processes,
                       .paste = paste_text(framework_named(scenario.framework), key, value),
                       .short_key = short_key(scenario, key),
                       .is_layout = method == Option::Search::split || key == key_of(Cost::replicas) ||
                                    key == key_of(Cost::tensor_parallel) || key == key_of(Cost::gpu),
                       .sizes_batch = role == Role::batch || role == Role::accumulation});
  }
  return changes;
}

Bill bill_of(const Interval& wall_time_s, const Fleet& fleet, const Terms& terms) {
  const auto gpus = static_cast<double>(gpus_in(fleet));
  Bill bill{.gpu_hours = scaled(wall_time_s, gpus / 3600)};
  if (terms.offers_kinds && !terms.prices.covers(fleet)) return bill;
  if (const std::optional<double> per_hour = terms.prices.per_hour(fleet)) {
    bill.price_per_gpu_hour = rounded(*per_hour / gpus, 12);
    bill.price = scaled(bill.gpu_hours, *bill.price_per_gpu_hour);
  }
  return bill;
}

Saving saving_of(const Prediction& base, double wall_time_s, const Fleet& fleet, const Terms& terms) {
  const std::int64_t steps = base.plan.model.schedule.steps;
  const double share = static_cast<double>(steps_left_of(base, terms).value_or(steps)) / static_cast<double>(steps);
  const Bill before = bill_of(scaled(base["wall_time_s"], share), fleet_of(base), terms);
  const Bill after = bill_of({share * wall_time_s}, fleet, terms);
  Saving saving{.wall_time_s = share * (base["wall_time_s"].value - wall_time_s),
                .gpu_hours = before.gpu_hours.value - after.gpu_hours.value};
  if (before.price && after.price) saving.price = before.price->value - after.price->value;
  return saving;
}

ByStage by_stage(const std::array<double, kStageCount>& numbers) {
  ByStage named;
  for (std::size_t stage = 0; stage < kStageCount; ++stage) named[static_cast<Stage>(stage)] = numbers.at(stage);
  return named;
}

Point point_of(const Prediction& prediction, const Prediction* base, const Terms& terms) {
  const Scenario& scenario = prediction.scenario;
  Point point{.name = scenario.name,
              .framework = scenario.framework,
              .framework_version = scenario.framework_version,
              .failure = prediction.failure};
  for (const auto& [key, setting] : scenario.settings) {
    if (is_option_key(key)) point.config[bare_key(key)] = setting.value;
  }
  if (base != nullptr) add_gain(point, prediction, *base, terms);
  if (point.failure) return point;
  for (const Figure& figure : figures()) point.summary.set(figure.member, prediction[figure.key]);
  point.bottleneck = prediction.bottleneck;
  point.bottleneck_odds = by_stage(prediction.bottleneck_odds);
  point.rival_bottleneck = rival_of(point.bottleneck, point.bottleneck_odds);
  point.calibrated = !scenario.calibrated_on.empty();
  if (point.rival_bottleneck && point.calibrated) {
    constexpr std::array kByEase = {Stage::scoring, Stage::resets, Stage::tools, Stage::generation};
    const auto* const easiest =
        std::ranges::find_first_of(kByEase, std::array{point.bottleneck, *point.rival_bottleneck});
    point.stage_to_measure = easiest != kByEase.end() ? *easiest : Stage::training;
  }
  point.from_logs = terms.from_logs;
  point.limit = prediction.limit;
  point.repeats = prediction.runs.size();
  if (const std::int64_t replicas = prediction.plan.model.generation.replicas; prediction.replicas_simulated < replicas)
    point.part_simulated = FleetPart{prediction.replicas_simulated, replicas};
  point.doubt = prediction.doubt;
  point.error_sigma = prediction.error_sigma;
  point.from_logged_run = prediction.change;
  point.steps = prediction.plan.model.schedule.steps;
  point.steps_left = steps_left_of(prediction, terms);
  if (prediction.memory) point.fits = prediction.memory->is_safe();
  point.gpus = gpus_of(prediction.plan.deployment);
  point.bill = bill_of(prediction["wall_time_s"], fleet_of(prediction), terms);
  point.warnings = prediction.warnings;
  return point;
}

Point point_of(const Rental& rental, const Prediction* base, const Terms& terms) {
  Point point = point_of(rental.plan, base, terms);
  if (const auto* gpu = std::get_if<std::string>(&cost_value(rental.plan.scenario, Cost::gpu))) point.gpu = *gpu;
  point.within_limits = rental.within_limits;
  point.deadline_odds = rental.deadline_odds;
  point.budget_odds = rental.budget_odds;
  return point;
}

}  // namespace grposim::answers
