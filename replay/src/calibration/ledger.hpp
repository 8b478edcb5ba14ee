// A step as the sum of the log's own timers and a remainder, and the costs that may hide in each.
#pragma once

#include <string>
#include <vector>

#include "calibration/priors.hpp"

namespace grposim::fitting {

/// A timer that no rule places: a fork's own, or one of work that is not simulated.
struct ForeignTimer {
  std::string name;
  double seconds = 0;  ///< A step.
};

/// The trainer's seconds in a mean steady step.
struct Ledger {
  /// What no known timer covers. Nothing where the log cannot show it, as for an async trainer that times no waits.
  std::optional<double> remainder_s;
  std::vector<ForeignTimer> foreign;  ///< Those that fit into the remainder, the longest first.
  double foreign_s = 0;               ///< Of those, where generation has a timer of its own and so is not among them.
};

Ledger ledger_of(const Clues& clues);

struct Suspect {
  Unknown unknown;
  const char* name;
  double count;  ///< Seconds a step for each unit of the unknown.
};

/// Time that the log shows only as a sum: the remainder, or a timer around several costs.
struct Envelope {
  Unknown total;
  std::vector<Suspect> suspects;
};

/// Their suspects are the costs that have a prior, and that no timer of their own pins.
std::vector<Envelope> envelopes_of(const Clues& clues, const std::map<Unknown, Prior>& priors);

/// Moves every suspect by the same number of its prior's standard deviations, until together they fill the envelope.
/// So a cost that is well known stays near its estimate, and the vague ones take up the rest.
void fill(const Envelope& envelope, const std::map<Unknown, Prior>& priors, std::map<Unknown, double>& values);

/// The foreign timers, and a remainder that is large, with its suspects and how to tell them apart.
std::vector<Finding> ledger_findings(const Clues& clues, const Ledger& ledger, std::span<const Envelope> envelopes);

}  // namespace grposim::fitting
