// Climbs a ladder of concurrency on a running server.
#include "grposim/replay/probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/range/adaptor/reversed.hpp>
#include <chrono>
#include <cmath>
#include <map>
#include <utility>

#include "grposim/engine/errors.hpp"
#include "servers/bursts.hpp"
#include "servers/endpoint.hpp"

namespace grposim {
namespace servers {
namespace {

using Top = ServerProbe::Top;

constexpr std::int64_t kLongPromptFactor = 8;
/// Two doublings that together gain less than this show that throughput is flat. One can be flat by chance.
constexpr double kFlatGain = 1.2;
/// Of the time: for the short prompts' ladder, with the rest left for long prompts and for rungs around the bend.
constexpr double kShortShare = 0.75;
constexpr int kMostPasses = 5;
constexpr double kMostNoise = 0.05;
/// A client that is busier than this delays the replies that it times.
constexpr double kMostClientLoad = 0.5;
/// A rung this far off the line between its neighbours is at a bend.
constexpr double kBendShare = 0.05;

double decode_rate(const ProbeRung& rung) { return static_cast<double>(rung.concurrency) / rung.iteration_s; }

double pair_s(const ProbeRung& rung) {
  return 2 * rung.prefill_s + rung.iteration_s * static_cast<double>(rung.output_tokens);
}

/// More requests never make an iteration shorter, so the deepest fall along the ladder is two rungs' errors together.
double noise_between(const std::vector<ProbeRung>& rungs) {
  double fall = 0;
  for (std::size_t i = 1; i < rungs.size(); ++i) {
    if (rungs[i].input_tokens == rungs[i - 1].input_tokens)
      fall = std::max(fall, 1 - rungs[i].iteration_s / rungs[i - 1].iteration_s);
  }
  return fall / 2;
}

class Ladder {
 public:
  Ladder(const ProbeRequest& request, ServerProbe& probe) : request_(request), probe_(probe), endpoint_(request) {
    probe.url = endpoint_.url();
  }

  void run() {
    if (endpoint_.exposes_key()) warn("the key is sent unencrypted, so anyone on the network can read it");
    probe_.facts = endpoint_.describe();
    if (const std::optional<double> others = endpoint_.open_requests(); others > 0) {
      warn(
          fmt::format("the server already has other load ({:g} requests), so it will look slower than it is", *others));
    }
    choose_lengths();
    probe_.top = climb();
    measure_long_prompts();
    measure_around_bend();
    revisit();
    warn_of_rungs();
    if (probe_.top == Top::time) {
      warn(fmt::format("the time ran out at a concurrency of {}, with throughput still rising; raise --seconds", top_));
    }
  }

  double elapsed_s() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  void report(const std::string& line) const {
    if (request_.report) request_.report(line);
  }

  void warn(const std::string& text) {
    probe_.warnings.push_back(text);
    report("warning: " + text);
  }

  /// The longest prompt that leaves room for the output, and for a token or two that a server may add.
  std::int64_t longest_prompt_tokens(std::int64_t output_tokens) const {
    return std::min(probe_.facts.max_model_len.value_or(1'000'000'000),
                    probe_.facts.kv_cache_tokens.value_or(1'000'000'000)) -
           output_tokens - 4;
  }

  /// The first requests also take the server's warm-up out of the ladder.
  void choose_lengths() {
    constexpr std::int64_t kLeastTokens = 32;
    constexpr std::int64_t kMostTokens = 256;
    const std::int64_t least_tokens = request_.output_tokens.value_or(kLeastTokens);
    if (request_.input_tokens > longest_prompt_tokens(least_tokens)) {
      throw InputError(
          fmt::format("the server's context holds {} tokens, too few for {} of input and {} of output; "
                      "lower --input-tokens or --output-tokens",
                      longest_prompt_tokens(0), request_.input_tokens, least_tokens));
    }
    const std::int64_t trial_tokens = std::min(least_tokens, kLeastTokens);
    endpoint_.complete(1, request_.input_tokens, trial_tokens, request_.timeout_s);
    const double token_s =
        endpoint_.complete(1, request_.input_tokens, trial_tokens, request_.timeout_s).finished_s[0] /
        static_cast<double>(trial_tokens);
    const auto affordable = static_cast<std::int64_t>(std::min(request_.seconds / 80 / token_s, 1e6));
    output_tokens_ = request_.output_tokens.value_or(
        std::min(std::clamp(affordable, kLeastTokens, kMostTokens), longest_prompt_tokens(request_.input_tokens)));
    expected_s_ = token_s * static_cast<double>(output_tokens_);
  }

  /// With a tenth of the cache to spare, so that no request is preempted.
  std::int64_t cached_requests(std::int64_t input_tokens) const {
    if (!probe_.facts.kv_cache_tokens) return request_.max_concurrency;
    return std::max<std::int64_t>(
        1, *probe_.facts.kv_cache_tokens * 9 / 10 / (input_tokens + output_tokens_) * probe_.facts.engines);
  }

  bool has_time(double needed_s, double share) const { return elapsed_s() + needed_s <= share * request_.seconds; }

  void repeat(Bursts& bursts) {
    const ProbeRung& load = bursts.load;
    const double silence_s = request_.timeout_s + 3 * expected_s_;
    const http::Timing prefill = endpoint_.complete(load.concurrency, load.input_tokens, 1, silence_s);
    bursts.add(prefill, endpoint_.complete(load.concurrency, load.input_tokens, output_tokens_, silence_s), alone_s_);
  }

  /// After every measurement, so that a failure loses none.
  void publish() {
    probe_.rungs.clear();
    for (const auto& [place, bursts] : measured_) {
      if (const std::optional<ProbeRung> rung = bursts.rung()) probe_.rungs.push_back(*rung);
    }
    const double noise = noise_between(probe_.rungs);
    for (ProbeRung& rung : probe_.rungs) rung.error = std::max(rung.error, noise);
  }

  /// Keeps the rung if all of its requests ran at once. Returns how many did.
  std::int64_t measure(std::int64_t concurrency, std::int64_t input_tokens) {
    Bursts bursts({concurrency, input_tokens, output_tokens_});
    while (bursts.is_unsettled()) repeat(bursts);
    if (const std::optional<std::int64_t> seated = bursts.seated()) return *seated;
    if (const std::optional<ProbeRung> rung = bursts.rung()) {
      if (top_ == 0) alone_s_ = rung->iteration_s * static_cast<double>(output_tokens_);
      report(fmt::format("[{:3.0f} s] {:4} at once with {:5} input tokens: {:.3g} ms a token, {:.0f} tokens/s",
                         elapsed_s(), concurrency, input_tokens, 1000 * rung->iteration_s, decode_rate(*rung)));
    }
    measured_.insert_or_assign({input_tokens, concurrency}, std::move(bursts));
    publish();
    return concurrency;
  }

  /// A server's speed drifts with its temperature and its neighbours, which repeats in a row would not show. The high
  /// rungs come first, since predictions lean on them most.
  void revisit() {
    for (int pass = 2; pass <= kMostPasses; ++pass) {
      bool is_announced = false;
      for (auto& [load, rung] : boost::adaptors::reverse(measured_)) {
        expected_s_ = rung.repeat_s();
        if (!has_time(expected_s_, 1)) continue;
        if (!std::exchange(is_announced, true))
          report(fmt::format("[{:3.0f} s] measuring the rungs again, pass {}", elapsed_s(), pass));
        repeat(rung);
        publish();
      }
    }
  }

  void warn_of_rungs() {
    if (const double noise = noise_between(probe_.rungs); noise > kMostNoise) {
      warn(fmt::format("the server's speed varied by {:.0f}% or more between rungs; does it share its machine?",
                       200 * noise));
    }
    for (const auto& [place, bursts] : measured_) {
      const std::optional<ProbeRung> rung = bursts.rung();
      if (!rung) {
        warn(
            fmt::format("at a concurrency of {} with {} input tokens, decoding was too short to tell from prefill and "
                        "noise, so that rung is left out; raise --output-tokens",
                        place.second, place.first));
      } else if (rung->client_load > kMostClientLoad) {
        warn(fmt::format(
            "at a concurrency of {}, the probe itself was the bottleneck (busy {:.0f}% of the time), so the "
            "server is faster than it looks; raise --output-tokens",
            place.second, 100 * rung->client_load));
      }
    }
  }

  std::vector<ProbeRung> short_rungs() const {
    std::vector<ProbeRung> rungs = probe_.rungs;
    std::erase_if(rungs, [&](const ProbeRung& rung) { return rung.input_tokens != request_.input_tokens; });
    return rungs;
  }

  bool is_flat() const {
    const std::vector<ProbeRung>& rungs = probe_.rungs;
    if (rungs.size() < 4) return false;
    const auto rate = [&](std::ptrdiff_t back, double errors) {
      return decode_rate(rungs.end()[-back]) * std::exp(errors * rungs.end()[-back].error);
    };
    return std::max(rate(1, 1), rate(2, 1)) < kFlatGain * rate(3, -1);
  }

  /// The highest rung that is allowed, and what allows no higher.
  std::pair<std::int64_t, Top> ceiling() {
    std::pair<std::int64_t, Top> lowest(request_.max_concurrency, Top::max_concurrency);
    const auto lower_to = [&](std::int64_t limit, Top why) {
      if (limit < lowest.first) lowest = {limit, why};
    };
    if (probe_.facts.max_num_seqs) lower_to(*probe_.facts.max_num_seqs * probe_.facts.engines, Top::seats);
    lower_to(cached_requests(request_.input_tokens), Top::kv_cache);
    const auto room = static_cast<std::int64_t>(http::make_room_for(static_cast<std::size_t>(lowest.first)));
    if (room < lowest.first) {
      warn(fmt::format("the probe itself can open only {} connections; raise the limit on open files (ulimit -n)",
                       room));
      lowest = {room, Top::max_concurrency};
    }
    return lowest;
  }

  Top climb() {
    auto [highest, why] = ceiling();
    while (top_ < highest) {
      const std::int64_t concurrency = std::min(highest, std::max(probe_.facts.engines, 2 * top_));
      const double began_s = elapsed_s();
      const std::int64_t together = measure(concurrency, request_.input_tokens);
      if (together < concurrency) {
        highest = std::max(top_, together);
        why = Top::seats;
        probe_.facts.max_num_seqs = std::max<std::int64_t>(1, highest / probe_.facts.engines);
        continue;
      }
      top_ = concurrency;
      const bool was_kept = !probe_.rungs.empty() && probe_.rungs.back().concurrency == top_;
      // Twice the requests take at most about twice as long.
      expected_s_ = 2 * (was_kept ? pair_s(probe_.rungs.back()) : elapsed_s() - began_s);
      // With the server's own limit one rung away, measuring it leaves nothing to extrapolate.
      const bool is_near_seats = why == Top::seats && highest <= 2 * top_;
      if (top_ < highest && !is_near_seats && is_flat()) return Top::flat;
      if (top_ < highest && probe_.rungs.size() >= 2 && !has_time(0.75 * expected_s_, kShortShare)) return Top::time;
    }
    return why;
  }

  /// The cost of context shows best under the highest load that there is time for, and a lower one checks it.
  void measure_long_prompts() {
    const std::int64_t tokens =
        std::min(kLongPromptFactor * request_.input_tokens, longest_prompt_tokens(output_tokens_));
    if (2 * tokens < 3 * request_.input_tokens) {
      return warn("the server's context has no room for longer prompts, so the cost of long contexts is not measured");
    }
    const double factor = static_cast<double>(tokens) / static_cast<double>(request_.input_tokens);
    const std::vector<ProbeRung> rungs = short_rungs();
    std::int64_t most = cached_requests(tokens);
    int measured = 0;
    for (std::size_t i = rungs.size(); i-- > 0 && measured < 2;) {
      const ProbeRung& rung = rungs[i];
      expected_s_ = 2 * factor * rung.prefill_s + 2 * rung.iteration_s * static_cast<double>(output_tokens_);
      const bool fits = expected_s_ < 0.2 * request_.seconds && has_time(expected_s_, 1);
      if (rung.concurrency > most || (!fits && (i > 0 || measured > 0))) continue;
      expected_s_ *= factor;
      const std::int64_t together = measure(rung.concurrency, tokens);
      measured += together == rung.concurrency ? 1 : 0;
      most = together == rung.concurrency ? together / 4 : together;
    }
  }

  /// Doublings leave the bend anywhere between two rungs.
  void measure_around_bend() {
    const std::vector<ProbeRung> rungs = short_rungs();
    std::size_t bend = 0;
    double furthest = kBendShare;
    for (std::size_t i = 1; i + 1 < rungs.size(); ++i) {
      const double line_s = std::lerp(rungs[i - 1].iteration_s, rungs[i + 1].iteration_s,
                                      static_cast<double>(rungs[i].concurrency - rungs[i - 1].concurrency) /
                                          static_cast<double>(rungs[i + 1].concurrency - rungs[i - 1].concurrency));
      const double distance = std::abs(line_s / rungs[i].iteration_s - 1);
      if (distance > furthest) std::tie(bend, furthest) = std::pair(i, distance);
    }
    if (bend == 0) return;
    for (const std::size_t upper : {bend + 1, bend}) {
      const std::int64_t between = (rungs[upper - 1].concurrency + rungs[upper].concurrency) / 2;
      expected_s_ = pair_s(rungs[upper]);
      if (between > rungs[upper - 1].concurrency && has_time(expected_s_, 1)) measure(between, request_.input_tokens);
    }
  }

  const ProbeRequest& request_;
  ServerProbe& probe_;
  Endpoint endpoint_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::map<std::pair<std::int64_t, std::int64_t>, Bursts> measured_;  ///< By input tokens and concurrency.
  std::int64_t output_tokens_ = 0;
  std::int64_t top_ = 0;   ///< The highest concurrency that has run.
  double alone_s_ = 0;     ///< One request's decoding on an idle server.
  double expected_s_ = 0;  ///< Of the next rung's two bursts.
};

}  // namespace
}  // namespace servers

ServerProbe probe_server(const ProbeRequest& request) {
  ServerProbe probe;
  servers::Ladder ladder(request, probe);
  try {
    ladder.run();
  } catch (const Cancelled&) {
    probe.top = ServerProbe::Top::interrupt;
  } catch (const InputError& error) {
    probe.top = ServerProbe::Top::failure;
    probe.failure = error.what();
  }
  probe.seconds = ladder.elapsed_s();
  return probe;
}

}  // namespace grposim
