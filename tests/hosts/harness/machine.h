// tests/hosts/harness/machine.h: a computer made of namespaces: mount, network, PID, UTS, IPC, cgroup and time.
// It has disks, users and a boot clock of its own. All that it shares is /usr and Gleaner's programs, read-only, and
// /dev. It knows nothing of pools.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/cgroup.h"
#include "tests/pool/harness/submitter.h"

namespace gleaner::test {

// Why this process can't make machines, or nothing if it can.
std::optional<std::string> obstacle_to_machines();

class Machine {
 public:
  struct Running {
    pid_t pid = 0;  // As the test sees it.
    std::string command;
  };

  // The test must be in a mount namespace of its own, as a Network sees to. The machine is off.
  Machine(std::string name, const std::string& dir, const Cgroup& parent);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  const std::string& name() const { return name_; }

  void power_on();   // With no network, and nothing running.
  void power_off();  // At once. The disks keep all that was written, synced or not.
  bool is_on() const { return init_ != 0; }
  pid_t init() const { return init_; }
  // Stops every program, while the boot clock goes on.
  void freeze() const;  // Even those that the test starts meanwhile.
  void thaw() const;
  // For the programs that start from now on. Files' times stay the kernel's.
  void put_clock_ahead(std::chrono::seconds ahead) { clock_ahead_ = ahead; }

  // Where the test sees a path of the machine's.
  std::string path(std::string_view inside) const { return root_ + std::string(inside); }
  void write(std::string_view inside, std::string_view content, unsigned mode = 0644) const;
  std::string read(std::string_view inside) const { return text_of(path(inside)); }
  Account add_user(const std::string& name, uid_t uid) const;
  // /var and /home are disks of their own.
  void fill_disk(std::string_view disk) const;
  void free_disk(std::string_view disk) const;

  // As root, unless a user is given. Gleaner's programs are in the PATH.
  Command command(const Words& words, const std::optional<Account>& user = {}) const;
  Captured run(const Words& words, std::string_view input = {}) const { return run_checked(command(words), input); }
  std::string output(const Words& words) const { return output_of(command(words)); }
  // Calls it on a thread that is on this machine's network. Sockets that it makes stay there.
  void on_its_network(const std::function<void()>& action) const;

  std::vector<Running> processes() const;  // But for init.
  // To every process whose command starts so, as in "gleanerd schedd". There must be one.
  void signal(std::string_view command, int number) const;
  Words cgroups() const;
  Words mounts() const;  // Those made since it came on.

 private:
  Words all_mounts() const;

  std::string name_, root_;
  Cgroup cgroup_;
  std::chrono::seconds clock_ahead_{};
  std::optional<Child> keeper_;
  pid_t init_ = 0;
  Words first_mounts_;
};

// A user of one machine, who works at home there.
class LocalUser : public Submitter {
 public:
  LocalUser(const Machine& machine, const std::string& name, uid_t uid);
  const Machine& machine() const { return machine_; }
  Command command(Words words) const override { return machine_.command(words, user()); }

 private:
  const Machine& machine_;
};

}  // namespace gleaner::test
