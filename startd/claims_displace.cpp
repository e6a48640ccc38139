// A job that displaces others waits as their successor. What it needs of a partitionable slot is set aside as it comes
// free, so that nobody slips in, and it is offered its claim when the last of them has gone.
#include <algorithm>

#include "classad/match.h"
#include "job/attributes.h"
#include "startd/claims.h"

namespace gleaner::startd {
namespace {

// Whatever the negotiator's cause, no job makes way for one that the machine ranks lower.
bool must_yield(const classad::ClassAd& slot, const classad::ClassAd& job, const classad::ClassAd& newcomer,
                pb::Match::Cause cause) {
  const double ours = classad::rank(slot, job);
  const double theirs = classad::rank(slot, newcomer);
  return cause == pb::Match::PRIORITY ? theirs >= ours : theirs > ours;
}

}  // namespace

// The negotiator keeps others out meanwhile, so there is no successor.
void Claims::clear_room(const pb::Match& match, Now now) {
  const bool reserved = match.cause() == pb::Match::RESERVATION;
  for (auto& [id, claim] : claims_) {
    if (std::ranges::count(match.displaced(), claim.slot->name) == 0) continue;
    if (!reserved && claim.job.get_int(job::attr::kJobUniverse) != static_cast<int>(job::Universe::standard)) continue;
    remove_job(claim, Haste::quick, reserved ? "The room is reserved for other users" : "A larger job needs the room",
               now);
  }
}

void Claims::displace(const pb::Match& match, classad::ClassAd demand, Now now) {
  const auto ban = displacing_bans_.find(match.demand());
  if (ban != displacing_bans_.end() && now.boot < ban->second.until) return;
  Successor successor{match, std::move(demand), slots_.find(match.slot())};
  for (const auto& [id, claim] : claims_) {
    const bool within = claim.slot == successor.from || claim.slot->parent == successor.from;
    if (within && !successor_of(id) && std::ranges::count(match.displaced(), claim.slot->name) != 0) {
      successor.displaced.insert(id);
    }
  }
  if (!successor.from || std::ssize(successor.displaced) != match.displaced_size()) return;
  if (!may_succeed(successor, now)) return;
  if (successor.from->kind == Slot::Kind::partitionable) {
    std::vector<const Resources*> coming;
    for (const ClaimId id : successor.displaced) coming.push_back(&claims_.at(id).slot->free);
    successor.set_aside.push_back(slots_.set_aside_for(successor.demand, *successor.from, coming));
  }
  show_successor(successors_.emplace_back(std::move(successor)));
  advance(now);
}

bool Claims::may_succeed(const Successor& successor, Now now) const {
  std::vector<const Resources*> coming;
  for (const Resources& part : successor.set_aside) coming.push_back(&part);
  for (const ClaimId id : successor.displaced) {
    const Claim& claim = claims_.at(id);
    if (claim.tenancy && claim.tenancy->will_not_die(now.boot)) return false;
    const bool staying = claim.tenancy && !claim.tenancy->leaving();
    if (staying && !must_yield(claim.slot->ad, claim.job, successor.demand, successor.match.cause())) return false;
    coming.push_back(&claim.slot->free);
  }
  return !drain_ && slots_.would_lend(*successor.from, coming, successor.demand);
}

void Claims::review_successors(Now now) {
  const auto stays = [this](ClaimId id) { return claims_.at(id).tenancy && !claims_.at(id).tenancy->leaving(); };
  dismiss_successors([&](const Successor& successor) {
    if (may_succeed(successor, now)) return false;
    if (std::ranges::count_if(successor.displaced, stays) < successor.match.displaced_size()) {
      ban_displacing(successor.match.demand(), now);
    }
    return true;
  });
  std::erase_if(displacing_bans_,
                [now](const auto& entry) { return now.boot >= entry.second.until + kLongestDisplacingBan; });
}

void Claims::ban_displacing(const std::string& demand, Now now) {
  Ban& ban = displacing_bans_[demand];
  if (now.boot < ban.until) return;  // Jobs that fail together count once.
  ban.length = std::clamp(2 * ban.length, kFirstDisplacingBan, kLongestDisplacingBan);
  ban.until = now.boot + ban.length;
}

const Claims::Successor* Claims::successor_of(ClaimId id) const {
  const auto found = std::ranges::find_if(successors_, [id](const auto& each) { return each.displaced.contains(id); });
  return found == successors_.end() ? nullptr : &*found;
}

void Claims::show_successor(const Successor& successor) {
  const std::string user = successor.demand.get_string(job::attr::kUser).value_or("");
  for (const ClaimId id : successor.displaced) {
    Slot& slot = *claims_.at(id).slot;
    slot.ad.set("PreemptingRank", classad::rank(slot.ad, successor.demand));
    slot.ad.set("PreemptingUser", user);
    slot.ad.set("PreemptingOwner", user);
    slot.ad.erase(kPromisedTo);
    if (id == *successor.displaced.begin()) slot.ad.set(kPromisedTo, successor.match.demand());
    slots_.changed(slot);
  }
}

void Claims::dismiss_successors(const std::function<bool(const Successor&)>& unwanted) {
  successors_.remove_if([&](const Successor& successor) {
    if (!unwanted(successor)) return false;
    for (const Resources& part : successor.set_aside) slots_.put_back(*successor.from, part);
    for (const ClaimId id : successor.displaced) {
      Slot& slot = *claims_.at(id).slot;
      for (const classad::Name& name : kSuccessorAttributes) slot.ad.erase(name);
      slots_.changed(slot);
    }
    return true;
  });
}

void Claims::make_way(ClaimId gone, const Resources& freed, Now now) {
  const auto at = std::ranges::find_if(successors_, [gone](const auto& each) { return each.displaced.contains(gone); });
  if (at == successors_.end()) return;
  at->displaced.erase(gone);
  if (!at->displaced.empty()) {
    std::vector<std::int64_t> amounts;
    std::vector<std::string> devices;
    for (const Resource& kind : freed.kinds()) {
      amounts.push_back(kind.amount);
      devices.insert(devices.end(), kind.devices.begin(), kind.devices.end());
    }
    at->set_aside.push_back(slots_.set_aside(*at->from, amounts, devices));
    return show_successor(*at);
  }
  const Successor successor = std::move(*at);
  successors_.erase(at);
  for (const Resources& part : successor.set_aside) slots_.put_back(*successor.from, part);
  Claim* claim = offer(successor.match, successor.demand, now);
  if (claim == nullptr) return ban_displacing(successor.match.demand(), now);
  claim->cleared_for = successor.match.demand();
  claim->slot->ad.set(kPromisedTo, successor.match.demand());
}

}  // namespace gleaner::startd
