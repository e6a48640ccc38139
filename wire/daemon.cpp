#include "wire/daemon.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/log.h"
#include "base/text.h"
#include "wire/exit_status.h"
#include "wire/membership.h"
#include "wire/privileges.h"

namespace gleaner::wire {
namespace {

// Keeps an inherited descriptor from our own children. False if it is not there, or not of this kind.
bool adopt(int fd, mode_t kind) {
  struct stat info{};
  return ::fstat(fd, &info) == 0 && (info.st_mode & S_IFMT) == kind && ::fcntl(fd, F_SETFD, FD_CLOEXEC) == 0;
}

void allow_many_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Result<std::unique_ptr<Daemon>> Daemon::start(const config::Scope& scope) {
  const std::string name = lower(scope.local_name.empty() ? scope.subsystem : scope.subsystem + "-" + scope.local_name);
  log::configure(name, log::Level::info);
  if (!adopt(kListenerFd, S_IFSOCK) || !adopt(kHandoverFd, S_IFSOCK) || !adopt(kReadyFd, S_IFIFO)) {
    return Diagnostic{"this daemon was not started by the master", "run `gleaner pool start` or `gleanerd master`"};
  }
  TRY_ASSIGN(config::Config config, config::load(scope));
  if (!config.text("ALL_DEBUG").empty()) log::configure(name, log::Level::debug);
  Result<Credentials> credentials = Credentials::load(config.text("CREDENTIALS_DIR"));
  if (!credentials && credentials.error().code == ENOENT) {
    return Diagnostic{"this host is in no pool: " + credentials.error().cause,
                      "make one with `gleaner init`, or enter one with `gleaner join TOKEN`"};
  }
  TRY(credentials);
  allow_many_descriptors();
  return std::unique_ptr<Daemon>(new Daemon(scope, std::move(config), std::move(*credentials)));
}

Daemon::Daemon(config::Scope scope, config::Config config, Credentials credentials)
    : scope_(std::move(scope)), config_(std::move(config)), credentials_(std::move(credentials)), ready_(kReadyFd) {
  for (const int number : {SIGTERM, SIGINT}) loop_.on_signal(number, [this] { stop(); });
  loop_.on_signal(SIGHUP, [this] { reconfigure(); });
  credentials_.membership().on_new_roles([this] {
    if (!iequals(scope_.subsystem, "STARTD")) return;  // Only it advertises what a role allows.
    log::warning("this host's roles have changed, so the startd stops, to be started again");
    loop_.post([this] { stop(); });
  });
}

void Daemon::stop() { shutdown_ ? shutdown_() : loop_.stop(); }

Status Daemon::give_up_root(int own_folder) { return wire::give_up_root(config_, own_folder); }

Result<Address> Daemon::collector_address() const {
  auto address = parse_address(config_.text("COLLECTOR_HOST"));
  if (!address) return config_.problem("COLLECTOR_HOST", address.error().cause, address.error().remedy);
  return address;
}

void Daemon::serve(std::function<void(StreamPtr)> local, std::function<void(RoutedSocket)> remote) {
  if (local) {
    listener_.emplace(loop_, kListenerFd).whenever_readable([local = std::move(local)] {
      if (auto socket = accept_connection(kListenerFd)) local(local_stream(std::move(*socket)));
    });
  }
  handover_.emplace(loop_, kHandoverFd).whenever_readable([this, remote = std::move(remote)] {
    auto routed = take_over(kHandoverFd);
    if (!routed) {
      log::warning("the master has gone");
      loop_.stop();
    } else if (*routed && remote) {
      remote(std::move(**routed));
    }
  });
}

void Daemon::ready() {
  if (ready_) (void)write_all(ready_.get(), "\n");  // A master that is not listening has no need to know.
  ready_.reset();
}

void Daemon::reconfigure() {
  auto loaded = config::load(scope_);
  if (!loaded) {
    log::error("keeping the old configuration: {}", one_line(loaded.error()));
    return;
  }
  config_ = std::move(*loaded);
  log::info("read the configuration again");
  if (reconfigured_) reconfigured_();
}

int Daemon::refuse_to_run(const Diagnostic& problem) {
  log::error("{}", one_line(problem));
  return exit_status_for(problem);
}

}  // namespace gleaner::wire
