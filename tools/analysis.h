// tools/analysis.h: why a job is not running. Pure functions of its ad and the slots' ads, as the collector gives them.
// A machine is judged as if it were empty and its owner away, so that "never" and "not now" are told apart.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "classad/classad.h"
#include "job/ids.h"

namespace gleaner::tools {

using Slots = std::span<const classad::ClassAd>;

// Each machine is counted once, for the slot of it that comes nearest to running the job.
struct MachineCounts {
  int rejected_by_job = 0;
  int refusing = 0;  // By START, whether or not the owner is there.
  int owner_present = 0;
  int serving_others = 0;
  int serving_submitter = 0;
  int available = 0;

  int total() const {
    return rejected_by_job + refusing + owner_present + serving_others + serving_submitter + available;
  }
  bool operator==(const MachineCounts&) const = default;
};

struct Clause {
  classad::Expr expr;
  int slots_matched = 0;  // By this clause alone. A dynamic slot is part of its parent.
};

struct Analysis {
  std::string sentence;  // "Job 2.0 is idle because ...", on one line.
  std::string remedy;    // May be empty.
  MachineCounts machines;
  std::vector<Clause> clauses;  // Of the job's Requirements, then of other requests, then of its checkpoint.
};

// What stands between a job and the machines that suit it.
struct Wait {
  std::uint64_t jobs_ahead = 0;      // Its submitter's, that come first and could use those machines.
  std::vector<std::string> reasons;  // The negotiator's, as sentences.
  std::string share;                 // A sentence, if other submitters come first.
};

Analysis analyse(const classad::ClassAd& job, Slots slots, UnixTime now, const Wait& wait = {});

// The sentence and remedy, and then HTCondor's tables. `detailed` adds the attributes and the clauses' counts.
std::string analysis_report(const classad::ClassAd& job, const Analysis& analysis, bool detailed);

// For a job that its cluster's limit keeps out of the queue, given a job of that cluster. Empty if there is no limit.
std::string explain_unmaterialized(job::JobId id, const classad::ClassAd& sibling);

// Warnings for a new job: a request that no machine could ever meet, or a likely typo in an attribute's name.
// None without slots. tools/pool_access.h has a call that fetches the slots too.
std::vector<Diagnostic> request_warnings(const classad::ClassAd& job, Slots slots);

}  // namespace gleaner::tools
