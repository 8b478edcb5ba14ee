// Random streams that derive from one seed, and the distributions drawn from them.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

namespace grposim {

/// A SplitMix64 stream. Deriving one costs a few instructions, so every group and rollout has its own, and two
/// configurations see the same prompts however their events interleave.
class Random {
 public:
  using result_type = std::uint64_t;

  explicit Random(std::uint64_t seed = 0) : state_(seed) {}

  Random derive(std::uint64_t index) const { return Random(mix(mix(state_) + (index + 1) * kGolden)); }
  Random derive(std::string_view name) const;
  /// Its draws are the seeds of derive(0), derive(1) and so on, at half the cost.
  Random seeds() const { return Random(mix(state_)); }

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return std::numeric_limits<result_type>::max(); }
  result_type operator()() { return mix(state_ += kGolden); }

  double normal();
  double uniform();

 private:
  static constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15U;

  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t state_;
};

/// median * exp(prompt_sigma * z_group + sigma * z), or one of `values`; then held between `min` and `max`.
struct Distribution {
  double median = 0;
  double sigma = 0;
  double prompt_sigma = 0;
  double min = 0;
  double max = std::numeric_limits<double>::infinity();
  std::vector<double> values;
  double runaway_fraction = 0;  ///< The share of draws that are `max`, whatever the rest says.

  double draw(Random& random, double z_group = 0) const;
  double mean() const;
  /// A draw this many standard deviations up, or the largest of the `values`, before the bounds and without runaways.
  double high(double sigmas) const;
  bool is_zero() const { return mean() == 0; }

  /// Moves the median until mean() is `target`, or as near as the bounds allow.
  void set_mean(double target);
  void scale(double factor);
  /// Scales the draws and leaves the bounds.
  void stretch(double factor);
};

/// The value below which a standard normal variable falls with this probability, which is above 0 and below 1.
double normal_quantile(double probability);

}  // namespace grposim
