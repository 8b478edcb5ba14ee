// Sums a server's statistics lines up in a few points.
#include "servers/curve.hpp"

#include <array>
#include <cmath>
#include <map>

#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/statistics.hpp"

namespace grposim::servers {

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

std::vector<CurvePoint> curve_of(std::span<const ServerLog> logs, double context_tokens) {
  // One point for each doubling of the concurrency, so that a thousand lines at one load do not outvote the rest.
  std::map<int, std::array<std::vector<double>, 4>> bins;
  for (const ServerLog& log : logs) {
    for (const ServerSample& sample : log.samples) {
      if (!sample.steady || sample.running < 1 || sample.generated_tokens_per_s <= 0) continue;
      const double iteration_s = sample.running / sample.generated_tokens_per_s;
      auto& [running, context, prefill, seconds] = bins[std::ilogb(sample.running)];
      running.push_back(sample.running);
      context.push_back(sample.context_tokens.value_or(sample.running * context_tokens));
      prefill.push_back(sample.prefill_tokens_per_s * iteration_s);
      seconds.push_back(iteration_s);
    }
  }
  std::vector<CurvePoint> points;
  for (const auto& [doubling, bin] : bins) {
    const auto& [running, context, prefill, seconds] = bin;
    // A line's concurrency is that of one instant and its rate that of ten seconds, so single lines are rough.
    const double sigma = std::hypot(0.05, 0.2 / std::sqrt(static_cast<double>(seconds.size())));
    points.push_back({median_of(running), median_of(context), median_of(prefill), median_of(seconds), sigma});
  }
  return points;
}

double CurvePoint::modelled_s(const IterationCost& cost) const {
  return cost.base_s + cost.per_sequence_s * running + cost.per_context_token_s * context_tokens +
         cost.per_prefill_token_s * prefill_tokens;
}

}  // namespace grposim::servers
