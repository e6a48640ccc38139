// tools/job_views.h: the tables of condor_q and condor_history, in HTCondor's layouts.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tools/listing.h"

namespace gleaner::tools {

enum class JobView : std::uint8_t { jobs, held, running, idle, io, checkpoints, history };

struct JobViewOptions {
  bool cpu_time = false;     // In place of the time on the clock.
  bool current_run = false;  // Leave out earlier runs' time.
  bool dag = false;          // A DAG's nodes beneath it, each with its name in place of its owner.
};

std::unique_ptr<Listing> job_table(JobView view, const JobViewOptions& options, const Page& page);

// One user's jobs of one batch name, or else of one cluster.
struct Batch {
  std::string owner, name;
  UnixTime submitted = 0;
  std::int64_t running = 0, idle = 0, held = 0;
  std::int64_t done = 0;  // Completed or removed, whether or not they have left the queue.
  std::int64_t total = 0;
  job::JobId first, last;  // Of those in the queue.

  void add_counts(const Batch& other);
  std::string ids() const;  // "1.2-5", or "2.0 ... 3.1".
};

class BatchTally {
 public:
  // Only a tally that sees all of a cluster's queued jobs can count the others as done.
  explicit BatchTally(bool sees_whole_clusters) : sees_whole_clusters_(sees_whole_clusters) {}

  static std::vector<std::string> attributes();
  void add(const classad::ClassAd& job);  // In order of id.
  // To count again. A cluster that is then not seen has finished.
  void restart();
  std::vector<Batch> batches() const;

 private:
  struct Cluster {
    Batch batch;
    std::int64_t seen = 0;
    std::int64_t unmaterialized = 0;
    bool is_dag = false;  // It counts the jobs of the DAG's nodes and sub-DAGs too.
  };

  bool add_to_dag(const classad::ClassAd& job);

  bool sees_whole_clusters_;
  // Jobs of one cluster may have different batch names.
  std::map<std::int32_t, std::map<std::string, Cluster>> clusters_;
  std::map<std::pair<std::int64_t, std::string>, Cluster*> dags_;  // By cluster and batch name.
};

std::unique_ptr<Listing> batch_table(bool sees_whole_clusters, const Page& page);

}  // namespace gleaner::tools
