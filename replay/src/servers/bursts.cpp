// From the times at which a burst's replies came to an iteration's time, its error, and any queue.
#include "servers/bursts.hpp"

#include <algorithm>
#include <cmath>

#include "grposim/scenarios/statistics.hpp"

namespace grposim::servers {
namespace {

/// A busy machine holds a process up for no longer than this.
constexpr double kLongestPauseS = 1;
/// How much the time of one burst varies on a quiet server.
constexpr double kBurstNoise = 0.02;

/// The lower median, since a disturbance only ever adds time.
double usual_of(std::vector<double> times_s) {
  std::ranges::sort(times_s);
  return times_s[(times_s.size() - 1) / 2];
}

double error_of(const std::vector<double>& times_s) {
  constexpr double kMedianDistanceToDeviation = 1.5;
  const double usual_s = usual_of(times_s);
  std::vector<double> distances_s = times_s;
  for (double& time_s : distances_s) time_s = std::abs(time_s - usual_s);
  return std::hypot(kBurstNoise * usual_s, kMedianDistanceToDeviation * median_of(distances_s)) /
         std::sqrt(static_cast<double>(times_s.size()));
}

}  // namespace

void Bursts::add(const http::Timing& prefill, const http::Timing& whole, double alone_s) {
  const std::vector<double>& ends_s = whole.finished_s;
  prefills_s_.push_back(prefill.finished_s.back());
  wholes_s_.push_back(ends_s.back());
  client_load_ = std::min(client_load_, whole.busy_s / ends_s.back());
  // Requests that run together finish together. Those that waited for a seat finish a whole request later.
  std::vector<double> gaps_s(ends_s.size());
  for (std::size_t i = 1; i < ends_s.size(); ++i) gaps_s[i] = ends_s[i] - ends_s[i - 1];
  const auto widest = std::ranges::max_element(gaps_s);
  if (*widest <= std::max(0.6 * alone_s, 0.15 * ends_s[0])) return;
  first_waves_.push_back(static_cast<double>(widest - gaps_s.begin()));
  longest_wait_s_ = std::max(longest_wait_s_, *widest);
}

bool Bursts::is_unsettled() const {
  // A pause looks like a queue, but seldom comes three times.
  if (first_waves_.size() == wholes_s_.size()) return wholes_s_.size() < 3 && longest_wait_s_ < kLongestPauseS;
  const std::optional<ProbeRung> so_far = rung();
  const bool is_blurred = wholes_s_.size() < 2 || !so_far || so_far->error > 0.15;
  return is_blurred && wholes_s_.size() < 5 && repeat_s() < kLongestPauseS;
}

std::optional<std::int64_t> Bursts::seated() const {
  if (first_waves_.size() < wholes_s_.size()) return std::nullopt;
  return static_cast<std::int64_t>(usual_of(first_waves_));
}

std::optional<ProbeRung> Bursts::rung() const {
  ProbeRung rung = load;
  rung.prefill_s = usual_of(prefills_s_);
  const double decode_s = usual_of(wholes_s_) - rung.prefill_s;
  const double error_s = std::hypot(error_of(prefills_s_), error_of(wholes_s_));
  if (decode_s < 1.5 * error_s) return std::nullopt;
  rung.iteration_s = decode_s / static_cast<double>(load.output_tokens - 1);
  rung.error = error_s / decode_s;
  rung.repeats = std::ssize(wholes_s_);
  rung.client_load = client_load_;
  return rung;
}

double Bursts::repeat_s() const { return usual_of(prefills_s_) + usual_of(wholes_s_); }

}  // namespace grposim::servers
