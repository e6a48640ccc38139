#include "negotiator/calendar.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/amounts.h"
#include "base/text.h"

namespace gleaner::negotiator {
namespace {

constexpr UnixTime kSecondsInDay = 86'400;
constexpr UnixTime kLastReservable = UnixTime{1} << 36;  // In the fifth millennium.
constexpr std::size_t kLongestReservedName = 255;
constexpr std::uint32_t kEveryDay = 0x7f;

// `day` is a date at noon, as if in UTC. A time that the clocks pass twice is the first; one that they skip is taken
// as standard time. mktime() left to choose would go by what it was last asked.
UnixTime on_the_wall(std::time_t day, std::uint32_t minute) {
  const std::time_t plain = day - kSecondsInDay / 2 + std::time_t{minute} * 60;
  std::optional<UnixTime> found;
  UnixTime standard = 0;
  for (const int daylight : {0, 1}) {
    std::tm at{};
    ::gmtime_r(&plain, &at);
    at.tm_isdst = daylight;
    const UnixTime when = std::mktime(&at);
    if (daylight == 0) standard = when;
    if (when + at.tm_gmtoff == plain) found = std::min(when, found.value_or(when));
  }
  return found.value_or(standard);
}

bool is_reservable_name(const std::string& name) {
  return !name.empty() && name.size() <= kLongestReservedName && printable(name) == name &&
         name.find_first_of(" ,") == std::string::npos;
}

Status check_reservation(const pb::Reservation& wanted) {
  if (wanted.users_size() + wanted.groups_size() + wanted.machines_size() > kMaxNamesInReservation) {
    return Diagnostic{fmt::format("a reservation may name {} users, groups and machines", kMaxNamesInReservation),
                      "make several"};
  }
  std::vector<std::string> names{wanted.name()};
  for (const auto* list : {&wanted.users(), &wanted.groups(), &wanted.machines()}) {
    names.insert(names.end(), list->begin(), list->end());
  }
  if (const auto bad = std::ranges::find_if_not(names, is_reservable_name); bad != names.end()) {
    return Diagnostic{fmt::format("\"{}\" can't be a name", printable(bad->substr(0, kLongestReservedName))),
                      fmt::format("use 1 to {} characters, with no space or comma", kLongestReservedName)};
  }
  if (wanted.users().empty() && wanted.groups().empty()) {
    return Diagnostic{"the reservation is for nobody", "give --users or --groups"};
  }
  if (wanted.machines().empty() && wanted.cores() == 0) {
    return Diagnostic{"the reservation sets nothing aside", "give --machines or --cores"};
  }
  const pb::Reservation::Weekly& weekly = wanted.weekly();
  const bool bad_week = wanted.has_weekly() && (weekly.days() == 0 || weekly.days() > kEveryDay ||
                                                std::max(weekly.from(), weekly.to()) > kMinutesInDay);
  const auto [least, most] = std::minmax({wanted.cores(), wanted.from(), wanted.until(), wanted.notice()});
  if (bad_week || least < 0 || most > kLastReservable) {
    return Diagnostic{"a time or number in the reservation is out of range", "see `gleaner reserve --help`"};
  }
  return {};
}

// Weekly ones repeat, so the first weeks that both are in force tell.
bool ever_coincide(const pb::Reservation& one, const pb::Reservation& other, UnixTime now) {
  const UnixTime first = std::max({now, one.from(), other.from()});
  for (UnixTime at = first; at < first + 15 * kSecondsInDay;) {
    const std::optional<Period> ours = period_of(one, at);
    const std::optional<Period> theirs = period_of(other, at);
    if (!ours || !theirs) return false;
    at = std::min(ours->end, theirs->end);
    if (std::max(ours->start, theirs->start) < at) return true;
  }
  return false;
}

}  // namespace

std::optional<Period> period_of(const pb::Reservation& reservation, UnixTime now) {
  const Period term{reservation.from(), reservation.until() == 0 ? kNoEnd : reservation.until()};
  const UnixTime earliest = std::max(now, term.start);
  if (earliest >= term.end) return std::nullopt;
  if (!reservation.has_weekly()) return term;

  const pb::Reservation::Weekly& weekly = reservation.weekly();
  const std::time_t noon = earliest / kSecondsInDay * kSecondsInDay + kSecondsInDay / 2;
  // The local date may differ from UTC's, and one week's turn may fall in the hour that the clocks skip.
  for (std::time_t day = noon - 2 * kSecondsInDay; day <= noon + 15 * kSecondsInDay; day += kSecondsInDay) {
    std::tm date{};
    ::gmtime_r(&day, &date);
    if ((weekly.days() >> date.tm_wday & 1) == 0) continue;
    const std::time_t last_day = weekly.to() > weekly.from() ? day : day + kSecondsInDay;
    const Period turn{std::max(on_the_wall(day, weekly.from()), term.start),
                      std::min(on_the_wall(last_day, weekly.to()), term.end)};
    if (turn.end > std::max(now, turn.start)) return turn;
  }
  return std::nullopt;
}

Calendar::Calendar(const pb::StoredReservations& stored) {
  for (const pb::Reservation& each : stored.reservations()) by_name_.emplace(each.name(), each);
}

pb::StoredReservations Calendar::stored() const {
  pb::StoredReservations stored;
  for (const auto& [name, reservation] : by_name_) *stored.add_reservations() = reservation;
  return stored;
}

Status Calendar::add(pb::Reservation reservation, UnixTime now) {
  TRY(check_reservation(reservation));
  forget_past(now);
  if (by_name_.contains(reservation.name())) {
    return Diagnostic{fmt::format("there is already a reservation {}", reservation.name()),
                      "cancel it first, or choose another name"};
  }
  if (by_name_.size() >= kMaxReservations) {
    return Diagnostic{fmt::format("a pool may have {} reservations", kMaxReservations), "cancel some"};
  }
  if (!period_of(reservation, now)) {
    return Diagnostic{"the reservation would never be in force", "give an end that is after its start, and to come"};
  }
  for (std::string& machine : *reservation.mutable_machines()) machine = lower(machine);
  for (const auto& [name, other] : by_name_) {
    if (reservation.cores() != 0 || other.cores() != 0 || !ever_coincide(reservation, other, now)) continue;
    const auto both = std::ranges::find_first_of(other.machines(), reservation.machines());
    if (both == other.machines().end()) continue;
    return Diagnostic{fmt::format("the reservation {} has {} for some of that time", name, *both),
                      "choose other machines or times, or cancel that one"};
  }
  const std::string name = reservation.name();
  by_name_.emplace(name, std::move(reservation));
  return {};
}

Status Calendar::cancel(const std::string& name, UnixTime now) {
  forget_past(now);
  if (by_name_.erase(name) != 0) return {};
  return Diagnostic{fmt::format("there is no reservation \"{}\"", printable(name)), "`gleaner reserve` lists them"};
}

void Calendar::forget_past(UnixTime now) {
  std::erase_if(by_name_, [now](const auto& entry) { return !period_of(entry.second, now); });
}

}  // namespace gleaner::negotiator
