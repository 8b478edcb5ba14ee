// Parses the numbers, dates and durations in logs.
#include "formats/text.hpp"

#include <date/date.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <chrono>
#include <cmath>
#include <sstream>

namespace grposim::reading {
namespace {

/// Removes the number that starts `text`.
std::optional<double> take_real(std::string_view& text) {
  double value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ec != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(parsed.ptr - text.data()));
  return value;
}

std::optional<date::sys_days> take_date(std::istream& text, bool day_first) {
  // No country writes the month first with dots.
  for (const char* format : {"%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y",
                             day_first ? "%d/%m/%Y" : "%m/%d/%Y", day_first ? "%d-%m-%Y" : "%m-%d-%Y"}) {
    text.clear();
    text.seekg(0);
    date::year_month_day day{};
    if (date::from_stream(text, format, day) && day.year() >= date::year(1970)) return day;
  }
  return std::nullopt;
}

/// Of the `+01:00` or `-0500` that starts the text, or else 0.
double zone_offset_s(std::string_view text) {
  const double sign = consume(text, "+") ? 1 : consume(text, "-") ? -1 : 0;
  std::string digits(text.substr(0, std::min<std::size_t>(text.find_first_not_of("0123456789:"), 6)));
  std::erase(digits, ':');
  if (digits.size() != 4) return 0;
  const int hours = std::stoi(digits.substr(0, 2));
  const int minutes = std::stoi(digits.substr(2));
  return hours <= 14 && minutes < 60 && minutes % 15 == 0 ? sign * 60 * (60 * hours + minutes) : 0;
}

/// The hours, minutes and seconds that start the text, with any fraction, or else nothing.
std::string_view leading_clock(std::string_view text) {
  std::string_view rest = text;
  const auto take_digits = [&] {
    const std::size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    rest.remove_prefix(digits);
    return digits;
  };
  for (int field = 0; field < 3; ++field) {
    if (field > 0 && !consume(rest, ":")) return {};
    if (const std::size_t digits = take_digits(); digits == 0 || digits > 2) return {};
  }
  if (consume(rest, ".")) take_digits();
  return text.substr(0, text.size() - rest.size());
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  const auto is_space = [](char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::size_t at = find_part(text, separator);
  const std::string_view head = text.substr(0, at);
  text.remove_prefix(at == kNowhere ? text.size() : at + separator.size());
  return head;
}

std::optional<std::int64_t> take_count(std::string_view& text) {
  std::size_t digits = 0;
  std::int64_t count = 0;
  for (; digits < text.size() && is_digit(text[digits]); ++digits) {
    if (digits == 15) return std::nullopt;
    count = count * 10 + (text[digits] - '0');
  }
  text.remove_prefix(digits);
  return digits == 0 ? std::nullopt : std::optional(count);
}

std::optional<std::string_view> text_after(std::string_view text, std::string_view label) {
  const std::size_t at = find_part(text, label);
  return at == kNowhere ? std::nullopt : std::optional(text.substr(at + label.size()));
}

std::optional<double> number_after(std::string_view text, std::string_view label) {
  std::string_view rest = trimmed(text_after(text, label).value_or(""));
  const auto value = take_real(rest);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<std::int64_t> count_after(std::string_view text, std::string_view label) {
  const std::string_view rest = trimmed(text_after(text, label).value_or(""));
  std::string digits(rest.substr(0, std::min<std::size_t>(rest.find_first_not_of("0123456789,"), 32)));
  std::erase(digits, ',');
  std::string_view view = digits;
  return take_count(view);
}

std::optional<double> logged_number(std::string_view text) {
  text = trimmed(text);
  if (text.ends_with(')') && (text.starts_with("np.") || text.starts_with("tensor("))) {
    take_until(text, "(");
    text = text.substr(0, text.find_first_of(",)"));
  }
  consume(text, "+");
  const auto value = take_real(text);
  return text.empty() ? value : std::nullopt;
}

std::optional<double> parse_timestamp(std::string_view text, bool day_first) {
  // Every run of digits near the start of a line is tried, and a stream is slow. A date and an hour take 10 to 13
  // bytes.
  const std::size_t colon = text.substr(0, 14).find(':');
  if (colon < 10 || colon == kNowhere || !is_digit(text.front())) return std::nullopt;
  std::string stamp(text.substr(0, 48));
  std::ranges::replace(stamp, ',', '.');
  std::istringstream stream(stamp);
  const auto day = take_date(stream, day_first);
  if (!day || !contains(" T-", std::string(1, static_cast<char>(stream.get())))) return std::nullopt;
  // The library reads the seconds as any real number, and converts one that is missing or far too large.
  const auto date_bytes = static_cast<std::size_t>(stream.tellg());
  const std::string_view written = leading_clock(std::string_view(stamp).substr(date_bytes));
  if (written.empty()) return std::nullopt;
  stream.str(std::string(written));
  date::fields<std::chrono::nanoseconds> clock;
  if (!date::from_stream(stream, "%T", clock) || clock.tod.minutes().count() > 60 || clock.tod.seconds().count() > 60)
    return std::nullopt;
  std::chrono::nanoseconds time = clock.tod.to_duration();
  text.remove_prefix(date_bytes + written.size());
  consume(text, " ");
  if (const std::string half = lower_case(text.substr(0, 3)); trimmed(half) == "am" || trimmed(half) == "pm")
    time = time % std::chrono::hours(12) + std::chrono::hours(half[0] == 'p' ? 12 : 0);
  using Seconds = std::chrono::duration<double>;
  return Seconds(day->time_since_epoch()).count() + Seconds(time).count() - zone_offset_s(text);
}

std::optional<double> parse_duration(std::string_view text) {
  text = trimmed(text);
  if (text.empty()) return std::nullopt;
  double seconds = 0;
  if (contains(text, ":")) {
    for (int part = 0; part < 3 && !text.empty(); ++part) {
      const auto value = part == 0 || consume(text, ":") ? take_count(text) : std::nullopt;
      if (!value) return std::nullopt;
      seconds = seconds * 60 + static_cast<double>(*value);
    }
    return text.empty() ? std::optional(seconds) : std::nullopt;
  }
  for (; !text.empty(); text = trimmed(text)) {
    const auto value = take_real(text);
    const double unit_s = consume(text, "d") ? 86400 : consume(text, "h") ? 3600 : consume(text, "m") ? 60 : 1;
    if (!value || (unit_s == 1 && !consume(text, "s"))) return std::nullopt;
    seconds += *value * unit_s;
  }
  return seconds;
}

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; })) return std::string(text);
  std::u32string points = boost::locale::conv::utf_to_utf<char32_t>(std::string(text));
  std::erase_if(points, [](char32_t point) { return point < U' ' || (point >= 0x7F && point < 0xA0); });
  return boost::locale::conv::utf_to_utf<char>(points);
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kShownBytes = 60;
  return printable(text.substr(0, kShownBytes)) + (text.size() > kShownBytes ? "..." : "");
}

}  // namespace grposim::reading
