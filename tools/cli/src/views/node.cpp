// The only part of the views that includes the JSON library.
#include "views/node.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

namespace grposim::views {

Node Node::operator[](const std::string& key) const {
  if (json_ == nullptr) return {};
  const auto found = json_->find(key);
  return found == json_->end() ? Node() : Node(*found);
}

Node Node::at(std::size_t index) const { return index < size() ? Node((*json_)[index]) : Node(); }

std::size_t Node::size() const { return json_ != nullptr && json_->is_array() ? json_->size() : 0; }

std::vector<Node> Node::items() const {
  std::vector<Node> all(size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = at(i);
  return all;
}

std::vector<std::pair<std::string, Node>> Node::members() const {
  std::vector<std::pair<std::string, Node>> all;
  if (json_ == nullptr || !json_->is_object()) return all;
  for (auto member = json_->begin(); member != json_->end(); ++member) all.emplace_back(member.key(), Node(*member));
  return all;
}

Node::operator bool() const { return json_ != nullptr && !json_->is_null(); }

bool Node::is_true() const { return json_ != nullptr && json_->is_boolean() && json_->get<bool>(); }

bool Node::is_text() const { return json_ != nullptr && json_->is_string(); }

double Node::number() const {
  const double found = json_ != nullptr && json_->is_number() ? json_->get<double>() : NAN;
  return std::isfinite(found) ? found : NAN;
}

std::vector<double> Node::numbers() const {
  std::vector<double> all(size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = at(i).number();
  return all;
}

std::string Node::text() const {
  if (is_text()) return json_->get<std::string>();
  const std::string spelt = json();
  return spelt == "null" ? "" : spelt;
}

std::string Node::json() const {
  return json_ == nullptr ? "null" : json_->dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

std::string json_string(const std::string& text) { return Node(nlohmann::ordered_json(text)).json(); }

}  // namespace grposim::views
