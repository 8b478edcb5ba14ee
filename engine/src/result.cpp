// Arithmetic on counts, and the summary of a window.
#include "grposim/engine/result.hpp"

#include <algorithm>
#include <functional>

namespace grposim {
namespace {

double quotient(double dividend, double divisor) { return divisor > 0 ? dividend / divisor : 0; }

}  // namespace

double Totals::ratio(Count dividend, Count divisor) const { return quotient((*this)[dividend], (*this)[divisor]); }

Totals& Totals::operator+=(const Totals& other) {
  std::ranges::transform(values_, other.values_, values_.begin(), std::plus());
  return *this;
}

Totals& Totals::operator*=(double factor) {
  for (double& value : values_) value *= factor;
  return *this;
}

Totals Totals::operator-(const Totals& other) const {
  Totals difference;
  std::ranges::transform(values_, other.values_, difference.values_.begin(), std::minus());
  return difference;
}

DataSetCounts& DataSetCounts::operator+=(const DataSetCounts& other) {
  trained_samples += other.trained_samples;
  trained_tokens += other.trained_tokens;
  dropped_samples += other.dropped_samples;
  return *this;
}

void Histogram::add(double value, double weight) {
  const auto bin = static_cast<std::size_t>(static_cast<int>(std::min(value / bin_width, kLastBin)));
  if (bin >= counts.size()) counts.resize(bin + 1);
  counts[bin] += weight;
}

Summary summarise(const Totals& window, double wall_time_s) {
  using enum Count;
  const double wasted_tokens = window[stale_tokens] + window[oversize_tokens] + window[filtered_tokens] +
                               window[failed_tokens] + window[surplus_tokens];
  const double dropped = window[stale_samples] + window[oversize_samples];
  return {
      .seconds_per_step = window.ratio(seconds, steps),
      .samples_per_second = window.ratio(trained_samples, seconds),
      .tokens_per_second = window.ratio(trained_tokens, seconds),
      .generated_tokens_per_second = window.ratio(generated_tokens, seconds),
      .stale_drop_fraction = quotient(window[stale_samples], window[stale_samples] + window[trained_samples]),
      .mean_staleness = window.ratio(staleness_sum, trained_samples),
      .mean_queue_depth = window.ratio(queue_sample_s, seconds),
      .trainer_wait_fraction = quotient(window[Phase::wait], window[seconds]),
      .wall_time_s = wall_time_s,
      .wasted_token_fraction = quotient(wasted_tokens, wasted_tokens + window[trained_tokens]),
      .trained_length_ratio =
          quotient(window.ratio(trained_tokens, trained_samples), window.ratio(finished_tokens, finished_samples)),
      .mean_staleness_steps = window.ratio(staleness_steps_sum, trained_samples),
      .drop_fraction = quotient(dropped, dropped + window[trained_samples]),
      .course_tokens_per_second = window.ratio(trained_tokens, seconds),
  };
}

}  // namespace grposim
