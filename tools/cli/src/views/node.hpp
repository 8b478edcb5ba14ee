// Reading a command's document.
#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <utility>
#include <vector>

namespace grposim::views {

/// A read-only place in a document. What is missing reads as null, so a view needs no check before each step down.
/// It also keeps nlohmann/json, which is slow to compile, out of the views.
class Node {
 public:
  Node() = default;
  explicit Node(const nlohmann::ordered_json& json) : json_(&json) {}

  Node operator[](const std::string& key) const;
  Node at(std::size_t index) const;
  std::size_t size() const;
  std::vector<Node> items() const;
  std::vector<std::pair<std::string, Node>> members() const;

  /// Whether it is there and not null.
  explicit operator bool() const;
  bool is_true() const;
  bool is_text() const;
  /// NaN for anything but a finite number.
  double number() const;
  std::vector<double> numbers() const;
  /// The middle of an interval.
  double value() const { return (*this)["value"].number(); }
  /// Text as it is, nothing for null, and anything else as JSON.
  std::string text() const;
  std::string json() const;

 private:
  const nlohmann::ordered_json* json_ = nullptr;
};

/// The text as a JSON string, with its quotes.
std::string json_string(const std::string& text);

}  // namespace grposim::views
