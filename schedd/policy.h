// schedd/policy.h: what a job's own expressions, and the pool's, say should happen to it. Pure functions.
#pragma once

#include "schedd/context.h"
#include "schedd/job.h"

namespace gleaner::schedd {

struct Hold {
  HoldCode code = HoldCode::job_policy;
  std::int64_t subcode = 0;
  std::string reason;
};

struct Verdict {
  enum class Kind { none, hold, release, remove, vacate, run_again };
  Kind kind = Kind::none;
  Hold why;            // Its reason serves every kind.
  bool timed = false;  // The verdict may change while the job does not.
};

// For any job but a removed one: periodic_*, SYSTEM_PERIODIC_* and the allowed durations.
Verdict periodic_verdict(const Job& job, const Settings& settings, UnixTime now);
// For a job whose program has ended and whose ad says how: on_exit_hold and on_exit_remove. `none` completes it.
Verdict exit_verdict(const Job& job);

struct Stay {
  bool stays = false;
  bool timed = false;
};
// For a completed or removed job: leave_in_queue.
Stay leave_in_queue(const Job& job);

}  // namespace gleaner::schedd
