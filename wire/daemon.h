// wire/daemon.h: what every daemon's shell starts with, and its side of the contract with the master.
//
// The master keeps a daemon's sockets open across restarts, so callers wait rather than fail, and passes them on by
// number.
#pragma once

#include <memory>

#include "config/config.h"
#include "wire/loop.h"
#include "wire/sockets.h"
#include "wire/stream.h"

namespace gleaner::wire {

inline constexpr int kListenerFd = 3;  // The daemon's listening Unix socket.
inline constexpr int kHandoverFd = 4;  // TCP connections routed to it.
inline constexpr int kReadyFd = 5;     // A pipe: the daemon writes one byte when it is serving.

// A daemon that ends with this status will not get better by being restarted. Its last log line says why.
inline constexpr int kExitMisconfigured = 78;

class Daemon {
 public:
  // Loads the configuration and credentials, and names the log. SIGTERM and SIGINT then stop the loop, and SIGHUP
  // loads the configuration again.
  static Result<std::unique_ptr<Daemon>> start(const config::Scope& scope);

  Loop& loop() { return loop_; }
  const config::Config& config() const { return config_; }
  const Credentials& credentials() const { return credentials_; }
  const std::string& host() const { return credentials_.self().host; }
  Result<Address> collector_address() const;

  // Calls back with each new connection: a local caller's stream, or a socket for which TLS is still to start.
  void serve(std::function<void(StreamPtr)> local, std::function<void(RoutedSocket)> remote = nullptr);
  // Called after a new configuration has loaded. One that does not load is logged and changes nothing.
  void on_reconfigure(Callback callback) { reconfigured_ = std::move(callback); }
  // Replaces stopping at once. The daemon stops the loop itself when it has finished.
  void on_shutdown(Callback callback) { shutdown_ = std::move(callback); }
  void ready();
  // If this is root and MANAGER_USER exists, becomes that user for good. `own_folder`, if open, is given to it.
  Status give_up_root(int own_folder = -1);

  // Logs the problem and gives the exit status: kExitMisconfigured, unless the cause may pass by itself.
  static int refuse_to_run(const Diagnostic& problem);

 private:
  Daemon(config::Scope scope, config::Config config, Credentials credentials);
  void reconfigure();
  void stop();

  Loop loop_;
  config::Scope scope_;
  config::Config config_;
  Credentials credentials_;
  Fd ready_;
  Callback reconfigured_, shutdown_;
  std::optional<Watch> listener_, handover_;
};

}  // namespace gleaner::wire
