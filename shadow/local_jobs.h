// shadow/local_jobs.h: local and scheduler universe jobs, each run by a keeper (keeper.h) of its own.
// Every run's last report is its end, even if its keeper is killed.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/result.h"
#include "job/ids.h"
#include "wire/loop.h"
#include "wire/shadow.pb.h"

namespace gleaner::shadow {

class LocalJobs {
 public:
  using Reporter = std::function<void(const pb::LocalReport&)>;
  LocalJobs(wire::Loop& loop, Reporter reporter);
  ~LocalJobs();

  void start(const pb::RunLocal& run);
  void order(const pb::OrderLocal& order);
  // Ends every job, with no report, and waits a little for their processes to go.
  void stop_all();

 private:
  struct Keeper;

  Status spawn_keeper(const job::RunId& run, const pb::RunLocal& message);
  void hear(const job::RunId& run, const pb::LocalReport& report);
  void reap(const job::RunId& run);
  void report_failure(const job::RunId& run, const std::string& reason);

  wire::Loop& loop_;
  Reporter reporter_;
  std::map<job::RunId, std::unique_ptr<Keeper>> keepers_;
};

}  // namespace gleaner::shadow
