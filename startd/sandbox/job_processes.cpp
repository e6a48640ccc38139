#include "startd/sandbox/job_processes.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/process_tree.h"
#include "base/text.h"
#include "startd/sandbox/priority.h"

namespace gleaner::startd {
namespace {

using Kind = InitReport::Kind;

Status write_proc_file(pid_t process, std::string_view name, std::string_view text) {
  const std::string path = fmt::format("/proc/{}/{}", process, name);
  TRY_ASSIGN(const Fd file, open_file(path, O_WRONLY));
  if (::write(file.get(), text.data(), text.size()) < 0) return system_error("write " + path);
  return {};
}

std::vector<pid_t> family_of(pid_t ancestor) {
  std::vector<pid_t> family;
  for (const Process& process : process_tree(ancestor)) family.push_back(process.pid);
  return family;
}

// Places in a stat file of /proc, counted from the field after the program's name.
enum Field { state = 0, own_user = 11, own_system = 12, children_user = 13, children_system = 14 };

// Empty if the task has gone.
std::vector<std::string> stat_fields(const std::string& task) {
  const auto text = read_file(task + "/stat");
  auto fields = text ? split(std::string_view(*text).substr(text->rfind(')') + 1), " ") : std::vector<std::string>();
  if (fields.size() <= children_system) fields.clear();
  return fields;
}

// Or has been closed.
bool has_news(const Fd& pipe) {
  pollfd readable{pipe.get(), POLLIN, 0};
  return ::poll(&readable, 1, 0) > 0;
}

void warn_unless(const Status& status) {
  if (!status) log::warning("{}", one_line(status.error()));
}

}  // namespace

void lower_session_priority(pid_t process) {
  const auto now = read_file(fmt::format("/proc/{}/autogroup", process));  // A kernel without it does not do so.
  if (now && !now->empty() && !now->ends_with(" nice 19\n"))
    static_cast<void>(write_proc_file(process, "autogroup", "19"));
}

JobProcesses::JobProcesses(Child init, Fd reports, const Cgroup* cgroup, bool has_pid_namespace)
    : init_(std::move(init)), reports_(std::move(reports)), cgroup_(cgroup), has_pid_namespace_(has_pid_namespace) {}

JobProcesses::~JobProcesses() {
  kill();
  init_.wait();
}

std::optional<InitReport> JobProcesses::next_report() {
  InitReport report{};
  if (TEMP_FAILURE_RETRY(::read(reports_.get(), &report, sizeof report)) != sizeof report) return std::nullopt;
  return report;
}

Status JobProcesses::write_id_maps(const IdMaps& maps) const {
  if (::geteuid() != 0) TRY(write_proc_file(init_.pid(), "setgroups", "deny"));
  TRY(write_proc_file(init_.pid(), "uid_map", maps.users));
  return write_proc_file(init_.pid(), "gid_map", maps.groups);
}

std::optional<Setback> JobProcesses::await_start(const Plan& plan, const IdMaps& maps) {
  while (const auto report = next_report()) {
    if (report->kind == Kind::started) return std::nullopt;
    if (report->kind == Kind::failed) return plan.explain(report->step, static_cast<int>(report->value));
    if (report->kind != Kind::needs_ids) break;
    if (const Status written = write_id_maps(maps); !written) return Setback{written.error()};
    init_.signal(kIdsWritten);
  }
  return Setback{{.cause = fmt::format("gleaner-init {} before the job began", init_.wait().describe())}};
}

bool JobProcesses::has_ended() const { return awaits_another_ || has_news(reports_); }

bool JobProcesses::awaits_another() const { return awaits_another_ && !was_signalled_ && !has_news(reports_); }

void JobProcesses::begin_another() {
  queue(kAnotherJob, 0);
  awaits_another_ = was_signalled_ = false;
}

std::optional<Ending> JobProcesses::await_end() {
  while (const auto report = next_report()) {
    if (report->kind != Kind::ended) continue;
    awaits_another_ = report->step == kAwaitsAnotherJob;
    const auto status = static_cast<int>(report->value);
    const bool by_signal = WIFSIGNALED(status);
    return Ending{
        .exit = {by_signal, by_signal ? WTERMSIG(status) : WEXITSTATUS(status)},
        .core_dumped = by_signal && WCOREDUMP(status),
        .cpu = {static_cast<double>(report->user_microseconds) / 1e6,
                static_cast<double>(report->system_microseconds) / 1e6},
        .peak_memory_kib = static_cast<std::uint64_t>(report->peak_memory_kib),
        .from_outside = report->step == kEndedFromOutside,
    };
  }
  init_.wait();  // The first process of a PID namespace ends last.
  return std::nullopt;
}

void JobProcesses::queue(int order, int number) const {
  was_signalled_ = true;
  siginfo_t info{};
  info.si_signo = order;
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = number;
  ::syscall(SYS_pidfd_send_signal, init_.pidfd(), order, &info, 0);
}

void JobProcesses::signal_first_process(int number) const { queue(kSignalFirstProcess, number); }

void JobProcesses::freeze() const {
  if (cgroup_ != nullptr) return warn_unless(cgroup_->freeze());
  queue(kSignalAllProcesses, SIGSTOP);
}

void JobProcesses::thaw() const {
  if (cgroup_ != nullptr) return warn_unless(cgroup_->thaw());
  queue(kSignalAllProcesses, SIGCONT);
}

void JobProcesses::kill() const {
  was_signalled_ = true;
  init_.signal(has_pid_namespace_ ? SIGKILL : kEndJob);
}

void JobProcesses::demote(bool idle_priority) const {
  for (const pid_t process : list()) {
    static_cast<void>(write_proc_file(process, "oom_score_adj", "1000"));  // It may have ended.
    if (!idle_priority) continue;
    pin_priority(process);
    lower_session_priority(process);
    const auto threads = list_dir(fmt::format("/proc/{}/task", process));
    for (const std::string& thread : threads ? *threads : std::vector<std::string>()) {
      lower_thread_priority(static_cast<pid_t>(*parse_int(thread)));
    }
  }
}

std::vector<pid_t> JobProcesses::list() const {
  std::vector<pid_t> processes = cgroup_ != nullptr ? cgroup_->processes() : family_of(init_.pid());
  std::erase(processes, init_.pid());
  return processes;
}

bool JobProcesses::has_unstoppable_thread() const {
  for (const pid_t process : list()) {
    const auto threads = list_dir(fmt::format("/proc/{}/task", process));
    if (!threads) continue;
    for (const std::string& thread : *threads) {
      const auto fields = stat_fields(fmt::format("/proc/{}/task/{}", process, thread));
      if (!fields.empty() && fields[state] == "D") return true;
    }
  }
  return false;
}

CpuTime JobProcesses::cpu_time() const {
  const auto ticks_per_second = static_cast<double>(::sysconf(_SC_CLK_TCK));
  std::vector<pid_t> processes = list();
  processes.push_back(init_.pid());
  CpuTime time;
  for (const pid_t process : processes) {
    const auto fields = stat_fields(fmt::format("/proc/{}", process));
    if (fields.empty()) continue;
    const auto number = [&](Field field) { return parse_int(fields[field]).value_or(0); };
    time.user_seconds += static_cast<double>(number(own_user) + number(children_user)) / ticks_per_second;
    time.system_seconds += static_cast<double>(number(own_system) + number(children_system)) / ticks_per_second;
  }
  return time;
}

}  // namespace gleaner::startd
