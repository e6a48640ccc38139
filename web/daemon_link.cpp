#include "web/daemon_link.h"

namespace gleaner::web {
namespace {

// A link that ends sooner was probably refused, and the next pause is longer.
constexpr Duration kSoundLink = 5s;

}  // namespace

DaemonLink::DaemonLink(wire::Loop& loop, Handlers handlers)
    : loop_(loop), handlers_(std::move(handlers)), redial_(loop) {
  redial_.after(0s, [this] { dial(); });
}

void DaemonLink::dial() {
  opened_ = BootClock::now();
  Result<Fd> socket = handlers_.dial();
  if (!socket) return lose(socket.error());
  const auto receive = [this](const wire::Frame& frame) {
    if (const Status taken = handlers_.frame(frame); !taken) lose(taken.error());
  };
  link_.emplace(loop_, wire::local_stream(std::move(*socket)),
                wire::Link::Handlers{.frame = receive, .closed = [this](const Diagnostic& why) { lose(why); }});
  handlers_.opened();
}

void DaemonLink::lose(const Diagnostic& why) {
  handlers_.lost(why);
  link_.reset();
  if (BootClock::now() - opened_ > kSoundLink) backoff_.reset();
  redial_.after(backoff_.next(), [this] { dial(); });
}

}  // namespace gleaner::web
