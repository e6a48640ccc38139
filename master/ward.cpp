#include "master/ward.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/log.h"
#include "master/family.h"

namespace gleaner::master {

using pb::DaemonState;

std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"startd", "schedd", "negotiator", "collector"};
  return kNames.at(static_cast<std::size_t>(kind));
}

Ward::Ward(wire::Loop& loop, Plan plan, LogFile log, Pipe output, wire::Callback changed)
    : loop_(loop),
      plan_(std::move(plan)),
      log_(std::move(log)),
      output_(std::move(output)),
      output_watch_(loop, output_.read.get()),
      changed_(std::move(changed)),
      timer_(loop) {
  set_nonblocking(output_.read.get());
  output_watch_.whenever_readable([this] { copy_output(); });
}

Ward::~Ward() { close_sockets(); }

DaemonState Ward::describe() const {
  DaemonState description;
  description.set_name(name());
  description.set_state(state_);
  description.set_pid(pid());
  description.set_restarts(starts_ > 0 ? starts_ - 1 : 0);
  description.set_problem(problem_.cause);
  return description;
}

Status Ward::open_sockets() {
  if (listener_) return {};
  TRY_ASSIGN(handover_, wire::handover_pair());
  TRY_ASSIGN(listener_, wire::listen_local(plan_.socket_path));
  return {};
}

void Ward::close_sockets() {
  if (listener_) ::unlink(plan_.socket_path.c_str());
  listener_.reset();
  handover_ = {};
}

Status Ward::hand_over(const wire::Route& route, int socket) const {
  if (!listener_) return Diagnostic{name() + " is not running"};
  return wire::hand_over(handover_.first.get(), route, socket);
}

void Ward::start() {
  started_ = BootClock::now();
  killed_ = false;
  reconfigure_when_ready_ = false;
  log_.forget_last_line();
  if (const Status launched = launch(); !launched) {
    recover(Exit{false, 1}, "did not start: " + one_line(launched.error()));
    return;
  }
  ++starts_;
  log::info("started {} as process {}", name(), pid());
  enter(DaemonState::STARTING);
}

Status Ward::launch() {
  TRY(open_sockets());
  TRY_ASSIGN(Pipe ready, make_pipe());
  Command command = plan_.command;
  command.fds = {{STDOUT_FILENO, output_.write.get()},
                 {STDERR_FILENO, output_.write.get()},
                 {wire::kListenerFd, listener_.get()},
                 {wire::kHandoverFd, handover_.second.get()},
                 {wire::kReadyFd, ready.write.get()}};
  command.new_session = true;  // Ctrl-C is for the master, which stops its daemons in order.
  command.parent_death_signal = SIGKILL;
  TRY_ASSIGN(Child child, spawn(command));
  child_.emplace(std::move(child));
  ready_ = std::move(ready.read);
  ready_watch_.emplace(loop_, ready_.get()).when_readable([this] { on_ready_byte(); });
  return {};
}

void Ward::on_ready_byte() {
  char byte = 0;
  if (::read(ready_.get(), &byte, 1) != 1 || state_ != DaemonState::STARTING) return;
  if (reconfigure_when_ready_) child_->signal(SIGHUP);
  enter(DaemonState::RUNNING);
}

void Ward::reap() {
  const Exit exit = child_->wait();
  child_.reset();
  ready_watch_.reset();
  ready_.reset();
  timer_.cancel();
  copy_output();
  // Nobody would stop these jobs for the owner's sake.
  if (plan_.job_cgroup) (void)plan_.job_cgroup->kill();

  if (state_ == DaemonState::STOPPING) {
    const bool as_asked = killed_ || exit.success() || exit == Exit{true, SIGTERM};
    if (!as_asked) log::error("{} {} while stopping", name(), exit.describe());
    close_sockets();
    enter(DaemonState::STOPPED);
  } else if (killed_) {
    start();
  } else {
    const std::string last_words = log_.last_line();
    const bool refused = exit == Exit{false, wire::kExitMisconfigured};
    recover(exit, (refused ? "refuses to run" : exit.describe()) + (last_words.empty() ? "" : ": " + last_words));
  }
}

void Ward::recover(const Exit& exit, std::string what_happened) {
  problem_ = {.cause = name() + " " + std::move(what_happened)};
  const std::optional<Duration> delay = policy_.after(exit, BootClock::now() - started_);
  if (!delay) {
    log::error("{}; mend that, and run condor_reconfig", problem_.cause);
    close_sockets();  // So that callers fail at once.
    enter(DaemonState::GIVEN_UP);
    return;
  }
  log::error("{}; starting it again in {} s; its log is {}", problem_.cause, whole_seconds(*delay), log_.path());
  timer_.after(*delay, [this] { start(); });
  enter(DaemonState::WAITING);
}

void Ward::reconfigure() {
  if (state_ == DaemonState::RUNNING) {
    child_->signal(SIGHUP);
  } else if (state_ == DaemonState::STARTING) {
    reconfigure_when_ready_ = true;  // It may not be catching the signal yet.
  } else if (state_ == DaemonState::GIVEN_UP) {
    start();
  }
}

void Ward::stop(Duration patience) {
  if (state_ == DaemonState::STOPPING || state_ == DaemonState::STOPPED) return;
  timer_.cancel();
  if (!child_) {
    enter(DaemonState::STOPPED);
    return;
  }
  child_->signal(SIGTERM);
  timer_.after(patience, [this, patience] {
    log::error("{} did not stop in {} s, so it is killed", name(), whole_seconds(patience));
    kill();
  });
  enter(DaemonState::STOPPING);
}

void Ward::stop_now() {
  timer_.cancel();
  if (child_) kill();
  enter(child_ ? DaemonState::STOPPING : DaemonState::STOPPED);
}

void Ward::crash() {
  log::info("killing {}, as asked", name());
  const std::vector<Process> family = kind() == Kind::startd ? halt_family(pid()) : std::vector<Process>();
  kill();
  kill_all(family);
  if (child_->wait_for(5s)) reap();
}

void Ward::kill() {
  killed_ = true;
  child_->signal(SIGKILL);
}

// One read empties a pipe of the default size.
void Ward::copy_output() {
  std::array<char, 65536> text;
  const ssize_t count = ::read(output_.read.get(), text.data(), text.size());
  if (count > 0) log_.append(std::string_view(text.data(), count));
}

void Ward::enter(State state) {
  state_ = state;
  changed_();
}

}  // namespace gleaner::master
