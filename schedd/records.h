// schedd/records.h: the queue as it is stored. Ads are in the form of classad/codec.h, and runs and claims in that of
// stored.proto.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/ids.h"
#include "wire/usage.pb.h"

namespace gleaner::schedd {

// A job's id as the tables hold it.
inline std::int64_t key_of(job::JobId id) { return std::int64_t{id.cluster} << 32 | id.proc; }

struct ClusterRecord {
  std::int32_t id = 0;
  uid_t user = 0;
  std::string ad;
};

struct JobRecord {
  job::JobId id;
  bool dormant = false;
  std::uint32_t runs = 0;
  std::string ad;   // What differs from its cluster's.
  std::string run;  // Empty if it has none.
};

struct HistoryRecord {
  job::JobId id;
  std::string owner;
  std::string ad;
};

// An entry for a job's event log, kept until the log is known to be synced.
struct EventRecord {
  std::uint64_t sequence = 0;
  uid_t user = 0;
  std::string path;
  std::string text;
};

// Changes that reach the disk together or not at all.
struct Transaction {
  std::vector<ClusterRecord> clusters;
  std::vector<JobRecord> jobs;
  std::vector<job::JobId> dropped_jobs;
  std::vector<HistoryRecord> history;
  std::map<job::ClaimId, std::optional<std::string>> claims;  // Nothing: the claim has ended.
  std::vector<EventRecord> events;
  std::map<uid_t, std::uint64_t> synced_events;
  std::optional<std::string> boot_id;
  std::vector<pb::RunRecord> runs;  // Those that have ended.

  bool empty() const {
    return clusters.empty() && jobs.empty() && dropped_jobs.empty() && history.empty() && claims.empty() &&
           events.empty() && synced_events.empty() && !boot_id && runs.empty();
  }
};

// In place of a boot id, once a backup has been restored.
inline constexpr const char* kFromBackup = "backup";

// All that a restarted schedd goes on from.
struct Snapshot {
  std::int32_t last_cluster = 0;
  std::string boot_id;
  std::vector<ClusterRecord> clusters;
  std::vector<JobRecord> jobs;
  std::vector<std::string> claims;
  std::vector<EventRecord> events;
};

}  // namespace gleaner::schedd
