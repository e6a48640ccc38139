// simulator/office.h: when an owner is at the keyboard.
#pragma once

#include <bitset>
#include <deque>

#include "simulator/sections.h"

namespace gleaner::simulator {

struct OfficeHours {
  std::bitset<7> days = 0b0011111;  // Bit 0 is Monday.
  double absent = 0.1;              // Of those days.
  Spread arrives{8h, 10h}, leaves{16h + 30min, 18h + 30min};
  Spread lunch{11h + 30min, 13h}, lunch_lasts{30min, 1h};
  Spread sits{1h, 1h, true}, pauses{15min, 15min, true};

  static Result<OfficeHours> take_from(Section& section);
};

// A time, counted from midnight before the first Monday, during which the keyboard is in constant use.
struct Sitting {
  Duration from{}, until{};
};

class Owner {
 public:
  Owner(const OfficeHours& hours, const Chance& chance) : hours_(hours), chance_(chance) {}

  // They come in order, and do not overlap. Nothing once kLongestTime has passed.
  std::optional<Sitting> next_sitting();

 private:
  void plan_day();
  void plan_work(Duration from, Duration until);

  OfficeHours hours_;
  Chance chance_;
  std::int64_t day_ = 0;
  Duration planned_until_{};
  std::deque<Sitting> planned_;
};

}  // namespace gleaner::simulator
