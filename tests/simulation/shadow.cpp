#include "tests/simulation/shadow.h"

#include <algorithm>

#include "shadow/run.h"
#include "tests/simulation/words.h"
#include "wire/convert.h"

namespace gleaner::simulation {

Shadow::Shadow(Socket& schedd, Ledger& ledger, Files& files)
    : host_(schedd.host),
      ledger_(ledger),
      files_(files),
      disk_(host_),
      schedd_(schedd,
              {.message = [this](const std::string& bytes) { receive(parse<pb::ToShadow>(bytes)); }, .closed = [] {}}) {
}

void Shadow::receive(const pb::ToShadow& message) {
  static const shadow::Places kNoPlaces;
  if (host_.world.traced()) host_.world.note(host_.name, "shadow: {}", words_for(message));
  if (message.has_claim_key()) {
    const ClaimId claim{message.claim_key().claim()};
    claims_heard_of_.insert(claim);
    grants_.set_key(claim, message.claim_key().key());
  } else if (message.has_grant()) {
    const RunId run = wire::from_wire(message.grant().run());
    parts_heard_of_.insert({run, message.grant().node()});
    grants_.grant(ClaimId{message.grant().claim()}, run, std::make_shared<shadow::Run>(run, "", kNoPlaces),
                  message.grant().node());
  } else if (message.has_settle()) {
    settle(message.settle());
  }
}

bool Shadow::serve(const Request& request) {
  const bool granted = grants_.key_of(request.claim) == request.key && grants_.find(request.claim, request.part.run);
  if (!granted && !host_.world.has(Defect::shadow_ignores_grants)) return false;
  host_.world.note(host_.name, "shadow: run {} {}", request.part.text(), request.stages ? "stages" : "reads or writes");
  ledger_.served(request.part);
  if (request.stages) files_.staged.insert(request.part);
  return true;
}

// In the order asked, as the shadow keeps to for each job.
void Shadow::settle(const pb::Settle& message) {
  const Part part{wire::from_wire(message.run()), message.node()};
  const bool knows_where = grants_.end(part.run, part.node) || !message.job_ad().empty();
  ledger_.settled(part);
  World& world = host_.world;
  Duration& done = busy_until_[part.run.job];
  done = std::max(done, world.now()) + world.between(1ms, world.unlucky(5) ? 2s : 20ms);
  disk_.after(done - world.now(), [this, part, knows_where, message] {
    const bool was_staged = knows_where && files_.staged.erase(part) != 0;
    if (!message.staged_outputs().empty() && files_.placed.insert(part).second) {
      if (!was_staged) throw Violation(fmt::format("the output of run {} can't be found", part.text()));
      host_.world.note(host_.name, "shadow: the {} of run {} is in place", message.staged_outputs(), part.text());
      ledger_.placed(part, message.staged_outputs() == kResult);
    }
    pb::FromShadow reply;
    *reply.mutable_settled()->mutable_run() = message.run();
    reply.mutable_settled()->set_node(part.node);
    schedd_.send(reply);
  });
}

bool Shadow::holds_any() const {
  shadow::Grants copy = grants_;
  return std::ranges::any_of(claims_heard_of_, [&](ClaimId claim) { return copy.key_of(claim).has_value(); }) ||
         std::ranges::any_of(parts_heard_of_,
                             [&](const Part& part) { return copy.end(part.run, part.node) != nullptr; });
}

}  // namespace gleaner::simulation
