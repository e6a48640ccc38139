// negotiator/calendar.h: the reservations that administrators have made, and when each is in force.
// Weekly ones keep to the local wall clock across changes of daylight saving. No I/O or clock here.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/result.h"
#include "wire/reservations.pb.h"

namespace gleaner::negotiator {

inline constexpr int kReservationsFormat = 1;
inline constexpr std::size_t kMaxReservations = 256;
inline constexpr int kMaxNamesInReservation = 4096;  // Of users, groups and machines together.
inline constexpr UnixTime kNoEnd = std::numeric_limits<UnixTime>::max();

struct Period {
  UnixTime start = 0, end = 0;  // The end is not in it.

  bool operator==(const Period&) const = default;
};

// The one that holds `now`, or else the next. Nothing once the reservation is over.
std::optional<Period> period_of(const pb::Reservation& reservation, UnixTime now);

class Calendar {
 public:
  Calendar() = default;
  explicit Calendar(const pb::StoredReservations& stored);
  pb::StoredReservations stored() const;

  // Refuses one that is malformed, that would never begin, or that wants a whole machine when another does.
  Status add(pb::Reservation reservation, UnixTime now);
  Status cancel(const std::string& name, UnixTime now);

  const std::map<std::string, pb::Reservation>& all() const { return by_name_; }

 private:
  void forget_past(UnixTime now);

  std::map<std::string, pb::Reservation> by_name_;
};

}  // namespace gleaner::negotiator
