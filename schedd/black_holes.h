// schedd/black_holes.h: finds workstations that fail job after job, before they have eaten a queue.
// Each user's evidence counts for that user alone, so nobody's broken jobs can take a workstation from anyone else.
// No I/O or clock here, and nothing is stored: a new schedd learns it all again.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/clock.h"
#include "job/ids.h"

namespace gleaner::schedd {

// So many different jobs in a row.
inline constexpr std::size_t kFailuresToAvoid = 3;
inline constexpr std::size_t kQuickDeathsToAvoid = 5;
inline constexpr Duration kQuickDeath = 10s;
inline constexpr Duration kLifeOfASuccess = 10min;  // As proof that a program works.
inline constexpr int kMostPauseDoublings = 5;

class BlackHoles {
 public:
  struct Run {
    uid_t user = 0;
    std::string host;
    job::ClaimId claim{};
  };
  enum class Outcome {
    says_nothing,  // It was evicted or lost, or its own files were at fault.
    worked,        // It succeeded, or at least ran for a while.
    died_at_once,  // Which tells against the workstation only while the same program does well on another.
    failed,        // The workstation could not run it.
  };
  struct Ending {
    Outcome outcome = Outcome::says_nothing;
    job::JobId job;
    std::string reason;
  };
  struct Avoided {
    std::string host, reason;
  };

  void started(const Run& run, std::string program, Time now);
  // If the workstation is to be avoided because of this, gives the reason. Each pause is twice as long as the last,
  // and after one, a single bad ending brings the next. A `first_pause` of zero avoids nothing.
  std::optional<std::string> ended(const Run& run, const Ending& ending, Duration first_pause, Time now);
  void advance(Time now);
  std::optional<Time> next_deadline() const;

  bool avoids(uid_t user, const std::string& host) const;
  std::vector<Avoided> avoided_by(uid_t user) const;
  std::set<uid_t> take_changed_users() { return std::exchange(changed_, {}); }

 private:
  struct Pause {
    Time end;
    std::string reason;
    std::optional<std::string> program;  // The one that died, if it rests on that.
  };
  struct Record {
    std::map<job::ClaimId, std::string> running;  // Programs.
    std::string last_success;
    Time succeeded, used;
    std::set<job::JobId> failures, quick_deaths;  // Since the last that worked.
    int pauses = 0;
    std::optional<Pause> pause;
  };
  using Records = std::map<std::string, Record>;

  static const std::string* where_it_works(const Records& records, const std::string& program, Time now);
  void end_pause(uid_t user, const std::string& host, Record& record);

  std::map<uid_t, Records> users_;
  std::set<std::tuple<Time, uid_t, std::string>> pause_ends_;
  std::set<uid_t> changed_;
};

}  // namespace gleaner::schedd
