#include "master/control.h"

#include <sys/socket.h>

#include "wire/sockets.h"

namespace gleaner::master {
namespace {

constexpr std::size_t kMaxAdministratorLinks = 512;
constexpr std::size_t kMaxStrangerLinks = 8;

}  // namespace

Control::Control(wire::Loop& loop, Fd listener, Handlers handlers)
    : loop_(loop), listener_(std::move(listener)), handlers_(std::move(handlers)), watch_(loop, listener_.get()) {
  watch_.whenever_readable([this] { accept(); });
}

void Control::accept() {
  std::optional<Fd> socket = wire::accept_connection(listener_.get());
  ucred caller{};
  socklen_t size = sizeof caller;
  if (!socket || ::getsockopt(socket->get(), SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0) return;

  const bool administers = static_cast<bool>(handlers_.authorise(caller.uid));
  Links* links = administers ? &administrators_ : &strangers_;
  if (links->size() >= (administers ? kMaxAdministratorLinks : kMaxStrangerLinks)) links->erase(links->begin());

  const std::uint64_t number = next_number_++;
  wire::Link::Handlers on{.frame =
                              [this, links, number, uid = caller.uid](const wire::Frame& frame) {
                                const Result<pb::FromMaster> reply = answer(uid, frame);
                                wire::Link& link = *links->at(number);
                                if (link.congested()) {
                                  links->erase(number);  // It asks, and does not listen.
                                } else if (reply) {
                                  link.send(*reply, frame.id);
                                } else {
                                  link.refuse(reply.error(), frame.id);
                                }
                              },
                          .closed = [links, number](const Diagnostic&) { links->erase(number); }};
  links->emplace(number, std::make_unique<wire::Link>(loop_, wire::local_stream(std::move(*socket)), std::move(on)));
}

Result<pb::FromMaster> Control::answer(uid_t caller, const wire::Frame& frame) const {
  TRY(handlers_.authorise(caller));
  pb::ToMaster request;
  TRY(frame.parse(request));
  return handlers_.carry_out(request);
}

}  // namespace gleaner::master
