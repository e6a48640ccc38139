#include "shadow/keeper.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>

#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "classad/print.h"
#include "job/arguments.h"
#include "job/attributes.h"
#include "wire/convert.h"
#include "wire/link.h"
#include "wire/shadow.pb.h"

namespace gleaner::shadow {
namespace {

namespace attr = job::attr;

constexpr std::int64_t kDefaultVacateSeconds = 600;

// Each process's children, from /proc.
std::multimap<pid_t, pid_t> process_tree() {
  std::multimap<pid_t, pid_t> children;
  const auto names = list_dir("/proc");
  if (!names) return children;
  for (const std::string& name : *names) {
    const auto pid = parse_int(name);
    if (!pid) continue;
    // "PID (NAME) STATE PARENT ...", where the name may hold anything.
    const auto stat = read_file("/proc/" + name + "/stat");
    if (!stat) continue;
    const std::vector<std::string> fields = split(stat->substr(stat->rfind(')') + 1));
    if (fields.size() > 1) children.emplace(parse_int(fields[1]).value_or(0), *pid);
  }
  return children;
}

// Signals only its own children, whose pids can't be reused before it reaps them. Theirs then become its own.
void kill_descendants() {
  for (;;) {
    pid_t reaped = 0;
    while ((reaped = ::waitpid(-1, nullptr, WNOHANG | __WALL)) > 0) {
    }
    if (reaped < 0) return;
    const auto tree = process_tree();
    bool any = false;
    for (auto [child, end] = tree.equal_range(::getpid()); child != end; ++child)
      any |= ::kill(child->second, SIGKILL) == 0;
    if (!any) return;
    TEMP_FAILURE_RETRY(::waitpid(-1, nullptr, __WALL));
  }
}

std::optional<int> signal_in(const classad::ClassAd& job, const classad::Name& attribute) {
  if (const auto number = job.get_int(attribute); number && *number > 0 && *number < NSIG) return *number;
  const std::string name = upper(job.get_string(attribute).value_or(""));
  for (int number = 1; number < NSIG; ++number) {
    const char* known = ::sigabbrev_np(number);
    if (name == std::to_string(number) || (known != nullptr && (name == known || name == std::string("SIG") + known))) {
      return number;
    }
  }
  return std::nullopt;
}

double seconds_of(const timeval& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

class Keeper {
 public:
  Keeper(wire::Loop& loop, std::string spool)
      : spool_(std::move(spool)),
        deadline_(loop),
        link_(loop, wire::local_stream(Fd(kScheddFd)),
              {.frame = [this](const wire::Frame& frame) { receive(frame); },
               .closed = [&loop](const Diagnostic&) { loop.stop(); }}) {
    loop.on_signal(SIGCHLD, [this] { reap(); });
    loop.on_signal(SIGTERM, [&loop] { loop.stop(); });
  }

  void clean_up() {
    if (process_) ::kill(-process_->pid(), SIGKILL);
    process_.reset();
    kill_descendants();
    if (scratch_.empty()) return;
    if (const Status removed = remove_tree(std::exchange(scratch_, {})); !removed) {
      log::warning("{}", one_line(removed.error()));
    }
  }

 private:
  void receive(const wire::Frame& frame) {
    pb::ToShadow message;
    if (!frame.parse(message)) return;
    if (message.has_order_local() && process_) obey(message.order_local().order());
    if (!message.has_run_local()) return;

    run_ = wire::from_wire(message.run_local().run());
    job::HoldCode blame = job::HoldCode::failed_to_create_process;
    const Status started = start(message.run_local().job_ad(), blame);
    pb::Report report;
    if (started) {
      report.mutable_executing()->set_scratch_dir(scratch_);
    } else {
      clean_up();
      const int code = started.error().code;
      pb::RunEnd& end = *report.mutable_end();
      end.set_kind(code == EAGAIN || code == ENOMEM ? pb::RunEnd::FAILED : pb::RunEnd::HELD);
      end.set_reason(started.error().cause + "; mend that on the submit host, then release the job");
      end.set_hold_code(static_cast<int>(blame));
      end.set_hold_subcode(code);
    }
    send(std::move(report));
  }

  Result<Fd> open_stream(const classad::Name& attribute, const std::string& iwd, int flags) const {
    const std::string name = job_.get_string(attribute).value_or("");
    // Without waiting for a FIFO's other end.
    TRY_ASSIGN(Fd file,
               open_file(name.empty() ? "/dev/null" : join_path(iwd, name), flags | O_NONBLOCK | O_NOCTTY, 0666));
    ::fcntl(file.get(), F_SETFL, flags & O_APPEND);
    return file;
  }

  Result<std::vector<std::string>> prepare_environment() {
    scratch_ = join_path(spool_, "local-" + run_.text());
    TRY(make_dirs(scratch_, 0700));
    TRY(write_file(join_path(scratch_, ".job.ad"), classad::to_long(job_)));
    std::vector<std::string> variables{"CONDOR_ID=" + run_.job.text(), "_CONDOR_SCRATCH_DIR=" + scratch_,
                                       "_CONDOR_JOB_AD=" + join_path(scratch_, ".job.ad")};
    TRY_ASSIGN(const std::vector<std::string> own, job::environment_of(job_));
    // A job that copied another job's environment must not take on its identity.
    variables.insert(variables.begin(), own.begin(), own.end());
    if (const char* config = std::getenv("CONDOR_CONFIG")) {
      variables.insert(variables.begin(), std::string("CONDOR_CONFIG=") + config);
    }
    return job::without_repeated_names(std::move(variables));
  }

  Status start(const std::string& encoded_ad, job::HoldCode& blame) {
    TRY_ASSIGN(job_, wire::decode_ad(encoded_ad));
    const std::string iwd = job_.get_string(attr::kIwd).value_or("/");
    blame = job::HoldCode::iwd_error;
    TRY(open_file(join_path(iwd, "."), O_PATH | O_DIRECTORY));
    blame = job::HoldCode::unable_to_open_input;
    TRY_ASSIGN(const Fd input, open_stream(attr::kIn, iwd, O_RDONLY));
    blame = job::HoldCode::unable_to_open_output;
    TRY_ASSIGN(const Fd output, open_stream(attr::kOut, iwd, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND));
    TRY_ASSIGN(const Fd error, open_stream(attr::kErr, iwd, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND));

    blame = job::HoldCode::failed_to_create_process;
    Command command{.program = join_path(iwd, job_.get_string(attr::kCmd).value_or("")),
                    .dir = iwd,
                    .fds = {{0, input.get()}, {1, output.get()}, {2, error.get()}},
                    .new_session = true,
                    .parent_death_signal = SIGKILL};
    TRY_ASSIGN(command.argv, job::arguments_of(job_));
    command.argv.insert(command.argv.begin(), command.program);
    TRY_ASSIGN(command.environment, prepare_environment());
    TRY_ASSIGN(Child child, spawn(command));
    process_.emplace(std::move(child));
    return {};
  }

  void obey(pb::Order order) {
    pb::Report report;
    if (order == pb::ORDER_SUSPEND && !suspended_ && !leaving_) {
      suspended_ = true;
      ::kill(-process_->pid(), SIGSTOP);
      report.set_suspended_processes(1);
      send(std::move(report));
    } else if (order == pb::ORDER_CONTINUE && std::exchange(suspended_, false)) {
      ::kill(-process_->pid(), SIGCONT);
      report.set_resumed(true);
      send(std::move(report));
    } else if (order == pb::ORDER_KILL) {
      leaving_ = true;
      process_->signal(SIGKILL);
    } else if ((order == pb::ORDER_VACATE || order == pb::ORDER_REMOVE) && !std::exchange(leaving_, true)) {
      const int usual = signal_in(job_, attr::kKillSig).value_or(SIGTERM);
      process_->signal(order == pb::ORDER_REMOVE ? signal_in(job_, attr::kRemoveKillSig).value_or(usual) : usual);
      if (std::exchange(suspended_, false)) ::kill(-process_->pid(), SIGCONT);
      const std::int64_t seconds = job_.get_int(attr::kJobMaxVacateTime)
                                       .value_or(job_.get_int(attr::kKillSigTimeout).value_or(kDefaultVacateSeconds));
      deadline_.after(std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, INT32_MAX)),
                      [this] { obey(pb::ORDER_KILL); });
    }
  }

  void reap() {
    while (process_) {
      siginfo_t ended{};
      if (::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || ended.si_pid == 0) return;
      if (ended.si_pid == process_->pid()) return finish(ended);
      ::waitpid(ended.si_pid, nullptr, __WALL);
    }
  }

  void finish(const siginfo_t& ended) {
    deadline_.cancel();
    clean_up();
    pb::Report report;
    pb::RunEnd& end = *report.mutable_end();
    end.set_kind(leaving_ ? pb::RunEnd::EVICTED : pb::RunEnd::EXITED);
    end.set_exited(!leaving_);
    end.set_by_signal(ended.si_code != CLD_EXITED);
    end.set_exit_code(ended.si_status);
    end.set_core_dumped(ended.si_code == CLD_DUMPED);
    rusage used{};
    ::getrusage(RUSAGE_CHILDREN, &used);
    report.mutable_usage()->set_user_cpu_seconds(seconds_of(used.ru_utime));
    report.mutable_usage()->set_system_cpu_seconds(seconds_of(used.ru_stime));
    report.mutable_usage()->set_peak_memory_kib(used.ru_maxrss);
    send(std::move(report));
  }

  void send(pb::Report report) {
    pb::LocalReport message;
    wire::to_wire(run_, message.mutable_run());
    *message.mutable_report() = std::move(report);
    link_.send(message);
  }

  std::string spool_, scratch_;
  job::RunId run_;
  classad::ClassAd job_;
  std::optional<Child> process_;  // Unreaped, so its pid still names its process group.
  bool suspended_ = false, leaving_ = false;
  wire::Timer deadline_;
  wire::Link link_;
};

}  // namespace

int keep_job(const std::string& spool) {
  ::prctl(PR_SET_NAME, kKeeperName);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  // The usual soft limit, not the daemon's: a program that calls select() depends on it.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min<rlim_t>(files.rlim_cur, FD_SETSIZE);
  ::setrlimit(RLIMIT_NOFILE, &files);
  wire::Loop loop;
  Keeper keeper(loop, spool);
  loop.run();
  keeper.clean_up();
  return 0;
}

}  // namespace gleaner::shadow
