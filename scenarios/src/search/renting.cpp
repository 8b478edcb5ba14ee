// Tunes a run on each offer of GPUs, and weighs cost against time.
#include "grposim/scenarios/renting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "hardware/gpu.hpp"
#include "search/tuner.hpp"

namespace grposim {
namespace {

constexpr std::size_t kMostRentals = 24;

double time_s(const Rental& rental) { return rental.plan["wall_time_s"].value; }

double rate_per_hour(const Prediction& plan, const Prices& prices) {
  return prices.per_hour(fleet_of(plan)).value_or(static_cast<double>(plan.plan.deployment.gpus()));
}

/// The odds that the run takes no longer. Each side of its interval is half of a log-normal.
double odds_within(const Interval& wall_time_s, double most_s) {
  const double sigma =
      std::abs(std::log((most_s > wall_time_s.value ? wall_time_s.high : wall_time_s.low) / wall_time_s.value)) / kZ90;
  return std::erfc(-std::log(most_s / wall_time_s.value) / std::max(sigma, 1e-9) / std::numbers::sqrt2) / 2;
}

Scenario on_kind(Scenario scenario, const std::string& kind) {
  const auto* own = std::get_if<std::string>(&cost_value(scenario, Cost::gpu));
  if (kind.empty() || (own != nullptr && hw::find_gpu(*own).name == hw::find_gpu(kind).name)) return scenario;
  const std::array change = {Assignment{key_of(Cost::gpu), kind, "--gpu"}};
  apply_changes(scenario, change);
  return scenario;
}

/// Fills in the rentals, and returns the search that found the chosen one.
std::pair<Tuner::Outcome, TuneRequest> search_all(Tuner& tuner, const Scenario& scenario, const TuneRequest& limits,
                                                  const RentalRequest& request, RentalPlan& found) {
  check_terms(scenario, request);
  std::vector<std::optional<std::int64_t>> counts(request.counts.begin(), request.counts.end());
  if (counts.empty()) counts = {request.kinds.empty() ? limits.gpus : make_plan(scenario).deployment.gpus()};
  std::vector<std::pair<Tuner::Outcome, TuneRequest>> searches;
  std::exception_ptr first_fault;
  for (const std::string& kind : request.kinds.empty() ? std::vector<std::string>{""} : request.kinds) {
    const Scenario start = on_kind(scenario, kind);
    for (const std::optional<std::int64_t> gpus : counts) {
      auto& [outcome, own] = searches.emplace_back(Tuner::Outcome{.best = {.scenario = start}}, limits);
      own.gpus = gpus;
      const auto fail = [&, &best = outcome.best](Failure::Kind how, const std::exception& error) {
        best.failure = Failure{how, error.what()};
        if (!first_fault) first_fault = std::current_exception();
      };
      try {
        outcome = tuner.search(start, own);
      } catch (const WouldFail& error) {
        fail(Failure::Kind::would_fail, error);
      } catch (const InputError& error) {
        fail(Failure::Kind::refused, error);
      }
      found.rentals.push_back(rental_of(outcome.best, limits, request));
      if (gpus) found.rentals.back().gpus = *gpus;
    }
  }
  found.chosen = choose_rental(found.rentals, request);
  if (found.rentals[found.chosen].plan.failure) std::rethrow_exception(first_fault);
  return std::move(searches[found.chosen]);
}

}  // namespace

void check_terms(const Scenario& scenario, const RentalRequest& request) {
  if (std::max<std::size_t>(1, request.counts.size()) * std::max<std::size_t>(1, request.kinds.size()) > kMostRentals)
    throw InputError(fmt::format("the counts and the kinds of GPU make more than the limit of {} plans", kMostRentals));
  if (request.budget && request.prices.empty()) throw InputError("--budget needs --price-per-gpu-hour");
  for (const std::string& kind : request.kinds) request.prices.per_hour({{hw::find_gpu(kind).name, 1}});
  const Plan plan = plan_if_it_runs(scenario).value_or(Plan());
  if (!(request.deadline_s || request.budget) || plan.names.steps.empty()) return;
  if (run_length_of(scenario, plan) != RunLength::stated) {
    throw InputError(fmt::format("{} needs the length of the run, which {} does not state; add --set {}=STEPS",
                                 request.deadline_s ? "--deadline-hours" : "--budget", scenario.name,
                                 plan.names.steps));
  }
}

Rental rental_of(Prediction plan, const TuneRequest& limits, const RentalRequest& request) {
  Rental rental{.plan = std::move(plan)};
  if (rental.plan.failure) return rental;
  const Interval& wall_time_s = rental.plan["wall_time_s"];
  rental.gpus = rental.plan.plan.deployment.gpus();
  rental.within_limits = excess(rental.plan, limits) == 0;
  const double affordable_s = 3600 * request.budget.value_or(HUGE_VAL) / rate_per_hour(rental.plan, request.prices);
  rental.meets_terms = wall_time_s.value <= std::min(request.deadline_s.value_or(HUGE_VAL), affordable_s);
  if (request.deadline_s) rental.deadline_odds = odds_within(wall_time_s, *request.deadline_s);
  if (request.budget) rental.budget_odds = odds_within(wall_time_s, affordable_s);
  return rental;
}

std::size_t choose_rental(std::span<Rental> rentals, const RentalRequest& request) {
  const auto cost = [&](const Rental& rental) {
    return time_s(rental) / 3600 * rate_per_hour(rental.plan, request.prices);
  };
  for (Rental& rental : rentals) {
    rental.on_front = rental.within_limits && std::ranges::none_of(rentals, [&](const Rental& other) {
                        return other.within_limits && time_s(other) < time_s(rental) && cost(other) <= cost(rental);
                      });
  }
  const auto rank = [&](const Rental& rental) {
    if (rental.plan.failure) return std::tuple(3, 0.0, 0.0);
    const int standing = rental.within_limits ? 0 : rental.plan.memory && !rental.plan.memory->is_safe() ? 2 : 1;
    const double overrun = std::max({1.0, time_s(rental) / request.deadline_s.value_or(HUGE_VAL),
                                     cost(rental) / request.budget.value_or(HUGE_VAL)});
    return std::tuple(standing, overrun, request.budget && !request.deadline_s ? time_s(rental) : cost(rental));
  };
  return static_cast<std::size_t>(std::ranges::min_element(rentals, {}, rank) - rentals.begin());
}

RentalPlan rent(const Scenario& scenario, const TuneRequest& limits, const RentalRequest& request,
                const Effort& effort) {
  Tuner tuner(scenario, effort);
  RentalPlan found;
  auto [outcome, own] = search_all(tuner, scenario, limits, request, found);
  found.tuning = tuner.explain(std::move(outcome), own);
  return found;
}

Rental best_rental(const Scenario& scenario, const TuneRequest& limits, const RentalRequest& request,
                   const Effort& effort) {
  Tuner tuner(scenario, effort);
  RentalPlan found;
  return rental_of(tuner.diagnosed(search_all(tuner, scenario, limits, request, found).first), limits, request);
}

}  // namespace grposim
