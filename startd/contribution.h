// startd/contribution.h: what this machine has given to the pool, and to whom.
#pragma once

#include <map>
#include <string>

#include "base/clock.h"
#include "base/result.h"

namespace gleaner::startd {

// Further users count towards the totals only.
inline constexpr std::size_t kMaxUsersCredited = 1000;

struct Contribution {
  UnixTime since = 0;
  std::int64_t finished_jobs = 0;
  double core_seconds = 0;  // Cores lent to jobs that were not frozen.
  std::map<std::string, double> core_seconds_by_user;

  void credit(const std::string& user, double seconds);

  std::string stored() const;
  static Result<Contribution> from_stored(std::string_view text);

  bool operator==(const Contribution&) const = default;
};

}  // namespace gleaner::startd
