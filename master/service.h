// master/service.h: starting and stopping this host's master for its administrator: through systemd if that has the
// unit and the configuration is the system's, and otherwise as a process in the background.
#pragma once

#include <string>

#include "base/fd.h"
#include "config/config.h"

namespace gleaner::master {

class Service {
 public:
  // `file` is the configuration's main file.
  Service(config::Config config, std::string file);

  bool running() const;
  // Does nothing if it runs already. Returns once every daemon serves and has reached the collector.
  Status start() const;
  Status stop(bool now) const;

 private:
  Result<pid_t> launch() const;
  Status wait_until_ready(pid_t child) const;
  std::string last_words(const std::string& daemon) const;

  config::Config config_;
  std::string file_;
  bool by_systemd_;
};

// Asks the master, which `master` holds, to stop, and waits until it has. `hasty_command` is named if that takes long.
Status stop_master(const config::Config& config, const Fd& master, bool now, std::string_view hasty_command);

}  // namespace gleaner::master
