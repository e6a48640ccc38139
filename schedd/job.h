// schedd/job.h: a queued job and its cluster. Queue owns them, and is told of every change.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "classad/classad.h"
#include "job/attributes.h"
#include "job/ids.h"
#include "schedd/stored.pb.h"

namespace gleaner::schedd {

namespace attr = job::attr;
using job::ClaimId;
using job::HoldCode;
using job::JobId;
using job::JobStatus;
using job::RunId;
using job::Universe;

// A reason or note as we keep it: a user's expression or a workstation can make one of any length.
inline std::string bounded(const std::string& text) {
  constexpr std::size_t kMaxBytes = 4096;
  return text.substr(0, kMaxBytes);
}

struct Shape;

struct Cluster {
  std::int32_t id = 0;
  uid_t user = 0;
  std::string owner;
  std::shared_ptr<const classad::ClassAd> ad;
  std::int64_t present = 0;  // Jobs that users can see,
  std::int64_t waiting = 0;  // those of them that are idle or held,
  std::int64_t dormant = 0;  // and those that late materialization holds back.
  std::int32_t next_to_wake = 0;
  bool lost_dormant = false;  // Some were removed before their turn came.

  bool late() const { return ad->contains(attr::kJobMaterializeLimit) || ad->contains(attr::kJobMaterializeMaxIdle); }
};

struct Job {
  JobId id;
  Cluster* cluster = nullptr;
  classad::ClassAd ad;  // Chained to its cluster's.
  std::unique_ptr<pb::StoredRun> run;
  std::uint32_t runs = 0;
  JobStatus status = JobStatus::idle;
  bool dormant = false;

  // The rest is worked out again after a restart.
  bool unsaved = false, unreviewed = false;
  std::uint8_t failures = 0;  // Runs in a row that came to nothing through no fault of the job's.
  UnixTime not_before = 0;
  UnixTime wakeup = 0;
  Shape* shape = nullptr;  // While it waits for a slot.
  std::int64_t priority = 0;

  RunId run_id() const { return {id, runs}; }
  Universe universe() const { return static_cast<Universe>(ad.get_int(attr::kJobUniverse).value_or(5)); }
  bool runs_on_submit_host() const { return universe() == Universe::local || universe() == Universe::scheduler; }
  bool executing() const { return status == JobStatus::running || status == JobStatus::suspended; }
  // Its run's outcome is decided, and the files are being put in place.
  bool settling() const { return run && run->has_end(); }

  void add(const classad::Name& counter, std::int64_t amount = 1) {
    ad.set(counter, ad.get_int(counter).value_or(0) + amount);
  }
  void add_real(const classad::Name& total, double amount) { ad.set(total, ad.get_real(total).value_or(0) + amount); }
  void rename(const classad::Name& from, const classad::Name& to) {
    if (const classad::Expr* value = ad.find_own(from)) ad.set(to, *value);
    ad.erase(from);
  }
};

}  // namespace gleaner::schedd
