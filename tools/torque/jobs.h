// tools/torque/jobs.h: the queue's jobs under Torque's names. A cluster of one job is "12.HOST". Any other is the
// array "12[].HOST", whose jobs are "12[3].HOST" by the index that qsub gave them, or else by their ProcId.
#pragma once

#include <optional>
#include <set>

#include "base/clock.h"
#include "tools/pool_access.h"

namespace gleaner::tools::torque {

namespace pbs {
// What qsub adds to a job's ad.
inline const classad::Name kJobName{"PbsJobName"};
inline const classad::Name kQueue{"PbsQueue"};
inline const classad::Name kArrayId{"PbsArrayId"};
inline const classad::Name kResources{"PbsResources"};  // As -l has them.
inline const classad::Name kScript{"PbsScript"};        // In base64.
}  // namespace pbs

struct JobName {
  std::int32_t cluster = 0;
  std::set<std::int64_t> indices;  // None: all of the cluster.
  std::string server;              // It may be missing, or cut short as qstat's tables cut it.
  bool may_be_cut = false;

  bool may_be_of(const std::string& host) const;
  // With `more`, only the jobs for which that is true too.
  pb::Selection selection(std::string_view more = {}) const;
};

// "12", "12[]" or "12[3]", each with or without ".HOST". Also "12-3", as older Torques wrote the last.
Result<JobName> parse_job_name(std::string_view text);

// This host's queue.
struct Server {
  static Result<Server> connect();

  // Refuses a name of another submit host's job.
  Result<JobName> name_of(std::string_view text) const;
  // Of "QUEUE", "QUEUE@HOST" or "@HOST". It refuses the same.
  Result<std::string> queue_of(std::string_view destination) const;
  // Jobs that ended before this are no longer shown.
  Result<UnixTime> oldest_shown() const;
  // In order of id, with what `status_of` reads. Of the history, those that ended at `since` or later.
  Result<std::vector<classad::ClassAd>> jobs(const pb::Selection& selection, std::optional<UnixTime> since,
                                             std::uint64_t limit = 0);

  config::Config config;
  wire::ScheddClient schedd;
  std::string name;
};

Diagnostic unknown_job(std::string_view text);

bool is_in_array(const classad::ClassAd& job);
std::int64_t index_of(const classad::ClassAd& job);
std::string torque_id(const classad::ClassAd& job, std::string_view server);

}  // namespace gleaner::tools::torque
