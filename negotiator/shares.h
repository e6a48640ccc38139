// negotiator/shares.h: whose turn it is. The pool is shared evenly: the submitter with the fewest cores goes next.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "negotiator/parties.h"

namespace gleaner::negotiator {

class Shares {
 public:
  // Counts cores that are claimed or promised. A negative number gives them back.
  void charge(const std::string& user, std::int64_t cores) {
    if (cores != 0 && (cores_[user] += cores) == 0) cores_.erase(user);
  }

  // The lowest goes first.
  double standing(const std::string& user) const {
    const auto found = cores_.find(user);
    return found == cores_.end() ? 0 : static_cast<double>(found->second);
  }

 private:
  std::map<std::string, std::int64_t> cores_;
};

// The order of one submitter's demands: by JobPrio, and then by age.
inline bool goes_before(const Demand& a, const Demand& b) {
  if (a.priority() != b.priority()) return a.priority() > b.priority();
  return a.queued_at() != b.queued_at() ? a.queued_at() < b.queued_at() : a.name() < b.name();
}

}  // namespace gleaner::negotiator
