// Words and tables for the `points` of sweep, tune and compare.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "views/page.hpp"
#include "views/words.hpp"

namespace grposim::views {

/// A column of a table of points.
struct PointField {
  Column column;
  std::function<std::string(const Node& point)> cell;
};

using PointFields = std::vector<PointField>;

double throughput_of(const Node& point);
bool is_same_point(const Node& one, const Node& other);

/// "2+6", for training and generation.
std::string split_words(const Node& point);
/// By its place on the axes; without axes, by its name or by what it changes.
std::string point_words(const Node& document, const Node& point);
/// Its throughput, step time, staleness and drops.
std::string outcome_words(const Node& point);

PointField interval_field(const Column& column, const char* key);
void add_axis_fields(PointFields& fields, const Node& document);
void add_speed_fields(PointFields& fields, const Node& document, std::size_t bar_columns);
void add_staleness_fields(PointFields& fields);
/// GPU-hours stand where there is a price, or `always`.
void add_money_fields(PointFields& fields, const Node& document, bool always);
Table points_table(const PointFields& fields, const std::vector<Node>& points, const Node& marked);

/// Why a point has no figures, for a table's cell.
std::string no_figures_words(const Node& point);

/// The document's warnings, then the failures and warnings that only some points have.
Section point_warnings_section(const Node& document);

}  // namespace grposim::views
