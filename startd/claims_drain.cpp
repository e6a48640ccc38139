// Taking jobs off the machine, whatever its policy says: before it sleeps or stops, and at an administrator's word.
#include <algorithm>

#include "job/attributes.h"
#include "startd/claims.h"

namespace gleaner::startd {
namespace {

// No STARTD_CRON program has a space in its name.
constexpr const char* kDrainSource = "the drain";

}  // namespace

void Claims::remove_job(Claim& claim, Haste haste, const std::string& reason, Now now) {
  claim.closing = true;
  if (!claim.tenancy) return;
  if (haste == Haste::fast) return carry_out(claim, claim.tenancy->kill(reason, scene_of(claim, now)), now);
  if (haste == Haste::quick) return carry_out(claim, claim.tenancy->evict(reason, scene_of(claim, now)), now);
  claim.tenancy->retire(reason);
  apply_policy(claim, now);
}

void Claims::vacate(const std::string& slot, Haste haste, const std::string& reason, Now now) {
  const classad::FixedTime fixed(now.wall);
  for (auto& [id, claim] : claims_) {
    const Slot* whole = claim.slot->parent;
    if (slot.empty() || claim.slot->name == slot || (whole && whole->name == slot))
      remove_job(claim, haste, reason, now);
  }
}

void Claims::withdraw(const std::string& reason, Now now, Haste haste) {
  withdrawn_ = true;
  review_drain(now);
  vacate("", haste, reason, now);
}

void Claims::reopen(Now now) {
  withdrawn_ = shutting_down_;
  review_drain(now);
}

void Claims::shut_down(Now now) {
  shutting_down_ = true;
  withdraw("The workstation is shutting down", now);
}

void Claims::start_drain(Drain drain, Now now) {
  drain_ = std::move(drain);
  for (auto& [id, claim] : claims_) claim.fills_drain = false;
  review_drain(now);
  if (drain_->haste >= Haste::quick) vacate("", drain_->haste, drain_reason(), now);
  advance(now);
}

void Claims::end_drain(Now now) {
  drain_.reset();
  review_drain(now);
  advance(now);
}

std::string Claims::drain_reason() const {
  const bool off = drain_->then == Drain::Then::turn_off;
  return (off ? "The workstation is being turned off: " : "The workstation is being drained: ") + drain_->reason;
}

void Claims::review_drain(Now now) {
  const bool awaits_jobs = drain_ && std::ranges::any_of(claims_, [](const auto& entry) {
                             return entry.second.tenancy && !entry.second.fills_drain;
                           });
  if (drain_ && !awaits_jobs) {
    vacate("", std::max(drain_->haste, Haste::quick), drain_reason(), now);
    drain_->complete = claims_.empty();  // A piece is not back until its schedd lets go of it.
  }
  const bool filling = awaits_jobs && drain_->start;
  std::optional<Slots::Closure> closure;
  if (withdrawn_) closure = {"Owner", "Idle"};
  if (drain_ && !filling) closure = {"Drained", drain_->complete ? "Idle" : "Retiring"};
  slots_.set_closed(closure);
  slots_.set_hidden(drain_ && drain_->complete && drain_->then == Drain::Then::turn_off);

  classad::ClassAd shown;
  if (drain_) {
    shown.set("Draining", true);
    shown.set("DrainReason", drain_->reason);
    shown.set("DrainingRequestId", drain_->id);
    shown.set(job::attr::kStart, filling ? *drain_->start : classad::Expr::of(false));
  }
  slots_.set_extra(kDrainSource, std::move(shown));
}

}  // namespace gleaner::startd
