#include "tools/periods.h"

#include <fmt/core.h>

#include <ctime>
#include <optional>

#include "base/amounts.h"
#include "base/text.h"
#include "wire/use.h"

namespace gleaner::tools {
namespace {

std::optional<UnixTime> next_period_start(UnixTime after, std::string_view unit) {
  const auto seconds = static_cast<std::time_t>(after);
  tm date{};
  ::localtime_r(&seconds, &date);
  if (unit == "hour") return after + 3600 - std::int64_t{date.tm_min} * 60 - date.tm_sec;
  if (unit == "day") {
    ++date.tm_mday;
  } else if (unit == "week") {
    date.tm_mday += 7 - (date.tm_wday + 6) % 7;
  } else if (unit == "month" || unit == "year") {
    date.tm_mday = 1;
    date.tm_mon = unit == "year" ? 12 : date.tm_mon + 1;
  } else {
    return std::nullopt;
  }
  date.tm_hour = date.tm_min = date.tm_sec = 0;
  date.tm_isdst = -1;
  return std::max<UnixTime>(std::mktime(&date), after + 1);
}

}  // namespace

std::optional<UnixTime> parse_local_date(std::string_view given) {
  const std::string text = upper(trim(given));
  for (const char* form :
       {"%Y-%m", "%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d %T"}) {
    tm date{};
    date.tm_mday = 1;
    const char* rest = ::strptime(text.c_str(), form, &date);
    if (rest == nullptr || *rest != '\0' || date.tm_year < 70) continue;
    date.tm_isdst = -1;
    const int day = date.tm_mday;
    const UnixTime time = std::mktime(&date);
    if (date.tm_mday == day) return std::max<UnixTime>(time, 0);  // Or it was February 30.
  }
  return std::nullopt;
}

Result<UnixTime> parse_report_time(std::string_view text, UnixTime now) {
  if (iequals(text, "now")) return now;
  if (const auto date = parse_local_date(text)) return *date;
  if (const auto ago = parse_seconds(text)) return std::max<UnixTime>(now - *ago, 0);
  const auto seconds = text.starts_with('@') ? parse_int(text.substr(1)) : std::nullopt;
  if (seconds && *seconds >= 0 && *seconds <= wire::kLatestUseEdge) return *seconds;
  return Diagnostic{fmt::format("\"{}\" is not a time", printable(text)),
                    "write 2026-03, 2026-03-01, 2026-03-01T08:30, or 7d for so long ago"};
}

Result<std::vector<UnixTime>> period_edges(UnixTime since, UnixTime until, std::string_view unit) {
  std::vector<UnixTime> edges{since};
  while (edges.back() < until) {
    const auto next = next_period_start(edges.back(), lower(unit));
    if (!next) {
      return Diagnostic{fmt::format("\"{}\" is not a kind of period", printable(unit)),
                        "use hour, day, week, month or year"};
    }
    if (std::ssize(edges) > wire::kMostUsePeriods) {
      return Diagnostic{fmt::format("that makes more than {} periods", wire::kMostUsePeriods),
                        "use a longer kind of period, or a later -since"};
    }
    edges.push_back(std::min(*next, until));
  }
  return edges;
}

}  // namespace gleaner::tools
