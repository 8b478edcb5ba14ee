// Gathers the lines of a printed dict, and reads it as options.
#include "formats/printed_dict.hpp"

#include "formats/text.hpp"
#include "grposim/replay/log_limits.hpp"

namespace grposim::reading {
namespace {

/// Ray holds the end of a dict back while the workers start and print, but not for this many lines.
constexpr std::size_t kMaxInterruptionLines = 5000;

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

}  // namespace

bool PrintedDictSyntax::read(const ConsoleLine& line) {
  if (!dict_.empty() && continues(line)) return true;
  if (!opens_dict(line.text)) return false;
  finish();
  actor_ = line.actor;
  first_line_ = last_line_ = line.number;
  append(line);
  return true;
}

void PrintedDictSyntax::finish() {
  if (dict_.empty()) return;
  const ParsedLiteral parsed = parse_literal(dict_);
  if (!parsed.complete()) {
    log_.note(first_line_ + parsed.line, "the printed configuration breaks off here; pass the rest with --config");
  }
  log_.add_options(parsed.value, "", first_line_);
  dict_.clear();
  open_brackets_ = 0;
}

void PrintedDictSyntax::append(const ConsoleLine& line) {
  dict_.append(line.number - last_line_, '\n').append(line.text);
  last_line_ = line.number;
  open_brackets_ += bracket_balance(line.text);
  if (open_brackets_ <= 0 || dict_.size() > kMaxLogLineBytes) finish();
}

bool PrintedDictSyntax::continues(const ConsoleLine& line) {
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
  append(line);
  return true;
}

}  // namespace grposim::reading
