// base/amounts.h: times and sizes, as people write and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gleaner {

// "90s", "10m", "1.5h", "1h30m" or "2 days", in seconds, up to ten years.
Result<std::int64_t> parse_seconds(std::string_view text);
// "512M" or "4 GB", in MiB.
Result<std::int64_t> parse_mebibytes(std::string_view text);

inline constexpr int kMinutesInDay = 24 * 60;
// "7", "07:00" or "24:00", in minutes after midnight.
std::optional<int> parse_time_of_day(std::string_view text);
std::string time_of_day(int minute);

// These two are exact, and parse back.
std::string short_time(std::int64_t seconds);
std::string short_size(std::int64_t mebibytes);

std::string counted(std::int64_t count, std::string_view noun);  // "1 core", "2 cores"
std::string time_in_words(std::int64_t seconds);                 // "2 hours 5 minutes"
std::string size_in_words(std::int64_t mebibytes);               // "1.5 GB"

}  // namespace gleaner
