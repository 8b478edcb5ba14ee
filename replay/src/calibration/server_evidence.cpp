#include "calibration/server_evidence.hpp"

#include <array>
#include <cmath>
#include <map>

#include "grposim/scenarios/statistics.hpp"

namespace grposim::fitting {

void adopt_server_limits(std::span<const ServerLog> logs, Scenario& scenario) {
  for (const ServerLog& log : logs) {
    const auto adopt = [&](const char* key, Value value) {
      scenario.settings.try_emplace(key,
                                    Setting{.value = std::move(value), .origin = Origin::measured, .where = log.name});
    };
    const auto adopt_count = [&](const char* key, std::optional<std::int64_t> count) {
      if (count > 1 && count <= 1'000'000'000) adopt(key, static_cast<double>(*count));
    };
    adopt_count("generation.kv_cache_tokens", log.kv_cache_tokens);
    adopt_count("generation.max_num_seqs", log.max_num_seqs);
    adopt_count("generation.max_num_batched_tokens", log.max_num_batched_tokens);
    adopt_count("generation.max_model_len", log.max_model_len);
    if (log.prefix_caching) adopt("generation.prefix_caching", *log.prefix_caching);
    scenario.warnings.insert(scenario.warnings.end(), log.warnings.begin(), log.warnings.end());
  }
}

ServerCurve::ServerCurve(std::span<const ServerLog> logs, double context_tokens) {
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
  for (const auto& [doubling, bin] : bins) {
    const auto& [running, context, prefill, seconds] = bin;
    points_.push_back({median_of(running), median_of(context), median_of(prefill)});
    // A line's concurrency is that of one instant and its rate that of ten seconds, so single lines are rough.
    targets_.push_back(
        {std::log(median_of(seconds)), std::hypot(0.05, 0.2 / std::sqrt(static_cast<double>(seconds.size())))});
  }
}

void ServerCurve::measure(const IterationCost& cost, Vector& values) const {
  for (const Point& point : points_) {
    values.push_back(std::log(cost.base_s + cost.per_sequence_s * point.running +
                              cost.per_context_token_s * point.context_tokens +
                              cost.per_prefill_token_s * point.prefill_tokens));
  }
}

}  // namespace grposim::fitting
