// The words and sections that several pages share.
#pragma once

#include <span>

#include "views/pages.hpp"

namespace grposim::views {

// sections.cpp

/// "name: Qwen3-8B, trl-async 1.5.1, 60 steps on 2 GPUs (H100)".
std::string title_words(const std::string& name, const Head& head, const Point& point);
/// "1.2 to 1.5", where either end may be open.
std::string release_words(const std::string& oldest, const std::string& newest);
/// "a=1".
std::string setting_words(const std::string& key, const Value& value);
/// "a=1, b=2".
std::string change_words(const std::optional<Changes>& changes);
std::string phase_words(Phase phase, const TimePerStep& time = {});
/// Where the time went, what each stage's speed is worth, the series and the histograms.
void add_detail_sections(Page& page, const Study& study, Medium medium);
/// The summary's figures, with a pair of columns for each point.
Table summary_table(const Named<const Point*>& points);
Section warnings_section(const Head& head);
/// Without those that the warnings or, on a page that has one, the verdict already tell.
Section findings_section(const Head& head, std::span<const Finding> findings, bool has_verdict);
Section costs_section(const Costs& costs, Medium medium);

// verdict.cpp

inline constexpr const char* kCheckFirst = "Check first";

/// The step time, the limit, the waste, and what the log leaves unexplained.
std::vector<Fact> diagnosis_facts(const Study& study, std::span<const Finding> findings);
bool is_part_of_verdict(const Finding& finding);
/// What binds, or the stages between which the input cannot decide.
std::string limit_words(const Point& point);
/// "saves 2 h and 16 GPU-hours", or what it costs.
std::string saving_words(const std::optional<Saving>& saving);
/// The time, the GPU-hours and the price, with their intervals.
std::string bill_words(const Interval& wall_time_s, const Bill& bill);
/// Over how many steps, and at what price.
std::string run_words(const Point& point);
/// What a saving is counted over.
std::string rest_words(const Point& point);
/// The changes that were found to help `base`, by what they trade.
Section advice_section(const Point& base, std::span<const Offer> offers, const std::string& title);
/// The same for a study's own. Where there are none, it says what would help.
Section advice_section(const Study& study, const std::string& title, const std::optional<Point>& planned = {});
/// The pool's use, the wait, the time of a rollout and the smallest pool.
std::string agent_words(const AgentUse& agent);
/// Says what was assumed, which unknown drives the point's interval, and how to narrow it. The point may be null.
void add_doubts(std::vector<Fact>& facts, const Point* point, const Costs& costs);

// course.cpp

/// How the step time and the bottleneck move as the lengths do.
std::vector<Fact> course_facts(const Study& study);
/// The mix that is started beside the mix that is trained on.
std::vector<Fact> mix_facts(const Study& study);

// difference.cpp

/// Why two recorded runs differ.
std::vector<Section> difference_sections(const Difference& difference);

// briefing.cpp: what opens a report

/// "A step takes 102 s (94 to 111 s), and is limited by generation."
std::string pace_sentence(const Point& point);
/// The settings that differ, and what comes of them. `after` has its changes from `before`.
Section decision_section(const Point& before, const Point& after, const char* after_title);
/// A row for each stage, of which the report draws a picture.
Section pipeline_section(const Study& study, const std::string& title);

// validate_page.cpp

/// Whether a prediction came true, and where it did not.
std::vector<Fact> score_facts(const ScoredRun& run);
Table parts_table(const ScoredRun& run);

// rollouts.cpp

Section stragglers_section(const RolloutReview& review, const Recorded& recorded);
Section timeline_section(const RolloutReview& review);

}  // namespace grposim::views
