#include "tools/torque/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "base/text.h"

namespace gleaner::tools::torque {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";

Diagnostic is_not(std::string_view text, std::string_view what, std::string remedy) {
  return {fmt::format("\"{}\" is not {}", printable(text), what), std::move(remedy)};
}

// Nothing if there is no such day.
std::optional<UnixTime> time_of(tm date) {
  const int day = date.tm_mday;
  date.tm_isdst = -1;
  const UnixTime time = std::mktime(&date);
  return date.tm_mday == day ? std::optional(time) : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> parse_count(std::string_view text) {
  const auto number = text.find_first_not_of(kDecimalDigits) == std::string::npos ? parse_int(text) : std::nullopt;
  return number <= INT32_MAX ? number : std::nullopt;
}

Result<std::int64_t> parse_span(std::string_view text) {
  const std::size_t dot = std::min(text.find('.'), text.size());
  std::string_view rest = text.substr(0, dot);
  std::int64_t seconds = 0;
  for (const std::int64_t unit : {1, 60, 3600, 86400}) {
    const std::size_t colon = rest.rfind(':');
    const auto part = parse_count(rest.substr(colon + 1));
    if (!part || (dot < text.size() && !parse_count(text.substr(dot + 1)))) break;
    seconds += *part * unit;
    if (colon == std::string::npos && seconds > 0) return seconds;
    rest = rest.substr(0, colon == std::string::npos ? 0 : colon);
  }
  return is_not(text, "a length of time", "write it as HH:MM:SS, or in seconds");
}

std::string span_text(std::int64_t seconds) {
  return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

Result<std::int64_t> parse_size(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit = lower(text.substr(digits));
  int doublings = unit.ends_with('w') ? 3 : 0;  // A word has eight bytes.
  if (unit.ends_with('b') || unit.ends_with('w')) unit.pop_back();
  const std::size_t prefix = unit.size() == 1 ? std::string_view("kmgt").find(unit) : std::string::npos;
  if (prefix != std::string::npos) doublings += 10 * (static_cast<int>(prefix) + 1);
  const double kib = std::ceil(std::ldexp(parse_real(text.substr(0, digits)).value_or(0), doublings - 10));
  if (kib > 0 && kib < 0x1p42 && (unit.empty() || prefix != std::string::npos)) return static_cast<std::int64_t>(kib);
  return is_not(text, "a size", "write it as 512mb or 4gb");
}

std::string size_text(std::int64_t kib) {
  std::string_view units = "kmgt";
  for (; units.size() > 1 && kib != 0 && kib % 1024 == 0; kib /= 1024) units.remove_prefix(1);
  return fmt::format("{}{}b", kib, units.front());
}

Result<UnixTime> parse_start_time(std::string_view text, UnixTime now) {
  const Diagnostic refusal = is_not(text, "a time", "write it as [[[[CC]YY]MM]DD]hhmm[.SS]");
  const std::string_view digits = text.substr(0, text.find('.'));
  const auto second = digits.size() == text.size() ? 0 : parse_count(text.substr(digits.size() + 1));
  if (!second || digits.size() < 4 || digits.size() > 12 || digits.size() % 2 != 0 ||
      digits.find_first_not_of(kDecimalDigits) != std::string::npos) {
    return refusal;
  }
  const std::size_t given = digits.size() / 2;
  const auto pair = [&](std::size_t from_end) {
    return static_cast<int>(parse_count(digits.substr(digits.size() - 2 * from_end, 2)).value_or(0));
  };
  const auto present = static_cast<std::time_t>(now);
  tm date{};
  ::localtime_r(&present, &date);
  date.tm_sec = static_cast<int>(*second);
  date.tm_min = pair(1);
  date.tm_hour = pair(2);
  if (given >= 3) date.tm_mday = pair(3);
  if (given >= 4) date.tm_mon = pair(4) - 1;
  if (given >= 5) date.tm_year = pair(5) + (given == 6 ? pair(6) * 100 - 1900 : 100);
  if (date.tm_sec > 59 || date.tm_min > 59 || date.tm_hour > 23 || date.tm_mon < 0 || date.tm_mon > 11) return refusal;
  if (given == 2 && time_of(date) < now) {
    ++date.tm_mday;
    date.tm_isdst = -1;
    return std::mktime(&date);
  }
  // Some months lack the day.
  for (int tries = 0; given == 3 && tries < 2 && time_of(date) < now; ++tries) ++date.tm_mon;
  if (given == 4 && time_of(date) < now) ++date.tm_year;
  if (const auto time = time_of(date)) return *time;
  return refusal;
}

Result<std::set<std::int64_t>> parse_indices(std::string_view text) {
  const Diagnostic refusal = is_not(text, "a list of an array's indices", "write it as 1-100, or 1,5,20-30");
  std::set<std::int64_t> indices;
  std::size_t named = 0;
  for (const std::string& piece : split(text, ",")) {
    const std::string_view range = std::string_view(piece).substr(0, piece.find(':'));
    const auto step = range.size() == piece.size() ? 1 : parse_count(piece.substr(range.size() + 1));
    const auto first = parse_count(range.substr(0, range.find('-')));
    const auto last = parse_count(range.substr(range.find('-') + 1));
    if (!first || !last || *last < *first || step.value_or(0) == 0) return refusal;
    named += static_cast<std::size_t>((*last - *first) / *step + 1);
    if (named > kMaxArrayJobs) {
      return Diagnostic{fmt::format("an array may have at most {} jobs", kMaxArrayJobs), "submit it in parts"};
    }
    for (std::int64_t index = *first; index <= *last; index += *step) indices.insert(indices.end(), index);
  }
  if (indices.empty()) return refusal;
  return indices;
}

Result<std::vector<std::string>> split_quoted(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  bool between = true;
  char quote = 0;
  for (const char c : text) {
    if (quote == 0 && separators.find(c) != std::string::npos) {
      between = true;
      continue;
    }
    if (std::exchange(between, false)) pieces.emplace_back();
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      pieces.back() += c;
    }
  }
  if (quote != 0) return Diagnostic{fmt::format("a {} is not closed in {}", quote, printable(text)), "close it"};
  return pieces;
}

}  // namespace gleaner::tools::torque
