// The steps of a starter's plan, as init takes them.
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <climits>

#include "startd/sandbox/init/init.h"
#include "startd/sandbox/priority.h"

namespace gleaner::startd {
namespace {

long last_error = EPERM;

// As the C library would: -1 for a failure, whose cause is kept.
template <class... Arguments>
long attempt(long number, Arguments... arguments) {
  const long result = system_call(number, arguments...);
  if (result >= 0) return result;
  last_error = -result;
  return -1;
}

template <class... Arguments>
bool succeeds(long number, Arguments... arguments) {
  return attempt(number, arguments...) >= 0;
}

long open_without_links(const char* path, std::uint64_t flags = O_PATH, mode_t mode = 0) {
  const open_how how{.flags = flags | O_CLOEXEC, .mode = mode, .resolve = RESOLVE_NO_SYMLINKS};
  return attempt(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

void make_place_for(long source, const char* target) {
  struct statx info{};
  if (!succeeds(SYS_statx, source, "", AT_EMPTY_PATH, STATX_TYPE, &info)) return;
  S_ISDIR(info.stx_mode) ? system_call(SYS_mkdirat, AT_FDCWD, target, 0755)
                         : system_call(SYS_mknodat, AT_FDCWD, target, S_IFREG | 0644, 0);
}

bool make_file_as(uid_t user, const char* path) {
  const long before = system_call(SYS_setfsuid, user);
  const long file = open_without_links(path, O_WRONLY | O_CREAT, 0666);
  system_call(SYS_setfsuid, before);
  end_with_starter();
  return file >= 0 && succeeds(SYS_close, file);
}

bool copy_link(const char* source, const char* target) {
  char text[PATH_MAX]{};
  return attempt(SYS_readlinkat, AT_FDCWD, source, text, sizeof text - 1) > 0 &&
         succeeds(SYS_symlinkat, text, AT_FDCWD, target);
}

bool graft(const char* source, const char* target, IfMissing if_missing, uid_t job) {
  if (if_missing == IfMissing::make_file && !make_file_as(job, source) && last_error != ELOOP) return false;
  const long from = open_without_links(source);
  if (from < 0) return if_missing != IfMissing::fail && (last_error == ENOENT || copy_link(source, target));
  if (if_missing != IfMissing::fail) make_place_for(from, target);
  const long to = open_without_links(target);
  const long tree = to < 0 ? -1 : attempt(SYS_open_tree, from, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
  return tree >= 0 && succeeds(SYS_move_mount, tree, "", to, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) &&
         succeeds(SYS_close, from) && succeeds(SYS_close, to) && succeeds(SYS_close, tree);
}

bool pivot(const char* root) {
  return succeeds(SYS_chdir, root) && succeeds(SYS_pivot_root, ".", ".") && succeeds(SYS_umount2, ".", MNT_DETACH) &&
         succeeds(SYS_chdir, "/");
}

bool await_ids() {
  if (!report({.kind = InitReport::Kind::needs_ids})) return false;
  long signal = -EINTR;
  while (signal == -EINTR) signal = await_signal(signal_bit(kIdsWritten), nullptr);
  return signal > 0;
}

bool become(uid_t uid, gid_t gid, char** groups, std::uint32_t count) {
  auto* numbers = reinterpret_cast<gid_t*>(groups + count + 1);  // A text of two bytes or more leaves that room.
  for (std::uint32_t i = 0; i < count; ++i) numbers[i] = number_in(groups[i]);
  const bool done = succeeds(SYS_setgroups, count, numbers) && succeeds(SYS_setresgid, gid, gid, gid) &&
                    succeeds(SYS_setresuid, uid, uid, uid);
  if (done) end_with_starter();
  return done;
}

void prefer_to_be_killed() {
  const long file = system_call(SYS_openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
  if (file < 0) return;
  system_call(SYS_write, file, "1000", 4);
  system_call(SYS_close, file);
}

// Anyone may leave the idle disk class. From here on that call does nothing, and succeeds, so that scripts go on.
void pin_disk_priority() {
#if defined(__x86_64__)
  constexpr std::uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
  constexpr std::uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#else
  constexpr std::uint32_t kArchitecture = 0;
#endif
  sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioprio_set, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter{sizeof code / sizeof code[0], code};
  system_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1);
  system_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
}

bool idle_priority(bool may_filter) {
  last_error = EPERM;
  if (!lower_thread_priority(0) || !pin_priority(0)) return false;
  if (may_filter) pin_disk_priority();
  return true;
}

// A job gets as much of what it asks as the startd has to give.
bool set_limit(int resource, rlim64_t value) {
  rlimit64 limit{};
  if (!succeeds(SYS_prlimit64, 0, resource, nullptr, &limit)) return false;
  limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
  if (resource == RLIMIT_NPROC) limit.rlim_max = limit.rlim_cur;  // This one is not the job's to choose.
  return succeeds(SYS_prlimit64, 0, resource, &limit, nullptr);
}

bool open_as(int number, const char* path, int flags) {
  const long fd = attempt(SYS_openat, AT_FDCWD, path, flags | O_NOCTTY, 0666);
  return fd == number || (fd >= 0 && succeeds(SYS_dup3, fd, number, 0) && succeeds(SYS_close, fd));
}

// A process that the startd began while it was writing this program has a copy of that descriptor until its own exec,
// and the program is "busy" for as long. At idle priority that can be a while, so this tries for eight seconds.
bool execute(const char* path, const char* const* words, const char* const* variables) {
  for (long milliseconds = 1; !succeeds(SYS_execve, path, words, variables); milliseconds *= 2) {
    if (last_error != ETXTBSY || milliseconds > 4096) break;
    const timespec pause{milliseconds / 1000, milliseconds % 1000 * 1'000'000};
    system_call(SYS_nanosleep, &pause, nullptr);
  }
  return false;
}

void exec(char** texts, std::int64_t arguments) {
  const char* path = texts[0];
  for (std::int64_t i = 0; i < arguments; ++i) texts[i] = texts[i + 1];
  texts[arguments] = nullptr;
  const Signals none = 0;
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &none, nullptr, sizeof none);
  system_call(SYS_prctl, PR_SET_PDEATHSIG, 0);
  system_call(SYS_prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL);
  if (succeeds(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1)) execute(path, texts, texts + arguments + 1);
}

// If the program can't be run, it is the new process that fails the step.
bool exec_beside(char** texts, std::int64_t arguments) {
  const long child = attempt(SYS_clone, CLONE_VFORK | CLONE_PARENT | SIGCHLD);
  if (child == 0) exec(texts, arguments);
  return child > 0 && succeeds(SYS_close, kListenerFd);
}

// The plan's bytes, and after them room for a pointer to each.
class PlanReader {
 public:
  bool load() {
    const long size = system_call(SYS_lseek, kPlanFd, 0, SEEK_END);
    if (size <= 0) return false;
    size_ = static_cast<std::size_t>(size);
    const long place = system_call(SYS_mmap, nullptr, room(), PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    begin_ = __builtin_bit_cast(char*, place);
    return place > 0 && system_call(SYS_pread64, kPlanFd, begin_, size, 0) == size;
  }

  // Returns only if no step starts a program, or with next_job_step() set.
  void carry_out(std::uint32_t first_step) {
    for (std::size_t offset = 0; offset < size_ && next_job_step_ == 0; ++index_) {
      const auto& step = *reinterpret_cast<const StepHeader*>(begin_ + offset);
      char* texts = begin_ + offset + sizeof step;
      offset += sizeof step + step.size;  // Now, as fork_job unmaps the plan.
      if (index_ >= first_step && !take(step, split(texts, step.texts))) {
        report({InitReport::Kind::failed, index_, last_error});
        leave(127);
      }
    }
  }

  // Where to begin in the next job's plan. 0 if there is none.
  std::uint32_t next_job_step() const { return next_job_step_; }

 private:
  std::size_t room() const { return size_ + size_ * sizeof(char*); }

  char** split(char* text, std::uint32_t count) const {
    auto** texts = reinterpret_cast<char**>(begin_ + size_);
    for (std::uint32_t i = 0; i < count; ++i, ++text) {
      for (texts[i] = text; *text != '\0';) ++text;
    }
    texts[count] = nullptr;
    return texts;
  }

  bool take(const StepHeader& step, char** texts) {
    const auto first = static_cast<int>(step.first);
    const auto second = static_cast<int>(step.second);
    switch (step.op) {
      case Op::mount:
        return succeeds(SYS_mount, texts[0], texts[1], texts[2], step.first, texts[3]) ||
               (last_error == ENOENT && second != 0);
      case Op::graft:
        return graft(texts[0], texts[1], static_cast<IfMissing>(first), step.second);
      case Op::enter_dir:
        return succeeds(SYS_chdir, texts[0]);
      case Op::pivot:
        return pivot(texts[0]);
      case Op::restart:
        return restart(texts[0]);
      case Op::new_user_namespace:
        return succeeds(SYS_unshare, CLONE_NEWUSER);
      case Op::await_ids:
        return await_ids();
      case Op::become:
        return become(step.first, step.second, texts, step.texts);
      case Op::prefer_to_be_killed:
        prefer_to_be_killed();
        return true;
      case Op::fork_job:
        return fork_job(first != 0);
      case Op::idle_priority:
        return idle_priority(first != 0);
      case Op::limit:
        return set_limit(first, step.second);
      case Op::open:
        return open_as(first, texts[0], second);
      case Op::duplicate:
        return succeeds(SYS_dup3, first, second, 0);
      case Op::exec:
        exec(texts, step.first);
        return false;
      case Op::exec_beside:
        return exec_beside(texts, step.first);
    }
    last_error = EINVAL;
    return false;
  }

  bool restart(const char* program) const {
    ShortText next_step;
    const char* words[] = {"gleaner-init", (next_step << index_ + 1).text(), nullptr};
    return execute(program, words, words + 2);
  }

  // Returns in the job, and in init when it has another. CLONE_VFORK holds init until the job has reached its program
  // or reported a failure.
  bool fork_job(bool may_take_another) {
    if (!may_take_another) system_call(SYS_close, kPlanFd);
    system_call(SYS_fcntl, kReportFd, F_SETFD, FD_CLOEXEC);
    const long job = attempt(SYS_clone, CLONE_VFORK | SIGCHLD);
    if (job == 0 && may_take_another) system_call(SYS_close, kPlanFd);
    if (job <= 0) return job == 0 && succeeds(SYS_setpgid, 0, 0);
    if (!may_take_another) system_call(SYS_close, kListenerFd);
    system_call(SYS_munmap, begin_, room());
    watch(static_cast<pid_t>(job), may_take_another);
    next_job_step_ = index_;
    return true;
  }

  char* begin_ = nullptr;
  std::size_t size_ = 0;
  std::uint32_t index_ = 0, next_job_step_ = 0;
};

}  // namespace

int follow_plan(std::uint32_t first_step) {
  PlanReader plan;
  if (!plan.load()) {
    static constexpr char kAdvice[] = "gleaner-init is the first process of a job. Only the startd runs it.\n";
    system_call(SYS_write, STDERR_FILENO, kAdvice, sizeof kAdvice - 1);
    return 2;
  }
  end_with_starter();
  system_call(SYS_prctl, PR_SET_NAME, "gleaner-init");
  if (first_step > 0) system_call(SYS_prctl, PR_SET_DUMPABLE, 1);  // Or CRIU could not dump it again after a restore.
  if (!has_pid_namespace()) system_call(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1);
  system_call(SYS_setsid);
  system_call(SYS_umask, 022);
  const long default_action[4]{};  // However the kernel lays it out.
  for (int number = 1; number < NSIG; ++number)
    system_call(SYS_rt_sigaction, number, default_action, nullptr, sizeof(Signals));
  plan.carry_out(first_step);
  while (const std::uint32_t step = plan.next_job_step()) {
    plan = {};
    if (!plan.load()) return 2;
    plan.carry_out(step);
  }
  return 0;
}

}  // namespace gleaner::startd
