// The functions on times.
#include <cmath>
#include <ctime>

#include "classad/functions.h"
#include "classad/times.h"

namespace gleaner::classad {
namespace {

using Type = Value::Type;

constexpr std::size_t kCalendarSteps = 64;  // The C library may read the time zone's file.

// Of a number or a time.
std::optional<double> seconds_in(const Value& value) {
  return value.type() == Type::string || value.type() == Type::boolean ? std::nullopt : to_real(value);
}

Value local_time(double seconds) {
  const auto whole = Value::of(seconds).as_int();
  return whole ? absolute_time(seconds, local_offset(*whole)) : Value::error();
}

// A number is a Unix time, in this time zone.
Value as_time(const Value& value) { return value.is_number() ? local_time(*value.as_real()) : value; }

Value now() { return local_time(static_cast<double>(current_time())); }

std::tm calendar(AbsoluteTime time) {
  const std::time_t moment = time.seconds;
  std::tm fields{};
  if (localtime_r(&moment, &fields) != nullptr && fields.tm_gmtoff == time.offset) return fields;
  const std::time_t shifted = moment + time.offset;
  gmtime_r(&shifted, &fields);
  fields.tm_gmtoff = time.offset;
  return fields;
}

Value abs_time(const Call& call) {
  if (!call.evaluator.spend(kCalendarSteps)) return Value::error();
  if (call.size() == 0) return now();
  const Value value = call[0];
  Value moment = value;
  if (const auto text = value.as_string_view()) {
    const auto parsed = parse_absolute_time(*text);
    moment = parsed ? Value::of(*parsed) : Value::error();
  } else if (const auto seconds = seconds_in(value); seconds && value.type() != Type::absolute_time) {
    moment = local_time(*seconds);
  }
  if (call.size() == 1) return moment.type() == Type::absolute_time ? moment : wrong(moment);
  const auto offset = seconds_in(call[1]);
  if (!offset) return Value::error();
  return moment.type() == Type::absolute_time ? absolute_time(*to_real(moment), *offset) : wrong(moment);
}

Value rel_time(const Call& call) {
  const Value value = call[0];
  if (const auto text = value.as_string_view()) {
    const auto parsed = parse_relative_time(*text);
    return parsed ? Value::of(*parsed) : Value::error();
  }
  const auto seconds = seconds_in(value);
  return seconds ? relative_time(*seconds) : wrong(value);
}

ClassAd fields_of(AbsoluteTime time) {
  const std::tm at = calendar(time);
  return ClassAd({{"Type", Expr::of("AbsoluteTime")},
                  {"Year", Expr::of(at.tm_year + 1900)},
                  {"Month", Expr::of(at.tm_mon + 1)},
                  {"Day", Expr::of(at.tm_mday)},
                  {"Hours", Expr::of(at.tm_hour)},
                  {"Minutes", Expr::of(at.tm_min)},
                  {"Seconds", Expr::of(at.tm_sec)},
                  {"Offset", Expr::of(time.offset)}});
}

// Of a negative duration, only the first field that is not zero has the sign.
ClassAd fields_of(RelativeTime time) {
  int sign = time.seconds < 0 ? -1 : 1;
  const auto field = [&sign](auto amount) { return Expr::of(amount == 0 ? amount : amount * std::exchange(sign, 1)); };
  const double seconds = std::fabs(time.seconds);
  const auto whole = static_cast<std::int64_t>(seconds);
  return ClassAd({{"Type", Expr::of("RelativeTime")},
                  {"Days", field(whole / kDay)},
                  {"Hours", field(whole % kDay / 3600)},
                  {"Minutes", field(whole % 3600 / 60)},
                  {"Seconds", field(std::fmod(seconds, 60))}});
}

Value split_time(const Call& call) {
  if (!call.evaluator.spend(kCalendarSteps)) return Value::error();
  const Value time = as_time(call[0]);
  if (const auto moment = time.as_absolute_time()) return call.evaluator.make_ad(fields_of(*moment), call.scope);
  if (const auto span = time.as_relative_time()) return call.evaluator.make_ad(fields_of(*span), call.scope);
  return wrong(time);
}

// The moment that an ad like splitTime()'s describes.
Value join_time(const Call& call, const Value& ad) {
  const Scope scope = Evaluator::scope_of(ad);
  bool complete = true;
  const auto field = [&](const Name& name) {
    const auto number = call.evaluator.evaluate(Expr::attribute(name), scope).as_int();
    complete = complete && number && *number >= -kDay && *number <= kDay;
    return complete ? static_cast<int>(*number) : 0;
  };
  std::tm at{.tm_sec = field("Seconds"),
             .tm_min = field("Minutes"),
             .tm_hour = field("Hours"),
             .tm_mday = field("Day"),
             .tm_mon = field("Month") - 1,
             .tm_year = field("Year") - 1900};
  const int offset = field("Offset");
  return complete ? absolute_time(static_cast<double>(timegm(&at) - offset), offset) : Value::error();
}

Value format(const Call& call) {
  const Value given = call.size() > 0 ? call[0] : now();
  const auto moment = (given.type() == Type::ad ? join_time(call, given) : as_time(given)).as_absolute_time();
  const auto layout = call.size() > 1 ? call[1].as_string() : "%c";
  if (!moment || !layout || !call.evaluator.spend(kCalendarSteps + layout->size())) return Value::error();
  const std::tm at = calendar(*moment);
  std::string out(256 + 16 * layout->size(), '\0');
  out.resize(std::strftime(out.data(), out.size(), layout->c_str(), &at));
  return call.string(out);
}

Value interval(const Call& call) {
  const auto seconds = to_real(call[0]);
  const auto span = seconds ? relative_time(std::trunc(*seconds)).as_relative_time() : std::nullopt;
  if (!span) return Value::error();
  std::string text = format_time(*span);
  if (const std::size_t first = span->seconds < 0 ? 1 : 0; text[first] == '0') text.erase(first, 1);
  return call.string(text);
}

template <int std::tm::* kField, int kOrigin = 0>
Value calendar_field(const Call& call) {
  const auto moment = call[0].as_absolute_time();
  return moment ? Value::of(calendar(*moment).*kField + kOrigin) : Value::error();
}

// Those of a time of day are a duration's too.
template <int std::tm::* kField, int kUnit, int kPerNextUnit>
Value clock_field(const Call& call) {
  const Value time = call[0];
  if (const auto moment = time.as_absolute_time()) return Value::of(calendar(*moment).*kField);
  const auto span = time.as_relative_time();
  return span ? Value::of(static_cast<std::int64_t>(span->seconds) / kUnit % kPerNextUnit) : Value::error();
}

Value days(const Call& call) {
  const auto span = call[0].as_relative_time();
  return span ? Value::of(static_cast<std::int64_t>(span->seconds) / kDay) : Value::error();
}

Value day_time(const Call&) {
  const std::int64_t seconds = current_time();
  return relative_time(static_cast<double>((seconds + local_offset(seconds)) % kDay));
}

constexpr Function kTimeFunctions[] = {
    {"time", 0, 0, [](const Call&) { return Value::of(current_time()); }, Reads::clock},
    {"currentTime", 0, 0, [](const Call&) { return now(); }, Reads::clock},
    {"timeZoneOffset", 0, 0, [](const Call&) { return relative_time(local_offset(current_time())); }, Reads::clock},
    {"dayTime", 0, 0, day_time, Reads::clock},
    {"absTime", 0, 2, abs_time, Reads::clock_if_no_arguments},
    {"relTime", 1, 1, rel_time},
    {"splitTime", 1, 1, split_time},
    {"formatTime", 0, 2, format, Reads::clock_if_no_arguments},
    {"interval", 1, 1, interval},
    {"getYear", 1, 1, calendar_field<&std::tm::tm_year, 1900>},
    {"getMonth", 1, 1, calendar_field<&std::tm::tm_mon, 1>},
    {"getDayOfYear", 1, 1, calendar_field<&std::tm::tm_yday>},
    {"getDayOfMonth", 1, 1, calendar_field<&std::tm::tm_mday>},
    {"getDayOfWeek", 1, 1, calendar_field<&std::tm::tm_wday>},
    {"getDays", 1, 1, days},
    {"getHours", 1, 1, clock_field<&std::tm::tm_hour, 3600, 24>},
    {"getMinutes", 1, 1, clock_field<&std::tm::tm_min, 60, 60>},
    {"getSeconds", 1, 1, clock_field<&std::tm::tm_sec, 1, 60>},
};

}  // namespace

std::span<const Function> time_functions() { return kTimeFunctions; }

}  // namespace gleaner::classad
