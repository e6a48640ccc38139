// startd/idle_shutdown.h: STARTD_NOCLAIM_SHUTDOWN, by which a host that has had no work for so long stops its daemons.
#pragma once

#include "base/log.h"
#include "wire/daemon.h"
#include "wire/master_client.h"

namespace gleaner::startd {

class IdleShutdown {
 public:
  explicit IdleShutdown(wire::Daemon& daemon) : daemon_(daemon), timer_(daemon.loop()) {}

  Status configure() {
    TRY_ASSIGN(limit_, daemon_.config().seconds("STARTD_NOCLAIM_SHUTDOWN"));
    timer_.cancel();
    return {};
  }

  void set_working(bool working) {
    if (working) return timer_.cancel();
    if (limit_ > 0s && !timer_.pending()) timer_.after(limit_, [this] { stop_host(); });
  }

 private:
  void stop_host() const {
    log::info("stopping this host's daemons, as it has had no job for {} s", whole_seconds(limit_));
    pb::ToMaster request;
    request.set_stop(true);
    if (const auto asked = wire::ask_master(daemon_.config(), request); !asked) {
      log::error("{}", one_line(asked.error()));
    }
  }

  wire::Daemon& daemon_;
  wire::Timer timer_;
  Duration limit_{};
};

}  // namespace gleaner::startd
