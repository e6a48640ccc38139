// startd/redirect/redirected_root.h: a standard job's root, which shows the submit host's files at their own paths.
// One FUSE mount (allow_other, nosuid, nodev), served by a thread of its own. /proc, /sys and /dev are empty folders,
// and /tmp holds only under_tmp(). An outage of the shadow blocks the job's I/O, and these calls, until abort().
//
// Touch the mount only from other processes, which have closed their inherited descriptors: a process that is killed
// while it waits for its own file system, with /dev/fuse open, never ends.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "startd/redirect/content_cache.h"
#include "wire/shadow_link.h"

namespace gleaner::startd {

struct FileSnapshot {
  std::uint64_t epoch = 0;  // Rises with each snapshot of a job, across its runs.
  std::string state;        // Opaque. Store it with the checkpoint.
};

struct RedirectOptions {
  std::string mount_point;  // An existing folder.
  // Host ids. The submitter's files show as the job's, and all others as those of its namespace's root.
  uid_t job_uid = 0;
  gid_t job_gid = 0;
  uid_t root_uid = 0;
  gid_t root_gid = 0;
  ContentCache* cache = nullptr;  // Required, and outlives the root.
  std::string cache_scope;        // The job's User, as the schedd gave it.
  std::optional<FileSnapshot> resume;
  // Both are called on the serving thread or from start(), and must not call back into the root.
  std::function<void(std::string)> on_note;  // A line for the job's event log.
  // The shadow can't serve this run any more (as after a reboot of its host), and the job's I/O now fails. Kill the job
  // and let it resume elsewhere. Called at most once, and not after abort().
  std::function<void(const Diagnostic&)> on_failure;
  // Called by abort(), on its thread, to fail the waits of `calls`: ShadowLink::cancel.
  std::function<void()> cancel_calls;
};

// Whether start() failed because someone else changed the job's files. Hold the job; the text names the file.
bool is_file_conflict(const Diagnostic& problem);
// Whether it failed because of what the submit file names, such as a missing initialdir. Hold the job.
bool is_bad_job_path(const Diagnostic& problem);

class RedirectedRoot {
 public:
  // Rolls the submit host's files back to `options.resume`, or with none to before the job's first run; then mounts.
  // `calls` is for this root alone, has begun the run, and outlives it. To interrupt start(), cancel `calls`.
  static Result<std::unique_ptr<RedirectedRoot>> start(wire::ShadowCalls& calls, RedirectOptions options);
  ~RedirectedRoot();  // Stops serving and unmounts. Cancels `calls` only if a request is waiting on them.

  // Entries of /tmp itself ("/tmp/pool-x") to bind from this tree over the job's local /tmp, or just "/tmp" if all of
  // it is served. One may be a file, and an output file exists only once it has been opened through the mount. One may
  // also be a symbolic link to anywhere: never follow it as root.
  const std::vector<std::string>& under_tmp() const;

  // With the job frozen: writes out its shared mappings, syncs its files, stores the read-only files that it has in
  // use, and starts a new epoch. After a failure the job can go on, and earlier snapshots stay good.
  Result<FileSnapshot> snapshot();
  // No snapshot older than `epoch` will be resumed, and the job will never start afresh.
  Status forget_before(std::uint64_t epoch);
  // Once the job has ended: all that it wrote is durable. Fails if a write was lost without the job being told.
  Status finish();
  // From any thread: fails the job's I/O and these calls, present and future.
  void abort();

 private:
  class State;
  explicit RedirectedRoot(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace gleaner::startd
