#include "job/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.h"
#include "job/attributes.h"

namespace gleaner::job {
namespace {

// The values that one cron field allows.
struct Field {
  std::uint64_t bits = 0;
  bool restricted = false;

  bool allows(int value) const { return (bits >> value & 1U) != 0; }
};

// "*", "5", "1-5", or any of them with "/step".
bool add_range(std::string_view text, int least, int most, Field& field) {
  const std::size_t slash = text.find('/');
  const std::string_view range = trim(text.substr(0, slash));
  const std::size_t dash = range.find('-');
  const std::int64_t step = slash == std::string::npos ? 1 : parse_int(trim(text.substr(slash + 1))).value_or(0);
  std::int64_t first = least;
  std::int64_t last = most;
  if (range != "*") first = parse_int(trim(range.substr(0, dash))).value_or(-1);
  if (dash != std::string::npos) last = parse_int(trim(range.substr(dash + 1))).value_or(-1);
  if (range != "*" && dash == std::string::npos && slash == std::string::npos) last = first;
  if (step < 1 || step > 64 || first < least || last > most || first > last) return false;
  for (std::int64_t value = first; value <= last; value += step) field.bits |= std::uint64_t{1} << value;
  return true;
}

Result<Field> read_field(const classad::ClassAd& job, const classad::Name& name, int least, int most) {
  const classad::Value value = job.evaluate(name);
  const std::string text = value.is_undefined() ? "*" : value.as_string().value_or(to_string(value));
  Field field{.restricted = trim(text) != "*"};
  const std::vector<std::string> ranges = split(text, ",");
  const auto add = [&](const std::string& range) { return add_range(range, least, most, field); };
  if (!ranges.empty() && std::all_of(ranges.begin(), ranges.end(), add)) return field;
  return Diagnostic{fmt::format("\"{}\" is not a valid {}", text, name.text()),
                    fmt::format("use numbers from {} to {}, in forms such as 2, 1-5, 1,3 or */2", least, most)};
}

}  // namespace

bool is_cron_job(const classad::ClassAd& job) {
  const std::array names{&attr::kCronMinute, &attr::kCronHour, &attr::kCronDayOfMonth, &attr::kCronMonth,
                         &attr::kCronDayOfWeek};
  return std::any_of(names.begin(), names.end(), [&](const auto* name) { return !job.evaluate(*name).is_undefined(); });
}

Result<UnixTime> next_cron_time(const classad::ClassAd& job, UnixTime after) {
  TRY_ASSIGN(const Field minutes, read_field(job, attr::kCronMinute, 0, 59));
  TRY_ASSIGN(const Field hours, read_field(job, attr::kCronHour, 0, 23));
  TRY_ASSIGN(const Field dates, read_field(job, attr::kCronDayOfMonth, 1, 31));
  TRY_ASSIGN(const Field months, read_field(job, attr::kCronMonth, 1, 12));
  TRY_ASSIGN(const Field weekdays, read_field(job, attr::kCronDayOfWeek, 0, 7));

  constexpr UnixTime kLongestGap = UnixTime{9} * 366 * 86400;  // 29 February can be eight years away.
  for (std::time_t when = after / 60 * 60 + 60; when < after + kLongestGap;) {
    std::tm at{};
    ::localtime_r(&when, &at);
    const bool date = dates.allows(at.tm_mday);
    const bool weekday = weekdays.allows(at.tm_wday) || (at.tm_wday == 0 && weekdays.allows(7));
    // As in crontab: when both are given, either will do.
    const bool day = dates.restricted && weekdays.restricted ? date || weekday : date && weekday;
    const bool hour = day && months.allows(at.tm_mon + 1) && hours.allows(at.tm_hour);
    if (hour && minutes.allows(at.tm_min)) return UnixTime{when};
    when += hour ? 60 : 60 * (60 - at.tm_min);
  }
  return Diagnostic{"the cron schedule names a date that never comes", "check the day of the month against the month"};
}

std::optional<std::int64_t> next_request_memory(const classad::ClassAd& job) {
  const std::int64_t present = job.get_int(attr::kRequestMemory).value_or(0);
  const auto steps = job.evaluate(attr::kRetryRequestMemory).as_list();
  if (!steps) return std::nullopt;
  for (const classad::Value& step : *steps) {
    if (step.as_int().value_or(0) > present) return step.as_int();
  }
  return std::nullopt;
}

}  // namespace gleaner::job
