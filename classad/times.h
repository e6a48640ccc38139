// classad/times.h (internal): moments and durations, to and from text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "classad/value.h"

namespace gleaner::classad {

inline constexpr int kDay = 86400;

// `error` outside the years 0 to 9999, or for an offset of more than a day.
Value absolute_time(double seconds, double offset);
// `error` past thirty million years, where seconds are no longer exact.
Value relative_time(double seconds);

// Seconds east of UTC in this process's time zone, at that moment.
std::int32_t local_offset(std::int64_t seconds);

// ISO 8601, with any separators or none. The time of day and the zone are optional.
std::optional<AbsoluteTime> parse_absolute_time(std::string_view text);
// [-][DAYS+][[HOURS:]MINUTES:]SECONDS, or 1d2h3m4s with any of the parts.
std::optional<RelativeTime> parse_relative_time(std::string_view text);

std::string format_time(AbsoluteTime time);  // 2023-11-14T23:13:20+01:00
std::string format_time(RelativeTime time);  // 1+02:03:04, in whole seconds

}  // namespace gleaner::classad
