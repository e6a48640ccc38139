#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cgroup_controllers.h"
#include "base/files.h"
#include "base/log.h"
#include "startd/sandbox/sandbox.h"

namespace gleaner::startd {

Result<std::unique_ptr<SandboxHost>> SandboxHost::open(SandboxSettings settings) {
  std::unique_ptr<SandboxHost> host(new SandboxHost(std::move(settings)));
  const std::string& execute = host->settings_.execute_dir;
  TRY_ASSIGN(host->init_, open_file(host->settings_.init_program, O_RDONLY));
  TRY(make_dirs(execute));
  if (const Status made = host->make_cgroup(); !made) {
    host->missing_.push_back("a cgroup: " + made.error().cause);
    host->has_survivors_ = made.error().code == EBUSY;
  }
  TRY_ASSIGN(const auto names, list_dir(execute));
  for (const std::string& name : names) {
    if (!name.starts_with("dir_")) continue;
    if (const Status removed = remove_tree(join_path(execute, name)); !removed) {
      log::warning("{}", render(removed.error(), "warning"));
    }
  }
  TRY(host->find_isolation());
  host->find_controllers();
  return host;
}

SandboxHost::~SandboxHost() {
  if (cgroup_) static_cast<void>(cgroup_->remove());
}

Status SandboxHost::make_cgroup() {
  TRY_ASSIGN(const Cgroup parent, settings_.cgroup.empty() ? Cgroup::own() : Cgroup::open(settings_.cgroup));
  // Named after the execute folder, so that the next startd finds it and no other does.
  struct stat execute{};
  if (::stat(settings_.execute_dir.c_str(), &execute) != 0) return system_error("look at " + settings_.execute_dir);
  const std::string name = fmt::format("gleaner-jobs-{:x}-{:x}", execute.st_dev, execute.st_ino);
  if (const auto earlier = Cgroup::open(join_path(parent.path(), name))) TRY(earlier->remove());
  TRY_ASSIGN(cgroup_, parent.make_child(name));
  if (!settings_.cgroup.empty()) static_cast<void>(hand_down_controllers(parent.path()));  // The ad will tell.
  if (settings_.idle_priority) make_cgroup_idle(cgroup_->path());
  return {};
}

void SandboxHost::find_controllers() {
  if (!cgroup_) return;
  const Status handed = hand_down_controllers(cgroup_->path());
  if (!handed) log::warning("{}", one_line(handed.error()));
  const auto find = [&](const char* controller, const char* otherwise) {
    const bool found = handed && has_controller(cgroup_->path(), controller);
    if (!found) missing_controls_.push_back(fmt::format("the {} controller: {}", controller, otherwise));
    return found;
  };
  controllers_.memory = find("memory", "memory is limited by sampling");
  controllers_.pids = find("pids", "processes are limited by sampling");
  if (!settings_.idle_priority) return;
  if (const std::string greedy = greedy_ancestor(cgroup_->path()); !greedy.empty()) {
    missing_controls_.push_back(fmt::format("idle priority: {} has a full share of the processors", greedy));
  } else {
    find("cpu", "a job's new session is given idle priority by sampling");
  }
}

Status SandboxHost::try_a_job() const {
  TRY_ASSIGN(const auto sandbox, Sandbox::create(*this));
  TRY_ASSIGN(const JobUser user, sandbox->stranger());
  TRY_ASSIGN(const Launched launched, sandbox->launch({}, user));
  if (const auto setback = launched.await_start()) return setback->problem;
  return {};
}

// Gives up as little as it must: the cgroup, then the namespaces too.
Status SandboxHost::find_isolation() {
  changes_user_ = ::geteuid() == 0;
  if (!changes_user_) missing_.emplace_back("a user of their own: the startd does not run as root");
  Status trial = try_a_job();
  if (!trial && cgroup_) {
    missing_.push_back("a cgroup: " + trial.error().cause);
    TRY(cgroup_->remove());
    cgroup_.reset();
    trial = try_a_job();
  }
  if (!trial) {
    missing_.push_back("namespaces: " + trial.error().cause);
    has_namespaces_ = false;
    trial = try_a_job();
  }
  if (trial) return {};
  return Diagnostic{.cause = "this machine can't run jobs: " + trial.error().cause,
                    .remedy = "check EXECUTE, and that FIRST_JOB_ID and JOB_ID_COUNT name ids that exist here",
                    .code = trial.error().code};
}

}  // namespace gleaner::startd
