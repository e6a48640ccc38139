#include "startd/sandbox/sandbox.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/cgroup_controllers.h"
#include "base/files.h"
#include "base/log.h"
#include "startd/sandbox/homes.h"
#include "startd/sandbox/spawn_init.h"

namespace gleaner::startd {
namespace {

constexpr std::uint64_t kNamespaces = CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC;
constexpr unsigned long kProcFlags = MS_NOSUID | MS_NODEV | MS_NOEXEC;
constexpr Duration kInitTakesJobsFor = 3s;
// A job that may not see the owner's folders finds its own in their place.
constexpr const char* kHome = "/home";
constexpr const char* kSharedMemory = "/dev/shm";
constexpr std::array kOwnersDirs{"/root", "/run/user", "/media"};
constexpr std::array kTemporaryDirs{"/tmp", "/var/tmp"};

void become(Plan& plan, const Account& account) {
  std::vector<std::string> groups;
  groups.reserve(account.groups.size());
  for (const gid_t group : account.groups) groups.push_back(std::to_string(group));
  plan.add(Op::become, std::move(groups), account.uid, account.gid);
}

IdMaps maps_for(const JobUser& user) {
  if (!user.ids) return {fmt::format("{0} {0} 1", user.account.uid), fmt::format("{0} {0} 1", user.account.gid)};
  const std::string map = fmt::format("0 {} 1\n{} {} 1\n", user.ids->root(), user.inner_id, user.ids->job());
  return {map, map};
}

// Makes a job's folder ours again. False unless it is then as good as a new one.
bool take_back(const std::string& path) {
  const auto dir = open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  struct stat info{};
  if (!dir || ::fchown(dir->get(), ::geteuid(), ::getegid()) != 0 || ::fstat(dir->get(), &info) != 0) return false;
  if ((info.st_mode & ALLPERMS) != 0700 || ::flistxattr(dir->get(), nullptr, 0) > 0) return false;
  const auto names = list_dir(dir->get());
  return names && names->empty();
}

}  // namespace

Result<Pipe> make_report_pipe(const JobUser& user) {
  TRY_ASSIGN(Pipe pipe, make_pipe());
  if (user.ids && ::fchown(pipe.write.get(), user.ids->root(), user.ids->root()) != 0) {
    return system_error("give a pipe to the job's sandbox");
  }
  return pipe;
}

Result<std::unique_ptr<Sandbox>> Sandbox::create(const SandboxHost& host) {
  TRY_ASSIGN(std::string dir, make_temp_dir(join_path(host.settings().execute_dir, "dir_")));
  std::unique_ptr<Sandbox> sandbox(new Sandbox(host, dir));
  if (::chmod(dir.c_str(), 0711) != 0) return system_error("open up " + dir);
  TRY(make_dirs(join_path(dir, "empty"), 0555));
  TRY(make_dirs(fmt::format("{}/alone/{}", dir, name_of(dir))));
  if (::chmod(join_path(dir, "alone").c_str(), 0755) != 0) return system_error("open up " + dir);
  TRY(make_dirs(sandbox->spare_dirs_.emplace_back(join_path(dir, kScratchName)), 0700));
  if (host.cgroup_) {
    TRY_ASSIGN(sandbox->cgroup_, host.cgroup_->make_child(name_of(dir)));
    if (host.settings().idle_priority) make_cgroup_idle(sandbox->cgroup_->path());
  }
  return sandbox;
}

Sandbox::~Sandbox() {
  lasting_.reset();
  for (const Status& removed : {cgroup_ ? cgroup_->remove() : Status(), remove_tree(dir_)}) {
    if (!removed) log::warning("{}", one_line(removed.error()));
  }
}

Result<JobUser> Sandbox::stranger() const {
  if (!host_.changes_user()) return JobUser{.account = {.uid = ::geteuid(), .gid = ::getegid()}};
  TRY_ASSIGN(HostIds ids, HostIds::lease(host_.settings().ids));
  return JobUser{.account = {.uid = ids.job(), .gid = ids.job()}, .ids = std::move(ids)};
}

Result<std::string> Sandbox::make_job_dir(std::string_view name, const Account& owner, mode_t mode) {
  std::string path = join_path(dir_, name);
  if (std::ranges::count(job_dirs_, path) > 0) return path;
  if (std::erase(spare_dirs_, path) == 0 && ::mkdir(path.c_str(), 0700) != 0) return system_error("make " + path);
  job_dirs_.push_back(path);
  const bool is_ours = owner.uid == ::geteuid() && owner.gid == ::getegid();
  if ((!is_ours && ::chown(path.c_str(), owner.uid, owner.gid) != 0) ||
      (mode != 0700 && ::chmod(path.c_str(), mode) != 0)) {
    return system_error("give the job " + path);
  }
  return path;
}

Result<std::string> Sandbox::lend_job_dir(std::string_view name, const Account& owner) {
  TRY_ASSIGN(std::string path, make_job_dir(name, owner));
  lent_dirs_.push_back(path);
  return path;
}

Status Sandbox::write_job_file(std::string_view name, std::string_view content, const JobUser& user,
                               mode_t mode) const {
  // The last job's file is written over, which is quicker than making one.
  const std::string path = join_path(dir_, name);
  TRY_ASSIGN(const Fd file, open_file(path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600));
  TRY(write_all(file.get(), content));
  struct stat was{};
  if (::fstat(file.get(), &was) != 0) return system_error("write " + path);
  const bool is_theirs = was.st_uid == user.account.uid && was.st_gid == user.account.gid;
  if ((was.st_size != std::ssize(content) && ::ftruncate(file.get(), std::ssize(content)) != 0) ||
      (!is_theirs && ::fchown(file.get(), user.account.uid, user.account.gid) != 0) ||
      ((was.st_mode & ALLPERMS) != mode && ::fchmod(file.get(), mode) != 0)) {
    return system_error("write " + path);
  }
  return {};
}

std::string Sandbox::dir_seen_by(const JobUser& user) const { return hides_from(user) ? kHome : dir_; }

const std::vector<std::string>& Sandbox::private_dirs() const {
  if (private_dirs_.empty()) {
    private_dirs_ = homes_elsewhere();
    private_dirs_.insert(private_dirs_.end(), host_.settings().private_dirs.begin(),
                         host_.settings().private_dirs.end());
    private_dirs_.insert(private_dirs_.end(), kOwnersDirs.begin(), kOwnersDirs.end());
  }
  return private_dirs_;
}

std::vector<std::string> Sandbox::dirs_hidden_from(const JobUser& user) const {
  if (!hides_from(user)) return {};
  std::vector<std::string> dirs = private_dirs();
  dirs.insert(dirs.end(), kTemporaryDirs.begin(), kTemporaryDirs.end());
  dirs.insert(dirs.end(), {kSharedMemory, kHome});
  return dirs;
}

Status Sandbox::hide_private_places(Plan& plan, const JobUser& user) {
  TRY(lend_job_dir("tmp", user.account));
  for (const std::string& dir : private_dirs()) {
    if (!is_within(dir, "/tmp")) plan.cover("empty", dir);
  }
  for (const char* dir : kTemporaryDirs) plan.cover("tmp", dir);
  plan.mount(".", kHome, "", MS_BIND);
  return {};
}

// Two jobs of one submitter have the same uid, so no file's mode keeps them apart.
void Sandbox::hide_other_jobs(Plan& plan) const {
  plan.cover("alone", host_.settings().execute_dir);
  plan.mount(".", dir_, "", MS_BIND);
}

Status Sandbox::hide_files(Plan& plan, const std::vector<std::string>& files) const {
  const std::string shut = join_path(dir_, "shut");
  if (!files.empty() && !path_exists(shut)) TRY(write_file(shut, "", 0));
  for (const std::string& file : files) plan.cover("shut", file);
  return {};
}

Result<Launched> Sandbox::launch(const Program& program, const JobUser& user) {
  Plan plan;
  plan.add(Op::prefer_to_be_killed);
  if (!host_.has_namespaces()) return start(std::move(plan), program, user, 0);
  // Without root, the user namespace comes first, as it is what allows the others.
  if (!host_.changes_user()) plan.add(Op::await_ids);
  plan.mount("", "/", "", MS_REC | MS_SLAVE);
  plan.mount("proc", "/proc", "proc", kProcFlags);
  plan.add(Op::enter_dir, {dir_});  // It stays reachable when its path is covered.
  TRY(hide_files(plan, program.hidden_files));
  if (hides_from(user)) {
    TRY(hide_private_places(plan, user));
  } else {
    hide_other_jobs(plan);
  }
  if (hides_from(user) || program.own_shared_memory) {
    plan.add(Op::mount, {"tmpfs", kSharedMemory, "tmpfs", ""}, MS_NOSUID | MS_NODEV, 1);
  }
  plan.add(Op::enter_dir, {"/"});
  if (user.ids) {  // With root it comes last, so that nobody in it can undo the mounts.
    plan.add(Op::new_user_namespace);
    plan.add(Op::await_ids);
    become(plan, {});
  }
  return start(std::move(plan), program, user, kNamespaces | (host_.changes_user() ? 0 : CLONE_NEWUSER));
}

Result<Launched> Sandbox::launch(const Program& program, const JobUser& user, const RootTree& tree) {
  assert(user.ids && host_.has_namespaces());
  TRY(make_dirs(join_path(dir_, "root")));
  Plan plan;
  plan.add(Op::prefer_to_be_killed);
  plan.add(Op::await_ids);  // CRIU dumps only namespaces that belong to the job's user namespace.
  plan.mount("", "/", "", MS_REC | MS_PRIVATE);
  plan.add(Op::enter_dir, {dir_});
  become(plan, {});
  plan.add(Op::graft, {tree.root, "root"});
  plan.mount("proc", "empty", "proc", kProcFlags);
  plan.add(Op::graft, {"empty", "root/proc"});
  for (const auto& [source, target, if_missing] : tree.grafts) {
    plan.add(Op::graft, {source, "root" + target}, static_cast<std::int64_t>(if_missing), user.inner_id);
  }
  plan.add(Op::pivot, {"root"});
  plan.add(Op::restart, {tree.init});
  return start(std::move(plan), program, user, kNamespaces | CLONE_NEWUSER, true);
}

Result<Launched> Sandbox::start(Plan plan, const Program& program, const JobUser& user, std::uint64_t namespaces,
                                bool may_be_dumped) {
  const bool has_inner_ids = user.ids && namespaces != 0;
  // A stranger's ids are for one job, and so are a parallel job's listener and /dev/shm. Without root, a job is init's
  // equal, and could change it.
  const bool may_last = host_.changes_user() && user.is_submitter && namespaces != 0 && cgroup_ &&
                        program.listener < 0 && !program.own_shared_memory;
  if (host_.settings().idle_priority && !may_be_dumped) plan.add(Op::idle_priority, {}, 1);
  plan.add(Op::fork_job, {}, may_last ? 1 : 0);
  if (host_.settings().idle_priority && may_be_dumped) plan.add(Op::idle_priority, {}, 0);
  if (host_.changes_user()) {
    become(plan, has_inner_ids ? Account{.uid = user.inner_id, .gid = user.inner_id} : user.account);
  }
  // The kernel counts by uid, and a submitter has other processes.
  if (user.ids && program.most_threads != 0) {
    plan.add(Op::limit, {}, RLIMIT_NPROC, static_cast<std::int64_t>(program.most_threads));
  }
  std::string groundwork = plan.bytes();
  plan.run(program);

  if (lasting_ && lasting_->processes && lasting_->groundwork == groundwork &&
      BootClock::now() < lasting_->last_start && lasting_->processes->awaits_another()) {
    TRY(plan.write_over(lasting_->plan_file));
    lasting_->processes->begin_another();
    return Launched{std::move(lasting_->processes), std::move(plan)};
  }
  lasting_.reset();
  TRY_ASSIGN(Fd plan_file, plan.write());
  TRY_ASSIGN(Pipe reports, make_report_pipe(user));
  TRY_ASSIGN(Child child, spawn_init({host_.init_program(), plan_file.get(), reports.write.get(),
                                      cgroup_ ? cgroup_->fd() : -1, namespaces, program.listener}));
  if (may_last) lasting_ = {std::move(groundwork), std::move(plan_file), BootClock::now() + kInitTakesJobsFor};
  return Launched{std::make_unique<JobProcesses>(std::move(child), std::move(reports.read), cgroup(), namespaces != 0),
                  std::move(plan), maps_for(user)};
}

void Sandbox::keep(std::unique_ptr<JobProcesses> spent) {
  if (lasting_ && spent && BootClock::now() < lasting_->last_start && spent->awaits_another()) {
    lasting_->processes = std::move(spent);
  } else {
    lasting_.reset();
  }
}

Status Sandbox::clear() {
  const std::vector<std::string> lent = std::exchange(lent_dirs_, {});
  for (const std::string& dir : std::exchange(job_dirs_, {})) {
    if (std::ranges::count(lent, dir) > 0 && take_back(dir)) {
      spare_dirs_.push_back(dir);
    } else {
      TRY(remove_tree(dir));
    }
  }
  return {};
}

}  // namespace gleaner::startd
