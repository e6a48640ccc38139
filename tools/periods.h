// tools/periods.h: the periods that a report covers, in local time.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace gleaner::tools {

// "2026-03", "2026-03-01" or "2026-03-01T08:30[:15]".
std::optional<UnixTime> parse_local_date(std::string_view given);
// Such a date; "7d" for so long before now; "now"; or "@SECONDS" since 1970.
Result<UnixTime> parse_report_time(std::string_view text, UnixTime now);

// `since`, each start of an hour, day, week (on Monday), month or year after it, and `until`.
Result<std::vector<UnixTime>> period_edges(UnixTime since, UnixTime until, std::string_view unit);

}  // namespace gleaner::tools
