// Turns mean lengths by step into the factors by which the engine stretches its lengths.
#include "costs/length_course.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/math/tools/roots.hpp>
#include <cmath>

#include "grposim/engine/errors.hpp"

namespace grposim {
namespace {

constexpr std::size_t kMostKnots = 1000;
/// A smaller mean length is the thousands of a number such as 1,500, which YAML reads as two.
constexpr double kLeastTypedTokens = 10;
/// Lengths that fall do not fall to nothing: beyond the course they lose at most this share.
constexpr double kMostFurtherFall = 0.5;

/// The stretch that gives this mean, or as near as the bounds allow.
double stretch_for(const Workload& workload, double mean_tokens) {
  constexpr double kWidestLogStretch = 7;
  const auto excess = [&](double log_stretch) {
    return mean_turn_tokens(workload, std::exp(log_stretch)) - mean_tokens;
  };
  if (excess(-kWidestLogStretch) >= 0) return std::exp(-kWidestLogStretch);
  // At the cap itself any stretch would do, and the largest would spoil the knots on either side.
  mean_tokens = std::min(mean_tokens, 0.99 * mean_turn_tokens(workload, std::exp(kWidestLogStretch)));
  if (excess(-kWidestLogStretch) >= 0) return 1;
  const auto is_narrow = [](double low, double high) { return high - low < 2e-5; };
  return std::exp(boost::math::tools::bisect(excess, -kWidestLogStretch, kWidestLogStretch, is_narrow).first);
}

/// Adds knots after the last, so that the course goes on at a share of the slope of its last third and is flat in the
/// end.
void continue_course(Polyline& course, double continued_fraction, double last_x) {
  const Polyline::Knot end = course.knots.back();
  if (course.knots.size() > 1 && last_x > end.x) {
    const double trend_steps = (end.x - course.knots.front().x) / 3;
    const double slope = continued_fraction * (end.y - course.at(end.x - trend_steps)) / trend_steps;
    const double steps = slope < 0 ? std::min(last_x - end.x, kMostFurtherFall * end.y / -slope) : last_x - end.x;
    course.knots.push_back({end.x + steps, end.y + slope * steps});
  }
  course.knots.push_back({course.knots.back().x + 1, course.knots.back().y});
}

}  // namespace

Polyline stated_course(const Scenario& scenario, std::int64_t run_steps) {
  const auto* tokens = std::get_if<std::vector<double>>(&cost_value(scenario, Cost::course_tokens));
  const auto* steps = std::get_if<std::vector<double>>(&cost_value(scenario, Cost::course_steps));
  const auto refuse = [&](Cost cost, const std::string& rule) {
    throw InputError(fmt::format("{}: {} must have {}", find_cost(scenario, cost)->where, key_of(cost), rule));
  };
  if (steps != nullptr && find_cost(scenario, Cost::course_tokens) == nullptr)
    refuse(Cost::course_steps, key_of(Cost::course_tokens) + " beside it");
  if (tokens == nullptr) return {};
  if (tokens->size() > kMostKnots)
    refuse(Cost::course_tokens, fmt::format("no more lengths than the limit of {}", kMostKnots));
  const double least_tokens = find_cost(scenario, Cost::course_tokens)->origin == Origin::given ? kLeastTypedTokens : 1;
  if (std::ranges::min(*tokens) < least_tokens) {
    refuse(Cost::course_tokens, fmt::format("lengths of at least {}; write thousands with no comma", least_tokens));
  }
  if (steps != nullptr && steps->size() != tokens->size()) {
    refuse(Cost::course_steps, fmt::format("one step for each of the {} lengths", tokens->size()));
  }
  Polyline course;
  const double spacing = static_cast<double>(std::max<std::int64_t>(1, run_steps - 1)) /
                         std::max(1.0, static_cast<double>(tokens->size()) - 1);
  for (std::size_t index = 0; index < tokens->size(); ++index) {
    course.knots.push_back(
        {steps != nullptr ? (*steps)[index] : 1 + spacing * static_cast<double>(index), (*tokens)[index]});
  }
  if (!course.is_valid()) refuse(Cost::course_steps, "rising steps");
  return course;
}

double course_mean(const Polyline& course) {
  const std::vector<Polyline::Knot>& knots = course.knots;
  if (knots.size() == 1) return knots.front().y;
  double area = 0;
  for (std::size_t index = 1; index < knots.size(); ++index) {
    area += (knots[index].x - knots[index - 1].x) * (knots[index].y + knots[index - 1].y) / 2;
  }
  return area / (knots.back().x - knots.front().x);
}

double mean_turn_tokens(const Workload& workload, double factor) {
  double tokens = 0;
  for (DataSet& set : data_sets_of(workload)) {
    set.completion_tokens.stretch(factor);
    tokens += set.share * set.completion_tokens.mean();
  }
  return tokens;
}

Polyline length_course(const Scenario& scenario, const CostSet& costs, const Model& model) {
  Polyline course = stated_course(scenario, model.schedule.steps);
  if (course.empty()) return course;
  // The means were seen under one cap, and say the same of the policy under another.
  Workload seen = model.workload;
  if (const std::optional<double> cap = costs.given({Cost::completion_tokens, Part::mean_at_cap})) {
    seen.completion_tokens.max = *cap;
  }
  const double exponent = costs.given(Cost::course_exponent).value_or(1);
  for (Polyline::Knot& knot : course.knots) knot.y = std::pow(knot.y, exponent);
  course.scale(mean_turn_tokens(seen) / course_mean(course));
  for (Polyline::Knot& knot : course.knots) knot = {knot.x - 1, stretch_for(seen, knot.y)};
  const std::optional<double> held_step = costs.given(Cost::course_held_at_step);
  continue_course(course, costs.given(Cost::course_continued_fraction).value_or(0),
                  held_step.value_or(static_cast<double>(model.schedule.steps)));
  return held_step ? Polyline{{{0, course.at(*held_step - 1)}}} : course;
}

}  // namespace grposim
