// web/activity.h: how the pool has been used lately, as means weighted by time. It lives in memory. No I/O here.
#pragma once

#include <map>
#include <optional>

#include "web/machines.h"

namespace gleaner::web {

inline constexpr std::int64_t kActivityStepSeconds = 5;
inline constexpr std::int64_t kActivityKeptSeconds = std::int64_t{7} * 86'400;

class Activity {
 public:
  struct Levels {
    Cores cores{};
    double jobs_idle = 0, jobs_running = 0;
  };

  // The levels from `now` on, which is in seconds since 1970. Nothing: they are not known.
  void set(double now, const std::optional<Levels>& levels);
  // The last `seconds`, in at most `points` steps.
  Json json(double now, std::int64_t seconds, std::int64_t points);

 private:
  struct Sum {
    double seconds = 0;
    Levels level_seconds;

    void add(const Levels& levels, double weight);
  };

  std::map<UnixTime, Sum> steps_;  // By their starts.
  std::optional<Levels> levels_;
  double since_ = 0;
};

}  // namespace gleaner::web
