// What a command has to say, in words and tables. The terminal and the report lay out the same page, so that they
// cannot disagree. Its text is raw: each layout makes it safe in its own way.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "views/node.hpp"

namespace grposim::views {

/// `details` is the report, and a terminal with --details.
enum class Medium { both, terminal, report, details };

struct Column {
  /// A `plot` is drawn in characters, for the terminal alone. A `detail` is a number that only the report has room for.
  enum class Kind { number, text, plot, detail };

  std::string title;
  Kind kind = Kind::number;
  bool is_minor = false;  ///< A narrow screen leaves it out, to keep the deciding columns in view.
};

struct Row {
  std::vector<std::string> cells;
  bool marked = false;
};

struct Table {
  std::vector<Column> columns;
  std::vector<Row> rows;
  Medium medium = Medium::both;
};

/// A statement with a label. One with no label continues the one before.
struct Fact {
  std::string label;
  std::string text;
};

/// Its parts are shown in this order. A section with nothing but a title is not shown.
struct Section {
  std::string id;  ///< The report's script hangs its charts on these.
  std::string title;
  std::vector<Fact> facts;
  std::vector<Table> tables;
  std::vector<std::string> notes;
  std::vector<std::string> code;  ///< Lines to copy, which are never wrapped.
  Medium medium = Medium::both;
};

struct Page {
  std::string title;
  std::vector<Section> sections;
};

Page page_of(const Node& document);
/// The page without what is empty, or meant for the other medium.
Page shown_in(Page page, Medium medium, bool with_details = true);
/// Removes the columns of one kind, and those with nothing in them.
void remove_columns(Table& table, Column::Kind kind);

// One for each command.
Page run_page(const Node& document);
Page replay_page(const Node& document);
Page sweep_page(const Node& document);
Page tune_page(const Node& document);
Page compare_page(const Node& document);
Page probe_page(const Node& document);
Page launch_page(const Node& document);

// Parts that several pages share. A `point` is a prediction in brief; `details` is one with its time, flow and series.
inline Column text_column(const std::string& title) { return {title, Column::Kind::text}; }
inline Column plot_column() { return {"", Column::Kind::plot}; }
inline Column detail_column(const std::string& title) { return {title, Column::Kind::detail}; }

/// "name: Qwen3-8B, trl-async 1.5.1, 60 steps on 2 GPUs (H100)".
std::string title_words(const std::string& name, const Node& document, const Node& point);
/// "trl-async 1.5.1, 60 steps on 2 GPUs".
std::string setup_words(const Node& point);
/// "a=1, b=2".
std::string change_words(const Node& changes);
/// "a=1" for one option of a point.
std::string setting_words(const std::string& key, const Node& value);
/// The step time, the limit, the waste, and what the log leaves unexplained.
std::vector<Fact> diagnosis_facts(const Node& details, const Node& findings);
/// How the step time and the bottleneck move as the lengths do, and which setting would be better late.
std::vector<Fact> course_facts(const Node& details);
/// The mix that is started beside the mix that is trained on.
std::vector<Fact> mix_facts(const Node& details);
/// Why two recorded runs differ.
std::vector<Section> difference_sections(const Node& difference);
/// "the reward" for `scoring`.
std::string stage_words(const std::string& stage);
bool is_part_of_verdict(const Node& finding);
/// What binds, or the stages between which the input cannot decide.
std::string limit_words(const Node& point);
/// "saves 2 h and 16 GPU-hours", or what it costs.
std::string saving_words(const Node& saving);
/// Over how many steps, and at what price.
std::string run_words(const Node& point);
/// The changes that were found to help, by what they trade.
Section advice_section(const Node& details, const std::string& title);
/// Says what was assumed, which unknown drives the point's interval, and how to narrow it.
void add_doubts(std::vector<Fact>& facts, const Node& point, const Node& costs);
/// Where the time went, what each stage's speed is worth, the series and the histograms.
void add_detail_sections(Page& page, const Node& details, Medium medium);
/// The summary's figures, with a pair of columns for each point.
Table summary_table(const std::vector<std::pair<std::string, Node>>& points);
Section warnings_section(const Node& document);
Section findings_section(const Node& document);
Section costs_section(const Node& costs, Medium medium);

}  // namespace grposim::views
