// The repeats of one rung of a probe, and what they show.
#pragma once

#include <optional>
#include <vector>

#include "grposim/replay/probe.hpp"
#include "http/client.hpp"

namespace grposim::servers {

/// A repeat sends the rung's requests at once for one token each, and then as many again for many tokens. The first
/// time is prefill and the cost of the requests themselves; the second less the first is decoding alone. Nothing is
/// streamed, as in training, so neither the server's front end nor the client does any work for each token.
class Bursts {
 public:
  explicit Bursts(const ProbeRung& sizes) : load(sizes) {}

  /// `alone_s` is one request's decoding on an idle server, or 0 while that is unknown.
  void add(const http::Timing& prefill, const http::Timing& whole, double alone_s);
  /// Whether a disturbance may explain what was seen so far, and another repeat is cheap.
  bool is_unsettled() const;
  /// If some requests had to wait for a seat: how many did not.
  std::optional<std::int64_t> seated() const;
  /// Nothing where decoding is lost in the noise.
  std::optional<ProbeRung> rung() const;
  double repeat_s() const;

  ProbeRung load;  ///< Only its sizes are set.

 private:
  std::vector<double> prefills_s_;
  std::vector<double> wholes_s_;
  double client_load_ = 1;
  std::vector<double> first_waves_;  ///< One for each repeat in which requests waited.
  double longest_wait_s_ = 0;
};

}  // namespace grposim::servers
