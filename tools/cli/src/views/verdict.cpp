// The sentences that open a page: what limits the run, what to change, and how sure that is.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "grposim/scenarios/costs.hpp"
#include "views/parts.hpp"

namespace grposim::views {
namespace {

/// Shares below this are not worth a sentence.
constexpr double kNoticeableShare = 0.005;

std::string waste_words(const Study& study) {
  const Summary& summary = study.summary.value;
  const FlowPerStep& flow = study.flow_per_step;
  const double wasted = summary.wasted_token_fraction;
  std::vector<std::string> sentences = {"No generated tokens are thrown away."};
  if (wasted > 0) {
    const Named<Fate> fates = {{"dropped as stale", flow.stale},
                               {"too long to train on", flow.oversize},
                               {"in tied groups", flow.equal_rewards},
                               {"lost to failures", flow.failed},
                               {"aborted once their batch is full", flow.surplus}};
    double samples = flow.trained.samples;
    for (const auto& [words, fate] : fates) samples += fate.samples;
    std::vector<std::string> causes;
    for (const auto& [words, fate] : fates) {
      const double share = fate.samples / samples;
      if (share >= kNoticeableShare) causes.push_back(fmt::format("{} of samples are {}", percent(share), words));
    }
    sentences = {joined({joined(causes), percent(wasted) + " of the generated tokens are thrown away"}, ", so ") + "."};
  }
  const double shorter = 1 - summary.trained_length_ratio;
  if (shorter >= 0.05 && wasted >= kNoticeableShare) {
    sentences.push_back(fmt::format("Trained samples are {} shorter than generated ones.", percent(shorter)));
  }
  const double waiting = summary.trainer_wait_fraction;
  const ServerTime& servers = study.time_per_step.servers;
  const double idle = servers.idle / (servers.decode + servers.prefill + servers.paused + servers.idle);
  sentences.push_back(fmt::format(
      "The trainer {}{}.", waiting >= kNoticeableShare ? "waits " + percent(waiting) + " of the time" : "hardly waits",
      idle >= 0.05 ? "; the servers are idle " + percent(idle) + " of the time" : ""));
  return joined(sentences, " ");
}

std::string offer_words(const Offer& offer) {
  const double staleness = offer.staleness_steps_change;
  const bool gains = offer.gain.value >= kLeastGain;
  const char* needs =
      std::array{"", "if it fits in memory, which was not checked", "but it may not fit in memory",
                 "with a draft head for your model and an assumed acceptance", "so only a short trial can tell"}
          .at(static_cast<std::size_t>(offer.needs));
  return joined({fmt::format("{}: {} tokens/s ({})", change_words(offer.settings), signed_percent(offer.gain.value),
                             range(offer.gain, signed_percent)),
                 offer.extra_gpus > 0 ? counted(offer.extra_gpus, "more GPU") : "",
                 std::abs(staleness) >= 0.05 ? fmt::format("staleness {:+.1f} steps", staleness) : "",
                 offer.drop_fraction >= kNoticeableShare ? percent(offer.drop_fraction) + " dropped" : "",
                 gains ? saving_words(offer.saves) : "", needs});
}

const char* trade_label(const Offer& offer) {
  switch (offer.trades) {
    case Trade::upkeep:
      return "Less upkeep";
    case Trade::freshness:
      // A rarer sync can make samples fresher, where each sync sets them back.
      return offer.staleness_steps_change < -0.1 ? "Fresher" : "Staler";
    case Trade::precision:
      return "Less precise";
    case Trade::gpus:
      return "More GPUs";
    case Trade::nothing:
      break;
  }
  if (offer.needs == Advice::Needs::trial) return "May help";
  return offer.needs == Advice::Needs::draft_model ? "Speculation" : "No trade-off";
}

/// A fact about a recorded run changes its fit, so it needs the logs. A scenario only takes settings.
const char* fact_flag(const Point& point) { return point.from_logs ? "--given" : "--set"; }

/// The measurement that would say most about a stage.
std::string remedy_words(std::optional<Stage> stage, const Point& point) {
  const char* flag = fact_flag(point);
  if (stage == Stage::generation) {
    return std::string("pass --server-log with the server's log or a file from grposim probe") +
           (point.from_logs ? ", or add a run at another concurrency" : "");
  }
  if (stage == Stage::scoring)
    return fmt::format("time the reward on one sample, and pass {} {}=SECONDS", flag, key_of(Cost::score_per_sample_s));
  if (stage == Stage::tools || stage == Stage::resets) {
    const Cost cost = stage == Stage::tools ? Cost::tool_s : Cost::reset_s;
    return fmt::format("time one {}, and pass {} {}=SECONDS", stage == Stage::tools ? "tool call" : "reset", flag,
                       key_of(cost));
  }
  if (stage != Stage::training) return fmt::format("measure it, and state it with {}", flag);
  return point.from_logs ? "add a log with other micro-batches, or name the GPU and the model if you have not"
                         : "start from the log of a short run that times the trainer";
}

std::string doubt_words(const Point& point) {
  const std::string& key = point.doubt->key;
  const std::optional<CostKey> cost = cost_key(key);
  if (!cost) {
    return fmt::format("{} matters most, and the log does not state it. {}.", bare_key(key),
                       point.from_logs ? "Pass it with --given" : "State it, and calibrate again");
  }
  if (cost->cost == Cost::course_continued_fraction) {
    return fmt::format(
        "What matters most is {}. If you expect them to level off, pass --set {}=0; for the full trend, 1.",
        plain_name(*cost), key);
  }
  const bool comes_with_an_option = cost->cost == Cost::offload_s || cost->cost == Cost::host_optimizer_s;
  return fmt::format("What matters most is {} ({}). To narrow it, {}.", plain_name(*cost), key,
                     comes_with_an_option && point.from_logs
                         ? "add a log of a run with that option switched the other way"
                         : remedy_words(row_of(cost->cost).stage, point));
}

/// Options first, since their user knows them; then the times, which a user could measure.
std::string assumed_words(const Costs& costs) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> options;
  std::vector<std::string> times;
  std::size_t count = 0;
  for (const CostLine& cost : costs) {
    if (cost.source != Origin::assumed) continue;
    ++count;
    const std::optional<CostKey> known = cost_key(cost.key);
    const std::string name = bare_key(cost.key);
    if (!known) options.push_back(cost.value == Value() ? name + " is not known" : setting_words(name, cost.value));
    if (known && is_time(*known)) times.push_back(plain_name(*known));
  }
  options.insert(options.end(), times.begin(), times.end());
  options.resize(std::min(options.size(), kMostNamed));
  if (options.empty()) return count > 0 ? "Only how lengths and times vary." : "";
  return joined(options, "; ") + (count > options.size() ? fmt::format("; and {} more.", count - options.size()) : ".");
}

}  // namespace

std::string limit_words(const Point& point) {
  if (!point.rival_bottleneck) return point.limit;
  const std::array stages = {point.bottleneck, *point.rival_bottleneck};
  const std::string either = stage_words(stages[0]) + " or " + stage_words(stages[1]);
  if (!point.stage_to_measure) return fmt::format("{}, which are close. Most likely {}", either, point.limit);
  return fmt::format("{}; this log cannot tell (odds {} and {}). To find out, {}.", either,
                     percent(point.bottleneck_odds.at(stages[0])), percent(point.bottleneck_odds.at(stages[1])),
                     remedy_words(point.stage_to_measure, point));
}

std::string saving_words(const std::optional<Saving>& saving) {
  if (!saving) return "";
  const auto& [time_s, gpu_hours, price] = *saving;
  const std::string cost =
      digits(std::abs(gpu_hours)) + " GPU-hours" + (price ? " (price " + digits(std::abs(*price)) + ")" : "");
  const auto verb = [](double amount) { return amount >= 0 ? "saves " : "adds "; };
  return verb(time_s) + duration(std::abs(time_s)) +
         ((time_s >= 0) == (gpu_hours >= 0) ? " and " : std::string(" but ") + verb(gpu_hours)) + cost;
}

std::string bill_words(const Interval& wall_time_s, const Bill& bill) {
  return joined({with_range(wall_time_s, duration), with_range(bill.gpu_hours) + " GPU-hours",
                 bill.price ? fmt::format("price {} at {:g} a GPU-hour", with_range(*bill.price),
                                          bill.price_per_gpu_hour.value_or(NAN))
                            : ""});
}

std::string run_words(const Point& point) {
  if (point.failure) return "the whole run";
  const std::optional<double>& price = point.bill.price_per_gpu_hour;
  return "the whole run of " + counted(point.steps, "step") +
         (price ? fmt::format(", at {:g} a GPU-hour", *price) : "");
}

std::string rest_words(const Point& point) {
  if (point.failure || !point.steps_left) return run_words(point);
  const std::optional<double>& price = point.bill.price_per_gpu_hour;
  return "the " + counted(*point.steps_left, "step") + " still to go" +
         (price ? fmt::format(", at {:g} a GPU-hour", *price) : "");
}

std::vector<Fact> diagnosis_facts(const Study& study, std::span<const Finding> findings) {
  const Interval step_s = study.summary[&Summary::seconds_per_step];
  std::vector<Fact> facts = {
      {"Step time", fmt::format("{} (90% interval {}), {}", seconds(step_s.value), range(step_s, seconds),
                                study.warnings.has(WarningKind::unknown_batch)
                                    ? "at an unknown rate of tokens"
                                    : "training on " + digits(study.throughput()) + " tokens/s")},
      {"Limited by", limit_words(study)}};
  for (const Finding& finding : findings) {
    if (is_part_of_verdict(finding))
      facts.push_back({finding.kind == FindingKind::no_signal ? kCheckFirst : "Unexplained", finding.text});
  }
  std::ranges::move(course_facts(study), std::back_inserter(facts));
  facts.push_back({"Wasted", waste_words(study)});
  if (study.agent) facts.push_back({"Agent", agent_words(*study.agent)});
  std::ranges::move(mix_facts(study), std::back_inserter(facts));
  return facts;
}

bool is_part_of_verdict(const Finding& finding) {
  return finding.kind == FindingKind::unexplained || finding.kind == FindingKind::timer ||
         finding.kind == FindingKind::no_signal;
}

std::string agent_words(const AgentUse& agent) {
  const std::string use = agent.pool
                              ? fmt::format("{} of the {} sandboxes are in use, and a rollout waits {} for one",
                                            digits(std::round(agent.in_use)), whole(*agent.pool), seconds(agent.wait_s))
                              : fmt::format("{} sandboxes are in use on average", digits(std::round(agent.in_use)));
  return fmt::format("{}. A rollout takes {} at the median, and {} at the 99th percentile. {}", use,
                     seconds(agent.median_rollout_s), seconds(agent.p99_rollout_s),
                     agent.smallest_pool == agent.pool
                         ? "A smaller pool would be slower."
                         : fmt::format("A pool of {} keeps this speed.", whole(agent.smallest_pool)));
}

Section advice_section(const Point& base, std::span<const Offer> offers, const std::string& title) {
  Section section{.id = "advice", .title = title + ", over " + rest_words(base)};
  for (const Offer& offer : offers) section.facts.push_back({trade_label(offer), offer_words(offer)});
  return section;
}

Section advice_section(const Study& study, const std::string& title, const std::optional<Point>& planned) {
  Section section = advice_section(planned.value_or(study), study.advice, title);
  if (section.facts.empty()) {
    section.facts.push_back(
        {"None", fmt::format("Nothing that was simulated gains clearly. Halving the time of {} would give {}.",
                             spaced(name_of(study.bottleneck)),
                             signed_percent(study.gain_if_twice_as_fast.at(study.bottleneck)))});
  }
  return section;
}

void add_doubts(std::vector<Fact>& facts, const Point* point, const Costs& costs) {
  if (const std::string assumed = assumed_words(costs); !assumed.empty()) facts.push_back({"Assumed", assumed});
  if (point != nullptr && point->doubt) facts.push_back({"Doubt", doubt_words(*point)});
}

}  // namespace grposim::views
