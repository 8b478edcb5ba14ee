// How verl prints its configuration and a step.
#include <algorithm>
#include <array>
#include <set>

#include "dialects/verl/verl.hpp"
#include "formats/printed_dict.hpp"
#include "formats/text.hpp"
#include "grposim/replay/log_limits.hpp"

namespace grposim::reading {
namespace {

std::optional<Progress> training_bar_in(std::string_view line) {
  std::string_view text = trimmed(line);
  return consume(text, "Training Progress:") ? take_bar(text) : std::nullopt;
}

class VerlConfigSyntax : public PrintedDictSyntax {
 public:
  using PrintedDictSyntax::PrintedDictSyntax;

 private:
  bool opens_dict(std::string_view text) override { return text.starts_with("{'actor_rollout_ref':"); }
};

/// `step:3 - timing_s/gen:42.9 - timing_s/step:162.7`
class VerlSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    // The option is only an upper bound; this is what the data set leaves of it.
    if (line.text.starts_with("[FullyAsyncRollouter] Total rollout steps:")) {
      if (const auto groups = count_after(line.text, "steps:"))
        log_.add_option("rollout.total_rollout_steps", std::to_string(*groups), line.number);
      return true;
    }
    read_planned_steps(line);
    std::string_view rest = text_after(line.text, "step:").value_or("");
    Row row{.step = take_count(rest), .line = line.number};
    if (!row.step || !consume(rest, " - ")) return false;
    std::string_view key;
    while (!rest.empty()) {
      const std::string_view pair = take_until(rest, " - ");
      const std::size_t colon = pair.rfind(':');
      key = pair.substr(0, colon);
      if (colon != kNowhere) log_.add_metric(row, key, pair.substr(colon + 1));
    }
    // Nothing marks the end of a line, so a cut one shows only by ending on a key that no other line ended on.
    if (!line.terminated && !closing_keys_.empty() && !closing_keys_.contains(key)) {
      log_.note(line.number, "skipped the last line, which is cut off");
      return true;
    }
    if (!row.metrics.empty()) closing_keys_.emplace(key.substr(0, kMaxLogKeyBytes));
    log_.add_row(std::move(row));
    if (planned_steps_) log_.planned_steps = planned_steps_;
    return true;
  }

  void finish() override {
    if (!log_.planned_steps) log_.planned_steps = planned_steps_;
  }

 private:
  void read_planned_steps(const ConsoleLine& line) {
    if (const std::optional<Progress> bar = training_bar_in(line.text)) {
      planned_steps_ = bar->total;
    } else if (!line.actor.starts_with("FullyAsync")) {
      // The fully async rollouter prints its prompts under this name.
      if (const auto steps = count_after(line.text, "Total training steps:")) planned_steps_ = steps;
    }
  }

  std::optional<std::int64_t> planned_steps_;  ///< Of the latest start, which counts once it has logged a step.
  std::set<std::string, std::less<>> closing_keys_;
};

/// What is left of a run where no whole line of metrics is: the pairs that someone pasted one to a line, or else the
/// progress bar.
class VerlRemnantSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    std::string_view text = trimmed(line.text);
    if (!log_.rows.empty() || ticks_.size() + pasted_.size() >= kMaxLogRows) return false;
    if (const std::optional<Progress> shown = training_bar_in(text)) {
      add_tick(*shown, line.number);
      return false;
    }
    consume_bullet(text);
    const auto starts_text = [&](std::string_view prefix) { return text.starts_with(prefix); };
    while (std::ranges::any_of(kPastedPrefixes, starts_text)) add_pair(take_until(text, " - "), line.number);
    return false;
  }

  void finish() override {
    if (!log_.rows.empty()) return;
    std::erase_if(pasted_, [](const Row& row) { return !has_prefix(row.metrics, "timing_s/"); });
    if (!pasted_.empty() && unread_line_ > 0) log_.note(unread_line_, "left out a time that is not a plain number");
    log_.clock_counts_from_start = pasted_.empty() && !ticks_.empty();
    if (pasted_.empty()) log_.progress = last_shown_;
    for (Row& row : pasted_.empty() ? ticks_ : pasted_) log_.add_row(std::move(row));
  }

 private:
  static constexpr auto kPastedPrefixes =
      std::to_array<std::string_view>({"step:", "timing_", "response", "prompt_length/", "perf/", "global_seqlen/",
                                       "num_turns/", "training/", "actor/", "critic/", "fully_async/"});

  void add_tick(const Progress& shown, std::size_t line) {
    if (shown.count == 0 || (!ticks_.empty() && ticks_.back().step == shown.count)) return;
    last_shown_ = shown;
    Row& row =
        ticks_.emplace_back(Row{.step = shown.count, .clock_s = shown.elapsed_s, .clock_error_s = 0.5, .line = line});
    log_.add_metric(row, kVerlBarMetric, shown.elapsed_s);
  }

  void add_pair(std::string_view pair, std::size_t line) {
    const std::string_view key = take_until(pair, ":");
    if (contains(key, " ")) return;
    std::string number(pair.ends_with('s') ? pair.substr(0, pair.size() - 1) : pair);
    // Before a decimal point, a comma can only group thousands.
    if (contains(number, ".") && number.rfind(',') < number.find('.')) std::erase(number, ',');
    const std::optional<double> value = logged_number(number);
    if (!value && key.starts_with("timing_s/")) unread_line_ = line;
    if (!value) return;
    if (pasted_.empty() || pasted_.back().metrics.contains(key)) pasted_.push_back({.line = line});
    log_.add_metric(pasted_.back(), key, *value);
  }

  std::size_t unread_line_ = 0;
  std::vector<Row> ticks_;
  std::optional<Progress> last_shown_;
  std::vector<Row> pasted_;
};

}  // namespace

std::vector<SyntaxMaker> verl_console() {
  return {make_syntax<VerlConfigSyntax>, make_syntax<VerlSyntax>, make_syntax<VerlRemnantSyntax>};
}

}  // namespace grposim::reading
