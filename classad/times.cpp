#include "classad/times.h"

#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "classad/ascii.h"

namespace gleaner::classad {
namespace {

constexpr double kYear0 = -62167219200;
constexpr double kYear10000 = 253402300800;

std::optional<int> take_digits(std::string_view& text, std::size_t count) {
  if (text.size() < count) return std::nullopt;
  int number = 0;
  for (const char c : text.substr(0, count)) {
    if (!is_digit(c)) return std::nullopt;
    number = number * 10 + (c - '0');
  }
  text.remove_prefix(count);
  return number;
}

// Takes Z, +hh:mm or +hhmm off the end.
std::optional<int> take_zone(std::string_view& text) {
  if (!text.empty() && lower(text.back()) == 'z') {
    text.remove_suffix(1);
    return 0;
  }
  const std::size_t sign = text.find_last_of("+-");
  if (sign == std::string_view::npos || sign < std::string_view("YYYYMMDD").size()) return std::nullopt;
  std::string_view zone = text.substr(sign + 1);
  const auto hours = take_digits(zone, 2);
  if (zone.starts_with(':')) zone.remove_prefix(1);
  const auto minutes = take_digits(zone, 2);
  if (!hours || !minutes || !zone.empty()) return std::nullopt;
  const int offset = (*hours * 60 + *minutes) * (text[sign] == '-' ? -60 : 60);
  text = text.substr(0, sign);
  return offset;
}

}  // namespace

Value absolute_time(double seconds, double offset) {
  const bool fits = std::fabs(offset) <= kDay && seconds + offset >= kYear0 && seconds + offset < kYear10000;
  if (!fits) return Value::error();
  return Value::of(AbsoluteTime{static_cast<std::int64_t>(seconds), static_cast<std::int32_t>(offset)});
}

Value relative_time(double seconds) {
  return std::fabs(seconds) < 1e15 ? Value::of(RelativeTime{seconds + 0.0}) : Value::error();
}

std::int32_t local_offset(std::int64_t seconds) {
  const std::time_t moment = seconds;
  std::tm fields{};
  return localtime_r(&moment, &fields) != nullptr ? static_cast<std::int32_t>(fields.tm_gmtoff) : 0;
}

std::optional<AbsoluteTime> parse_absolute_time(std::string_view text) {
  text = trimmed(text);
  const std::optional<int> zone = take_zone(text);
  int parts[] = {0, 1, 1, 0, 0, 0};
  std::size_t count = 0;
  for (; count < std::size(parts); ++count) {
    while (!text.empty() && !is_digit(text[0])) text.remove_prefix(1);
    if (text.empty()) break;
    const auto part = take_digits(text, count == 0 ? 4 : 2);
    if (!part) return std::nullopt;
    parts[count] = *part;
  }
  if (count == 0 || !trimmed(text).empty()) return std::nullopt;
  std::tm fields{.tm_sec = parts[5],
                 .tm_min = parts[4],
                 .tm_hour = parts[3],
                 .tm_mday = parts[2],
                 .tm_mon = parts[1] - 1,
                 .tm_year = parts[0] - 1900,
                 .tm_isdst = -1};
  const std::int64_t seconds = zone ? timegm(&fields) - *zone : std::mktime(&fields);
  return absolute_time(static_cast<double>(seconds), zone ? *zone : local_offset(seconds)).as_absolute_time();
}

std::optional<RelativeTime> parse_relative_time(std::string_view text) {
  text = trimmed(text);
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text = trimmed(text.substr(1));
  if (text.empty()) return std::nullopt;

  // From the right, since a colon means minutes or hours by what follows it.
  constexpr std::string_view kUnits = "smhd";
  constexpr double kSeconds[] = {1, 60, 3600, kDay};
  double total = 0;
  for (std::size_t smallest = 0; !text.empty();) {
    const char mark = lower(text.back());
    std::size_t unit = mark == '+' ? 3 : mark == ':' && smallest < 3 ? smallest : kUnits.find(mark);
    if (unit != std::string_view::npos) {
      text = trimmed(text.substr(0, text.size() - 1));
    } else {
      unit = 0;
    }
    const std::string_view digits = text.substr(text.find_last_not_of("0123456789.") + 1);
    double amount = 0;
    const auto read = std::from_chars(digits.data(), digits.data() + digits.size(), amount);
    if (unit < smallest || read.ec != std::errc() || read.ptr != digits.data() + digits.size()) return std::nullopt;
    total += amount * kSeconds[unit];
    smallest = unit + 1;
    text = trimmed(text.substr(0, text.size() - digits.size()));
  }
  return relative_time(negative ? -total : total).as_relative_time();
}

std::string format_time(AbsoluteTime time) {
  const int minutes = time.offset / 60;  // The text has no place for an offset's seconds.
  const std::time_t shifted = time.seconds + minutes * 60;
  std::tm at{};
  gmtime_r(&shifted, &at);
  char text[96];
  std::snprintf(text, sizeof text, "%04d-%02d-%02dT%02d:%02d:%02d%c%02d:%02d", at.tm_year + 1900, at.tm_mon + 1,
                at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec, minutes > 0 ? '+' : '-', std::abs(minutes) / 60,
                std::abs(minutes) % 60);
  return text;
}

std::string format_time(RelativeTime time) {
  const auto whole = static_cast<std::int64_t>(std::fabs(time.seconds));
  std::string text = time.seconds <= -1 ? "-" : "";
  const auto two_digits = [&text](std::int64_t number) { text += std::to_string(100 + number).substr(1); };
  if (whole >= kDay) text += std::to_string(whole / kDay) + '+';
  if (whole >= 3600) two_digits(whole % kDay / 3600), text += ':';
  if (whole >= 60) two_digits(whole % 3600 / 60), text += ':';
  two_digits(whole % 60);
  return text;
}

}  // namespace gleaner::classad
