// The owner's policy, applied to each claim's run, and what the slot's ad says of that run.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "classad/match.h"
#include "job/attributes.h"
#include "startd/claims.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

// By then the negotiator has heard from the schedd too that the job no longer waits.
constexpr Duration kPromiseOutlivesStart = 1s;

const classad::Name kJobStart{"JobStart"};
const classad::Name kTotalJobRunTime{"TotalJobRunTime"};
const classad::Name kTotalJobSuspendTime{"TotalJobSuspendTime"};
const classad::Name kRetirementTimeRemaining{"RetirementTimeRemaining"};
const classad::Name kLastPeriodicCheckpoint{"LastPeriodicCheckpoint"};

}  // namespace

void Claims::begin_tenancy(Claim& claim, Now now) {
  classad::ClassAd& ad = claim.slot->ad;
  for (const classad::Name& name : settings_.job_attributes) {
    // A job must not be able to say what the machine is, or whether its owner is there.
    if (!claim.job.contains(name) || ad.contains(name)) continue;
    ad.set(name, claim.job.evaluate(name));
    claim.copied.push_back(name);
  }
  ad.set(attr::kJobId, claim.run.job.text());
  ad.set(kJobStart, now.wall);
  claim.tenancy.emplace(scene_of(claim, now));
  claim.credited = {};
  show_progress(claim, now);
  show(claim, now);
}

void Claims::end_tenancy(Claim& claim, Now now) {
  show_progress(claim, now);
  claim.tenancy.reset();
  claim.job = {};
  classad::ClassAd& ad = claim.slot->ad;
  if (!successor_of(claim.id)) ad.erase(kPromisedTo);
  for (const classad::Name& name : std::exchange(claim.copied, {})) ad.erase(name);
  for (const classad::Name& name :
       {attr::kJobId, attr::kMemoryUsage, attr::kImageSize, attr::kCurrentRank, kJobStart, kTotalJobRunTime,
        kTotalJobSuspendTime, kRetirementTimeRemaining, kLastPeriodicCheckpoint}) {
    ad.erase(name);
  }
  show(claim, now);
}

// The times move on without the collector's being told, as idle times do.
void Claims::show_progress(Claim& claim, Now now) {
  classad::ClassAd& ad = claim.slot->ad;
  const Tenancy& tenancy = *claim.tenancy;
  const Duration run_time = tenancy.run_time(now.boot);
  ad.set(kTotalJobRunTime, whole_seconds(run_time));
  ad.set(kTotalJobSuspendTime, whole_seconds(tenancy.suspended_time(now.boot)));
  ad.set(kRetirementTimeRemaining, whole_seconds(tenancy.retirement_left(scene_of(claim, now))));
  ad.set(kLastPeriodicCheckpoint, tenancy.last_checkpoint());
  if (const double rank = classad::rank(ad, claim.job); rank != ad.get_real(attr::kCurrentRank)) {
    ad.set(attr::kCurrentRank, rank);
    slots_.changed(*claim.slot);
  }
  const bool settled = run_time + tenancy.suspended_time(now.boot) >= kPromiseOutlivesStart;
  if (settled && !successor_of(claim.id) && ad.erase(kPromisedTo)) slots_.changed(*claim.slot);

  const std::chrono::duration<double> lent = run_time - std::exchange(claim.credited, run_time);
  if (tenancy.frozen() || lent <= Duration()) return;
  const std::string user = ad.get_string(attr::kRemoteUser).value_or("");
  contribution_.credit(printable(user.substr(0, user.find('@'))), lent.count() * ad.get_real(attr::kCpus).value_or(1));
}

void Claims::apply_policy(Claim& claim, Now now) {
  Tenancy& tenancy = *claim.tenancy;
  const std::optional<Tenancy::Notice> notice = notice_for(claim, now);
  // Suspend, evict, kill: no more steps than that, even if SUSPEND and CONTINUE are both true.
  for (int step = 0; step < 3; ++step) {
    const std::string_view before = tenancy.activity_name();
    const classad::ClassAd* seen = &claim.slot->ad;
    classad::ClassAd as_if_busy;
    if (tenancy.frozen()) {  // Perhaps by its user, whose doing the policy is not to see.
      as_if_busy = *seen;
      as_if_busy.set(attr::kActivity, before);
      as_if_busy.set(attr::kEnteredCurrentActivity, tenancy.entered_activity());
      seen = &as_if_busy;
    }
    const Tenancy::Orders orders = tenancy.evaluate({settings_.policy, *seen, claim.job, now}, notice);
    if (orders.empty() && tenancy.activity_name() == before) return;
    carry_out(claim, orders, now);
    if (tenancy.activity() == Tenancy::Activity::busy) return;
  }
}

void Claims::carry_out(Claim& claim, const Tenancy::Orders& orders, Now now) {
  for (const pb::Order order : orders) actions_.emplace_back(OrderRun{claim.id, order});
  show(claim, now);
}

void Claims::show(Claim& claim, Now now) {
  const auto& tenancy = claim.tenancy;
  if (!tenancy) return slots_.set_state(*claim.slot, claim.run.number == 0 ? "Matched" : "Claimed", "Idle", now.wall);
  slots_.set_state(*claim.slot, tenancy->leaving() ? "Preempting" : "Claimed",
                   tenancy->frozen() ? "Suspended" : tenancy->activity_name(), now.wall);
}

// A process that the kernel can't kill keeps its slot, but its job need not wait for it.
void Claims::give_up_on(Claim& claim) {
  if (std::exchange(claim.given_up, true)) return;
  claim.closing = true;
  pb::Report report;
  report.mutable_end()->set_kind(pb::RunEnd::FAILED);
  report.mutable_end()->set_reason(fmt::format("the job was still there {} seconds after it was killed",
                                               whole_seconds(settings_.policy.killing_timeout)));
  send_report(claim, std::move(report));
}

std::optional<Tenancy::Notice> Claims::notice_for(const Claim& claim, Now now) const {
  if (const Successor* successor = successor_of(claim.id)) {
    return Tenancy::Notice{successor->match.cause() == pb::Match::PRIORITY
                               ? "A user with a better priority needs the slot"
                               : "The workstation prefers another job, by its RANK expression"};
  }
  if (!drain_ || claim.fills_drain) return std::nullopt;
  // No job need leave before the last one must.
  Duration grace = drain_->haste == Haste::peaceful ? Duration::max() : Duration();
  for (const auto& [id, other] : claims_) {
    if (!other.tenancy || other.tenancy->leaving() || other.fills_drain) continue;
    grace = std::max(grace, other.tenancy->retirement_left(scene_of(other, now)));
  }
  return Tenancy::Notice{drain_reason(), grace, true};
}

bool Claims::is_wanted_back(const Claim& claim) const {
  return slots_.closed() || (drain_ && !claim.fills_drain) || successor_of(claim.id) != nullptr;
}

// Those that have done the least work go first.
void Claims::make_room_for_owner(Now now) {
  Slots::Kept missing = slots_.missing_for_owner();
  if (!missing) return;
  std::vector<std::pair<Duration, Claim*>> in_order;
  for (auto& [id, claim] : claims_) {
    const bool working = claim.tenancy && !claim.tenancy->leaving();
    in_order.emplace_back(working ? claim.tenancy->run_time(now.boot) : Duration::min(), &claim);
  }
  std::ranges::stable_sort(in_order, {}, &std::pair<Duration, Claim*>::first);
  for (const auto& [worked, claim] : in_order) {
    if (!missing) break;
    missing.take_off(claim->slot->free);
    remove_job(*claim, Haste::quick, "The workstation's owner keeps more of it", now);
  }
}

std::vector<Claims::Running> Claims::running() const {
  std::vector<Running> all;
  for (const auto& [id, claim] : claims_) {
    if (claim.tenancy) all.push_back({*claim.slot, claim.job, *claim.tenancy});
  }
  return all;
}

}  // namespace gleaner::startd
