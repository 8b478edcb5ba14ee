// The sentences on a run's course and on its mix of data sets.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/parts.hpp"

namespace grposim::views {
namespace {

/// A mix that moves by less than this has not shifted.
constexpr double kNoticeableShift = 0.01;
constexpr std::size_t kMostDataSetsNamed = 4;

}  // namespace

std::vector<Fact> course_facts(const Study& study) {
  if (!study.course) return {};
  const Course& course = *study.course;
  const CoursePoint& first = course.points.at(0);
  const CoursePoint& last = course.points.back();
  const std::string continued =
      course.continued_fraction
          ? fmt::format(" (assumed past the log's end, at {} of its trend)", percent(*course.continued_fraction))
          : "";
  std::string text =
      fmt::format("Lengths go from {} to {} tokens{}, and a step from {} to {}.", digits(first.mean_tokens),
                  digits(last.mean_tokens), continued, seconds(first.seconds_per_step), seconds(last.seconds_per_step));
  for (const Handover& handover : course.handovers) {
    text += fmt::format(" At about step {}, the limit passes from {} to {}.", whole(handover.step),
                        stage_words(handover.from), stage_words(handover.to));
  }
  return {{"Over the run", text}};
}

std::vector<Fact> mix_facts(const Study& study) {
  if (!study.data_sets) return {};
  std::vector<DataSetShare> sets = *study.data_sets;
  const auto shift = [](const DataSetShare& set) { return std::abs(set.trained_share - set.share); };
  std::ranges::stable_sort(sets, std::greater(), shift);
  if (shift(sets.at(0)) < kNoticeableShift || study.summary.value.wasted_token_fraction == 0) {
    return {{"Mix", "The data sets are trained on in the shares in which they are started."}};
  }
  sets.resize(std::min(sets.size(), kMostDataSetsNamed));
  std::vector<std::string> parts;
  parts.reserve(sets.size());
  for (const DataSetShare& set : sets) {
    parts.push_back(fmt::format("{} is {} of the prompts and {} of the samples trained on ({} dropped)", set.name,
                                percent(set.share), percent(set.trained_share), percent(set.drop_fraction)));
  }
  return {{"Mix", "Dropping shifts it: " + joined(parts, "; ") + "."}};
}

}  // namespace grposim::views
