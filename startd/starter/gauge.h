// startd/starter/gauge.h: follows a running job's memory and threads, and keeps it at the bottom of the kernel's
// priorities. A job that has not run costs next to nothing, and a large one is looked at less often.
// Safe from any thread.
#pragma once

#include <mutex>
#include <optional>

#include "startd/sandbox/census.h"
#include "startd/sandbox/job_processes.h"
#include "startd/starter/patrol.h"

namespace gleaner::startd {

// When to repeat a chore that took so long: after a second, or so that it takes a hundredth of the time.
Time next_chore(Duration cost);

class Gauge {
 public:
  struct Subject {
    const JobProcesses& processes;
    const Cgroup* cgroup = nullptr;
    bool owns_shared_memory = false;  // Its /dev/shm is a tmpfs of its own.
    bool idle_priority = false;
  };
  struct Peaks {
    std::uint64_t memory_kib = 0, threads = 0, mapped_files_kib = 0;
  };

  Gauge(const Subject& subject, std::uint64_t memory_limit_kib)
      : subject_(subject), limit_kib_(memory_limit_kib), next_demotion_(next_chore({})) {}

  // For each round of the patrol. It takes a reading only if the job has run.
  std::optional<Peaks> visit(Time now, Activity of_all_jobs);
  Peaks read_now(Activity of_this_job);
  Peaks peaks() const;

 private:
  void read(Time now);
  void read_memory(const Census& census, Time now);
  void demote(const Census& census, Time now);

  const Subject subject_;
  const std::uint64_t limit_kib_;
  mutable std::mutex mutex_;
  Peaks peaks_;
  Activity of_all_jobs_, of_this_job_;  // When it was last looked at.
  Time next_reading_, next_exact_, next_urgent_exact_, next_demotion_;
  bool owes_exact_ = false;
  // As of the last exact measure.
  std::size_t process_count_ = 0;
  std::uint64_t counted_twice_kib_ = 0;
};

}  // namespace gleaner::startd
