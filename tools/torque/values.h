// tools/torque/values.h: how Torque writes times, sizes, ranges and lists.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace gleaner::tools::torque {

inline constexpr std::size_t kMaxArrayJobs = 1'000'000;

// Digits alone, up to INT32_MAX.
std::optional<std::int64_t> parse_count(std::string_view text);
// "[[[DD:]HH:]MM:]SS[.FRACTION]", in seconds.
Result<std::int64_t> parse_span(std::string_view text);
std::string span_text(std::int64_t seconds);  // "100:00:00"
// "512mb", or with no unit bytes, in KiB.
Result<std::int64_t> parse_size(std::string_view text);
std::string size_text(std::int64_t kib);  // In the largest unit that is exact.
// "[[[[CC]YY]MM]DD]hhmm[.SS]". Without its year, it is the next such time after `now`.
Result<UnixTime> parse_start_time(std::string_view text, UnixTime now);
// "1-10,15", or with a step "0-100:10".
Result<std::set<std::int64_t>> parse_indices(std::string_view text);

// The pieces between separators, less their quotes. Quotes keep a separator in a piece.
Result<std::vector<std::string>> split_quoted(std::string_view text, std::string_view separators);

}  // namespace gleaner::tools::torque
