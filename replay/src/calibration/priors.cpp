// Looks priors up in their tables, and holds those of the workload.
#include "calibration/priors.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "grposim/scenarios/statistics.hpp"

namespace grposim::fitting {
namespace {

using Centre = PriorRow::Centre;

/// The samples of a group share their prompt, so a group counts as about this many independent ones.
constexpr double kIndependentPerGroup = 3;
/// With a mean above this share of the cap, the cap and not the spread sets how much step means vary.
constexpr double kCappedShare = 0.6;
constexpr std::size_t kLeastRowsForSpread = 5;
/// The longest of a micro-batch of about eight lies this many standard deviations above their mean.
constexpr double kLongestDeviations = 1.5;

/// Step means vary by sigma over the root of the independent samples.
Centre spread_of_step_means(const Clues& clues) {
  const Evidence& run = clues.run;
  const std::vector<double> means = run.steady_values(run.logger.length);
  const Workload& workload = clues.model().workload;
  if (means.size() < kLeastRowsForSpread || clues.length_tokens() > kCappedShare * workload.completion_tokens.max)
    return {};
  const double independent =
      run.samples_per_step / std::max(1.0, static_cast<double>(workload.group_size) / kIndependentPerGroup);
  const double sigma =
      deviation_of(means) / clues.length_tokens() * std::sqrt(independent * static_cast<double>(run.rows.back().span));
  // A drift passes for spread, so the start is kept to what data sets show.
  return std::clamp(sigma, 0.005, 0.8);
}

Centre longest_less_completion(const Clues& clues) {
  const std::optional<double> longest = clues.logged(Quantity::batch_longest);
  if (!longest) return {};
  const double excess =
      1 + kLongestDeviations * centre_of(Unknown::length_sigma, clues) / std::sqrt(clues.measured.tool_calls + 1);
  return std::max(*longest - excess * clues.length_tokens(), *longest / 4);
}

/// Nobody runs with less in flight than half a step's samples for long, and the defaults give up to four steps' worth.
Centre usual_slots(const Clues& clues) {
  if (clues.run.open.slots.empty()) return {};
  return clues.run.peak(Quantity::in_flight).value_or(2 * clues.run.samples_per_step) / clues.rollouts_in(1);
}

Centre default_staleness_limit(const Clues& clues) {
  const Evidence& run = clues.run;
  if (run.open.staleness_limit.empty()) return {};
  const double seen = run.peak(Quantity::taken_stalest).value_or(run.peak(Quantity::taken_staleness).value_or(0));
  return 1 + std::max(seen, std::get<double>(value_of(run.scenario, option_key(run.open.staleness_limit))));
}

}  // namespace

std::span<const PriorRow> workload_priors() {
  using enum Unknown;
  static constexpr auto kRows = std::to_array<PriorRow>({
      {length, [](const Clues& c) -> Centre { return c.length_tokens() / (c.measured.tool_calls + 1); }, 0.4, 0.12,
       "The logged mean, per turn. Dropping stale samples makes it shorter than what was generated."},
      {length_sigma, spread_of_step_means, 0.7, 0.25, "Step means vary with the spread of their samples."},
      {length_sigma, [](const Clues&) -> Centre { return 0.6; }, 0.7, 0.25,
       "Usual for reasoning: the longest tenth are twice the median."},
      {group_odds, [](const Clues&) -> Centre { return 0.7; }, 1.2, 0.8,
       "The prompt explains from a tenth to four fifths of the variance."},
      {outside_tokens, [](const Clues& c) { return c.measured.outside_tokens; }, 0, 0, "The log states it."},
      {outside_tokens, longest_less_completion, 0.8, 0.25, "The longest row is a prompt and a long completion."},
      {outside_tokens, [](const Clues&) -> Centre { return 256; }, 0.8, 0.25,
       "A question with a system prompt: 70 to 950 tokens."},
      {tool_token_odds, [](const Clues& c) { return when(c.measured.tool_calls > 0, 0.5); }, 1.2, 1,
       "No log tells a prompt from tool output."},
      {slots, usual_slots, 1.0, 0.3,
       "From a third of a step's samples to ten steps' worth, which holds every framework's default."},
      {staleness_limit, default_staleness_limit, 0.6, 0.3,
       "Recipes use limits from 1 to 16, around the default, and it is no less than any staleness in the log."},
  });
  return kRows;
}

std::optional<Prior> prior_of(Unknown unknown, const Clues& clues) {
  for (const std::span<const PriorRow> table : {workload_priors(), generation_priors(), trainer_priors()}) {
    for (const PriorRow& row : table) {
      if (row.unknown != unknown) continue;
      if (const Centre centre = row.centre(clues)) return Prior{*centre, row.sigma, row.least_step};
    }
  }
  return std::nullopt;
}

double centre_of(Unknown unknown, const Clues& clues) { return prior_of(unknown, clues).value_or(Prior{}).centre; }

}  // namespace grposim::fitting
