// Sums a server's statistics lines up in a few points.
#include "servers/curve.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/statistics.hpp"

namespace grposim::servers {
namespace {

/// A line's concurrency is that of one instant and its rate that of ten seconds, so single lines are rough.
constexpr double kLineSigma = 0.2;
/// What no number of lines removes: where a load test holds the load, and where it swings between the readings.
constexpr double kHeldLoadSigma = 0.015;
constexpr double kSwingingLoadSigma = 0.05;
/// A probe's prefill includes the server's work for each request, and a training run has other prompts.
constexpr double kPrefillSigma = 0.08;
constexpr std::size_t kLeastLinesForScatter = 3;
constexpr double kShortestContextTokens = 128;

std::vector<double> column_of(const std::vector<CurvePoint>& lines, double CurvePoint::* member) {
  std::vector<double> column;
  column.reserve(lines.size());
  for (const CurvePoint& line : lines) column.push_back(line.*member);
  return column;
}

double scatter_of(const std::vector<CurvePoint>& lines) {
  std::vector<double> logs = column_of(lines, &CurvePoint::iteration_s);
  for (double& value : logs) value = std::log(value);
  return deviation_of(logs);
}

/// A few lines may agree by chance, so the scatter that is usual in the log counts as one more line's.
CurvePoint summed_up(const std::vector<CurvePoint>& lines, double usual_scatter) {
  const auto median = [&](double CurvePoint::* member) { return median_of(column_of(lines, member)); };
  const auto count = static_cast<double>(lines.size());
  const double prior_scatter = lines.size() >= kLeastLinesForScatter ? usual_scatter : kLineSigma;
  const double error = std::hypot(prior_scatter, std::sqrt(count - 1) * scatter_of(lines)) / count;
  const bool is_held = std::ranges::count(lines, lines[0].running, &CurvePoint::running) == std::ssize(lines);
  return {median(&CurvePoint::running), median(&CurvePoint::context_tokens), median(&CurvePoint::prefill_tokens),
          median(&CurvePoint::iteration_s), std::hypot(is_held ? kHeldLoadSigma : kSwingingLoadSigma, error)};
}

/// Attention makes a token of a long prompt dearer.
CurvePoint prefill_point(const std::vector<PrefillSample>& prefills, double prompt_tokens) {
  Polyline by_length;
  for (const PrefillSample& sample : prefills)
    by_length.knots.push_back({sample.prompt_tokens, sample.seconds_per_token});
  return {0, 0, 1, by_length.at(std::min(prompt_tokens, prefills.back().prompt_tokens)), kPrefillSigma};
}

}  // namespace

void adopt_server_limits(std::span<const ServerLog> logs, Scenario& scenario) {
  for (const ServerLog& log : logs) {
    const auto adopt = [&](Cost key, Value value) {
      scenario.settings.try_emplace(key_of(key),
                                    Setting{.value = std::move(value), .origin = Origin::measured, .where = log.name});
    };
    const auto adopt_count = [&](Cost key, std::optional<std::int64_t> count) {
      if (count > 1 && count <= 1'000'000'000) adopt(key, static_cast<double>(*count));
    };
    adopt_count(Cost::kv_cache_tokens, log.kv_cache_tokens);
    adopt_count(Cost::max_num_seqs, log.max_num_seqs);
    adopt_count(Cost::max_num_batched_tokens, log.max_num_batched_tokens);
    adopt_count(Cost::max_model_len, log.max_model_len);
    if (log.prefix_caching) adopt(Cost::prefix_caching, *log.prefix_caching);
    scenario.warnings.add(WarningKind::log, log.warnings);
  }
}

std::vector<CurvePoint> curve_of(std::span<const ServerLog> logs, double context_tokens, double prompt_tokens) {
  std::vector<CurvePoint> points;
  // One point for each load and length, so that a thousand lines at one load do not outvote the rest.
  std::map<std::pair<long, int>, std::vector<CurvePoint>> bins;
  for (const ServerLog& log : logs) {
    for (const ServerSample& sample : log.samples) {
      if (!sample.steady || sample.running < 1 || sample.generated_tokens_per_s <= 0) continue;
      const double iteration_s = sample.running / sample.generated_tokens_per_s;
      const CurvePoint point{sample.running, sample.context_tokens.value_or(sample.running * context_tokens),
                             sample.prefill_tokens_per_s * iteration_s, iteration_s,
                             std::hypot(kHeldLoadSigma, sample.error.value_or(0))};
      // A share of the cache is printed to one decimal, so at a light load it cannot tell lengths apart.
      const int length = std::ilogb(std::max(point.context_tokens / point.running, kShortestContextTokens));
      (sample.error ? points : bins[{load_class(point.running), length}]).push_back(point);
    }
    if (!log.prefills.empty()) points.push_back(prefill_point(log.prefills, prompt_tokens));
  }
  std::vector<double> scatters;
  for (const auto& [place, lines] : bins) {
    if (lines.size() >= kLeastLinesForScatter) scatters.push_back(scatter_of(lines));
  }
  for (const auto& [place, lines] : bins) points.push_back(summed_up(lines, median_of(scatters)));
  std::ranges::stable_sort(points, {}, &CurvePoint::running);
  return points;
}

long load_class(double running) { return std::lround(3 * std::log2(running)); }

double CurvePoint::modelled_s(const IterationCost& cost) const {
  const double decode_s =
      cost.base_s + cost.per_sequence_s * running + cost.curve.at(running) + cost.per_context_token_s * context_tokens;
  return (running > 0 ? decode_s : 0) + cost.per_prefill_token_s * prefill_tokens;
}

}  // namespace grposim::servers
