// The answer of tune.
#pragma once

#include "answers/grid.hpp"
#include "answers/launch.hpp"
#include "answers/study.hpp"
#include "grposim/scenarios/explorer.hpp"
#include "grposim/scenarios/launch.hpp"

namespace grposim::answers {

enum class Search { plain, vary, wide };

inline std::string_view name_of(Search search) {
  return std::array{"plain", "vary", "wide"}.at(static_cast<std::size_t>(search));
}

void list(auto& json, Probe& item) { GRPOSIM_KEYS(point, rival, steps, rival_gain); }

/// The probe of the servers that would settle the answer.
struct ServerProbeAdvice {
  std::int64_t input_tokens = 0;
};

void list(auto& json, ServerProbeAdvice& item) { GRPOSIM_KEYS(input_tokens); }

struct Late : LateChange {
  Changes settings;  ///< `changes`, as their users write them.
};

void list(auto& json, Late& item) {
  json.key("changes", item.settings);
  GRPOSIM_KEYS(from_step, gain, drop_fraction_before, drop_fraction);
}

void list(auto& json, LaunchEdit& item) { GRPOSIM_KEYS(text, place, was, removes); }

struct HowToLaunch {
  std::vector<std::string> commands;
  Named<std::string> blanks;
  std::vector<LaunchEdit> edits;
  std::optional<std::string> input;  ///< The user's script.
  std::vector<std::string> warnings;
};

void list(auto& json, HowToLaunch& item) { GRPOSIM_KEYS(commands, blanks, edits, input, warnings); }

struct Mend : Remedy {
  std::string key;
  Changes settings;  ///< `then`, as their users write them.
};

void list(auto& json, Mend& item) {
  json.key("cost", item.key);
  json.key("then", item.settings);
  GRPOSIM_KEYS(gain, seconds_per_step, drop_fraction, leads);
}

void list(auto& json, WouldFit& item) {
  GRPOSIM_KEYS_OR_NULL(gpus);
  GRPOSIM_KEYS(with_lora);
}

struct RentalPoint : Point {
  std::int64_t count = 0;  ///< Of its GPUs, known even where it has no figures.
  bool meets_terms = false;
  bool on_front = false;
};

void list(auto& json, RentalPoint& item) {
  list(json, static_cast<Point&>(item));
  GRPOSIM_KEYS(count, meets_terms, on_front);
}

/// For a chosen plan whose odds of ending in time are under `odds`: the plan that just reaches them, if one does.
struct Safer {
  double odds = 0;
  std::optional<std::size_t> plan;
};

void list(auto& json, Safer& item) {
  GRPOSIM_KEYS(odds);
  GRPOSIM_KEYS_OR_NULL(plan);
}

struct Renting : RentalTerms {
  std::vector<RentalPoint> plans;
  std::size_t chosen = 0;
  std::optional<Safer> safer;
};

void list(auto& json, Renting& item) {
  list(json, static_cast<RentalTerms&>(item));
  GRPOSIM_KEYS(plans, chosen, safer);
}

void list(auto& json, Control& item) {
  GRPOSIM_KEYS(name, values, recommended);
  GRPOSIM_KEYS_OR_NULL(current);
}

struct ExploredPoint : Point {
  std::map<Phase, Interval> trainer_s;
  std::optional<MemoryCheck> memory;
  std::vector<LaunchEdit> edits;
};

void list(auto& json, ExploredPoint& item) {
  list(json, static_cast<Point&>(item));
  GRPOSIM_KEYS(trainer_s, memory, edits);
}

struct Explorer {
  std::vector<Control> controls;
  std::vector<ExploredPoint> points;  ///< The last control varies fastest.
  int repeats = 0;
};

void list(auto& json, Explorer& item) { GRPOSIM_KEYS(controls, points, repeats); }

struct TuneAnswer : Grid {
  static constexpr const char* kCommand = "tune";

  Search search = Search::plain;
  Limits limits;
  Point best;
  Reason reason = Reason::best_tried;
  std::optional<MemoryCheck> memory;  ///< Of `best`, as is `agent`.
  std::optional<WouldFit> would_fit;
  std::optional<AgentUse> agent;
  std::optional<Renting> renting;
  std::vector<Mend> remedies;
  std::vector<Offer> further;  ///< Other changes, as they add to `best`.
  Point fastest;
  std::vector<std::size_t> front;
  std::optional<Point> automatic;
  std::optional<Interval> gain_over_automatic;
  std::optional<Probe> probe;
  std::optional<ServerProbeAdvice> server_probe;
  std::optional<Late> late;
  Study current;
  std::vector<Finding> findings;
  std::optional<HowToLaunch> launch;
  std::optional<Explorer> explorer;
};

void list(auto& json, TuneAnswer& item) {
  list(json, static_cast<Grid&>(item));
  GRPOSIM_KEYS(search, limits, best, reason, memory, would_fit, agent, renting, remedies, further);
  GRPOSIM_KEYS(fastest, front, automatic, gain_over_automatic, probe, server_probe, late, current, findings, launch,
               explorer);
}

}  // namespace grposim::answers
