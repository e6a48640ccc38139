// gleanerd: every daemon, and the pool that `gleaner pool` runs.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/version.h"
#include "collector/daemon.h"
#include "master/doctor/doctor.h"
#include "master/gateway.h"
#include "master/host_command.h"
#include "master/pool_command.h"
#include "master/supervisor.h"
#include "master/systemd.h"
#include "negotiator/daemon.h"
#include "schedd/daemon.h"
#include "shadow/daemon.h"
#include "startd/daemon.h"
#include "wire/daemon.h"
#include "wire/exit_status.h"

namespace gleaner {
namespace {

constexpr std::string_view kHelp = R"(Usage: gleanerd master
Runs the daemons in DAEMON_LIST, and starts them again when they fail. It stays in the foreground.

SIGHUP has them read the configuration again. SIGTERM stops them, giving jobs time to checkpoint; SIGQUIT kills them.
To try Gleaner on one machine, with nothing to configure, see `gleaner pool --help`.

The master starts the others as: gleanerd collector|negotiator|schedd|startd [--local-name NAME]
)";

struct Entry {
  std::string_view name;
  int (*run)(wire::Daemon&);
};

constexpr Entry kDaemons[] = {
    {"collector", collector::run},
    {"negotiator", negotiator::run},
    {"schedd", schedd::run},
    {"startd", startd::run},
};

int run_master() {
  const Status outcome = master::supervise({.is_service = true});
  if (outcome) return 0;
  fmt::print(stderr, "{}\n", render(outcome.error()));
  return wire::exit_status_for(outcome.error());
}

int run_cgroup_keeper(const std::string& environment_file) {
  fmt::print(stderr, "{}\n", render(master::keep_job_cgroup(environment_file)));
  return 1;
}

int run_daemon(const Entry& entry, const std::string& local_name) {
  if (::fcntl(wire::kReadyFd, F_GETFD) < 0) {
    fmt::print(stderr, "{}\n",
               render({fmt::format("the {} is started by the master", entry.name), "run `gleanerd master`"}));
    return 2;
  }
  const auto daemon = wire::Daemon::start({upper(entry.name), local_name});
  return daemon ? entry.run(**daemon) : wire::Daemon::refuse_to_run(daemon.error());
}

int dispatch(const std::string& role, const std::vector<std::string>& arguments) {
  if (role == "pool") return master::pool_command(arguments);
  if (role == "--help" || role == "-h" || std::ranges::count(arguments, "--help") > 0) {
    fmt::print("{}", kHelp);
    return 0;
  }
  if (role == "--version") {
    fmt::print("gleanerd {}\n", version());
    return 0;
  }
  if (const std::optional<int> status = master::host_command(role, arguments)) return *status;
  if (role == "master" && arguments.empty()) return run_master();
  if (role == "doctor" && arguments.empty()) return doctor::run();
  if (role == "keep-job-cgroup" && arguments.size() == 1) return run_cgroup_keeper(arguments[0]);
  if (role == "gateway" && arguments.empty()) return master::run_gateway();
  if (role == "shadow" && arguments.empty()) return shadow::run();
  const bool named = arguments.size() == 2 && arguments[0] == "--local-name";
  const Entry* entry = std::ranges::find(kDaemons, role, &Entry::name);
  if (entry != std::end(kDaemons) && (named || arguments.empty())) return run_daemon(*entry, named ? arguments[1] : "");
  fmt::print(stderr, "{}", kHelp);
  return 2;
}

// A closed standard descriptor would be the next to be opened, and take our output or pass for a child's.
void fill_standard_descriptors() {
  Fd null;
  do {
    null.release();
    null.reset(::open("/dev/null", O_RDWR));
  } while (null && null.get() <= STDERR_FILENO);
}

}  // namespace
}  // namespace gleaner

int main(int count, char** words) {
  gleaner::fill_standard_descriptors();
  return gleaner::dispatch(count > 1 ? words[1] : "", {words + std::min(count, 2), words + count});
}
