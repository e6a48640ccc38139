// web/feeds.h: live copies of the queue and the pool. The daemons tell of changes, so an idle pool costs nothing, and
// however many clients read the copies, a daemon has one reader.
#pragma once

#include <optional>
#include <set>

#include "config/config.h"
#include "web/daemon_link.h"
#include "web/jobs.h"
#include "web/machines.h"
#include "wire/schedd.pb.h"

namespace gleaner::web {

// Changes that follow one another sooner are taken together.
inline constexpr Duration kNewsPause = 250ms;
inline constexpr std::size_t kMaxJobsInNews = 500;

struct JobNews {
  std::set<job::JobId> changed;
  std::vector<JobRow> left;  // The latest.
  bool more_left = false;
};

class QueueFeed {
 public:
  struct Handlers {
    wire::Callback replaced;  // The copy was made afresh, or lost.
    std::function<void(const JobNews&)> changed;
    std::function<bool()> wants_leavers;  // They cost a look at the history.
  };
  QueueFeed(wire::Loop& loop, const config::Config& config, Handlers handlers);

  const Result<JobTable>& jobs() const { return jobs_; }  // Or why the schedd is out of reach.
  const std::string& submit_host() const { return submit_host_; }

 private:
  enum class Asked : std::uint8_t { nothing, whole_queue, changed_jobs, leavers };

  Status receive(const wire::Frame& frame);
  Status take_batch(const pb::JobBatch& batch);
  void proceed();
  void ask(Asked what, pb::JobQuery query);
  void ask_for_leavers();
  void finish_round();
  void lose(const Diagnostic& why);

  Handlers handlers_;
  Result<JobTable> jobs_;
  std::string submit_host_;
  JobTable incoming_;
  Asked asked_ = Asked::nothing;
  bool is_stale_ = true;
  // What the schedd has told of and we have yet to ask about.
  std::set<job::JobId> changed_;
  std::vector<job::JobId> left_;
  // Of the round of questions that is under way.
  std::set<job::JobId> unseen_;
  std::vector<job::JobId> leaving_;
  JobNews news_;
  wire::Timer pause_;
  DaemonLink link_;
};

class PoolFeed {
 public:
  struct Handlers {
    wire::Callback replaced;
    std::function<void(const std::vector<std::string>& machines)> changed;
  };
  PoolFeed(wire::Loop& loop, const config::Config& config, Handlers handlers);

  const Result<MachineTable>& machines() const { return machines_; }

 private:
  Result<Fd> dial(const config::Config& config);
  void opened();
  Status receive(const wire::Frame& frame);
  void settle();
  void lose(const Diagnostic& why);

  Handlers handlers_;
  Result<MachineTable> machines_;
  MachineTable incoming_;
  bool through_gateway_ = false;
  wire::Timer pause_;
  DaemonLink link_;
};

}  // namespace gleaner::web
