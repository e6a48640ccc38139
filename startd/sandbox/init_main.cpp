// gleaner-init: the first process of a job's sandbox. It carries out the starter's plan, starts the job as its child,
// passes signals on, reaps orphans, and reports how the job ended. It is static and uses libc alone, so that it
// starts quickly, takes little memory, and needs no file of the tree that the job sees.
#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "startd/sandbox/init_protocol.h"
#include "startd/sandbox/priority.h"

namespace gleaner::startd {
namespace {

using Kind = InitReport::Kind;

bool has_pid_namespace() { return ::getpid() == 1; }

bool report(const InitReport& message) { return ::write(kReportFd, &message, sizeof message) == sizeof message; }

// A change of user undoes this. If the starter went before it, the next report fails.
void end_with_starter() { ::prctl(PR_SET_PDEATHSIG, has_pid_namespace() ? SIGKILL : kEndJob); }

// With no PID namespace, the job is this process's descendants, as its orphans come here. A parent is stopped before
// its children and continued after them, so that it starts no other meanwhile, and reaps none whose pid we hold.
void signal_descendants(pid_t ancestor, int number) {
  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "/proc/%d/task", ancestor);
  DIR* threads = ::opendir(path);
  if (threads == nullptr) return;
  while (const dirent* thread = ::readdir(threads)) {
    std::snprintf(path, sizeof path, "/proc/%d/task/%s/children", ancestor, thread->d_name);
    FILE* children = std::fopen(path, "re");
    if (children == nullptr) continue;
    for (int child = 0; std::fscanf(children, "%d", &child) == 1;) {
      if (number != SIGCONT) ::kill(child, number);
      if (number != SIGKILL) signal_descendants(child, number);
      if (number == SIGCONT) ::kill(child, number);
    }
    std::fclose(children);
  }
  ::closedir(threads);
}

void signal_all(pid_t job, int number) {
  if (!has_pid_namespace()) signal_descendants(::getpid(), number);
  ::kill(has_pid_namespace() ? -1 : -job, number);
}

void end_all(pid_t job) {
  signal_all(job, SIGKILL);
  while (::waitpid(-1, nullptr, __WALL) > 0) {
    if (!has_pid_namespace()) signal_descendants(::getpid(), SIGKILL);
  }
}

std::int64_t microseconds(const timeval& time) { return time.tv_sec * 1'000'000 + time.tv_usec; }

// A sender outside the PID namespace has no pid in it.
bool is_from_outside(const siginfo_t& signal) { return signal.si_pid == 0 || !has_pid_namespace(); }

// Whoever signals every process may reach the job's before init has looked.
bool end_is_pending() {
  sigset_t wanted;
  ::sigemptyset(&wanted);
  ::sigaddset(&wanted, kEndJob);
  siginfo_t info{};
  const timespec no_wait{};
  return ::sigtimedwait(&wanted, &info, &no_wait) == kEndJob && is_from_outside(info);
}

struct JobEnd {
  int status = SIGKILL;
  bool from_outside = true;
};

// The status is SIGKILL's if kEndJob comes first.
JobEnd wait_for(pid_t job) {
  sigset_t wanted;
  ::sigemptyset(&wanted);
  for (const int number : {SIGCHLD, kEndJob, kSignalFirstProcess, kSignalAllProcesses}) ::sigaddset(&wanted, number);
  while (true) {
    int status = 0;
    for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
      if (ended == job) return {status, false};
    }
    siginfo_t info{};
    const int number = ::sigwaitinfo(&wanted, &info);
    if (number == kEndJob) return {SIGKILL, is_from_outside(info)};
    if (number == kSignalFirstProcess) ::kill(job, info.si_value.sival_int);
    if (number == kSignalAllProcesses) signal_all(job, info.si_value.sival_int);
  }
}

[[noreturn]] void watch(pid_t job) {
  const JobEnd end = report({.kind = Kind::started}) ? wait_for(job) : JobEnd();
  end_all(job);
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  report({Kind::ended, end.from_outside || end_is_pending() ? kEndedFromOutside : 0, end.status,
          microseconds(usage.ru_utime), microseconds(usage.ru_stime), usage.ru_maxrss});
  ::_exit(0);
}

int open_without_links(const char* path, std::uint64_t flags = O_PATH, mode_t mode = 0) {
  open_how how{.flags = flags | O_CLOEXEC, .mode = mode, .resolve = RESOLVE_NO_SYMLINKS};
  return static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how));
}

void make_place_for(int source, const char* target) {
  struct stat info{};
  if (::fstat(source, &info) != 0) return;
  S_ISDIR(info.st_mode) ? ::mkdir(target, 0755) : ::mknod(target, S_IFREG | 0644, 0);
}

bool make_file_as(uid_t user, const char* path) {
  const int before = ::setfsuid(user);
  const int file = open_without_links(path, O_WRONLY | O_CREAT, 0666);
  ::setfsuid(before);
  end_with_starter();
  return file >= 0 && ::close(file) == 0;
}

bool copy_link(const char* source, const char* target) {
  char text[PATH_MAX]{};
  return ::readlink(source, text, sizeof text - 1) > 0 && ::symlink(text, target) == 0;
}

bool graft(const char* source, const char* target, IfMissing if_missing, uid_t job) {
  if (if_missing == IfMissing::make_file && !make_file_as(job, source) && errno != ELOOP) return false;
  const int from = open_without_links(source);
  if (from < 0) return if_missing != IfMissing::fail && (errno == ENOENT || copy_link(source, target));
  if (if_missing != IfMissing::fail) make_place_for(from, target);
  const int to = open_without_links(target);
  const int tree = to < 0 ? -1 : ::open_tree(from, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
  if (tree < 0 || ::move_mount(tree, "", to, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0) return false;
  for (const int fd : {from, to, tree}) ::close(fd);
  return true;
}

bool pivot(const char* root) {
  return ::chdir(root) == 0 && ::syscall(SYS_pivot_root, ".", ".") == 0 && ::umount2(".", MNT_DETACH) == 0 &&
         ::chdir("/") == 0;
}

bool await_ids() {
  sigset_t written;
  ::sigemptyset(&written);
  ::sigaddset(&written, kIdsWritten);
  return report({.kind = Kind::needs_ids}) && TEMP_FAILURE_RETRY(::sigwaitinfo(&written, nullptr)) > 0;
}

bool become(uid_t uid, gid_t gid, char** groups, std::uint32_t count) {
  auto* numbers = static_cast<gid_t*>(std::calloc(count + 1, sizeof(gid_t)));
  if (numbers == nullptr) return false;
  for (std::uint32_t i = 0; i < count; ++i) numbers[i] = static_cast<gid_t>(std::strtoul(groups[i], nullptr, 10));
  const bool done =
      ::setgroups(count, numbers) == 0 && ::setresgid(gid, gid, gid) == 0 && ::setresuid(uid, uid, uid) == 0;
  std::free(numbers);
  if (done) end_with_starter();
  return done;
}

void prefer_to_be_killed() {
  const int file = ::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
  if (file < 0) return;
  [[maybe_unused]] const ssize_t written = ::write(file, "1000", 4);
  ::close(file);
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
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
}

bool idle_priority(bool may_filter) {
  if (!lower_thread_priority(0) || !pin_priority(0)) return false;
  if (may_filter) pin_disk_priority();
  return true;
}

// A job gets as much of what it asks as the startd has to give.
bool set_limit(int resource, rlim_t value) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0) return false;
  limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
  if (resource == RLIMIT_NPROC) limit.rlim_max = limit.rlim_cur;  // This one is not the job's to choose.
  return ::setrlimit(resource, &limit) == 0;
}

bool open_as(int number, const char* path, int flags) {
  const int fd = ::open(path, flags | O_NOCTTY, 0666);
  return fd == number || (fd >= 0 && ::dup2(fd, number) == number && ::close(fd) == 0);
}

void exec(char** texts, std::int64_t arguments) {
  const char* path = texts[0];
  std::memmove(static_cast<void*>(texts), static_cast<void*>(texts + 1), arguments * sizeof(char*));
  texts[arguments] = nullptr;
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::prctl(PR_SET_PDEATHSIG, 0);
  ::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ::execve(path, texts, texts + arguments + 1);
}

// If the program can't be run, it is the new process that fails the step.
bool exec_beside(char** texts, std::int64_t arguments) {
  const long child = ::syscall(SYS_clone, CLONE_VFORK | CLONE_PARENT | SIGCHLD, nullptr, nullptr, nullptr, nullptr);
  if (child == 0) exec(texts, arguments);
  return child > 0 && ::close(kListenerFd) == 0;
}

class PlanReader {
 public:
  PlanReader(char* begin, std::size_t size) : begin_(begin), size_(size) {}

  // Returns only if no step starts a program.
  void carry_out(std::uint32_t first_step) {
    for (std::size_t offset = 0; offset < size_; ++index_) {
      StepHeader step{};
      std::memcpy(&step, begin_ + offset, sizeof step);
      char** texts = split(begin_ + offset + sizeof step, step.texts);
      if (texts == nullptr || (index_ >= first_step && !take(step, texts))) {
        report({Kind::failed, index_, errno});
        ::_exit(127);
      }
      std::free(static_cast<void*>(texts));
      offset += sizeof step + step.size;
    }
  }

 private:
  static char** split(char* text, std::uint32_t count) {
    auto** texts = static_cast<char**>(std::calloc(count + 1, sizeof(char*)));
    for (std::uint32_t i = 0; texts != nullptr && i < count; ++i, text += std::strlen(text) + 1) texts[i] = text;
    return texts;
  }

  bool take(const StepHeader& step, char** texts) {
    const auto first = static_cast<int>(step.first);
    const auto second = static_cast<int>(step.second);
    switch (step.op) {
      case Op::mount:
        return ::mount(texts[0], texts[1], texts[2], step.first, texts[3]) == 0 || (errno == ENOENT && second != 0);
      case Op::graft:
        return graft(texts[0], texts[1], static_cast<IfMissing>(first), step.second);
      case Op::enter_dir:
        return ::chdir(texts[0]) == 0;
      case Op::pivot:
        return pivot(texts[0]);
      case Op::restart:
        restart(texts[0]);
        return false;
      case Op::new_user_namespace:
        return ::unshare(CLONE_NEWUSER) == 0;
      case Op::await_ids:
        return await_ids();
      case Op::become:
        return become(step.first, step.second, texts, step.texts);
      case Op::prefer_to_be_killed:
        prefer_to_be_killed();
        return true;
      case Op::fork_job:
        return fork_job();
      case Op::idle_priority:
        return idle_priority(first != 0);
      case Op::limit:
        return set_limit(first, step.second);
      case Op::open:
        return open_as(first, texts[0], second);
      case Op::duplicate:
        return ::dup2(first, second) == second;
      case Op::exec:
        exec(texts, step.first);
        return false;
      case Op::exec_beside:
        return exec_beside(texts, step.first);
    }
    errno = EINVAL;
    return false;
  }

  void restart(const char* program) const {
    char next_step[16];
    std::snprintf(next_step, sizeof next_step, "%u", index_ + 1);
    ::execl(program, "gleaner-init", next_step, nullptr);
  }

  // Returns only in the job. CLONE_VFORK holds init until the job has reached its program or reported a failure.
  bool fork_job() {
    ::close(kPlanFd);
    ::fcntl(kReportFd, F_SETFD, FD_CLOEXEC);
    const auto job =
        static_cast<pid_t>(::syscall(SYS_clone, CLONE_VFORK | SIGCHLD, nullptr, nullptr, nullptr, nullptr));
    if (job <= 0) return job == 0 && ::setpgid(0, 0) == 0;
    ::close(kListenerFd);
    ::munmap(begin_, size_);
    watch(job);
  }

  char* begin_;
  std::size_t size_;
  std::uint32_t index_ = 0;
};

int run(std::uint32_t first_step) {
  struct stat plan{};
  void* bytes = MAP_FAILED;
  if (::fstat(kPlanFd, &plan) == 0) bytes = ::mmap(nullptr, plan.st_size, PROT_READ, MAP_PRIVATE, kPlanFd, 0);
  if (bytes == MAP_FAILED) {
    std::fputs("gleaner-init is the first process of a job. Only the startd runs it.\n", stderr);
    return 2;
  }
  end_with_starter();
  ::prctl(PR_SET_NAME, "gleaner-init");
  if (first_step > 0) ::prctl(PR_SET_DUMPABLE, 1);  // Or CRIU could not dump it again after a restore.
  if (!has_pid_namespace()) ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::setsid();
  ::umask(022);
  for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
  PlanReader(static_cast<char*>(bytes), plan.st_size).carry_out(first_step);
  return 0;
}

}  // namespace
}  // namespace gleaner::startd

// The starter begins this process with every signal blocked, so none is lost before init waits for it.
int main(int argc, char** argv) { return gleaner::startd::run(argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 0); }
