// web/daemon_link.h: a link to one of this host's daemons that is made again whenever it is lost.
#pragma once

#include <optional>

#include "wire/link.h"
#include "wire/redial.h"

namespace gleaner::web {

class DaemonLink {
 public:
  struct Handlers {
    std::function<Result<Fd>()> dial;
    wire::Callback opened;
    std::function<Status(const wire::Frame&)> frame;  // A failure ends the link.
    std::function<void(const Diagnostic&)> lost;      // Or could not be made.
  };
  DaemonLink(wire::Loop& loop, Handlers handlers);

  void send(const wire::Message& message) { link_->send(message); }  // Between `opened` and `lost`.

 private:
  void dial();
  void lose(const Diagnostic& why);

  wire::Loop& loop_;
  Handlers handlers_;
  std::optional<wire::Link> link_;
  Time opened_;
  wire::Backoff backoff_;
  wire::Timer redial_;
};

}  // namespace gleaner::web
