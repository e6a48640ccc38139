#include "tools/reservation_terms.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "base/amounts.h"
#include "base/text.h"
#include "tools/periods.h"

namespace gleaner::tools {
namespace {

constexpr std::array<std::string_view, 7> kWeekdays{"Sunday",   "Monday", "Tuesday", "Wednesday",
                                                    "Thursday", "Friday", "Saturday"};

std::optional<std::size_t> parse_weekday(std::string_view word) {
  for (std::size_t day = 0; day < kWeekdays.size(); ++day) {
    if (word.size() >= 3 && istarts_with(kWeekdays[day], word)) return day;
  }
  return std::nullopt;
}

// A day, or a run of them that may cross the week's end. 0 if it is neither.
std::uint32_t parse_weekdays(std::string_view word) {
  const std::size_t dash = word.find('-');
  const auto first = parse_weekday(word.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : parse_weekday(word.substr(dash + 1));
  if (!first || !last) return 0;
  std::uint32_t days = 1U << *last;
  for (std::size_t day = *first; day != *last; day = (day + 1) % kWeekdays.size()) days |= 1U << day;
  return days;
}

Result<UnixTime> parse_coming_time(std::string_view option, const std::string& text, UnixTime now) {
  if (iequals(text, "now")) return now;
  if (const auto date = parse_local_date(text)) return *date;
  // A bare number is more likely meant as an hour or a year than as seconds.
  if (const auto ahead = parse_seconds(text); ahead && !parse_real(text)) return now + *ahead;
  return Diagnostic{fmt::format("--{} can't be \"{}\"", option, printable(text)),
                    "write 2027-03-01, 2027-03-01T08:30, or 2h for so long from now"};
}

Result<std::int64_t> parse_span(std::string_view option, const std::string& text) {
  if (const auto seconds = parse_seconds(text)) return *seconds;
  return Diagnostic{fmt::format("--{} can't be \"{}\"", option, printable(text)), "write it as 90m, 12h or 7d"};
}

Status read_reserved_times(const Arguments& arguments, UnixTime now, pb::Reservation& reservation) {
  if (arguments.has("for") && (arguments.has("until") || arguments.has("weekly"))) {
    return Diagnostic{"--for goes with neither --until nor --weekly", "give the end with --until"};
  }
  TRY_ASSIGN(const UnixTime from, parse_coming_time("from", arguments.value("from").value_or("now"), now));
  reservation.set_from(from);
  if (const auto text = arguments.value("until")) {
    TRY_ASSIGN(const UnixTime until, parse_coming_time("until", *text, now));
    reservation.set_until(std::max<UnixTime>(until, 1));  // 0 would mean no end.
  }
  if (const auto text = arguments.value("for")) {
    TRY_ASSIGN(const std::int64_t seconds, parse_span("for", *text));
    reservation.set_until(std::max<UnixTime>(from + seconds, 1));
  }
  if (arguments.values("weekly").size() > 1) {
    return Diagnostic{"a reservation has the same hours on each of its days", "make one for each --weekly"};
  }
  if (const auto text = arguments.value("weekly")) {
    TRY_ASSIGN(*reservation.mutable_weekly(), parse_weekly(*text));
  }
  reservation.set_notice(kUsualNoticeSeconds);
  if (const auto text = arguments.value("notice")) {
    TRY_ASSIGN(const std::int64_t seconds, parse_span("notice", *text));
    reservation.set_notice(seconds);
  }
  return {};
}

std::string reserved_minute(UnixTime when) { return when == 0 ? "-" : local_time(when, "%Y-%m-%dT%H:%M"); }

template <class Names>
std::string with_commas(const Names& names) {
  return join({names.begin(), names.end()}, ",");
}

std::string holders_text(const pb::Reservation& reservation) {
  std::vector<std::string> holders(reservation.users().begin(), reservation.users().end());
  for (const std::string& group : reservation.groups()) holders.push_back("group:" + group);
  return with_commas(holders);
}

std::string set_aside_text(const pb::Reservation& reservation) {
  if (reservation.cores() == 0) return with_commas(reservation.machines());
  return counted(reservation.cores(), "core") +
         (reservation.machines().empty() ? "" : " of " + with_commas(reservation.machines()));
}

std::string repeats_text(const pb::Reservation& reservation) {
  if (!reservation.has_weekly()) return "-";
  return weekly_text(reservation.weekly()) +
         (reservation.until() == 0 ? "" : " until " + reserved_minute(reservation.until()));
}

}  // namespace

Result<pb::Reservation::Weekly> parse_weekly(std::string_view text) {
  const Diagnostic unreadable{fmt::format("--weekly can't be \"{}\"", printable(text)),
                              R"(give days and hours, as in "mon,wed 9-12" or "mon-fri 22:00-6:00")"};
  std::vector<std::string> words = split(text);
  pb::Reservation::Weekly weekly;
  weekly.set_to(kMinutesInDay);
  if (!words.empty() && parse_weekdays(words.back()) == 0) {
    const std::string_view hours = words.back();
    const std::size_t dash = hours.find('-');
    const auto from = parse_time_of_day(hours.substr(0, dash));
    const auto to = dash == std::string_view::npos ? std::nullopt : parse_time_of_day(hours.substr(dash + 1));
    if (!from || !to || *from == kMinutesInDay) return unreadable;
    weekly.set_from(static_cast<std::uint32_t>(*from));
    weekly.set_to(static_cast<std::uint32_t>(*to));
    words.pop_back();
  }
  for (const std::string& word : words) {
    if (parse_weekdays(word) == 0) return unreadable;
    weekly.set_days(weekly.days() | parse_weekdays(word));
  }
  if (weekly.days() == 0) return unreadable;
  return weekly;
}

std::string weekly_text(const pb::Reservation::Weekly& weekly) {
  std::vector<std::string> days;
  for (std::size_t place = 1; place <= kWeekdays.size(); ++place) {
    const std::size_t day = place % kWeekdays.size();
    if ((weekly.days() >> day & 1) != 0) days.emplace_back(kWeekdays[day].substr(0, 3));
  }
  return fmt::format("{} {}-{}", with_commas(days), time_of_day(static_cast<int>(weekly.from())),
                     time_of_day(static_cast<int>(weekly.to())));
}

Result<pb::Reservation> reservation_from(const std::string& name, const Arguments& arguments, UnixTime now) {
  pb::Reservation reservation;
  reservation.set_name(name);
  for (const auto& [option, list] : {std::pair{"users", reservation.mutable_users()},
                                     {"groups", reservation.mutable_groups()},
                                     {"machines", reservation.mutable_machines()}}) {
    const std::vector<std::string> names = split(join(arguments.values(option), ","));
    if (arguments.has(option) && names.empty()) return Diagnostic{fmt::format("--{} names none", option)};
    list->Assign(names.begin(), names.end());
  }
  TRY_ASSIGN(const std::optional<std::int64_t> cores, arguments.number("cores", 1));
  reservation.set_cores(cores.value_or(0));
  TRY(read_reserved_times(arguments, now, reservation));
  return reservation;
}

void show_reservations(const pb::Reservations& listed, const Writer& writer) {
  std::vector<Column> columns;
  for (const char* heading : {"NAME", "FOR", "WHAT", "STATE", "START", "END", "WEEKLY", "ROOM"}) {
    columns.push_back({heading, -1});
  }
  Table table(std::move(columns), writer, {.separator = "  "});
  for (const pb::Reservations::Entry& entry : listed.entries()) {
    const pb::Reservation& reservation = entry.reservation();
    const UnixTime ahead = entry.start() - listed.now();
    const bool has_room = ahead <= reservation.notice();
    const char* state = has_room ? "notice" : "waiting";
    const std::string room =
        entry.cores() == 0 ? "none" : counted(entry.cores(), "core") + " on " + with_commas(entry.machines());
    table.add({reservation.name(), holders_text(reservation), set_aside_text(reservation),
               ahead <= 0 ? "active" : state, reserved_minute(entry.start()), reserved_minute(entry.end()),
               repeats_text(reservation), has_room ? room : "-"});
  }
  table.finish();
}

}  // namespace gleaner::tools
