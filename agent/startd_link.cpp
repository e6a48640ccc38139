#include "agent/startd_link.h"

#include <cstdlib>

#include "base/log.h"
#include "wire/sockets.h"

namespace gleaner::agent {
namespace {

constexpr Duration kHeartbeat = 55s;

}  // namespace

StartdLink::StartdLink(wire::Loop& loop, std::string socket, const Desktop& desktop)
    : loop_(loop), socket_(std::move(socket)), desktop_(desktop), timer_(loop) {
  timer_.after(0s, [this] { dial(); });
}

StartdLink::~StartdLink() {
  pb::ToStartd message;
  message.mutable_agent()->set_leaving(true);
  if (open_) link_->send(message);
}

void StartdLink::dial() {
  auto socket = wire::connect_local(socket_);
  if (!socket) return lost(socket.error());
  link_.emplace(loop_, wire::local_stream(std::move(*socket)),
                wire::Link::Handlers{.frame = [](const wire::Frame&) {},
                                     .closed = [this](const Diagnostic& problem) { lost(problem); },
                                     .opened =
                                         [this] {
                                           log::info("reporting to the startd at {}", socket_);
                                           open_ = true;
                                           complained_ = false;
                                           backoff_.reset();
                                           report();
                                         },
                                     .drained = [this] { report(); }});
}

void StartdLink::lost(const Diagnostic& problem) {
  if (!std::exchange(complained_, true)) log::info("waiting for a startd: {}", problem.cause);
  open_ = false;
  link_.reset();
  timer_.after(backoff_.next(), [this] { dial(); });
}

void StartdLink::touch(std::chrono::milliseconds ago) {
  if (!open_ || link_->congested()) return;
  pb::ToStartd message;
  message.set_owner_active_ms_ago(ago.count());
  link_->send(message);
}

void StartdLink::report() {
  if (!open_ || link_->congested()) return;
  pb::ToStartd message;
  *message.mutable_agent() = desktop_.report();
  message.mutable_agent()->set_remote(std::getenv("XDG_SESSION_ID") != nullptr && std::getenv("XDG_SEAT") == nullptr);
  link_->send(message);
  timer_.after(kHeartbeat, [this] { report(); });
}

}  // namespace gleaner::agent
