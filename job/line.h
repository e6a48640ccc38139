// job/line.h: the order of the jobs that one Demand ad stands for, so that the negotiator can interleave them with the
// same submitter's other jobs.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "job/ids.h"

namespace gleaner::job {

// A Demand ad tells of no more. The jobs beyond them are taken to stand with the last.
inline constexpr std::size_t kMaxStretchesTold = 32;

// The lowest goes first.
struct Position {
  std::int64_t priority = 0, queued_at = 0;
  JobId id;

  bool operator==(const Position&) const = default;
  std::strong_ordering operator<=>(const Position& other) const {
    return std::tie(other.priority, queued_at, id) <=> std::tie(priority, other.queued_at, other.id);
  }
};

// Jobs with one priority and consecutive ids, so that no other job comes between them.
struct Stretch {
  Position first;
  std::int64_t jobs = 0;
};

// Kept by the schedd. Its size and cost go by the number of stretches, and not of jobs.
class Stretches {
 public:
  void add(const Position& job);
  void remove(std::int64_t priority, JobId id);
  // "JOBS:PRIORITY:QDATE:CLUSTER:PROC,..."
  std::string text() const;

 private:
  // The priority's complement and the last job, which stays the same while the first ones leave.
  using Key = std::pair<std::int64_t, JobId>;

  std::map<Key, Stretch> stretches_;
};

// Nothing if the text is malformed.
std::vector<Stretch> parse_stretches(std::string_view text);

}  // namespace gleaner::job
