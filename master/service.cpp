#include "master/service.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "config/system_file.h"
#include "master/family.h"
#include "master/host_config.h"
#include "wire/master_client.h"
#include "wire/sockets.h"

namespace gleaner::master {
namespace {

constexpr Duration kTimeToEnter = 90s;

Status systemctl(std::vector<std::string> words) {
  words.insert(words.begin(), "systemctl");
  words.emplace_back("gleaner.service");
  TRY_ASSIGN(const Captured ran, capture({.argv = words}, 24h));
  if (ran.exit.success()) return {};
  return Diagnostic{fmt::format("`{}` failed: {}", join(words, " "), printable(trim(ran.err))),
                    "`journalctl -u gleaner` says why"};
}

Result<pb::FromMaster> state_of_master(const config::Config& config) {
  pb::ToMaster request;
  request.set_status(true);
  return wire::ask_master(config, request);
}

bool found_no_master(const Result<pb::FromMaster>& state) {
  return !state && (state.error().code == ENOENT || state.error().code == ECONNREFUSED);
}

}  // namespace

Service::Service(config::Config config, std::string file)
    : config_(std::move(config)),
      file_(std::move(file)),
      by_systemd_(file_ == config::kSystemFile && path_exists("/run/systemd/system") && systemctl({"cat"})) {}

bool Service::running() const { return !found_no_master(state_of_master(config_)); }

Status Service::start() const {
  if (by_systemd_) TRY(systemctl({"enable"}));
  if (const Result<pb::FromMaster> state = state_of_master(config_); !found_no_master(state)) {
    TRY(state);
    if (std::ranges::count(state->daemons(), pb::DaemonState::GIVEN_UP, &pb::DaemonState::state) > 0) {
      pb::ToMaster request;
      request.set_reconfigure(true);  // Which gives them another try.
      TRY(wire::ask_master(config_, request));
    }
    return wait_until_ready(0);
  }
  if (by_systemd_) {
    TRY(systemctl({"start", "--no-block"}));
    return wait_until_ready(0);
  }
  TRY_ASSIGN(const pid_t child, launch());
  return wait_until_ready(child);
}

// Not spawn(), whose child would end with us.
Result<pid_t> Service::launch() const {
  TRY(make_dirs(config_.text("LOG")));
  TRY_ASSIGN(const Fd log, open_file(join_path(config_.text("LOG"), "master.log"), O_WRONLY | O_CREAT | O_APPEND));
  TRY_ASSIGN(const Fd null, open_file("/dev/null", O_RDONLY));
  const std::string program = join_path(program_dir(), "gleanerd");
  const pid_t child = ::fork();
  if (child < 0) return system_error("start the master");
  if (child > 0) return child;
  ::setsid();
  ::setenv("CONDOR_CONFIG", file_.c_str(), 1);
  ::dup2(null.get(), STDIN_FILENO);
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(log.get(), fd);
  ::close_range(STDERR_FILENO + 1, ~0U, 0);
  if (::chdir("/") == 0) ::execl(program.c_str(), "gleanerd", "master", nullptr);
  ::_exit(127);
}

// A schedd or startd is ready only once the collector has its ads.
Status Service::wait_until_ready(pid_t child) const {
  const Time deadline = BootClock::now() + kTimeToEnter;
  const std::string remedy = "mend that, and run `gleaner start`; the logs are in " + config_.text("LOG");
  for (Duration pause = 2ms;; pause = std::min<Duration>(pause * 3 / 2, 100ms)) {
    if (child != 0 && ::waitpid(child, nullptr, WNOHANG) == child) {
      return Diagnostic{"the master stopped: " + last_words("master"), remedy};
    }
    const Result<pb::FromMaster> state = state_of_master(config_);
    if (!state && state.error().code == EPERM) return state.error();
    if (by_systemd_ && !state && systemctl({"is-failed"})) {
      return Diagnostic{"the master stopped", "`journalctl -u gleaner` says why"};
    }
    std::string late = state ? "" : "master";
    for (int i = 0; state && i < state->daemons_size(); ++i) {
      const pb::DaemonState& daemon = state->daemons(i);
      if (daemon.state() == pb::DaemonState::GIVEN_UP) return Diagnostic{printable(daemon.problem()), remedy};
      if (daemon.state() != pb::DaemonState::RUNNING) late = daemon.name();
    }
    if (late.empty()) return {};
    if (BootClock::now() > deadline) {
      if (by_systemd_ && !state) return Diagnostic{"the master does not stay up", "`journalctl -u gleaner` says why"};
      return Diagnostic{
          fmt::format("the {} is not in the pool after {} s: {}", late, whole_seconds(kTimeToEnter), last_words(late)),
          "it goes on trying; the logs are in " + config_.text("LOG")};
    }
    std::this_thread::sleep_for(pause);
  }
}

std::string Service::last_words(const std::string& daemon) const {
  const Result<std::string> log = read_file(join_path(config_.text("LOG"), daemon + ".log"));
  const std::vector<std::string> lines = split(log ? *log : "", "\n");
  if (lines.empty()) return "it has logged nothing";
  const bool has_fix = lines.size() > 1 && lines.back().starts_with("  fix: ");
  return printable(has_fix ? fmt::format("{}; {}", lines[lines.size() - 2], trim(lines.back())) : lines.back());
}

Status Service::stop(bool now) const {
  const Result<pb::FromMaster> state = state_of_master(config_);
  if (found_no_master(state)) return {};
  TRY(state);
  const Fd master = hold(state->pid());
  if (!master) return system_error("watch the master");
  // systemd is told first, or it would take the master's end for a failure.
  if (by_systemd_) TRY(systemctl({"stop", "--no-block"}));
  return stop_master(config_, master, now, "gleaner stop --now");
}

Status stop_master(const config::Config& config, const Fd& master, bool now, std::string_view hasty_command) {
  pb::ToMaster request;
  now ? request.set_stop_now(true) : request.set_stop(true);
  const Result<pb::FromMaster> asked = wire::ask_master(config, request);
  if (wire::wait_for(master.get(), POLLIN, BootClock::now() + 2s)) return {};
  TRY(asked);
  fmt::print(stderr, "Waiting for jobs to checkpoint or end; `{}` kills them.\n", hasty_command);
  return wire::wait_for(master.get(), POLLIN, BootClock::now() + 24h);
}

}  // namespace gleaner::master
