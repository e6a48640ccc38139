// tools/reservation_terms.h: a reservation, as an administrator writes and reads it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tools/columns.h"
#include "tools/tool.h"
#include "wire/reservations.pb.h"

namespace gleaner::tools {

inline constexpr std::int64_t kUsualNoticeSeconds = 3600;

// As in "mon,wed 9-12", "Mon-Fri 22:00-6:00" or "sat,sun".
Result<pb::Reservation::Weekly> parse_weekly(std::string_view text);
std::string weekly_text(const pb::Reservation::Weekly& weekly);

// From the options of `gleaner reserve add`. The negotiator checks that it makes sense.
Result<pb::Reservation> reservation_from(const std::string& name, const Arguments& arguments, UnixTime now);

void show_reservations(const pb::Reservations& listed, const Writer& writer);

}  // namespace gleaner::tools
