// simulator/chance.h: lengths of time as a study writes them, and seeded draws from them.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string_view>

#include "base/clock.h"

namespace gleaner::simulator {

inline constexpr Duration kDay = 24h, kWeek = 7 * kDay;
inline constexpr Duration kLongestTime = 3650 * kDay;

// "90s", "1.5h", "30 days" or "8:30", up to kLongestTime.
std::optional<Duration> parse_time(std::string_view text);

// "12h"; "10m to 2h", all equally likely; or "about 30m", exponential with that mean.
struct Spread {
  Duration least{}, most{};
  bool exponential = false;

  static std::optional<Spread> parse(std::string_view text);
};

// Each name has draws of its own, so that a change to one part of a study leaves the others' luck as it was.
class Chance {
 public:
  Chance(std::uint64_t seed, std::string_view name);

  double fraction();  // At least 0, and less than 1.
  Duration draw(const Spread& spread);

 private:
  std::mt19937_64 random_;
};

}  // namespace gleaner::simulator
