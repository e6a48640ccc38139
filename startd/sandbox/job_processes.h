// startd/sandbox/job_processes.h: a job's processes, as a whole, held by their gleaner-init.
// They end when this is destroyed, and when the thread that started or restored them ends.
// The const members are safe from any thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/cgroup.h"
#include "base/process.h"
#include "startd/sandbox/plan.h"

namespace gleaner::startd {

struct Ending {
  Exit exit;
  bool core_dumped = false;
  CpuTime cpu;
  std::uint64_t peak_memory_kib = 0;  // Of the largest process.
  bool from_outside = false;          // So `exit` says nothing of the job.
};

// The text of a user namespace's uid_map and gid_map.
struct IdMaps {
  std::string users, groups;
};

// The kernel may share the processors between sessions first, and only then by priority.
void lower_session_priority(pid_t process);

class JobProcesses {
 public:
  // `cgroup` may be null, and must outlive this.
  JobProcesses(Child init, Fd reports, const Cgroup* cgroup, bool has_pid_namespace);
  JobProcesses(const JobProcesses&) = delete;
  ~JobProcesses();

  // Sees a new init through its plan, until the job's program is running.
  [[nodiscard]] std::optional<Setback> await_start(const Plan& plan, const IdMaps& maps);
  // Readable when await_end() would not wait.
  int end_event() const { return reports_.get(); }
  bool has_ended() const;
  // When it returns, none of the job's processes is left. Nothing: init was killed.
  std::optional<Ending> await_end();
  // Whether init has outlived its job, undisturbed. begin_another() then has it follow its plan again.
  bool awaits_another() const;
  void begin_another();

  void signal_first_process(int number) const;
  void freeze() const;
  void thaw() const;
  void kill() const;
  // Makes each process the kernel's first choice when memory runs out and, if asked, gives each thread idle priority.
  // A new job starts so. This is for one that was restored, or that has undone what it could.
  void demote(bool idle_priority) const;

  pid_t init_pid() const { return init_.pid(); }
  std::vector<pid_t> list() const;  // Without init.
  // Whether a thread is in a wait that no signal ends. In a frozen job that is a parent between vfork and exec.
  bool has_unstoppable_thread() const;
  CpuTime cpu_time() const;  // As far as the living processes know it. A cgroup knows better.

 private:
  std::optional<InitReport> next_report();
  Status write_id_maps(const IdMaps& maps) const;
  void queue(int order, int number) const;

  Child init_;
  Fd reports_;
  const Cgroup* cgroup_;
  bool has_pid_namespace_;
  std::atomic<bool> awaits_another_ = false;
  mutable std::atomic<bool> was_signalled_ = false;
};

}  // namespace gleaner::startd
