// One table for each command that has --csv, with numbers at full precision and an empty cell for a null.
#include <algorithm>

#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/predict.hpp"
#include "views/node.hpp"
#include "views/views.hpp"

namespace grposim {
namespace views {
namespace {

/// A spreadsheet runs text that starts like a formula, so such text gets an apostrophe.
std::string csv_text(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  text = printable(text);
  const std::size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos) {
    text.insert(0, "'");
  }
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + "\"";
}

/// Columns stand in the order in which they first get a cell.
class Sheet {
 public:
  void next_row() { rows_.emplace_back(); }

  void add_text(const std::string& column, const std::string& text) { cell(column) = csv_text(text); }

  void add(const std::string& column, const Node& node) {
    cell(column) = node.is_text() || node.size() > 0 ? csv_text(node.text()) : node.text();
  }

  void add_interval(const std::string& column, const Node& interval) {
    add(column, interval["value"]);
    add(column + "_low", interval["low"]);
    add(column + "_high", interval["high"]);
  }

  std::string text() const {
    std::string all;
    const auto add_line = [&](const auto& cell_of) {
      for (std::size_t i = 0; i < columns_.size(); ++i) all += cell_of(i) + (i + 1 < columns_.size() ? "," : "\n");
    };
    add_line([&](std::size_t i) { return csv_text(columns_[i]); });
    for (const auto& row : rows_) add_line([&](std::size_t i) { return i < row.size() ? row[i] : std::string(); });
    return all;
  }

 private:
  std::string& cell(const std::string& column) {
    const auto index = static_cast<std::size_t>(std::ranges::find(columns_, column) - columns_.begin());
    if (index == columns_.size()) columns_.push_back(column);
    if (rows_.back().size() <= index) rows_.back().resize(index + 1);
    return rows_.back()[index];
  }

  std::vector<std::string> columns_;
  std::vector<std::vector<std::string>> rows_;
};

void add_point_cells(Sheet& sheet, const Node& point, bool priced) {
  // Named here, so that a shard whose points all fail still has the columns of the others.
  for (const Figure& figure : figures()) sheet.add_interval(figure.key, point["summary"][figure.key]);
  sheet.add("bottleneck", point["bottleneck"]);
  sheet.add("training_gpus", point["gpus"]["training"]);
  sheet.add("generation_gpus", point["gpus"]["generation"]);
  sheet.add("gpus", point["gpus"]["total"]);
  sheet.add_interval("gpu_hours", point["gpu_hours"]);
  if (priced) sheet.add_interval("price", point["price"]);
}

void add_point_rows(Sheet& sheet, const Node& document) {
  const std::vector<Node> points = document["points"].items();
  const bool priced = std::ranges::any_of(points, [](const Node& point) { return bool(point["price"]); });
  for (const Node& point : points) {
    sheet.next_row();
    sheet.add("index", point["index"]);
    for (const Node& axis : document["axes"].items()) sheet.add(axis.text(), point["config"][axis.text()]);
    if (document["axes"].size() == 0) {
      sheet.add("name", point["name"]);
      sheet.add("framework", point["framework"]);
      std::string changes;
      for (const Node& change : point["changes"].items()) {
        changes += (changes.empty() ? "" : " ") + change["key"].text() + "=" + change["value"].json();
      }
      sheet.add_text("changes", changes);
    }
    add_point_cells(sheet, point, priced);
    sheet.add_interval("gain", point["gain"]);
    if (const Node best = document["best"]) {
      sheet.add_text("best", point["index"].number() == best["index"].number() ? "true" : "false");
    }
    sheet.add("failure", point["failure"]);
    sheet.add("refusal", point["refusal"]);
  }
}

void add_metric_rows(Sheet& sheet, const Node& document) {
  for (const auto& [name, metric] : document["metrics"].members()) {
    for (std::size_t i = 0; i < metric["steps"].size(); ++i) {
      sheet.next_row();
      sheet.add_text("metric", name);
      sheet.add("step", metric["steps"].at(i));
      for (const char* key : {"recorded", "simulated", "low", "high"}) sheet.add(key, metric[key].at(i));
    }
  }
}

void add_step_rows(Sheet& sheet, const Node& series) {
  const auto columns = series.members();
  for (std::size_t i = 0; i < series["step"].size(); ++i) {
    sheet.next_row();
    for (const auto& [key, column] : columns) sheet.add(key, column.at(i));
  }
}

/// One row of an object's scalars and intervals.
void add_flat_row(Sheet& sheet, const Node& object) {
  sheet.next_row();
  for (const auto& [key, node] : object.members()) {
    if (key == "schema" || key == "command" || key == "warnings" || key == "metric_errors") continue;
    if (node.members().empty()) {
      sheet.add(key, node);
    } else {
      sheet.add_interval(key, node);
    }
  }
}

}  // namespace
}  // namespace views

std::string render_csv(const nlohmann::ordered_json& document) {
  const views::Node root(document);
  const std::string command = root["command"].text();
  views::Sheet sheet;
  if (command == "run") {
    sheet.next_row();
    sheet.add("name", root["name"]);
    sheet.add("framework", root["framework"]);
    views::add_point_cells(sheet, root, bool(root["price"]));
  } else if (root["points"]) {
    views::add_point_rows(sheet, root);
  } else if (command == "replay") {
    views::add_metric_rows(sheet, root);
  } else if (command == "inspect") {
    views::add_step_rows(sheet, root["series"]);
  } else if (command == "validate") {
    for (const views::Node& run : root["runs"].items()) views::add_flat_row(sheet, run);
  } else if (command == "probe") {
    for (const views::Node& rung : root["rungs"].items()) views::add_flat_row(sheet, rung);
  } else if (command == "estimate") {
    views::add_flat_row(sheet, root);
  } else {
    throw InputError(command + " has no CSV form");
  }
  return sheet.text();
}

}  // namespace grposim
