// job/submit.h: the submit language. A description goes in, and clusters and jobs stream out to a sink.
// Memory does not grow with the number of jobs. After a failure the sink must drop all that it was given.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "classad/classad.h"
#include "config/config.h"
#include "job/ids.h"

namespace gleaner::job {

inline constexpr std::int64_t kMaxJobsPerSubmit = 10'000'000;

class JobSink {
 public:
  virtual ~JobSink() = default;

  // Asked before a cluster's first job is made, since $(Cluster) may be part of it.
  virtual Result<std::int32_t> new_cluster() = 0;
  // What the cluster's jobs share, before the first of them. Its JobStatus is idle.
  virtual Status add_cluster(std::int32_t cluster, const classad::ClassAd& ad) = 0;
  // ProcId, and what differs from the cluster's ad; an attribute that this job lacks is `undefined`.
  // A job submitted on hold has its own JobStatus, HoldReason and HoldReasonCode. Procs count up from 0.
  virtual Status add_job(JobId id, const classad::ClassAd& differences) = 0;
  virtual void warn(const Diagnostic& warning) = 0;
};

// Relative paths in a description start from this process's current folder.
struct Submission {
  std::string text;  // As it was saved.
  std::string file;  // Its name, for messages and $(SUBMIT_FILE).

  // From the command line.
  std::vector<std::string> before;   // Statements read before the text.
  std::vector<std::string> appends;  // Statements read before each queue statement.
  std::optional<std::string> queue;  // What follows "queue", for a text that has no such statement.
  std::int64_t max_jobs = kMaxJobsPerSubmit;
  bool single_cluster = false;

  std::string owner;
  std::vector<std::string> environment;  // NAME=value, for getenv.
  UnixTime now = 0;
  // Check that inputs can be read and outputs written, and create the event logs. The executable and initialdir are
  // checked in any case.
  bool check_files = true;
  // Whether `include command` and `queue from COMMAND |` may run, and `queue from -` may read standard input.
  bool may_run_commands = true;
  bool may_read_stdin = true;

  // Names and values that the text may use, and need not.
  std::vector<std::pair<std::string, std::string>> macros;
};

// Gives the number of jobs made, which may be 0.
Result<std::int64_t> submit(const Submission& submission, const config::Config& config, JobSink& sink);

}  // namespace gleaner::job
