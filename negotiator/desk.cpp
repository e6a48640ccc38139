#include "negotiator/desk.h"

namespace gleaner::negotiator {

void Desk::accept(wire::StreamPtr stream) {
  if (!stream->handshake()) return;
  const uid_t caller = stream->peer().uid.value();
  auto& links = links_[caller];
  if (links.size() >= kMaxLinksPerUser) return;
  const std::uint64_t id = ++last_link_;
  links[id] = std::make_unique<wire::Link>(
      loop_, std::move(stream),
      wire::Link::Handlers{
          .frame = [this, &links, id, caller](const wire::Frame& frame) { serve(*links.at(id), caller, frame); },
          .closed = [&links, id](const Diagnostic&) { links.erase(id); },
          .drained = [&links, id] { links.at(id)->resume(); }});
}

void Desk::serve(wire::Link& link, uid_t caller, const wire::Frame& frame) {
  pb::ToNegotiator request;
  const Status parsed = frame.parse(request);
  const Result<pb::FromNegotiator> reply = parsed ? answer_(request, caller) : parsed.error();
  reply ? link.send(*reply, frame.id) : link.refuse(reply.error(), frame.id);
  if (link.congested()) link.pause();
}

}  // namespace gleaner::negotiator
