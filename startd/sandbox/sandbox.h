// startd/sandbox/sandbox.h: what this machine can do to keep a job apart, and the place where a claim's jobs run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/account.h"
#include "base/cgroup.h"
#include "base/clock.h"
#include "startd/sandbox/host_ids.h"
#include "startd/sandbox/job_processes.h"
#include "startd/sandbox/kernel_limits.h"
#include "startd/sandbox/plan.h"

namespace gleaner::startd {

struct SandboxSettings {
  std::string init_program;
  std::string execute_dir;                // This startd's alone.
  std::string cgroup;                     // Jobs' cgroups go beneath it. Empty: beneath this process's.
  std::vector<std::string> private_dirs;  // Hidden from jobs, as the owner's folders are.
  IdRange ids;
  bool idle_priority = true;
};

// Found by trial. It does not change once open, so threads may share it.
class SandboxHost {
 public:
  // Ends and removes what an earlier startd with this execute folder left.
  static Result<std::unique_ptr<SandboxHost>> open(SandboxSettings settings);
  ~SandboxHost();

  const SandboxSettings& settings() const { return settings_; }
  int init_program() const { return init_.get(); }
  bool changes_user() const { return changes_user_; }
  bool has_namespaces() const { return has_namespaces_; }
  const Cgroup* cgroup() const { return cgroup_ ? &*cgroup_ : nullptr; }  // Above every job's.
  KernelLimits::Controllers controllers() const { return controllers_; }
  // A process of an earlier startd's job has not died, and may still hold a device.
  bool has_survivors() const { return has_survivors_; }
  // The isolation that jobs lack here, each part with its cause. Empty if they lack none.
  const std::vector<std::string>& missing() const { return missing_; }
  // The same for what only cgroup controllers give, which every kind of job can do without.
  const std::vector<std::string>& missing_controls() const { return missing_controls_; }

 private:
  friend class Sandbox;
  explicit SandboxHost(SandboxSettings settings) : settings_(std::move(settings)) {}
  Status make_cgroup();
  Status try_a_job() const;
  Status find_isolation();
  void find_controllers();

  SandboxSettings settings_;
  Fd init_;
  bool changes_user_ = false;
  bool has_namespaces_ = true;
  std::optional<Cgroup> cgroup_;
  KernelLimits::Controllers controllers_;
  bool has_survivors_ = false;
  std::vector<std::string> missing_, missing_controls_;
};

// Whom a job runs as.
struct JobUser {
  Account account;             // As this machine knows it.
  std::optional<HostIds> ids;  // Held while the job has ids of its own.
  bool is_submitter = false;   // Then it sees what that user sees.
  uid_t inner_id = 65534;      // With ids of its own: its uid and gid as it sees them.
};

// A job's whole root, made of folders in the sandbox's own.
struct RootTree {
  struct Graft {
    std::string source, target;
    IfMissing if_missing = IfMissing::fail;
  };
  std::string root;
  std::vector<Graft> grafts;  // In order. Targets are as the job sees them. /proc is added.
  std::string init;           // Where the job sees a copy of gleaner-init.
};

// An init that is setting out on its plan.
struct Launched {
  std::unique_ptr<JobProcesses> processes;
  Plan plan;
  IdMaps maps;

  [[nodiscard]] std::optional<Setback> await_start() const { return processes->await_start(plan, maps); }
};

// The job folder that most jobs need. A new sandbox has it ready.
inline constexpr const char* kScratchName = "scratch";

// A folder and a cgroup, for one job at a time.
class Sandbox {
 public:
  static Result<std::unique_ptr<Sandbox>> create(const SandboxHost& host);
  ~Sandbox();

  const std::string& dir() const { return dir_; }
  const Cgroup* cgroup() const { return cgroup_ ? &*cgroup_ : nullptr; }

  // Ids of its own or, if this startd can't change user, the startd's.
  Result<JobUser> stranger() const;
  // Makes a folder in dir() for `owner`, which lasts until clear(). Returns its path.
  Result<std::string> make_job_dir(std::string_view name, const Account& owner, mode_t mode = 0700);
  // The same, but one that its job leaves empty is kept for the next, which is much quicker than making another.
  Result<std::string> lend_job_dir(std::string_view name, const Account& owner);
  // Writes a file in dir() that the job alone may read.
  Status write_job_file(std::string_view name, std::string_view content, const JobUser& user, mode_t mode = 0600) const;
  // The path at which a job that was launched without a root of its own finds dir().
  std::string dir_seen_by(const JobUser& user) const;
  // Whether such a job sees nothing private, and has temporary folders and a /dev/shm of its own.
  bool hides_from(const JobUser& user) const { return host_.has_namespaces() && !user.is_submitter; }
  // The folders of this machine that such a job can't see into.
  std::vector<std::string> dirs_hidden_from(const JobUser& user) const;

  // The job sees this machine, less other jobs, and less what is private unless it runs as its submitter.
  Result<Launched> launch(const Program& program, const JobUser& user);
  // The job sees `tree` alone, and nothing of it refers to another file of this machine, so it can be dumped.
  Result<Launched> launch(const Program& program, const JobUser& user, const RootTree& tree);

  // Making namespaces and an init costs as much as a short job does. So while jobs run as their submitter, and leave
  // nothing behind, the next may have the last one's. Give it those of a job that has ended; null ends any that it has.
  void keep(std::unique_ptr<JobProcesses> spent);
  // Removes the last job's files, once its processes are gone.
  Status clear();

 private:
  struct LastingInit {
    std::string groundwork;  // Its plan, as far as the job's user.
    Fd plan_file;
    Time last_start;                          // So that a job sees the machine's mounts much as they are.
    std::unique_ptr<JobProcesses> processes;  // Between jobs.
  };

  Sandbox(const SandboxHost& host, std::string dir) : host_(host), dir_(std::move(dir)) {}
  const std::vector<std::string>& private_dirs() const;
  Status hide_files(Plan& plan, const std::vector<std::string>& files) const;
  Status hide_private_places(Plan& plan, const JobUser& user);
  void hide_other_jobs(Plan& plan) const;
  Result<Launched> start(Plan plan, const Program& program, const JobUser& user, std::uint64_t namespaces,
                         bool may_be_dumped = false);

  const SandboxHost& host_;
  std::string dir_;
  std::optional<Cgroup> cgroup_;
  std::optional<LastingInit> lasting_;
  std::vector<std::string> job_dirs_, lent_dirs_, spare_dirs_;
  mutable std::vector<std::string> private_dirs_;  // Found when first needed.
};

// For an init's reports. A restore opens the pipe anew, as the root of the job's namespace.
Result<Pipe> make_report_pipe(const JobUser& user);

}  // namespace gleaner::startd
