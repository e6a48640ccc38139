// master/ward.h: one daemon in the master's care: its process, restarts and log, and the sockets that outlive it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cgroup.h"
#include "base/process.h"
#include "master/log_file.h"
#include "master/restart_policy.h"
#include "wire/loop.h"
#include "wire/master.pb.h"
#include "wire/sockets.h"

namespace gleaner::master {

// In the order in which they are stopped: a startd's jobs need their shadows in order to checkpoint.
enum class Kind : std::uint8_t { startd, schedd, negotiator, collector };
std::string_view name_of(Kind kind);

class Ward {
 public:
  using State = pb::DaemonState::State;
  struct Plan {
    Kind kind;
    std::string name;  // Its local name, or else its kind's.
    Command command;
    std::string socket_path;
    std::optional<Cgroup> job_cgroup;
  };

  // `changed` is called after each change of state.
  Ward(wire::Loop& loop, Plan plan, LogFile log, Pipe output, wire::Callback changed);
  ~Ward();

  Kind kind() const { return plan_.kind; }
  const std::string& name() const { return plan_.name; }
  State state() const { return state_; }
  pid_t pid() const { return child_ ? child_->pid() : 0; }
  const Diagnostic& problem() const { return problem_; }  // Why it last ended.
  pb::DaemonState describe() const;

  // Callers can connect from now on, and wait for the daemon.
  Status open_sockets();
  void start();
  // Call once its process has ended.
  void reap();
  // Also gives one that was given up another try.
  void reconfigure();
  // Asks it to stop, and kills it if it has not within `patience`.
  void stop(Duration patience);
  void stop_now();
  // Kills it, and for a startd all that it runs. It then starts again at once.
  void crash();
  Status hand_over(const wire::Route& route, int socket) const;

 private:
  Status launch();
  void on_ready_byte();
  void recover(const Exit& exit, std::string what_happened);
  void kill();
  void copy_output();
  void close_sockets();
  void enter(State state);

  wire::Loop& loop_;
  Plan plan_;
  LogFile log_;
  Pipe output_;
  wire::Watch output_watch_;
  wire::Callback changed_;

  Fd listener_;
  std::pair<Fd, Fd> handover_;  // Our end, and the daemon's.
  std::optional<Child> child_;
  Fd ready_;
  std::optional<wire::Watch> ready_watch_;
  wire::Timer timer_;

  State state_ = pb::DaemonState::STOPPED;
  RestartPolicy policy_;
  Time started_;
  std::uint32_t starts_ = 0;
  bool killed_ = false;
  bool reconfigure_when_ready_ = false;
  Diagnostic problem_;
};

}  // namespace gleaner::master
