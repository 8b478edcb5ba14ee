// Options that a job prints as it starts.

#include <algorithm>
#include <array>
#include <utility>

#include "formats/console.hpp"
#include "formats/text.hpp"
#include "grposim/replay/log_limits.hpp"

namespace grposim::reading {
namespace {

struct BannerLabel {
  std::string_view label;
  std::string_view option;
};

/// What transformers and Unsloth announce before the first step.
constexpr std::array<BannerLabel, 10> kBannerLabels = {{
    {"Instantaneous batch size per device =", "per_device_train_batch_size"},
    {"Batch size per device =", "per_device_train_batch_size"},
    {"Gradient Accumulation steps =", "gradient_accumulation_steps"},
    {"Gradient accumulation steps =", "gradient_accumulation_steps"},
    {"Total train batch size (w. parallel, distributed & accumulation) =", "total_train_batch_size"},
    {"Total optimization steps =", "max_steps"},
    {"Total steps =", "max_steps"},
    {"Data Parallel GPUs =", "num_processes"},
    {"Num GPUs =", "num_processes"},
    {"Num Epochs =", "num_train_epochs"},
}};

/// How many more brackets `text` opens than it closes, outside quotes.
std::ptrdiff_t bracket_balance(std::string_view text) {
  std::ptrdiff_t balance = 0;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quote != 0) {
      at += letter == '\\' ? 1 : 0;
      if (letter == quote) quote = 0;
    } else if (letter == '\'' || letter == '"') {
      quote = letter;
    } else {
      balance += (letter == '{' || letter == '[' ? 1 : 0) - (letter == '}' || letter == ']' ? 1 : 0);
    }
  }
  return balance;
}

class PrintedConfigSyntax : public ConsoleSyntax {
 public:
  using ConsoleSyntax::ConsoleSyntax;

  bool read(const ConsoleLine& line) override {
    if (!dict_.empty() && continue_dict(line)) return true;
    if (in_table_ && read_table_line(line)) return true;
    const bool announced = std::exchange(dict_announced_, line.text.starts_with("Final config:"));
    if (line.text.starts_with("{'actor_rollout_ref':") || (announced && line.text.starts_with("{'"))) {
      finish();
      actor_ = line.actor;
      first_line_ = last_line_ = line.number;
      append_to_dict(line);
      return true;
    }
    if (line.text.starts_with("---") && contains(line.text, "- arguments -")) in_table_ = true;
    if (line.text.size() < kLongestBanner) read_banner(line);
    return false;
  }

  void finish() override {
    if (dict_.empty()) return;
    const ParsedLiteral parsed = parse_literal(dict_);
    if (!parsed.complete()) {
      log_.note(first_line_ + parsed.line, "the printed configuration breaks off here; pass the rest with --config");
    }
    log_.add_options(parsed.value, "", first_line_);
    dict_.clear();
    open_brackets_ = 0;
  }

 private:
  static constexpr std::size_t kLongestBanner = 256;
  /// Other processes write into the middle of a printed dict, but not this many lines.
  static constexpr std::size_t kMaxInterruptionLines = 200;

  void append_to_dict(const ConsoleLine& line) {
    dict_.append(line.number - last_line_, '\n').append(line.text);
    last_line_ = line.number;
    open_brackets_ += bracket_balance(line.text);
    if (open_brackets_ <= 0 || dict_.size() > kMaxLogLineBytes) finish();
  }

  bool continue_dict(const ConsoleLine& line) {
    if (line.number > last_line_ + kMaxInterruptionLines) {
      finish();
      return false;
    }
    const std::string_view text = trimmed(line.text);
    if (line.actor != actor_ || text.empty()) return false;
    // Ray forwards whatever has been written so far, so a line may start at any token.
    const bool starts_token = contains("'\":,{}]", text.substr(0, 1));
    const bool is_value = trimmed(dict_).ends_with(':') || (text.ends_with(',') && !contains(text, " "));
    const bool ends_list = line.text.starts_with("    ") && contains(",]}", text.substr(text.size() - 1));
    if (!starts_token && !is_value && !ends_list) return false;
    append_to_dict(line);
    return true;
  }

  /// `  rollout_batch_size .............. 8`
  bool read_table_line(const ConsoleLine& line) {
    if (contains(line.text, "end of arguments")) in_table_ = false;
    std::string_view rest = trimmed(line.text);
    const std::string_view key = take_until(rest, " ");
    const std::string_view dots = take_until(rest, " ");
    if (dots.empty() || dots.find_first_not_of('.') != kNowhere) return false;
    log_.add_option(key, rest, line.number);
    return true;
  }

  void read_banner(const ConsoleLine& line) {
    if (const auto gpu = text_after(line.text, "Detected CUDA device: ")) log_.gpu = printable(trimmed(*gpu));
    if (!contains(line.text, "=")) return;
    // TRL's rollout worker, at log level INFO.
    if (const auto started = text_after(line.text, "worker started: ")) read_assignments(*started, line.number);
    if (!contains(line.text, " = ")) return;
    for (const BannerLabel& banner : kBannerLabels) {
      const auto count = count_after(line.text, banner.label);
      if (count) log_.add_option(banner.option, std::to_string(*count), line.number);
    }
  }

  void read_assignments(std::string_view text, std::size_t line) {
    while (!text.empty()) {
      std::string_view value = take_until(text, ", ");
      const std::string_view key = take_until(value, "=");
      if (!value.empty()) log_.add_option(key, trimmed(value), line);
    }
  }

  std::string dict_;
  std::string actor_;
  std::size_t first_line_ = 0;
  std::size_t last_line_ = 0;
  std::ptrdiff_t open_brackets_ = 0;
  bool dict_announced_ = false;
  bool in_table_ = false;
};

}  // namespace

std::unique_ptr<ConsoleSyntax> printed_config_syntax(RawLog& log) { return std::make_unique<PrintedConfigSyntax>(log); }

}  // namespace grposim::reading
