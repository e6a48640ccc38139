#include "master/systemd.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <vector>

#include "base/cgroup.h"
#include "base/cgroup_controllers.h"
#include "base/files.h"
#include "base/text.h"

namespace gleaner::master {
namespace {

// As sd_notify(3) does, whose library would be loaded into every daemon.
void notify_systemd(const std::string& message) {
  const char* named = std::getenv("NOTIFY_SOCKET");
  const std::string_view path = named != nullptr ? named : "";
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path[0] == '@') address.sun_path[0] = '\0';
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), message.data(), message.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

}  // namespace

void tell_systemd_ready() { notify_systemd("READY=1"); }

void tell_systemd_state(const pb::FromMaster& state) {
  std::vector<std::string> parts;
  for (const pb::DaemonState& daemon : state.daemons()) {
    switch (daemon.state()) {
      case pb::DaemonState::STARTING:
        parts.push_back(daemon.name() + " is not in the pool yet");
        break;
      case pb::DaemonState::RUNNING:
        parts.push_back(daemon.name() + " runs");
        break;
      case pb::DaemonState::WAITING:
      case pb::DaemonState::GIVEN_UP:
        parts.push_back(daemon.problem());
        break;
      default:
        parts.push_back(daemon.name() + " stops");
    }
  }
  notify_systemd("STATUS=" + printable(join(parts, "; ")));
}

void tell_systemd_stopping(Duration patience) {
  constexpr Duration kTimeToClearUp = 60s;
  const auto microseconds = (patience + kTimeToClearUp) / 1us;
  notify_systemd(fmt::format("STOPPING=1\nEXTEND_TIMEOUT_USEC={}", microseconds));
}

Diagnostic keep_job_cgroup(const std::string& environment_file) {
  TRY_ASSIGN(const Cgroup own, Cgroup::own());
  TRY(borrow_controllers(own.path()));
  TRY(write_file(environment_file, fmt::format("_CONDOR_JOB_CGROUP='{}'\n", own.path())));
  tell_systemd_ready();
  for (;;) ::pause();
}

}  // namespace gleaner::master
