#include "shadow/starter_links.h"

#include "base/log.h"
#include "shadow/run.h"
#include "wire/convert.h"
#include "wire/link.h"
#include "wire/shadow.pb.h"

namespace gleaner::shadow {
namespace {

constexpr std::size_t kMaxRequestsInHand = 8;
constexpr std::size_t kMaxBytesInHand = std::size_t{3} << 20;  // So one write is decrypted while the last is made.
// The schedd tells the workstation and the shadow of a run at once, and the workstation may be the quicker.
constexpr Duration kWaitForGrant = 1s;

}  // namespace

struct StarterLinks::Starter {
  Starter(wire::Loop& loop, std::uint64_t link_number) : number(link_number), grant_wait(loop) {}

  void pace() {
    if (grant_wait.pending() || requests_in_hand >= kMaxRequestsInHand || bytes_in_hand >= kMaxBytesInHand ||
        link->congested()) {
      link->pause();
    } else {
      link->resume();
    }
  }

  const std::uint64_t number;
  std::optional<wire::Link> link;
  std::optional<job::ClaimId> claim;
  std::optional<job::RunId> run;
  std::uint64_t caller = 0;
  wire::Timer grant_wait;
  std::size_t requests_in_hand = 0;
  std::size_t bytes_in_hand = 0;
};

StarterLinks::StarterLinks(wire::Loop& loop, Workers& workers, Grants& grants)
    : loop_(loop), workers_(workers), grants_(grants) {}

StarterLinks::~StarterLinks() = default;

void StarterLinks::accept(Fd socket) {
  if (unproven_.size() >= kMaxUnprovenLinks) close(*unproven_.begin(), "too many links are still in their handshake");
  const std::uint64_t number = ++last_number_;
  Starter* starter = (starters_[number] = std::make_unique<Starter>(loop_, number)).get();
  unproven_.insert(number);
  starter->link.emplace(
      loop_, wire::claim_server_stream(std::move(socket), [this](job::ClaimId claim) { return grants_.key_of(claim); }),
      wire::Link::Handlers{.frame = [this, starter](wire::Frame frame) { receive(*starter, std::move(frame)); },
                           .closed = [this, number](const Diagnostic& why) { close(number, why.cause); },
                           .opened = [this, starter] { opened(*starter); },
                           .drained = [starter] { starter->pace(); }});
}

void StarterLinks::opened(Starter& starter) {
  starter.claim = starter.link->peer().claim;
  if (!starter.claim || !grants_.key_of(*starter.claim)) return close(starter.number, "its claim has ended");
  unproven_.erase(starter.number);
  const std::vector<std::uint64_t> others = links_of(*starter.claim);
  if (others.size() >= kMaxLinksPerClaim) close(others.front(), "its claim has too many links");
  by_claim_.emplace(*starter.claim, starter.number);
}

void StarterLinks::receive(Starter& starter, wire::Frame frame) {
  if (frame.channel == wire::Channel::attach) {
    attach(starter, frame);
  } else {
    serve(starter, std::move(frame));
  }
}

void StarterLinks::attach(Starter& starter, const wire::Frame& frame) {
  pb::Attach message;
  // Replies keep their order only within one job's queue.
  if (!frame.parse(message) || starter.requests_in_hand != 0) return close(starter.number, "it attached out of turn");
  starter.run = wire::from_wire(message.run());
  starter.caller = message.caller();
  for (const std::uint64_t other : links_of(*starter.claim)) {
    const Starter& earlier = *starters_.at(other);
    if (other < starter.number && earlier.run && earlier.caller == starter.caller) close(other, "it has dialled again");
  }
  if (grants_.find(*starter.claim, *starter.run)) return;
  starter.grant_wait.after(kWaitForGrant, [this, number = starter.number] { close(number, "its run is not granted"); });
  starter.pace();
}

void StarterLinks::serve(Starter& starter, wire::Frame request) {
  std::shared_ptr<Run> run = starter.run ? grants_.find(*starter.claim, *starter.run) : nullptr;
  if (!run) return close(starter.number, "its run is not granted");
  // What is left on an old link has been repeated on the new one, and must not run after what followed it there.
  if (!grants_.attach(*starter.run, starter.caller, starter.number))
    return close(starter.number, "it has dialled again");

  ++starter.requests_in_hand;
  starter.bytes_in_hand += request.payload.size();
  starter.pace();
  workers_.run(queue_of(starter.run->job),
               [this, number = starter.number, run = std::move(run), request = std::move(request)]() -> wire::Callback {
                 return [this, number, bytes = request.payload.size(), reply = run->serve(request)] {
                   answer(number, bytes, reply);
                 };
               });
}

void StarterLinks::answer(std::uint64_t number, std::size_t request_bytes, const wire::Frame& reply) {
  const auto found = starters_.find(number);
  if (found == starters_.end()) return;
  Starter& starter = *found->second;
  --starter.requests_in_hand;
  starter.bytes_in_hand -= request_bytes;
  starter.link->send(reply);
  starter.pace();
}

void StarterLinks::granted(job::ClaimId claim) {
  for (const std::uint64_t number : links_of(claim)) {
    Starter& starter = *starters_.at(number);
    if (!starter.grant_wait.pending() || !grants_.find(claim, *starter.run)) continue;
    starter.grant_wait.cancel();
    starter.pace();
  }
}

void StarterLinks::close_claim(job::ClaimId claim) {
  for (const std::uint64_t number : links_of(claim)) close(number, "its claim has ended");
}

void StarterLinks::close(std::uint64_t number, std::string_view why) {
  const auto closed = starters_.extract(number);
  log::debug("a starter's link is closed: {}", why);
  unproven_.erase(number);
  if (closed && closed.mapped()->claim) by_claim_.erase({*closed.mapped()->claim, number});
}

std::vector<std::uint64_t> StarterLinks::links_of(job::ClaimId claim) const {
  std::vector<std::uint64_t> numbers;
  for (auto link = by_claim_.lower_bound({claim, 0}); link != by_claim_.end() && link->first == claim; ++link) {
    numbers.push_back(link->second);
  }
  return numbers;
}

}  // namespace gleaner::shadow
