// base/process.h: owned child processes. Each is held by a pidfd, so a reused pid is never hit.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/account.h"
#include "base/clock.h"
#include "base/fd.h"

namespace gleaner {

struct Exit {
  bool by_signal = false;
  int code = 0;  // The exit status, or the signal.

  bool success() const { return !by_signal && code == 0; }
  int shell_status() const { return by_signal ? 128 + code : code; }
  std::string describe() const;  // "exited with status 3"
  bool operator==(const Exit&) const = default;
};

class Child {
 public:
  Child(pid_t pid, Fd pidfd) : pid_(pid), pidfd_(std::move(pidfd)) {}
  Child(Child&&) noexcept = default;
  ~Child();  // Kills and reaps. A backstop: normal exits are awaited.

  pid_t pid() const { return pid_; }
  int pidfd() const { return pidfd_.get(); }  // Readable once the child has ended.
  void signal(int number) const;
  Exit wait();
  std::optional<Exit> wait_for(Duration limit);

 private:
  pid_t pid_;
  Fd pidfd_;
  std::optional<Exit> exit_;
};

struct Command {
  std::vector<std::string> argv;
  std::string program;                                  // Empty: argv[0], looked up in this process's PATH.
  std::optional<std::vector<std::string>> environment;  // NAME=value. Nothing: this process's.
  std::string dir;
  // {number in the child, descriptor here}. All others are closed; of 0, 1 and 2, those not given are /dev/null.
  std::vector<std::pair<int, int>> fds;
  // Become this user, with no capabilities even if it is root. Without root, only our own account will do.
  std::optional<Account> account;
  bool keep_root_capabilities = false;
  bool new_session = false;
  // Give it a /tmp that goes when it does, and that shows only these folders of the machine's, by their names there.
  // Where that can't be done, as without root, it keeps the machine's.
  std::optional<std::vector<std::string>> own_tmp;
  int cgroup = -1;  // Cgroup::fd() of the one that the child joins before it runs.
  // Sent to the child when the thread that spawned it ends.
  int parent_death_signal = 0;
};

// Safe in a process with threads. The child starts with default signal handling.
Result<Child> spawn(const Command& command);

struct Captured {
  Exit exit;
  std::string out, err;
};
// Runs a command to its end, giving it `input`. Kills it and fails past `limit`, or past 64 MiB of output.
Result<Captured> capture(Command command, Duration limit, std::string_view input = {});

std::optional<std::string> find_program(const std::string& name);
std::vector<std::string> current_environment();

}  // namespace gleaner
