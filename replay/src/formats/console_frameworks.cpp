// How verl, PipelineRL, AReaL, slime and NeMo-RL print a step.

#include <algorithm>
#include <set>
#include <utility>

#include "formats/console.hpp"
#include "formats/text.hpp"
#include "grposim/replay/log_limits.hpp"

namespace grposim::reading {
namespace {

/// The first date and time near the start of a line.
std::optional<double> line_timestamp(std::string_view text) {
  constexpr std::size_t kSearchedBytes = 48;
  for (std::size_t at = 0; at < std::min(text.size(), kSearchedBytes); ++at) {
    if (!is_digit(text[at]) || (at > 0 && is_digit(text[at - 1]))) continue;
    if (const auto seconds = parse_timestamp(text.substr(at))) return seconds;
  }
  return std::nullopt;
}

/// `step:3 - timing_s/gen:42.9 - timing_s/step:162.7`
class VerlSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    if (line.text.starts_with("[FullyAsyncTrainer] Loop collection completed")) {
      queue_depth_ = number_after(line.text, "mq_len:");
      return true;
    }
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
    if (queue_depth_ && row.metrics.contains("timing_s/step")) log_.add_metric(row, "console/mq_len", *queue_depth_);
    log_.add_row(std::move(row));
    return true;
  }

 private:
  std::set<std::string, std::less<>> closing_keys_;
  std::optional<double> queue_depth_;
};

/// `Completed steps 153: {...}`, between timestamped lines that mark the phases which no metric covers.
class PipelineRlSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    const auto logged = text_after(line.text, "finetune_loop - ");
    if (!logged) return false;
    std::string_view message = *logged;
    const auto now_s = line_timestamp(line.text);
    if (consume(message, "Completed steps ")) {
      finish();
      row_ = Row{.step = take_count(message), .line = line.number};
      if (!row_.step || !consume(message, ": ") || !read_dict(message, row_)) row_ = {};
      add_interval("console/optimizer_s", optimizer_start_s_, now_s);
    } else if (message.starts_with("All workers synchronized")) {
      optimizer_start_s_ = now_s;
    } else if (message.starts_with("Start gathering and sending") || message.starts_with("Gather all weights")) {
      broadcast_start_s_ = now_s;
    } else if (message.starts_with("Finished broadcasting weights")) {
      add_interval("console/broadcast_s", std::exchange(broadcast_start_s_, std::nullopt), now_s);
    } else if (message.starts_with("Start step at")) {
      start_step(now_s);
    }
    return true;
  }

  void finish() override { log_.add_row(std::exchange(row_, {})); }

 private:
  void add_interval(std::string_view key, std::optional<double> from_s, std::optional<double> to_s) {
    if (row_.step && from_s && to_s >= from_s) log_.add_metric(row_, key, *to_s - *from_s);
  }

  void start_step(std::optional<double> now_s) {
    // An excerpt may lack the line that started the step. The logged duration runs from it up to the optimizer.
    const auto passes_s = metric(row_.metrics, "throughput/sec_per_step");
    if (!step_start_s_ && passes_s && optimizer_start_s_) step_start_s_ = *optimizer_start_s_ - *passes_s;
    add_interval("console/period_s", step_start_s_, now_s);
    finish();
    step_start_s_ = now_s;
    optimizer_start_s_.reset();
  }

  Row row_;
  std::optional<double> step_start_s_;
  std::optional<double> optimizer_start_s_;
  std::optional<double> broadcast_start_s_;
};

/// `Train step 2/4675 done.`, then box-drawn tables of names and values.
class ArealSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    if (row_.step && read_table(line.text)) return true;
    std::string_view rest = text_after(line.text, "Train step ").value_or("");
    const auto step = take_count(rest);
    if (!step || !contains(rest, " done")) return false;
    finish();
    row_ = Row{.step = step, .clock_s = line_timestamp(line.text), .line = line.number};
    return true;
  }

  void finish() override {
    if (std::exchange(table_open_, false)) {
      log_.note(row_.line, "skipped a step whose table is cut off");
      row_ = {};
    }
    log_.add_row(std::exchange(row_, {}));
  }

 private:
  bool read_table(std::string_view text) {
    constexpr std::string_view kBar = "│";
    text = text.substr(std::min(text.find('\xE2'), text.size()));  // The first byte of every box-drawing character.
    if (text.starts_with("╒") || text.starts_with("╘")) {
      table_open_ = text.starts_with("╒");
      return true;
    }
    if (!table_open_ || !consume(text, kBar)) return false;
    while (!text.empty()) {
      const std::string_view key = trimmed(take_until(text, kBar));
      log_.add_metric(row_, key, take_until(text, kBar));
    }
    return true;
  }

  Row row_;
  bool table_open_ = false;
};

/// `perf 1: {...}` and `rollout 1: {...}`. Lines that start `step 1:` count optimizer updates and are left out.
class SlimeSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    const std::size_t brace = line.text.find('{');
    if (brace == kNowhere || !line.text.substr(0, brace).ends_with(": ")) return false;
    const std::string_view label = line.text.substr(0, brace - 2);
    const std::size_t space = label.rfind(' ');
    if (space == kNowhere) return false;
    const std::string_view kind = label.substr(0, space);
    std::string_view number = label.substr(space + 1);
    Row row{.step = take_count(number), .line = line.number};
    if (!row.step || !number.empty() || !(kind.ends_with("perf") || kind.ends_with("rollout"))) return false;
    if (read_dict(line.text.substr(brace), row)) log_.add_row(std::move(row));
    return true;
  }
};

/// A `=== Step 10/50 ===` banner, then bullet lists. Values get the names that NeMo-RL gives them in W&B.
class NemoRlSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    std::string_view text = trimmed(line.text);
    if (text.ends_with("=====")) {
      if (const auto epoch = count_after(text, "= Epoch ")) {
        // The step in the banner counts within the epoch.
        earlier_steps_ = *epoch > epoch_ ? last_step_ : *epoch == 1 ? 0 : earlier_steps_;
        epoch_ = *epoch;
      }
      const auto step = whole_number(number_after(text, "= Step "));
      if (!step) return false;
      finish();
      last_step_ = earlier_steps_ + *step;
      row_ = Row{.step = last_step_, .line = line.number};
      return true;
    }
    text = row_.step ? text_after(text, "• ").value_or("") : "";
    if (text.empty()) return false;
    const std::string label = lower_case(take_until(text, ": "));
    const std::string_view value = take_until(text, " ");
    if (label == "total validation time") {
      add_seconds("timing/validation/total_validation_time", value);
    } else if (value.ends_with('s')) {
      add_seconds("timing/train/" + snake_case(label), value);
    } else {
      log_.add_metric(row_, label == "mean generation length" ? "mean_gen_tokens_per_sample" : snake_case(label),
                      value);
    }
    return true;
  }

  void finish() override { log_.add_row(std::exchange(row_, {})); }

 private:
  static std::string snake_case(std::string label) {
    std::ranges::replace(label, ' ', '_');
    return label;
  }

  void add_seconds(std::string_view key, std::string_view value) {
    if (value.ends_with('s')) log_.add_metric(row_, key, value.substr(0, value.size() - 1));
  }

  Row row_;
  std::int64_t last_step_ = 0;
  std::int64_t earlier_steps_ = 0;
  std::int64_t epoch_ = 0;
};

}  // namespace

std::unique_ptr<ConsoleSyntax> verl_syntax(RawLog& log) { return std::make_unique<VerlSyntax>(log); }
std::unique_ptr<ConsoleSyntax> pipelinerl_syntax(RawLog& log) { return std::make_unique<PipelineRlSyntax>(log); }
std::unique_ptr<ConsoleSyntax> areal_syntax(RawLog& log) { return std::make_unique<ArealSyntax>(log); }
std::unique_ptr<ConsoleSyntax> slime_syntax(RawLog& log) { return std::make_unique<SlimeSyntax>(log); }
std::unique_ptr<ConsoleSyntax> nemo_rl_syntax(RawLog& log) { return std::make_unique<NemoRlSyntax>(log); }

}  // namespace grposim::reading
