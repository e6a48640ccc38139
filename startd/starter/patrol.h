// startd/starter/patrol.h: one thread that looks in on all of a machine's running jobs, ten times a second.
// It keeps the startd's priority, and no transfer or checkpoint holds it up. With no job it sleeps.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/cgroup.h"

namespace gleaner::startd {

// A figure that changes whenever a process in the cgroup runs. Nothing if that can't be told.
using Activity = std::optional<double>;
Activity activity_of(const Cgroup* cgroup);

class Patrol {
  struct Stop;

 public:
  // `jobs` holds every job's cgroup. It may be null, and must outlive this.
  explicit Patrol(const Cgroup* jobs);
  ~Patrol();

  using Visit = std::function<void(Time now, Activity of_all_jobs)>;

  // While one lives, each round calls its function.
  class Ticket {
   public:
    Ticket(Patrol& patrol, Visit visit);
    Ticket(const Ticket&) = delete;
    ~Ticket();  // Waits for a call that is under way.

   private:
    Patrol& patrol_;
    std::list<std::shared_ptr<Stop>>::iterator place_;
  };

 private:
  void walk();

  const Cgroup* jobs_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::shared_ptr<Stop>> stops_;
  bool asleep_ = false, ending_ = false;
  std::thread thread_;
};

}  // namespace gleaner::startd
