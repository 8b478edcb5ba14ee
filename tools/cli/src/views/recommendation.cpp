// Puts the search's choice and its reason into words.
#include "views/recommendation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "grposim/scenarios/costs.hpp"

namespace grposim::views {
namespace {

/// The point's value of the one option that was searched, or nothing where there are several or none.
Value value_on_only_axis(const TuneAnswer& answer, const Point& point) {
  return answer.axes.size() == 1 ? point.setting(answer.axes[0]) : Value();
}

bool moves_gpus(const TuneAnswer& answer, const Point& point) {
  return !point.failure && (answer.current.failure || point.gpus != answer.current.gpus);
}

void add_gain_facts(std::vector<Fact>& facts, const TuneAnswer& answer) {
  const Point& best = answer.best;
  const Point& current = answer.current;
  const std::optional<Point>& automatic = answer.automatic;
  if (current.failure) {
    facts.push_back({"As it is", current.failure->text});
    if (!automatic || automatic->index == best.index) return;
    facts.push_back({"Gain", fmt::format("{} over the automatic {}",
                                         with_range(answer.gain_over_automatic.value_or(kUnknown), signed_percent),
                                         value_words(value_on_only_axis(answer, *automatic)))});
    return;
  }
  if (best.is_current == true || is_only_a_sketch(answer) || answer.would_fit) return;
  const Interval gain = best.gain.value_or(kUnknown);
  const Value value = value_on_only_axis(answer, current);
  std::string settings =
      current.gpus.total == best.gpus.total ? "settings" : "settings on " + counted(current.gpus.total, "GPU");
  if (value != Value() && best.changes && best.changes->size() == 1) settings = value_words(value);
  facts.push_back({"Gain", fmt::format("{} in trained tokens/s over the current{} {}", with_range(gain, signed_percent),
                                       automatic && automatic->is_current == true ? ", automatic" : "", settings)});
  if (gain.value >= kLeastGain) {
    facts.push_back(
        {"", fmt::format("It gains in {} of the cost sets, and {} over {}.", percent(best.gain_odds.value_or(NAN)),
                         saving_words(best.saves), rest_words(best))});
  }
}

std::string outside_limits_words(const TuneAnswer& answer) {
  const Summary& now = answer.current.summary.value;
  const Interval gain = answer.best.gain.value_or(kUnknown);
  return fmt::format(
      "It is {}. The current settings drop {} of samples at a staleness of {} steps, outside the limits ({}). ",
      gain.value >= kLeastGain    ? "not surely faster"
      : gain.value <= -kLeastGain ? "likely slower"
                                  : "no faster",
      percent(now.drop_fraction), level(now.mean_staleness_steps), limits_words(answer.limits));
}

/// Empty where the facts above it already tell the reason.
std::string reason_words(const TuneAnswer& answer) {
  const Summary& now = answer.current.summary.value;
  const Summary& best = answer.best.summary.value;
  switch (answer.reason) {
    case Reason::longer_samples:
      return fmt::format(
          "Fewer long samples are dropped, so those trained on are {} longer; a step goes from {} to {}.",
          percent(best.trained_length_ratio / now.trained_length_ratio - 1), seconds(now.seconds_per_step),
          seconds(best.seconds_per_step));
    case Reason::outside_limits:
      return outside_limits_words(answer) + "If that is acceptable, keep them, or raise " +
             (now.drop_fraction > answer.limits.max_drop_fraction ? "--max-drop-fraction." : "the limit on staleness.");
    case Reason::slow_trainer:
      return outside_limits_words(answer) +
             "No concurrency speeds this run up: samples go stale because the trainer's step is slow.";
    case Reason::outgrows_memory:
      return is_only_a_sketch(answer) || answer.would_fit ? ""
                                                          : "The current settings may not fit in the GPUs' memory.";
    case Reason::no_clear_gain:
      return fmt::format(
          "No other setting that was searched gains {} in three cost sets of four within the limits ({}).",
          percent(kLeastGain), limits_words(answer.limits));
    case Reason::nothing_to_tune:
      return "The input shows no setting that is free to tune. What else would help is listed below.";
    case Reason::missed_clock:
      return "Nothing is recommended from a model that misses the log's clock.";
    case Reason::unknown_batch:
      return "Nothing is recommended until the samples of a step are known.";
    case Reason::faster:
    case Reason::current_fails:
    case Reason::best_tried:
      break;
  }
  return "";
}

std::string choice_label(const TuneAnswer& answer) {
  if ((answer.reason == Reason::missed_clock || answer.reason == Reason::unknown_batch) &&
      answer.best.is_current != true)
    return "Best tried";
  return answer.would_fit || (answer.search == Search::vary && !answer.limits.met) ? "Nearest" : "Recommended";
}

std::string late_words(const Late& late) {
  return fmt::format("From about step {}, {} would be better: {} in trained tokens/s, and {} dropped in place of {}.",
                     whole(late.from_step), change_words(late.settings), with_range(late.gain, signed_percent),
                     percent(late.drop_fraction), percent(late.drop_fraction_before));
}

std::string trial_run_words(const TuneAnswer& answer, const Probe& probe) {
  const Point& rival = answer.points.at(probe.rival);
  // A rival differs from the recommendation in a setting or two, which is all that needs naming.
  Changes own = rival.changes.value_or(Changes());
  const Changes shared = answer.best.changes.value_or(Changes());
  std::erase_if(own, [&](const Change& change) {
    return std::ranges::any_of(shared, [&](const Change& other) { return other.paste == change.paste; });
  });
  const bool keeps_rest =
      rival.changes.value_or(Changes()).size() >= shared.size() && !own.empty() && rival.gpus == answer.best.gpus;
  const std::string name = keeps_rest && answer.search != Search::vary ? change_words(own) : tried_words(answer, rival);
  return fmt::format("{} may be {} faster. To settle it, run {} for {}, and tune on {}.", name,
                     percent(probe.rival_gain),
                     probe.point == probe.rival ? name : "the recommended settings, which are the less certain,",
                     counted(probe.steps, "step"), answer.best.calibrated ? "both logs" : "its log");
}

std::string remedy_words(const Mend& remedy) {
  const CostKey cost = cost_key(remedy.key).value();
  const std::string gain =
      fmt::format("gain {} in trained tokens/s, at {} a step with {} dropped", with_range(remedy.gain, signed_percent),
                  seconds(remedy.seconds_per_step), percent(remedy.drop_fraction));
  return fmt::format("Look at {} ({}). {} would {}.{}", plain_name(cost), remedy.key,
                     is_time(cost) ? "Without it, the run" : "With no such limit, the run", gain,
                     remedy.settings.empty() ? "" : " Then use " + change_words(remedy.settings) + ".");
}

std::string would_fit_words(const TuneAnswer& answer, const WouldFit& fit) {
  const std::string ways =
      joined({fit.gpus ? "on " + counted(*fit.gpus, "GPU") : "", fit.with_lora ? "with LoRA on these" : ""}, ", or ");
  return fmt::format("No setting that was searched fits: {}. {}", answer.memory.value_or(MemoryCheck()).summary,
                     ways.empty() ? "It needs GPUs with more memory, a smaller model or a lower length cap."
                                  : "It would fit " + ways + ".");
}

void add_renting_facts(std::vector<Fact>& facts, const Renting& renting) {
  const RentalPoint& chosen = renting.plans.at(renting.chosen);
  const auto name = [](const RentalPoint& plan) {
    return fmt::format("{} x {}", plan.count, plan.gpu.value_or("GPU"));
  };
  if (renting.plans.size() > 1) {
    const char* cheapest = chosen.bill.price ? "the cheapest" : "the fewest GPU-hours";
    const std::string why = !renting.met             ? "the nearest"
                            : renting.deadline_hours ? std::string(cheapest) + " that ends in time"
                            : renting.budget         ? "the fastest within the budget"
                                                     : cheapest;
    facts.push_back({"Rent", fmt::format("{}: of the {} plans, {}. {}", name(chosen), renting.plans.size(), why,
                                         terms_words(chosen, renting))});
  } else if (const std::string odds = terms_words(chosen, renting); !odds.empty()) {
    facts.push_back({"Terms", odds});
  }
  if (!renting.safer) return;
  if (const std::optional<std::size_t> index = renting.safer->plan) {
    const RentalPoint& safer = renting.plans.at(*index);
    facts.push_back({"Safer", fmt::format("{} has odds of {}: {}.", name(safer),
                                          percent(safer.deadline_odds.value_or(NAN)), time_and_price_words(safer))});
  } else {
    facts.push_back(
        {"Safer", fmt::format("No plan has odds of {} or more; offer more GPUs.", percent(renting.safer->odds))});
  }
}

}  // namespace

bool is_only_a_sketch(const TuneAnswer& answer) {
  return answer.reason == Reason::outgrows_memory && answer.best.gpus.total != answer.current.gpus.total;
}

std::string tried_words(const TuneAnswer& answer, const Point& point) {
  if (answer.search == Search::vary) return place_words(answer.axes, point);
  return moves_gpus(answer, point) ? joined({gpu_words(point), tuned_words(point.changes)}, "; ")
                                   : place_words({}, point);
}

std::string decision_sentence(const TuneAnswer& answer) {
  const Point& best = answer.best;
  if (answer.would_fit) return "No setting that was searched fits in the GPUs' memory.";
  if (answer.reason == Reason::unknown_batch) return reason_words(answer);
  const std::string remedy =
      !answer.remedies.empty() && answer.remedies.front().leads
          ? fmt::format("First look at {}, which would gain {} in trained tokens per second. Until then, ",
                        plain_name(cost_key(answer.remedies.front().key).value()),
                        signed_percent(answer.remedies.front().gain.value))
          : "";
  const Changes changes = best.changes.value_or(Changes());
  std::string action = changes.size() == 1 && !moves_gpus(answer, best)
                           ? fmt::format("set {} to {}", changes[0].short_key, value_words(changes[0].value))
                           : "use the settings below";
  std::string outcome;
  if (best.is_current == true) {
    action = "keep the current settings";
    outcome = remedy.empty() ? "nothing that was searched is clearly faster within the limits" : "";
  } else if (answer.renting || is_only_a_sketch(answer) || best.gpus.total != answer.current.gpus.total) {
    action +=
        fmt::format(" on {} x {}", best.gpus.total,
                    answer.renting ? answer.renting->plans.at(answer.renting->chosen).gpu.value_or("GPU") : "GPU");
    outcome = "the run takes " + time_and_price_words(best);
  } else if (answer.current.failure || answer.reason == Reason::outgrows_memory) {
    outcome = answer.current.failure ? "the current ones would fail" : "the current ones may not fit in memory";
  } else if (const Interval gain = best.gain.value_or(kUnknown); gain.value >= kLeastGain) {
    outcome = fmt::format("that gains {} in trained tokens per second, and {} over {}",
                          with_range(gain, signed_percent), saving_words(best.saves), rest_words(best));
  } else {
    const Summary& now = answer.current.summary.value;
    outcome = fmt::format(
        "now {} of the samples are dropped at a staleness of {} steps, outside tune's limits ({}). The run then takes "
        "{} in place of {}",
        percent(now.drop_fraction), level(now.mean_staleness_steps), limits_words(answer.limits),
        duration(best.summary.value.wall_time_s), duration(now.wall_time_s));
  }
  if (remedy.empty()) action[0] = static_cast<char>(std::toupper(action[0]));
  return remedy + joined({action, outcome}, ": ") + ".";
}

Section obstacles_section(const TuneAnswer& answer) {
  Section section{.id = "obstacles", .title = "Before you launch", .medium = Medium::report};
  if (answer.current.failure) section.facts.push_back({"As it is", answer.current.failure->text});
  if (answer.would_fit) section.facts.push_back({"Memory", would_fit_words(answer, *answer.would_fit)});
  if (!answer.would_fit && answer.current.fits == false && !is_only_a_sketch(answer))
    section.facts.push_back({"As it is", "The current settings may not fit in the GPUs' memory."});
  if (answer.renting && !answer.renting->met)
    section.facts.push_back({"Terms", terms_words(answer.renting->plans.at(answer.renting->chosen), *answer.renting)});
  for (const Finding& finding : answer.findings) {
    if (finding.kind == FindingKind::no_signal) section.facts.push_back({kCheckFirst, finding.text});
  }
  for (const Warning& warning : answer.best.warnings) {
    if (warning.kind == WarningKind::simulation) section.facts.push_back({"Warning", warning.text});
  }
  if (answer.launch) {
    for (const std::string& warning : answer.launch->warnings) section.facts.push_back({"Warning", warning});
  }
  return section;
}

Section recommendation_section(const TuneAnswer& answer) {
  const Point& best = answer.best;
  const Limits& limits = answer.limits;
  const bool is_varied = answer.search == Search::vary;
  std::vector<Fact> facts;
  for (const Finding& finding : answer.findings) {
    if (finding.kind == FindingKind::no_signal) facts.push_back({kCheckFirst, finding.text});
  }
  const bool remedy_leads = !answer.remedies.empty() && answer.remedies.front().leads;
  if (remedy_leads) facts.push_back({"Mend first", remedy_words(answer.remedies.front())});
  facts.push_back({remedy_leads ? "Until then" : choice_label(answer),
                   best.is_current == true ? "Keep the current settings." : tried_words(answer, best)});
  facts.push_back({"", outcome_words(best)});
  if (answer.search == Search::wide || answer.renting) facts.push_back({"", time_and_price_words(best)});
  if (answer.would_fit) facts.push_back({"Memory", would_fit_words(answer, *answer.would_fit)});
  if (answer.renting) add_renting_facts(facts, *answer.renting);
  add_gain_facts(facts, answer);
  if (const std::string why = reason_words(answer); !why.empty()) facts.push_back({"Why", why});
  if (!limits.met) {
    facts.push_back({"Limits", fmt::format("{} meets the limits ({}).",
                                           is_varied ? "Nothing that was tried" : "No change that is worth making",
                                           limits_words(limits))});
  }
  if (limits.cost_speed) {
    facts.push_back({"Fastest", fmt::format("Without the limits ({}), the choice would be {}: {}", limits_words(limits),
                                            tried_words(answer, answer.fastest), outcome_words(answer.fastest))});
  }
  for (std::size_t place = remedy_leads ? 1 : 0; place < answer.remedies.size(); ++place)
    facts.push_back({"To mend", remedy_words(answer.remedies[place])});
  if (answer.agent) facts.push_back({"Agent", agent_words(*answer.agent)});
  if (answer.memory && !answer.would_fit && best.is_current != true) {
    constexpr double kGib = 1 << 30;
    facts.push_back(
        {"Memory", fmt::format("Each training GPU needs about {:.0f} of its {:.0f} GiB.",
                               answer.memory->usual.total_bytes() / kGib, answer.memory->capacity_bytes / kGib)});
  }
  if (answer.late) facts.push_back({"Late", late_words(*answer.late)});
  if (answer.probe) facts.push_back({"Probe", trial_run_words(answer, *answer.probe)});
  add_doubts(facts, &best, answer.current.costs);
  return {.id = "lead", .facts = facts};
}

}  // namespace grposim::views
