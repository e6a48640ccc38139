#include "startd/claims.h"

#include <algorithm>

#include "classad/codec.h"
#include "classad/match.h"
#include "job/charge.h"
#include "job/parallel.h"
#include "wire/convert.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

constexpr Duration kFirstSampleGap = 5s;
constexpr Duration kLongestSampleGap = 5min;

const classad::Name kClientMachine{"ClientMachine"};
const classad::Name kAcceptedWhileDraining{"AcceptedWhileDraining"};

std::uint64_t number_of(ClaimId id) { return static_cast<std::uint64_t>(id); }

}  // namespace

void Claims::match(const pb::Match& match, Now now) {
  const classad::FixedTime fixed(now.wall);
  pb::Answer answer;
  answer.set_match(match.id());
  answer.set_slot(match.slot());
  auto demand = classad::decode(match.demand_ad());
  if (match.count() == 0 && !match.displaced().empty()) return clear_room(match, now);
  if (match.count() == 0) {
    dismiss_successors([&](const Successor& successor) {
      const auto named = [&](ClaimId id) { return claims_.at(id).slot->name == match.slot(); };
      return successor.match.demand() == match.demand() && std::ranges::any_of(successor.displaced, named);
    });
    return advance(now);
  }
  if (demand && may_reach(*demand, now)) {
    if (match.displaced().empty()) {
      while (answer.claims() < match.count() && offer(match, *demand, now)) answer.set_claims(answer.claims() + 1);
    } else {
      displace(match, std::move(*demand), now);
    }
  }
  actions_.emplace_back(std::move(answer));
}

// Taking a match for a submit host that is out of reach would keep its job from the workstations that can reach it.
bool Claims::may_reach(const classad::ClassAd& demand, Now now) {
  const auto name = demand.get_string("ScheddName");
  const auto address = demand.get_string("ScheddAddress");
  return name && address && !(schedds_.contains(*name) && dial(*name, *address, now).out_of_reach);
}

Claims::Claim* Claims::offer(const pb::Match& match, const classad::ClassAd& demand, Now now) {
  Slot* slot = slots_.lend(match.slot(), demand, now.wall);
  if (slot == nullptr) return nullptr;
  const std::string name = demand.get_string("ScheddName").value_or("");
  Secret secret = make_secret_();
  Claim& claim = claims_[secret.id] = {secret.id, name, std::move(secret.key), slot};
  claim.lease_start = claim.last_ended = now.boot;
  claim.fills_drain = drain_.has_value();
  for (const classad::Name& user : {attr::kRemoteUser, attr::kRemoteOwner}) {
    slot->ad.set(user, demand.get_string(attr::kUser).value_or(""));
  }
  if (demand.get_string(attr::kAccountingGroup)) slot->ad.set(attr::kAccountingGroup, job::submitter_of(demand));
  slot->ad.set(kClientMachine, name);
  if (claim.fills_drain) slot->ad.set(kAcceptedWhileDraining, true);
  show(claim, now);

  pb::Offer message;
  message.set_claim(number_of(claim.id));
  message.set_key(claim.key);
  message.set_match(match.id());
  message.set_demand(match.demand());
  message.set_slot_ad(classad::encode(slot->ad.flattened()));
  if (dial(name, demand.get_string("ScheddAddress").value_or(""), now).linked) {
    *tell(name).mutable_offer() = std::move(message);
  } else {
    claim.unsent_offer = std::move(message);
  }
  return &claim;
}

void Claims::recall(const std::string& schedd, const std::string& address, Now now) { dial(schedd, address, now); }

Claims::Schedd& Claims::dial(const std::string& name, const std::string& address, Now now) {
  Schedd& schedd = schedds_[name];
  schedd.last_needed = now.boot;
  if (std::exchange(schedd.address, address) != address) {
    schedd.linked = schedd.out_of_reach = false;
    actions_.emplace_back(Dial{name, address});
  }
  return schedd;
}

pb::FromWorkstation& Claims::tell(const std::string& schedd) {
  return std::get<Tell>(actions_.emplace_back(Tell{schedd})).message;
}

void Claims::link_opened(const std::string& schedd, Now now) {
  schedds_.at(schedd).linked = true;
  schedds_.at(schedd).out_of_reach = false;
  send_resume(schedd, now);
}

void Claims::link_lost(const std::string& schedd) { schedds_.at(schedd).linked = false; }

void Claims::send_resume(const std::string& name, Now now) {
  std::vector<Claim*> held;
  pb::Resume resume;
  for (auto& [id, claim] : claims_) {
    if (claim.schedd != name || claim.dropped) continue;
    held.push_back(&claim);
    if (claim.unsent_offer) continue;
    pb::Resume::Claim& entry = *resume.add_claims();
    entry.set_claim(number_of(id));
    wire::to_wire(claim.run, entry.mutable_run());
  }
  *tell(name).mutable_resume() = std::move(resume);
  for (Claim* claim : held) {
    for (const pb::RunReport& report : claim->unconfirmed) *tell(name).mutable_report() = report;
    if (claim->unsent_offer) *tell(name).mutable_offer() = *std::exchange(claim->unsent_offer, std::nullopt);
  }
  send_renewal(name, now);
}

void Claims::send_renewal(const std::string& name, Now now) {
  Schedd& schedd = schedds_.at(name);
  schedd.last_renewal_sent = now.boot;
  pb::Renew& renew = *tell(name).mutable_renew();
  renew.set_stamp(now.boot.time_since_epoch().count());
  renew.set_last_report(schedd.last_report);
}

Claims::Claim* Claims::find(const std::string& schedd, std::uint64_t id) {
  return belongs_to(ClaimId{id}, schedd) ? &claims_.at(ClaimId{id}) : nullptr;
}

bool Claims::belongs_to(ClaimId id, const std::string& schedd) const {
  const auto found = claims_.find(id);
  return found != claims_.end() && found->second.schedd == schedd && !found->second.dropped;
}

std::optional<Duration> Claims::shortest_lease(const std::string& schedd) const {
  std::optional<Duration> shortest;
  for (const auto& [id, claim] : claims_) {
    if (claim.schedd == schedd && claim.run.number != 0)
      shortest = std::min(claim.lease, shortest.value_or(claim.lease));
  }
  return shortest;
}

bool Claims::any_running() const {
  return std::ranges::any_of(claims_, [](const auto& entry) { return entry.second.tenancy.has_value(); });
}

void Claims::handle(const std::string& schedd, const pb::ToWorkstation& message, Now now) {
  const classad::FixedTime fixed(now.wall);
  if (message.has_start()) {
    if (Claim* claim = find(schedd, message.start().claim())) start(*claim, message.start(), now);
  } else if (message.has_order()) {
    Claim* claim = find(schedd, message.order().claim());
    if (claim == nullptr || !claim->tenancy || claim->run != wire::from_wire(message.order().run())) return;
    if (message.order().has_cue()) {
      actions_.emplace_back(OrderRun{.claim = claim->id, .cue = message.order().cue()});
    } else {
      carry_out(*claim, claim->tenancy->obey(message.order().order(), scene_of(*claim, now)), now);
    }
  } else if (message.has_release()) {
    if (Claim* claim = find(schedd, message.release())) drop(*claim, now);
  } else if (message.has_renewed()) {
    Time& renewed = schedds_.at(schedd).renewed;
    renewed = std::clamp(Time(Duration(message.renewed())), renewed, std::max(renewed, now.boot));
  } else if (message.has_confirmed()) {
    for (auto& [id, claim] : claims_) {
      if (claim.schedd != schedd) continue;
      std::erase_if(claim.unconfirmed,
                    [&](const pb::RunReport& kept) { return kept.sequence() <= message.confirmed(); });
    }
  }
}

void Claims::start(Claim& claim, const pb::Start& start, Now now) {
  const RunId run = wire::from_wire(start.run());
  if (claim.tenancy || run == claim.run) return;  // A repeat.
  claim.unconfirmed.clear();
  claim.run = run;
  claim.lease = std::chrono::seconds(start.lease_seconds());
  claim.lease_start = claim.last_ended;  // This answers our offer, or our report of the last run's end.
  // It was so long on its way that the job may be running elsewhere by now.
  if (now.boot >= lease_end(claim)) return advance(now);
  auto job = classad::decode(start.job_ad());
  claim.job = job ? std::move(*job) : classad::ClassAd();
  if (const auto objection = objection_to(claim)) {
    pb::Report report;
    report.mutable_end()->set_kind(pb::RunEnd::REFUSED);
    report.mutable_end()->set_reason(*objection);
    claim.closing = true;
    return send_report(claim, std::move(report));
  }

  if (const auto demand = std::exchange(claim.cleared_for, std::nullopt)) displacing_bans_.erase(*demand);
  begin_tenancy(claim, now);
  claim.sample_gap = kFirstSampleGap;
  claim.next_sample = now.boot + claim.sample_gap;
  const bool trusted = std::ranges::count(settings_.trusted_submit_hosts, claim.schedd) != 0;
  actions_.emplace_back(StartRun{claim.id, claim.key, schedds_.at(claim.schedd).address, start.user(), run, claim.job,
                                 claim.slot->ad.flattened(), trusted, claim.lease});
  apply_policy(claim, now);
}

std::optional<std::string> Claims::objection_to(const Claim& claim) const {
  const Slot& slot = *claim.slot;
  if (claim.closing || is_wanted_back(claim)) return "the claim is closing";
  if (classad::holds(settings_.policy.is_owner, slot.ad)) return "the workstation's owner is using it";
  if (!classad::accepts(slot.ad, claim.job)) return "the workstation's START expression does not accept the job";
  if (!classad::accepts(claim.job, slot.ad)) return "the job's requirements do not accept the slot";
  if (job::node_count(claim.job) > 1 && slot.ad.get_bool(attr::kAcceptsParallelJobs) != true) {
    return "the workstation does not accept parallel jobs";
  }
  if (!slot.free.request_of(claim.job, slot.ad)) return "the job asks for more than the slot has";
  return std::nullopt;
}

void Claims::report(ClaimId id, const RunId& run, pb::Report report, Now now) {
  const classad::FixedTime fixed(now.wall);
  const auto found = claims_.find(id);
  if (found == claims_.end() || !found->second.tenancy || found->second.run != run) return;
  Claim& claim = found->second;
  if (report.has_end()) return ended(claim, std::move(report), now);
  if (claim.given_up) return;
  if (report.has_checkpointed()) claim.tenancy->checkpoint_taken(now);
  if (report.usage().peak_memory_kib() > 0) {
    claim.slot->ad.set(attr::kMemoryUsage, (report.usage().peak_memory_kib() + 1023) / 1024);
    claim.slot->ad.set(attr::kImageSize, report.usage().peak_memory_kib());
  }
  send_report(claim, std::move(report));
}

void Claims::ended(Claim& claim, pb::Report report, Now now) {
  pb::RunEnd& end = *report.mutable_end();
  if (const auto& eviction = claim.tenancy->eviction()) {
    claim.closing = true;
    if (end.kind() == pb::RunEnd::EVICTED) {
      end.set_reason(eviction->reason + (end.reason().empty() ? "" : "; " + end.reason()));
      if (eviction->hold_code) {
        end.set_kind(pb::RunEnd::HELD);
        end.set_hold_code(static_cast<int>(*eviction->hold_code));
        end.set_hold_subcode(eviction->hold_subcode);
      }
    }
  }
  if (end.kind() == pb::RunEnd::EXITED) ++contribution_.finished_jobs;
  end_tenancy(claim, now);
  claim.last_ended = now.boot;
  if (claim.dropped) {
    drop(claim, now);
  } else if (!claim.given_up) {
    claim.closing = claim.closing || is_wanted_back(claim) || classad::holds(settings_.policy.is_owner, claim.slot->ad);
    send_report(claim, std::move(report));
  }
  if (drain_) review_drain(now);
}

void Claims::send_report(Claim& claim, pb::Report report) {
  if (claim.dropped) return;
  Schedd& schedd = schedds_.at(claim.schedd);
  const bool worth_keeping = report.has_end() || (report.event_case() != pb::Report::EVENT_NOT_SET &&
                                                  claim.unconfirmed.size() < kMaxKeptReports);
  pb::RunReport message;
  message.set_claim(number_of(claim.id));
  wire::to_wire(claim.run, message.mutable_run());
  message.set_sequence(++schedd.last_report);
  message.set_closing(claim.closing);
  *message.mutable_report() = std::move(report);
  if (schedd.linked) *tell(claim.schedd).mutable_report() = message;
  if (worth_keeping) claim.unconfirmed.push_back(std::move(message));
}

void Claims::drop(Claim& claim, Now now) {
  claim.dropped = true;
  if (claim.tenancy) return carry_out(claim, claim.tenancy->obey(pb::ORDER_KILL, scene_of(claim, now)), now);
  for (const classad::Name& name :
       {attr::kRemoteUser, attr::kRemoteOwner, attr::kAccountingGroup, kClientMachine, kAcceptedWhileDraining}) {
    claim.slot->ad.erase(name);
  }
  for (const classad::Name& name : kSuccessorAttributes) claim.slot->ad.erase(name);
  if (claim.cleared_for) ban_displacing(*claim.cleared_for, now);
  const ClaimId id = claim.id;
  const Resources freed = claim.slot->free;
  slots_.take_back(*claim.slot, now.wall);
  actions_.emplace_back(EndClaim{id});
  claims_.erase(id);
  make_way(id, freed, now);
  if (drain_) review_drain(now);
}

Time Claims::lease_end(const Claim& claim) const {
  const Time renewed = schedds_.at(claim.schedd).renewed;
  return (claim.run.number == 0 ? claim.lease_start : std::max(claim.lease_start, renewed)) + claim.lease;
}

void Claims::advance(Now now) {
  const classad::FixedTime fixed(now.wall);
  review_successors(now);
  make_room_for_owner(now);
  std::set<std::string> to_resume;
  std::set<std::string> to_renew;
  for (auto at = claims_.begin(); at != claims_.end();) {
    Claim& claim = (at++)->second;
    Schedd& schedd = schedds_.at(claim.schedd);
    schedd.last_needed = now.boot;
    if (claim.dropped) continue;
    if (now.boot >= lease_end(claim)) {
      to_resume.insert(claim.schedd);
      if (claim.unsent_offer) schedd.out_of_reach = true;
      drop(claim, now);
      continue;
    }
    if (now.boot >= schedd.last_renewal_sent + std::min(claim.lease / 4, kLongestRenewalGap))
      to_renew.insert(claim.schedd);
    if (!claim.tenancy) continue;
    show_progress(claim, now);
    apply_policy(claim, now);
    if (claim.tenancy->will_not_die(now.boot)) give_up_on(claim);
    if (now.boot >= claim.next_sample) {
      claim.sample_gap = std::min(2 * claim.sample_gap, kLongestSampleGap);
      claim.next_sample = now.boot + claim.sample_gap;
      actions_.emplace_back(SampleRun{claim.id});
    }
  }
  for (auto at = schedds_.begin(); at != schedds_.end();) {
    const auto& [name, schedd] = *at;
    if (schedd.linked && to_resume.contains(name)) {
      send_resume(name, now);
    } else if (schedd.linked && to_renew.contains(name)) {
      send_renewal(name, now);
    }
    const bool idle = now.boot >= schedd.last_needed + kIdleLinkLife;
    if (idle) actions_.emplace_back(HangUp{name});
    at = idle ? schedds_.erase(at) : std::next(at);
  }
}

}  // namespace gleaner::startd
