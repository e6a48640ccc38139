#include "web/activity.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace gleaner::web {

void Activity::Sum::add(const Levels& levels, double weight) {
  for (std::size_t use = 0; use < levels.cores.size(); ++use) {
    level_seconds.cores.at(use) += weight * levels.cores.at(use);
  }
  level_seconds.jobs_idle += weight * levels.jobs_idle;
  level_seconds.jobs_running += weight * levels.jobs_running;
}

void Activity::set(double now, const std::optional<Levels>& levels) {
  const auto oldest = static_cast<UnixTime>(now) - kActivityKeptSeconds;
  for (double at = std::max(since_, static_cast<double>(oldest)); levels_ && at < now;) {
    const UnixTime start = static_cast<UnixTime>(at) / kActivityStepSeconds * kActivityStepSeconds;
    const double end = std::min(now, static_cast<double>(start + kActivityStepSeconds));
    Sum& sum = steps_[start];
    sum.add(*levels_, end - at);
    sum.seconds += end - at;
    at = end;
  }
  steps_.erase(steps_.begin(), steps_.lower_bound(oldest));
  levels_ = levels;
  since_ = now;
}

// Steps start at multiples of their length, so that a chart which is drawn again keeps its shape.
Json Activity::json(double now, std::int64_t seconds, std::int64_t points) {
  set(now, levels_);
  const auto divided_up = [](std::int64_t amount, std::int64_t by) { return (amount + by - 1) / by; };
  const std::int64_t step = divided_up(seconds, points * kActivityStepSeconds) * kActivityStepSeconds;
  const UnixTime last = static_cast<UnixTime>(now) / step * step;
  std::map<UnixTime, Sum> merged;
  const auto end = steps_.lower_bound(last + step);
  for (auto at = steps_.lower_bound(last - (divided_up(seconds, step) - 1) * step); at != end; ++at) {
    Sum& sum = merged[at->first / step * step];
    sum.add(at->second.level_seconds, 1);
    sum.seconds += at->second.seconds;
  }
  Json list = Json::array();
  for (const auto& [start, sum] : merged) {
    Sum mean;
    mean.add(sum.level_seconds, 1 / sum.seconds);
    list.push_back({{"time", start},
                    {"cores", cores_json(mean.level_seconds.cores)},
                    {"jobs_idle", mean.level_seconds.jobs_idle},
                    {"jobs_running", mean.level_seconds.jobs_running}});
  }
  return {{"step_seconds", step}, {"points", std::move(list)}};
}

}  // namespace gleaner::web
