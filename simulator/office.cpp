#include "simulator/office.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gleaner::simulator {
namespace {

constexpr Duration kShortestSitting = 1min;

std::optional<std::size_t> day_named(std::string_view word) {
  constexpr std::array<std::string_view, 7> kNames = {"monday", "tuesday",  "wednesday", "thursday",
                                                      "friday", "saturday", "sunday"};
  const auto found = std::ranges::find_if(kNames, [&](std::string_view name) { return istarts_with(name, word); });
  return word.size() < 3 || found == kNames.end() ? std::nullopt : std::optional<std::size_t>(found - kNames.begin());
}

Result<std::bitset<7>> read_days(const Section::Entry& entry) {
  std::bitset<7> days;
  for (const std::string& range : split(entry.value)) {
    const std::size_t dash = range.find('-');
    const auto first = day_named(range.substr(0, dash));
    const auto last = dash == std::string::npos ? first : day_named(range.substr(dash + 1));
    if (!first || !last) {
      return entry.place.problem(fmt::format("\"{}\" is not a day of the week", printable(range)),
                                 "write days = Mon-Thu, Sat");
    }
    for (std::size_t day = *first; day != *last; day = (day + 1) % days.size()) days.set(day);
    days.set(*last);
  }
  return days;
}

}  // namespace

Result<OfficeHours> OfficeHours::take_from(Section& section) {
  OfficeHours hours;
  if (const auto days = section.take("days")) {
    TRY_ASSIGN(hours.days, read_days(*days));
  }
  TRY(section.take_percentage("absent", hours.absent));
  for (const auto& [key, spread] : {std::pair{"arrives", &hours.arrives},
                                    {"leaves", &hours.leaves},
                                    {"lunch", &hours.lunch},
                                    {"lunch_lasts", &hours.lunch_lasts},
                                    {"sits", &hours.sits},
                                    {"pauses", &hours.pauses}}) {
    TRY(section.take(key, *spread));
  }
  if (hours.leaves.most <= hours.arrives.least) {  // A night shift.
    hours.leaves.least += kDay;
    hours.leaves.most += kDay;
  }
  return hours;
}

std::optional<Sitting> Owner::next_sitting() {
  while (planned_.empty() && day_ * kDay < kLongestTime) plan_day();
  if (planned_.empty()) return std::nullopt;
  const Sitting next = planned_.front();
  planned_.pop_front();
  return next;
}

void Owner::plan_day() {
  const Duration midnight = day_ * kDay;
  if (!hours_.days[day_++ % 7] || chance_.fraction() < hours_.absent) return;
  const Duration arrives = midnight + chance_.draw(hours_.arrives);
  const Duration leaves = midnight + chance_.draw(hours_.leaves);
  const Duration lunch = midnight + chance_.draw(hours_.lunch);
  const Duration back = lunch + chance_.draw(hours_.lunch_lasts);
  plan_work(arrives, std::min(lunch, leaves));
  plan_work(std::max(arrives, back), leaves);
}

void Owner::plan_work(Duration from, Duration until) {
  for (from = std::max(from, planned_until_); from < until; from = planned_until_ + chance_.draw(hours_.pauses)) {
    planned_until_ = std::min(until, from + std::max(kShortestSitting, chance_.draw(hours_.sits)));
    planned_.push_back({from, planned_until_});
  }
}

}  // namespace gleaner::simulator
