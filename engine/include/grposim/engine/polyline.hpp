// A function that is straight between given points.
#pragma once

#include <vector>

namespace grposim {

/// Flat before its first knot, and on its last slope after the last, but never below 0. With no knots it is 0.
struct Polyline {
  struct Knot {
    double x = 0;
    double y = 0;

    bool operator==(const Knot&) const = default;
  };

  std::vector<Knot> knots;  ///< By rising x.

  double at(double x) const;
  bool empty() const { return knots.empty(); }
  /// Whether x rises, and every y is finite and not negative.
  bool is_valid() const;
  void scale(double factor);
  bool operator==(const Polyline&) const = default;
};

}  // namespace grposim
