// Draws from distributions, and works out their means.
#include "grposim/engine/random.hpp"

#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_01.hpp>
#include <cmath>
#include <limits>
#include <numbers>

namespace grposim {
namespace {

double normal_cdf(double z) { return 0.5 * std::erfc(-z / std::numbers::sqrt2); }

/// Where a rising function reaches `target`.
template <typename Function>
double bisect(double low, double high, double target, Function function) {
  for (int halving = 0; halving < 52; ++halving) {
    const double middle = (low + high) / 2;
    (function(middle) < target ? low : high) = middle;
  }
  return high;
}

}  // namespace

Random Random::derive(std::string_view name) const {
  Random stream = *this;
  for (const char letter : name) stream = stream.derive(static_cast<unsigned char>(letter));
  return stream;
}

double Random::normal() { return boost::random::normal_distribution<double>()(*this); }

double Random::uniform() { return boost::random::uniform_01<double>()(*this); }

double normal_quantile(double probability) {
  // The share of one in very many can round to 0 or 1, where Boost would throw.
  constexpr double kLeast = std::numeric_limits<double>::epsilon();
  // Not in long double, whose width differs between processors.
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return quantile(boost::math::normal_distribution<double, InDoubles>(), std::clamp(probability, kLeast, 1 - kLeast));
}

double Distribution::draw(Random& random, double z_group) const {
  if (runaway_fraction > 0 && random.uniform() < runaway_fraction) return max;
  double value = median;
  if (!values.empty()) {
    value = values[random() % values.size()];
  } else if (sigma > 0 || prompt_sigma > 0) {
    value *= std::exp(prompt_sigma * z_group + sigma * random.normal());
  }
  return std::min(std::max(value, min), max);
}

double Distribution::mean() const {
  if (runaway_fraction > 0) {
    Distribution body = *this;
    body.runaway_fraction = 0;
    return std::lerp(body.mean(), max, runaway_fraction);
  }
  const double low = std::min(min, max);
  if (!values.empty()) {
    double sum = 0;
    for (const double value : values) sum += std::clamp(value, low, max);
    return sum / static_cast<double>(values.size());
  }
  const double spread = std::hypot(sigma, prompt_sigma);
  if (spread == 0 || median == 0) return std::clamp(median, low, max);
  const double z_low = std::log(low / median) / spread;
  const double z_high = std::log(max / median) / spread;
  const double inside =
      median * std::exp(spread * spread / 2) * (normal_cdf(z_high - spread) - normal_cdf(z_low - spread));
  return low * normal_cdf(z_low) + inside + (std::isfinite(max) ? max * normal_cdf(-z_high) : 0);
}

double Distribution::high(double sigmas) const {
  return values.empty() ? median * std::exp(sigmas * std::hypot(sigma, prompt_sigma)) : std::ranges::max(values);
}

void Distribution::set_mean(double target) {
  median = target;
  if (target <= 0 || (sigma == 0 && prompt_sigma == 0 && runaway_fraction == 0)) return;
  const double reach = 5 + 4 * (sigma + prompt_sigma) * (1 + sigma + prompt_sigma);
  median = target * std::exp(bisect(-reach, reach, target, [&](double shift) {
             median = target * std::exp(shift);
             return mean();
           }));
}

void Distribution::scale(double factor) {
  stretch(factor);
  min *= factor;
  max *= factor;
}

void Distribution::stretch(double factor) {
  median *= factor;
  for (double& value : values) value *= factor;
}

}  // namespace grposim
