// How verl prints its configuration and a step.
#include <set>

#include "dialects/verl.hpp"
#include "formats/printed_dict.hpp"
#include "formats/text.hpp"
#include "grposim/replay/log_limits.hpp"

namespace grposim::reading {
namespace {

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
    if (line.text.starts_with("[FullyAsyncTrainer] Loop collection completed")) {
      queue_depth_ = number_after(line.text, "mq_len:");
      return true;
    }
    // The option is only an upper bound; this is what the data set leaves of it.
    if (line.text.starts_with("[FullyAsyncRollouter] Total rollout steps:")) {
      if (const auto groups = count_after(line.text, "steps:"))
        log_.add_option("rollout.total_rollout_steps", std::to_string(*groups), line.number);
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

}  // namespace

std::vector<SyntaxMaker> verl_console() { return {make_syntax<VerlConfigSyntax>, make_syntax<VerlSyntax>}; }

}  // namespace grposim::reading
