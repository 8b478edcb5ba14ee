// Interpolates between knots.
#include "grposim/engine/polyline.hpp"

#include <algorithm>
#include <cmath>

namespace grposim {

double Polyline::at(double x) const {
  if (knots.empty()) return 0;
  if (knots.size() == 1 || x <= knots.front().x) return knots.front().y;
  const auto right = std::ranges::lower_bound(knots.begin(), knots.end() - 1, x, {}, &Knot::x);
  const Knot& left = *(right - 1);
  return std::max(0.0, std::lerp(left.y, right->y, (x - left.x) / (right->x - left.x)));
}

bool Polyline::is_valid() const {
  const auto is_sound = [](const Knot& knot) { return std::isfinite(knot.x) && std::isfinite(knot.y) && knot.y >= 0; };
  return std::ranges::all_of(knots, is_sound) &&
         std::ranges::adjacent_find(knots, std::ranges::greater_equal(), &Knot::x) == knots.end();
}

void Polyline::scale(double factor) {
  for (Knot& knot : knots) knot.y *= factor;
}

}  // namespace grposim
