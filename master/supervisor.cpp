#include "master/supervisor.h"

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <set>

#include "base/account.h"
#include "base/cgroup_controllers.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "master/control.h"
#include "master/family.h"
#include "master/gateway.h"
#include "master/router.h"
#include "master/systemd.h"
#include "master/ward.h"
#include "wire/client.h"

namespace gleaner::master {
namespace {

using pb::DaemonState;

constexpr Duration kTimeToStart = 120s;
constexpr Duration kTimeToStop = 60s;  // A startd also gets the time that its jobs may take to leave.
constexpr Kind kKinds[] = {Kind::startd, Kind::schedd, Kind::negotiator, Kind::collector};

struct Wanted {
  Kind kind;
  std::string local_name;

  auto operator<=>(const Wanted&) const = default;
};

Result<std::set<Wanted>> wanted_daemons(const config::Config& config) {
  std::set<Wanted> wanted;
  for (const std::string& entry : config.list("DAEMON_LIST")) {
    const Kind* kind = std::ranges::find_if(kKinds, [&](Kind each) { return iequals(name_of(each), entry); });
    const std::vector<std::string> names = config.list("STARTD_NAMES");
    if (kind == std::end(kKinds)) {
      if (!iequals(entry, "MASTER")) log::warning("DAEMON_LIST names {}, which Gleaner does not have", entry);
    } else if (*kind != Kind::startd || names.empty()) {
      wanted.insert({*kind, ""});
    } else {
      for (const std::string& name : names) {
        if (!config::is_macro_name(name)) {
          return config.problem("STARTD_NAMES", fmt::format("\"{}\" can't be a startd's name", printable(name)),
                                "use letters, digits and underscores");
        }
        wanted.insert({*kind, lower(name)});
      }
    }
  }
  if (wanted.empty()) {
    return config.problem("DAEMON_LIST", "DAEMON_LIST names no daemon to run",
                          "add `use ROLE : Personal` to the configuration, or try `gleaner pool start`");
  }
  return wanted;
}

// A folder that is not there gives a name that no cgroup has.
std::string job_cgroup_name(const std::string& run_dir) {
  struct stat info{};
  ::stat(run_dir.c_str(), &info);
  return fmt::format("gleaner-{:x}-{:x}", info.st_dev, info.st_ino);
}

Result<Cgroup> make_job_cgroup(const config::Config& config, const std::string& startd) {
  TRY_ASSIGN(const Cgroup own, Cgroup::own());
  TRY_ASSIGN(const Cgroup all, own.make_child(job_cgroup_name(config.text("RUN"))));
  for (const Status& handed : {borrow_controllers(own.path()), hand_down_controllers(all.path())}) {
    if (!handed) log::warning("{}", one_line(handed.error()));
  }
  if (const auto idle = config.boolean("JOB_IDLE_PRIORITY"); idle && *idle) make_cgroup_idle(all.path());
  return all.make_child(startd);
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

Status open_own_log(const config::Config& config) {
  TRY_ASSIGN(const std::int64_t limit, config.integer("MAX_DEFAULT_LOG"));
  TRY_ASSIGN(const LogFile log, LogFile::open(join_path(config.text("LOG"), "master.log"), limit));
  ::dup2(log.fd(), STDERR_FILENO);
  return {};
}

// If that is where it writes, whoever opened it. The log is set aside once it has passed its limit.
void turn_over_own_log(const config::Config& config) {
  struct stat written{}, named{};
  if (::fstat(STDERR_FILENO, &written) != 0) return;
  if (::stat(join_path(config.text("LOG"), "master.log").c_str(), &named) != 0) return;
  if (written.st_dev == named.st_dev && written.st_ino == named.st_ino) static_cast<void>(open_own_log(config));
}

class Supervisor {
 public:
  Supervisor(config::Config config, Startup startup) : config_(std::move(config)), startup_(std::move(startup)) {}

  Status run() {
    TRY(open());
    catch_signals();
    if (startup_.ready) start_deadline_.after(kTimeToStart, [this] { give_up_waiting(); });
    for (Ward& ward : wards_) ward.start();
    if (startup_.is_service) tell_systemd_ready();
    loop_.run();
    hold_back_signals();  // Nothing may cut the clearing up short.
    for (const char* name : {"master", "gateway"}) ::unlink(wire::socket_path(config_, name).c_str());
    return outcome_;
  }

 private:
  Status open() {
    TRY_ASSIGN(wanted_, wanted_daemons(config_));
    for (const Wanted& daemon : wanted_) TRY(add_ward(daemon));
    if (find(Kind::collector) != nullptr || find(Kind::schedd) != nullptr) TRY(open_port());
    TRY_ASSIGN(Fd listener, wire::listen_local(wire::socket_path(config_, "master")));
    control_.emplace(loop_, std::move(listener),
                     Control::Handlers{[this](uid_t uid) { return authorise(uid); },
                                       [this](const pb::ToMaster& request) { return carry_out(request); }});
    TRY_ASSIGN(Fd door, wire::listen_local(wire::socket_path(config_, "gateway")));
    gateways_.emplace(loop_, std::move(door));
    return {};
  }

  Status add_ward(const Wanted& daemon) {
    const std::string kind(name_of(daemon.kind));
    Ward::Plan plan{.kind = daemon.kind,
                    .name = daemon.local_name.empty() ? kind : daemon.local_name,
                    .command = {.argv = {"gleanerd", kind},
                                .program = join_path(program_dir(), "gleanerd"),
                                .environment = current_environment()},
                    .socket_path = wire::socket_path(config_, kind, daemon.local_name)};
    if (!daemon.local_name.empty()) plan.command.argv = {"gleanerd", kind, "--local-name", daemon.local_name};
    if (daemon.kind == Kind::startd && !config_.find("JOB_CGROUP")) {
      // Without one, the startd says in its ad what its jobs lack.
      if (Result<Cgroup> cgroup = make_job_cgroup(config_, plan.name)) {
        plan.command.environment->push_back("_CONDOR_JOB_CGROUP=" + cgroup->path());
        plan.job_cgroup = std::move(*cgroup);
      }
    }
    TRY_ASSIGN(const std::int64_t limit, config_.integer("MAX_DEFAULT_LOG"));
    TRY_ASSIGN(LogFile log, LogFile::open(join_path(config_.text("LOG"), plan.name + ".log"), limit));
    TRY_ASSIGN(Pipe output, make_pipe());
    return wards_.emplace_back(loop_, std::move(plan), std::move(log), std::move(output), [this] { review_.request(); })
        .open_sockets();
  }

  Status open_port() {
    if (!startup_.tcp_listener) {
      TRY_ASSIGN(const std::int64_t port, config_.integer("SHARED_PORT_PORT"));
      if (port < 1 || port > UINT16_MAX) {
        return config_.problem("SHARED_PORT_PORT", fmt::format("{} is not a port", port), "use 1 to 65535");
      }
      const std::string interface = config_.text("NETWORK_INTERFACE");
      Result<Fd> listener = wire::listen_tcp({interface == "*" ? "" : interface, static_cast<std::uint16_t>(port)});
      if (!listener) {
        Diagnostic problem =
            config_.problem("SHARED_PORT_PORT", listener.error().cause, "check it and NETWORK_INTERFACE");
        problem.code = listener.error().code;
        return problem;
      }
      startup_.tcp_listener = std::move(*listener);
    }
    const auto deliver = [this](const wire::Route& route, int socket) -> Status {
      const bool for_manager = route.service == wire::Service::collector || route.service == wire::Service::enrolment;
      const Kind kind = for_manager ? Kind::collector : Kind::schedd;
      const Ward* ward = find(kind);
      if (ward == nullptr) return Diagnostic{fmt::format("this host has no {}", name_of(kind))};
      return ward->hand_over(route, socket);
    };
    router_.emplace(loop_, std::move(startup_.tcp_listener), deliver, Router::Limits{});
    return {};
  }

  void catch_signals() {
    loop_.on_signal(SIGCHLD, [this] { reap(); });
    loop_.on_signal(SIGQUIT, [this] { stop_now(); });
    // The first is gentle even during a stop: `gleaner stop` has systemd send one as well.
    for (const int number : {SIGTERM, SIGINT}) {
      loop_.on_signal(number, [this] { std::exchange(signalled_, true) ? stop_now() : stop(); });
    }
    loop_.on_signal(SIGHUP, [this] {
      if (const Status done = reconfigure(); !done) log::warning("not reconfigured: {}", render(done.error()));
    });
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
  }

  // Our children are the daemons, the gateways, and the orphans of those that died.
  void reap() {
    for (;;) {
      siginfo_t ended{};
      if (::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || ended.si_pid == 0) return;
      const auto ward = std::ranges::find(wards_, ended.si_pid, &Ward::pid);
      if (ward != wards_.end()) {
        ward->reap();
      } else if (!gateways_->reap(ended.si_pid)) {
        ::waitpid(ended.si_pid, nullptr, __WALL);
      }
    }
  }

  void review() {
    turn_over_own_log(config_);
    if (startup_.is_service) tell_systemd_state(state());
    if (stopping_) {
      stop_next();
      return;
    }
    if (!startup_.ready) return;
    for (const Ward& ward : wards_) {
      if (ward.problem().cause.empty()) continue;
      fail(ward.problem());
      return;
    }
    if (std::ranges::all_of(wards_, [](const Ward& ward) { return ward.state() == DaemonState::RUNNING; })) {
      start_deadline_.cancel();
      std::exchange(startup_.ready, nullptr)();
    }
  }

  void give_up_waiting() {
    std::vector<std::string> late;
    for (const Ward& ward : wards_) {
      if (ward.state() != DaemonState::RUNNING) late.push_back(ward.name());
    }
    fail({fmt::format("{} did not get ready in {} s", join(late, ", "), whole_seconds(kTimeToStart))});
  }

  void fail(const Diagnostic& problem) {
    outcome_ = problem;
    stop_now();
  }

  void stop() {
    log::info("stopping");
    stopping_ = true;
    start_deadline_.cancel();
    review_.request();
  }

  // One kind at a time. The wards are in that order.
  void stop_next() {
    const auto first = std::ranges::find_if(wards_, [](const Ward& w) { return w.state() != DaemonState::STOPPED; });
    if (first == wards_.end()) {
      loop_.stop();
      return;
    }
    Duration patience = kTimeToStop;
    if (const auto vacate = config_.seconds("MachineMaxVacateTime"); first->kind() == Kind::startd) {
      patience += vacate ? *vacate : 10min;  // It may depend on the job.
    }
    if (startup_.is_service) tell_systemd_stopping(patience);
    for (Ward& ward : wards_) {
      if (ward.kind() == first->kind()) ward.stop(patience);
    }
  }

  void stop_now() {
    stop();
    for (Ward& ward : wards_) ward.stop_now();
  }

  Status reconfigure() {
    if (stopping_) return Diagnostic{"the daemons are stopping"};
    TRY_ASSIGN(config::Config config, config::load(kMasterScope));
    TRY_ASSIGN(const std::set<Wanted> wanted, wanted_daemons(config));
    if (wanted != wanted_) log::warning("the new DAEMON_LIST will take effect when the master next starts");
    config_ = std::move(config);
    log::info("reconfiguring");
    review_.request();
    for (Ward& ward : wards_) ward.reconfigure();
    return {};
  }

  Status authorise(uid_t uid) const {
    if (uid == 0 || uid == ::geteuid()) return {};
    const std::vector<std::string> administrators = config_.list("QUEUE_SUPER_USERS");
    const Result<Account> account = find_account(uid);
    if (account && std::ranges::count(administrators, account->name) > 0) return {};
    return Diagnostic{.cause = "only the pool's administrators may do that",
                      .remedy = "ask one of QUEUE_SUPER_USERS: " + join(administrators, ", "),
                      .code = EPERM};
  }

  Result<pb::FromMaster> carry_out(const pb::ToMaster& request) {
    switch (request.body_case()) {
      case pb::ToMaster::kStatus:
        break;
      case pb::ToMaster::kReconfigure:
        // A refusal carries no place of its own.
        if (const Status done = reconfigure(); !done) return placed_in_cause(done.error());
        break;
      case pb::ToMaster::kCrash:
        TRY(crash(lower(request.crash())));
        break;
      case pb::ToMaster::kStop:
        stop();
        break;
      case pb::ToMaster::kStopNow:
        stop_now();
        break;
      case pb::ToMaster::BODY_NOT_SET:
        return Diagnostic{"the master does not know that request", "use tools of the master's version"};
    }
    return state();
  }

  pb::FromMaster state() const {
    pb::FromMaster reply;
    reply.set_pid(::getpid());
    for (const Ward& ward : wards_) *reply.add_daemons() = ward.describe();
    return reply;
  }

  static Diagnostic placed_in_cause(const Diagnostic& problem) {
    if (problem.file.empty()) return problem;
    return {fmt::format("{}:{}: {}", problem.file, problem.line, problem.cause), problem.remedy};
  }

  Status crash(const std::string& name) {
    if (name == "shadow") return crash_shadows();
    const auto ward = std::ranges::find(wards_, name, &Ward::name);
    if (ward == wards_.end()) {
      std::string names;
      for (const Ward& each : wards_) names += each.name() + ", ";
      return Diagnostic{fmt::format("this pool has nothing named \"{}\"", printable(name)),
                        "name one of " + names + "shadow"};
    }
    if (ward->pid() == 0) return Diagnostic{name + " is not running", "see why with `gleaner pool status`"};
    ward->crash();
    return {};
  }

  // The schedd's children include local jobs, which its own program does not run.
  Status crash_shadows() {
    const Ward* schedd = find(Kind::schedd);
    std::vector<Process> shadows;
    if (schedd != nullptr && schedd->pid() != 0) shadows = descendants_of(schedd->pid());
    std::erase_if(shadows, [&](const Process& process) {
      const auto command = read_file(fmt::format("/proc/{}/cmdline", process.pid));
      const auto words = command ? split(*command, std::string_view("\0", 1)) : std::vector<std::string>();
      return process.parent != schedd->pid() || words.size() < 2 || gleaner::name_of(words[0]) != "gleanerd" ||
             words[1] != "shadow";
    });
    if (shadows.empty()) return Diagnostic{"no shadow is running", "there is one while a user has jobs running"};
    log::info("killing {} shadows, as asked", shadows.size());
    kill_all(shadows);
    return {};
  }

  const Ward* find(Kind kind) const {
    const auto ward = std::ranges::find(wards_, kind, &Ward::kind);
    return ward == wards_.end() ? nullptr : &*ward;
  }

  wire::Loop loop_;
  config::Config config_;
  Startup startup_;
  std::set<Wanted> wanted_;
  wire::Soon review_{loop_, [this] { review(); }};
  wire::Timer start_deadline_{loop_};
  std::list<Ward> wards_;
  std::optional<Router> router_;
  std::optional<Control> control_;
  std::optional<Gateways> gateways_;
  bool stopping_ = false, signalled_ = false;
  Status outcome_;
};

// The lock lasts as long as the descriptor.
Result<Fd> claim_run_dir(const std::string& run_dir) {
  TRY(make_dirs(run_dir));
  TRY_ASSIGN(Fd lock, open_file(join_path(run_dir, "master.lock"), O_RDWR | O_CREAT, 0600));
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return Diagnostic{"another master is running in " + run_dir, "stop it, or give this one its own LOCAL_DIR"};
  }
  return lock;
}

}  // namespace

void hold_back_signals() {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) ::sigaddset(&set, number);
  ::sigprocmask(SIG_BLOCK, &set, nullptr);
}

Status remove_job_cgroups(const std::string& run_dir) {
  const Result<Cgroup> own = Cgroup::own();
  if (!own) return {};
  const Result<Cgroup> jobs = Cgroup::open(join_path(own->path(), job_cgroup_name(run_dir)));
  if (jobs) TRY(jobs->remove());
  return return_controllers(own->path());
}

Status supervise(Startup startup) {
  TRY_ASSIGN(const config::Config config, config::load(kMasterScope));
  const std::string run_dir = config.text("RUN");
  TRY_ASSIGN(const Fd lock, claim_run_dir(run_dir));
  TRY(make_dirs(config.text("LOG")));
  if (startup.log_to_file) TRY(open_own_log(config));
  log::configure("master", config.find("ALL_DEBUG") ? log::Level::debug : log::Level::info);
  for (const Diagnostic& warning : config.warnings())
    log::warning("{}:{}: {}", warning.file, warning.line, one_line(warning));

  ::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  const std::vector<Process> strangers = descendants_of(::getpid());
  adopt_orphans();
  TRY(remove_job_cgroups(run_dir));

  Status outcome = Supervisor(config, std::move(startup)).run();
  for (const Status& cleared : {end_descendants(strangers), remove_job_cgroups(run_dir)}) {
    if (!cleared) log::error("{}", one_line(cleared.error()));
  }
  return outcome;
}

}  // namespace gleaner::master
