#include "startd/preferences.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/amounts.h"
#include "base/text.h"
#include "config/overlay.h"
#include "startd/policy.h"
#include "startd/stored_text.h"

namespace gleaner::startd {
namespace {

constexpr StoredText kPreferencesFormat{"gleaner owner's settings", 1};

// For a policy that has no notion of the owner's being away.
constexpr std::string_view kYieldToKeyboard = R"(START = KeyboardIdle >= $(StartIdleTime) && ($(START))
SUSPEND = KeyboardIdle < $(ContinueIdleTime) || ($(SUSPEND))
WANT_SUSPEND = KeyboardIdle < $(ContinueIdleTime) || ($(WANT_SUSPEND))
CONTINUE = KeyboardIdle >= $(ContinueIdleTime) && ($(CONTINUE))
PREEMPT = (Activity == "Suspended" && $(ActivityTimer) >= $(MaxSuspendTime)) || ($(PREEMPT))
)";

std::string no_jobs_while(const classad::Name& name, std::string_view condition) {
  return fmt::format(R"({0} = {1}
STARTD_ATTRS = $(STARTD_ATTRS) {0}
START = !{0} && ($(START))
IS_OWNER = {0} || ($(IS_OWNER))
use POLICY : Preempt_If({0})
)",
                     name.text(), condition);
}

bool start_reads_idle_time(const config::Config& base) {
  const auto changed = config::overlaid(base, "StartIdleTime = $(StartIdleTime) + 1", "a trial");
  return changed && changed->text("START") != base.text("START");
}

Result<std::vector<std::string>> parse_logins(std::string_view text) {
  std::vector<std::string> names = split(text);
  const auto is_login = [](const std::string& name) {
    return lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == std::string::npos;
  };
  if (!names.empty() && std::ranges::all_of(names, is_login)) return names;
  return Diagnostic{fmt::format("\"{}\" is not a list of users", printable(text)),
                    "write login names, as in alice,bob"};
}

Diagnostic no_such_setting(std::string_view name) {
  return {fmt::format("there is no setting \"{}\"", printable(name)),
          "name idle, hours, weekends, keep-cpus, keep-memory or prefer"};
}

}  // namespace

Result<std::vector<Preferences::Span>> Preferences::parse_hours(std::string_view text) {
  const Diagnostic wrong{fmt::format("\"{}\" is not a span of hours", printable(text)),
                         "use the 24-hour clock, as in 19:00-07:00 or 12:00-13:00,18:30-08:00"};
  std::vector<Span> spans;
  for (const std::string& each : split(text, ",")) {
    const std::size_t dash = each.find('-');
    if (dash == std::string::npos) return wrong;
    const auto from = parse_time_of_day(trim(each.substr(0, dash)));
    const auto to = parse_time_of_day(trim(each.substr(dash + 1)));
    if (!from || !to) return wrong;
    if (*from == *to || *from == *to + kMinutesInDay) {
      return Diagnostic{fmt::format("{} ends when it begins", each),
                        "to allow any hour, run `gleaner owner unset hours`"};
    }
    spans.push_back({*from, *to});
  }
  if (spans.empty()) return wrong;
  return spans;
}

Status Preferences::set(std::string_view name, std::string_view value) {
  if (value.size() > kMaxPreferenceBytes) {
    return Diagnostic{fmt::format("a setting may have {} characters at most", kMaxPreferenceBytes)};
  }
  if (name == "idle") {
    TRY_ASSIGN(idle_seconds_, parse_seconds(value));
  } else if (name == "hours") {
    TRY_ASSIGN(hours_, parse_hours(value));
  } else if (name == "weekends") {
    weekends_ = true;
  } else if (name == "keep-cpus") {
    const auto count = parse_int(value);
    if (!(count >= 0)) {
      return Diagnostic{fmt::format("\"{}\" is not a number of cores", printable(value)), "write a whole number"};
    }
    kept_cpus_ = count;
  } else if (name == "keep-memory") {
    TRY_ASSIGN(kept_memory_, parse_mebibytes(value));
  } else if (name == "prefer") {
    TRY_ASSIGN(preferred_, parse_logins(value));
  } else {
    return no_such_setting(name);
  }
  return {};
}

Status Preferences::unset(std::string_view name) {
  if (name == "idle") {
    idle_seconds_.reset();
  } else if (name == "hours") {
    hours_.clear();
  } else if (name == "weekends") {
    weekends_ = false;
  } else if (name == "keep-cpus") {
    kept_cpus_.reset();
  } else if (name == "keep-memory") {
    kept_memory_.reset();
  } else if (name == "prefer") {
    preferred_.clear();
  } else {
    return no_such_setting(name);
  }
  return {};
}

std::vector<Preferences::Shown> Preferences::listed() const {
  std::vector<Shown> all;
  if (idle_seconds_) {
    all.push_back({"idle", short_time(*idle_seconds_),
                   fmt::format("Jobs start when nobody has touched it for {}", time_in_words(*idle_seconds_))});
  }
  if (!hours_.empty()) {
    std::vector<std::string> spans, words;
    for (const Span& span : hours_) {
      spans.push_back(time_of_day(span.from) + "-" + time_of_day(span.to));
      words.push_back(time_of_day(span.from) + " to " + time_of_day(span.to));
    }
    all.push_back({"hours", join(spans, ","), "Jobs run only from " + join(words, " and from ")});
  }
  if (weekends_) {
    all.push_back({"weekends", "",
                   hours_.empty() ? "Jobs run only on Saturday and Sunday" : "They also run all Saturday and Sunday"});
  }
  if (kept_cpus_) {
    all.push_back({"keep-cpus", std::to_string(*kept_cpus_), "Jobs leave you " + counted(*kept_cpus_, "core")});
  }
  if (kept_memory_) {
    all.push_back({"keep-memory", short_size(*kept_memory_),
                   fmt::format("Jobs leave you {} of memory", size_in_words(*kept_memory_))});
  }
  if (!preferred_.empty()) {
    all.push_back({"prefer", join(preferred_, ","), fmt::format("Jobs of {} go first", join(preferred_, ", "))});
  }
  return all;
}

std::string Preferences::allowed_times() const {
  std::vector<std::string> times;
  for (const Span& span : hours_) {
    times.push_back(
        fmt::format("(ClockMin >= {} {} ClockMin < {})", span.from, span.from < span.to ? "&&" : "||", span.to));
  }
  if (weekends_) times.emplace_back("ClockDay == 6 || ClockDay == 0");
  return join(times, " || ");
}

std::string Preferences::as_configuration(const config::Config& base) const {
  std::string text;
  if (idle_seconds_) {
    text += fmt::format("StartIdleTime = {}\n{}", *idle_seconds_, start_reads_idle_time(base) ? "" : kYieldToKeyboard);
  }
  if (!hours_.empty() || weekends_) text += no_jobs_while(kOutsideOwnersHours, "!(" + allowed_times() + ")");
  if (kept_cpus_) text += fmt::format("KEEP_CPUS = {}\n", *kept_cpus_);
  if (kept_memory_) text += fmt::format("KEEP_MEMORY = {}\n", *kept_memory_);
  if (!preferred_.empty()) {
    text +=
        fmt::format("RANK = ifThenElse(stringListMember(TARGET.Owner ?: \"\", \"{}\"), 1e9, 0) + (($(RANK:0)) ?: 0)\n",
                    join(preferred_, ","));
  }
  if (paused_until) {
    text += no_jobs_while(kPausedByOwner,
                          paused_until == kUntilResumed ? "True" : fmt::format("time() < {}", *paused_until));
  }
  return text;
}

std::string Preferences::stored() const {
  std::string text = kPreferencesFormat.heading();
  for (const Shown& each : listed()) text += fmt::format("{} {}\n", each.name, each.value);
  if (paused_until) text += fmt::format("paused-until {}\n", *paused_until);
  return text;
}

Result<Preferences> Preferences::from_stored(std::string_view text) {
  TRY_ASSIGN(const std::vector<StoredText::Line> lines, kPreferencesFormat.read(text));
  Preferences preferences;
  for (const auto& [key, value] : lines) {
    if (key == "paused-until") {
      preferences.paused_until = parse_int(value).value_or(kUntilResumed);
    } else {
      TRY(preferences.set(key, value));
    }
  }
  return preferences;
}

}  // namespace gleaner::startd
