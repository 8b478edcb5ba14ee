// A server under a steady load, from the same four costs that the simulator steps through.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "grposim/engine/errors.hpp"
#include "hardware/roofline.hpp"

namespace grposim {
namespace {

struct CountedCost {
  Estimate each;
  double count;
};

/// The doubts are independent, so they add in squares.
Estimate sum_of_costs(std::initializer_list<CountedCost> costs) {
  double total = 0;
  double spread = 0;
  for (const auto& [each, count] : costs) {
    total += each.value * count;
    spread = std::hypot(spread, each.value * count * each.sigma);
  }
  return {total, spread / total};
}

}  // namespace

ServingEstimate estimate_serving(const Hardware& hardware, const ServingLoad& load) {
  hw::check_range("concurrency", load.concurrency, 1, 1e9);
  hw::check_range("the number of input tokens", load.input_tokens, 0, 1e8);
  hw::check_range("the number of output tokens", load.output_tokens, 1, 1e8);
  Hardware loaded = hardware;
  loaded.mean_sequence_tokens = load.input_tokens + load.output_tokens;
  loaded.mean_prompt_tokens = load.input_tokens;
  loaded.typical_concurrency = load.concurrency;
  const ServerEstimate server = estimate_server(loaded);
  const Estimate& cache = server.kv_cache_tokens;
  if (cache.high() < loaded.mean_sequence_tokens) {
    throw WouldFail(
        fmt::format("{} has room for about {:.0f} cached tokens, and one request needs {:.0f}. Shorten it, or raise "
                    "tensor_parallel",
                    describe_server(hardware), cache.value, loaded.mean_sequence_tokens));
  }

  ServingEstimate serving{.kv_cache_tokens = cache, .warnings = server.warnings};
  if (cache.value < loaded.mean_sequence_tokens) {
    serving.warnings.push_back(fmt::format("the KV cache, about {:.0f} tokens, may not hold one request", cache.value));
  }
  const double context_tokens = load.input_tokens + load.output_tokens / 2;
  const double cached_sequences = std::max(1.0, cache.value / context_tokens);
  const auto slots = static_cast<double>(server.max_num_seqs);
  const double running = std::min({static_cast<double>(load.concurrency), slots, cached_sequences});
  const bool queueing = running < load.concurrency;
  const bool cache_full = queueing && cached_sequences < slots;
  if (queueing) {
    serving.warnings.push_back(
        fmt::format("only about {:.0f} of the {} requests run at once, because {}; the rest wait", running,
                    load.concurrency, cache_full ? "the KV cache is full" : "that is the default max_num_seqs"));
  }

  const auto iteration_s = [&](double prefilling_sequences) {
    return sum_of_costs({{server.base_s, 1},
                         {server.per_sequence_s, running},
                         {server.per_context_token_s, running * context_tokens},
                         {server.per_prefill_token_s, prefilling_sequences * load.input_tokens / load.output_tokens}});
  };
  // A request's own prefill comes before its first token: it lowers throughput, but is not between its tokens.
  serving.seconds_per_output_token = iteration_s(running - 1);
  const Estimate with_own_prefill_s = iteration_s(running);
  serving.output_tokens_per_second = {running / with_own_prefill_s.value, with_own_prefill_s.sigma};
  if (cache_full) {
    // The doubt about the cache is then doubt about the batch, which moves time by the share that grows with it.
    const double fixed_share = server.base_s.value / with_own_prefill_s.value;
    double& time_sigma = serving.seconds_per_output_token.sigma;
    double& rate_sigma = serving.output_tokens_per_second.sigma;
    time_sigma = std::hypot(time_sigma, (1 - fixed_share) * cache.sigma);
    rate_sigma = std::hypot(rate_sigma, fixed_share * cache.sigma);
  }
  return serving;
}

}  // namespace grposim
