// dagman/journal.h: the file from which a condor_dagman that was killed goes on.
//
//   gleaner-dag-journal 1
//   job CLUSTER QDATE RESCUE
//   node NAME STATE RETRY PRE_RESULT RESULT CLUSTER:JOBS,... RESULT:JOBS,... DETAILS
//   dag STATUS ABORT_STATUS UNCONFIRMED_CLUSTER EXIT_STATUS
//
// It grows by entries, each some `node` lines and a `dag` line. Only a whole entry counts, and a node's last line does.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/fd.h"
#include "classad/classad.h"
#include "dagman/dag.h"
#include "dagman/progress.h"

namespace gleaner::dagman {

struct JournalHeader {
  // Of condor_dagman's job. The date tells it from a job of that number in another pool.
  std::int64_t cluster = 0, queue_date = 0;
  std::int64_t next_rescue = 0;  // The number of the rescue file that a failure writes.

  static JournalHeader of(const classad::ClassAd& job);
  bool same_job(const JournalHeader& other) const { return cluster == other.cluster && queue_date == other.queue_date; }
};

struct JournalSummary {
  Standing standing;
  // The nodes with this cluster and later ones are in one commit that the schedd may not have got. 0: there is none.
  std::int32_t unconfirmed = 0;
  std::optional<int> exit_status;

  bool operator==(const JournalSummary&) const = default;
};

struct SavedRun {
  JournalHeader header;
  JournalSummary summary;
  std::vector<Progress> nodes;  // One for each of the DAG's. Other names are passed over.
  std::string lost_node;        // One of those others that had been submitted or was done, if there is any.
};

// Nothing if there is no such file.
Result<std::optional<SavedRun>> read_journal(const std::string& path, const Dag& dag);

class Journal {
 public:
  // Replaces the file, durably. `dag` must outlive the journal.
  static Result<Journal> create(const std::string& path, const Dag& dag, const JournalHeader& header,
                                const std::vector<Progress>& nodes, const JournalSummary& summary);

  // Writes nothing if nothing has changed. After a failure the journal must not be used again.
  Status append(std::span<const NodeId> changed, const std::vector<Progress>& nodes, const JournalSummary& summary);
  Status sync();

 private:
  Journal(std::string path, Fd file, const Dag& dag, const JournalSummary& summary)
      : path_(std::move(path)), file_(std::move(file)), dag_(&dag), summary_(summary) {}

  std::string path_;
  Fd file_;
  const Dag* dag_;
  JournalSummary summary_;
};

}  // namespace gleaner::dagman
