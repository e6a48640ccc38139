#include "schedd/dispatcher.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/process.h"
#include "base/text.h"
#include "classad/codec.h"
#include "classad/match.h"
#include "job/events.h"
#include "job/parallel.h"
#include "job/resumption.h"
#include "wire/convert.h"
#include "wire/stream.h"

namespace gleaner::schedd {
namespace {

// The two sides' clocks may run at slightly different rates, and the workstation must be the first to give up.
constexpr Duration kLeaseMargin = 1s;
constexpr int kLeasePerDrift = 500;  // NTP slews a clock by at most a part in 2,000.

BlackHoles::Outcome evidence_of(const Job& job, const pb::RunEnd& end, UnixTime now) {
  using Outcome = BlackHoles::Outcome;
  if (end.kind() == pb::RunEnd::FAILED) return Outcome::failed;
  const UnixTime since = job.run->executing_since();
  if (since != 0 && now - since >= whole_seconds(kQuickDeath)) return Outcome::worked;
  if (job.run->abandoned()) return Outcome::says_nothing;
  // A node's death may be another node's doing.
  const Outcome died = job.run->nodes().empty() ? Outcome::died_at_once : Outcome::says_nothing;
  if (end.kind() == pb::RunEnd::EXITED || (end.kind() == pb::RunEnd::HELD && end.exited())) {
    const bool succeeded = !end.by_signal() && end.exit_code() == job.ad.get_int(attr::kJobSuccessExitCode).value_or(0);
    return succeeded ? Outcome::worked : died;
  }
  const bool never_began = end.hold_code() == static_cast<int>(HoldCode::failed_to_create_process);
  return never_began ? died : Outcome::says_nothing;
}

}  // namespace

Status Dispatcher::restore(const Snapshot& snapshot, const std::string& boot_id) {
  for (const std::string& bytes : snapshot.claims) {
    Claim claim;
    if (!claim.stored.ParseFromString(bytes)) return Diagnostic{"the queue's record of a claim is damaged"};
    TRY_ASSIGN(claim.slot, wire::decode_ad(claim.stored.slot_ad()));
    insert(std::move(claim));
  }
  std::set<uid_t> users;
  for (auto& [id, job] : queue_.jobs()) {
    if (!job.run) continue;
    users.insert(job.run->user());
    if (job.settling()) {
      settling_.insert(id);
    } else if (job.run->claim() == 0) {
      local_runs_.insert(job.run_id());
    } else if (job.run->nodes().empty()) {
      TRY(restore_claim(job, job.run->host(), job.run->claim()));
    } else {
      TRY(restore_nodes(job));
    }
  }
  for (const uid_t user : users) shadow_lost(user);
  for (const auto& [name, host] : hosts_) link_lost(name, "The schedd restarted");
  if (snapshot.boot_id == boot_id) return {};

  // What a standard job wrote since its last checkpoint may not have reached our disk, though the job saw it succeed.
  context_.changes.boot_id = boot_id;
  for (auto at = claims_.begin(); at != claims_.end();) {
    Claim& claim = (at++)->second;
    const Job* job = job_on(claim);
    if (snapshot.boot_id == kFromBackup) {
      lose(claim, "The queue was restored from a backup");
    } else if (job != nullptr && job->universe() == Universe::standard) {
      lose(claim, "The submit host rebooted, so the job goes back to its last checkpoint");
    }
  }
  return {};
}

Result<Dispatcher::Claim*> Dispatcher::restore_claim(const Job& job, const std::string& host, std::uint64_t id) {
  Claim* claim = find(host, id);
  if (claim == nullptr) {
    return Diagnostic{fmt::format("the queue has no record of the claim that job {} runs on", job.id.text())};
  }
  claim->run = job.run_id();
  reuse_.taken(claim->id(), Runs::as_given(job), claim->slot, nullptr);
  return claim;
}

void Dispatcher::handle(const std::string& host, const pb::FromWorkstation& message) {
  const classad::FixedTime fixed(context_.now.wall);
  if (message.has_resume()) resume(host, message.resume());
  if (message.has_offer()) take_offer(host, message.offer());
  if (message.has_report()) take_report(host, message.report());
  if (message.has_renew()) {
    context_.outbox.echoes.emplace_back(host, pb::ToWorkstation()).second.set_renewed(message.renew().stamp());
    if (const std::uint64_t last = message.renew().last_report())
      context_.outbox.to_workstation(host).set_confirmed(last);
  }
  if (const auto found = hosts_.find(host); found != hosts_.end()) {
    // A lease is counted only while there is no link, from the last message before it was lost.
    for (const ClaimId id : expiries_.empty() ? std::set<ClaimId>() : found->second.claims) {
      expiries_.erase({expiry_of(claims_.at(id)), id});
    }
    found->second.last_heard = context_.now.boot;
  }
}

void Dispatcher::link_lost(const std::string& host, const std::string& reason) {
  release_gathered([&](const Claim& claim) { return claim.stored.host() == host; });
  const auto found = hosts_.find(host);
  if (found == hosts_.end()) return;
  for (const ClaimId id : found->second.claims) {
    const Claim& claim = claims_.at(id);
    expiries_.emplace(expiry_of(claim), id);
    if (Job* job = job_on(claim)) set_connected(claim, *job, false, reason);
  }
}

void Dispatcher::set_connected(const Claim& claim, Job& job, bool connected, const std::string& reason) {
  claim.node ? gangs_.set_connected(job, *claim.node, connected, reason) : runs_.set_connected(job, connected, reason);
}

void Dispatcher::revoke(const std::string& host) {
  const auto found = hosts_.find(host);
  if (found == hosts_.end()) return;
  for (const ClaimId id : std::set(found->second.claims)) lose(claims_.at(id), "The workstation was revoked");
}

void Dispatcher::take_offer(const std::string& host, const pb::Offer& offer) {
  if (find(host, offer.claim()) != nullptr) return;
  pb::Answer answer;
  answer.set_match(offer.match());
  answer.set_demand(offer.demand());
  queue_.review();
  const Shape* shape = queue_.demand().by_name(offer.demand());
  auto slot = classad::decode(offer.slot_ad().size() <= kMaxSlotAdBytes ? offer.slot_ad() : "");
  // A match is only advice, so both sides' requirements are tried again on the ads as they now are.
  if (shape != nullptr && slot && offer.claim() != 0 && !claims_.contains(ClaimId{offer.claim()}) &&
      offer.key().size() == wire::kClaimKeyBytes && slot->get_string(attr::kName).value_or("").ends_with("@" + host) &&
      !black_holes_.avoids(shape->user, host) && classad::matches(shape->first().ad, *slot) &&
      job::can_resume(shape->first().ad, *slot)) {
    Claim fresh{.slot = std::move(*slot)};
    fresh.stored.set_id(offer.claim());
    fresh.stored.set_host(host);
    fresh.stored.set_user(shape->user);
    fresh.stored.set_key(offer.key());
    fresh.stored.set_slot_ad(offer.slot_ad());
    Claim& claim = insert(std::move(fresh));
    reuse_.taken(claim.id(), shape->first().ad, claim.slot, shape);
    send_key(claim, offer.key());
    if (job::is_parallel(shape->ad)) {
      gather(claim, *shape);
      answer.set_claims(1);
    } else if (start(claim, shape->first())) {
      answer.set_claims(1);
    } else {
      release(claim);
    }
  } else {
    context_.outbox.to_workstation(host).set_release(offer.claim());
  }
  context_.outbox.answers.push_back(std::move(answer));
}

void Dispatcher::resume(const std::string& host, const pb::Resume& resume) {
  std::set<ClaimId> missing;
  if (const auto found = hosts_.find(host); found != hosts_.end()) missing = found->second.claims;
  for (const pb::Resume::Claim& held : resume.claims()) {
    missing.erase(ClaimId{held.claim()});
    Claim* claim = find(host, held.claim());
    Job* job = claim != nullptr ? job_on(*claim) : nullptr;
    if (claim == nullptr) {
      context_.outbox.to_workstation(host).set_release(held.claim());
    } else if (job == nullptr) {
      release(*claim);
    } else {
      set_connected(*claim, *job, true);
      if (wire::from_wire(held.run()) != job->run_id()) {
        send_start(*claim, *job, Runs::ad_for_run(*job, claim->node.value_or(0)));
      }
      queue_.repeat_orders(*job);
      if (claim->node) gangs_.cue(*job, *claim->node);
    }
  }
  for (const ClaimId id : missing) lose(claims_.at(id), "The workstation restarted, or gave up waiting for us");
}

void Dispatcher::take_report(const std::string& host, const pb::RunReport& report) {
  Claim* claim = find(host, report.claim());
  if (claim == nullptr || claim->run != wire::from_wire(report.run())) return;
  const pb::RunEnd::Kind kind = report.report().end().kind();
  if (Job* job = job_on(*claim); job != nullptr && claim->node) {
    if (report.report().has_end()) judge_workstation(*claim, *job, report.report().end());
    gangs_.report(*job, *claim->node, report);
    if (job->settling()) settling_.insert(job->id);
  } else if (job != nullptr) {
    if (report.sequence() <= job->run->last_report()) return;
    job->run->set_last_report(report.sequence());
    if (report.report().has_end()) judge_workstation(*claim, *job, report.report().end());
    runs_.report(*job, report.report());
    if (job->settling()) settling_.insert(job->id);
  }
  if (!report.report().has_end()) return;
  claim->run.reset();
  const bool slot_is_good = !report.closing() && kind != pb::RunEnd::FAILED && kind != pb::RunEnd::REFUSED;
  Job* next = slot_is_good && !claim->node ? next_job(*claim) : nullptr;
  if (next == nullptr || !start(*claim, *next)) release(*claim);
}

void Dispatcher::judge_workstation(const Claim& claim, Job& job, const pb::RunEnd& end) {
  constexpr std::size_t kLongestReason = 300;
  const BlackHoles::Ending ending{evidence_of(job, end, context_.now.wall), job.id,
                                  end.reason().empty() ? Exit{end.by_signal(), end.exit_code()}.describe()
                                                       : end.reason().substr(0, kLongestReason)};
  const std::chrono::seconds pause(std::min<std::int64_t>(context_.settings.failing_machine_pause_seconds, 86'400));
  const auto why = black_holes_.ended(claim.place(), ending, pause, context_.now.boot);
  if (!why) return;
  warnings_.push_back(fmt::format("for {}'s jobs, {}", job.cluster->owner, *why));
  queue_.log(job, [&] { return job::note_event(job.id, context_.now.wall, *why); });
}

Dispatcher::Claim* Dispatcher::find(const std::string& host, std::uint64_t id) {
  const auto found = claims_.find(ClaimId{id});
  return found != claims_.end() && found->second.stored.host() == host ? &found->second : nullptr;
}

Job* Dispatcher::job_on(const Claim& claim) { return claim.run ? queue_.find(*claim.run) : nullptr; }

Dispatcher::Claim& Dispatcher::insert(Claim claim) {
  const ClaimId id = claim.id();
  hosts_.try_emplace(claim.stored.host(), Host{.last_heard = context_.now.boot}).first->second.claims.insert(id);
  ++claims_by_user_[claim.stored.user()];
  return claims_[id] = std::move(claim);
}

bool Dispatcher::start(Claim& claim, Job& job) {
  if (!runs_.begin(job, {claim.id(), claim.stored.host(), claim.stored.user(), claim.slot})) return false;
  hand_over(claim, job);
  return true;
}

void Dispatcher::hand_over(Claim& claim, Job& job) {
  claim.run = job.run_id();
  black_holes_.started(claim.place(), job.ad.get_string(attr::kCmd).value_or(""), context_.now.boot);
  const std::int64_t asked = job.ad.get_int(attr::kJobLeaseDuration).value_or(0);
  const auto lease = static_cast<std::uint32_t>(std::clamp<std::int64_t>(
      asked > 0 ? asked : context_.settings.default_lease_seconds, kShortestLeaseSeconds, INT32_MAX));
  if (lease != claim.stored.lease_seconds()) {
    expiries_.erase({expiry_of(claim), claim.id()});
    claim.stored.set_lease_seconds(lease);
    context_.changes.claims[claim.id()] = claim.stored.SerializeAsString();
  }
  const std::string ad = Runs::ad_for_run(job, claim.node.value_or(0));
  send_grant(claim, job, ad);
  send_start(claim, job, ad);
}

void Dispatcher::send_start(const Claim& claim, const Job& job, std::string ad) {
  pb::Start& start = *context_.outbox.to_workstation(claim.stored.host()).mutable_start();
  start.set_claim(claim.stored.id());
  wire::to_wire(job.run_id(), start.mutable_run());
  start.set_job_ad(std::move(ad));
  start.set_lease_seconds(claim.stored.lease_seconds());
  start.set_user(claim.stored.user());
}

void Dispatcher::send_grant(const Claim& claim, const Job& job, std::string ad) {
  pb::Grant& grant = *context_.outbox.to_shadow(claim.stored.user()).mutable_grant();
  grant.set_claim(claim.stored.id());
  wire::to_wire(job.run_id(), grant.mutable_run());
  grant.set_job_ad(std::move(ad));
  grant.set_node(claim.node.value_or(0));
}

void Dispatcher::send_key(const Claim& claim, const std::string& key) {
  pb::ClaimKey& message = *context_.outbox.to_shadow(claim.stored.user()).mutable_claim_key();
  message.set_claim(claim.stored.id());
  message.set_key(key);
}

Job* Dispatcher::next_job(Claim& claim) {
  if (black_holes_.avoids(claim.stored.user(), claim.stored.host())) return nullptr;
  queue_.review();
  return reuse_.next_job(claim.id(), claim.slot);
}

void Dispatcher::release(Claim& claim) {
  const ClaimId id = claim.id();
  const std::string host = claim.stored.host();
  context_.outbox.to_workstation(host).set_release(claim.stored.id());
  send_key(claim, "");
  reuse_.released(id);
  leave_gathering(claim);
  black_holes_.ended(claim.place(), {}, {}, context_.now.boot);
  context_.changes.claims[id] = std::nullopt;
  expiries_.erase({expiry_of(claim), id});
  if (--claims_by_user_.at(claim.stored.user()) == 0) claims_by_user_.erase(claim.stored.user());
  hosts_.at(host).claims.erase(id);
  if (hosts_.at(host).claims.empty()) hosts_.erase(host);
  claims_.erase(id);
}

void Dispatcher::lose(Claim& claim, const std::string& reason) {
  if (Job* job = job_on(claim)) {
    claim.node ? gangs_.lose(*job, *claim.node, reason) : runs_.lose(*job, reason);
    if (job->settling()) settling_.insert(job->id);
  }
  release(claim);
}

Time Dispatcher::expiry_of(const Claim& claim) const {
  const Duration lease = std::chrono::seconds(claim.stored.lease_seconds());
  return hosts_.at(claim.stored.host()).last_heard + lease + lease / kLeasePerDrift + kLeaseMargin;
}

void Dispatcher::handle(uid_t user, const pb::FromShadow& message) {
  if (message.has_logged()) return;
  const RunId run = wire::from_wire(message.has_settled() ? message.settled().run() : message.report().run());
  Job* job = queue_.find(run);
  if (job == nullptr || job->run->user() != user) return;  // Its user controls a shadow.
  if (message.has_settled()) {
    runs_.settled(*job, message.settled());
  } else if (job->run->claim() == 0) {
    runs_.report(*job, message.report().report());
  }
  if (job->run) return;
  settling_.erase(run.job);
  local_runs_.erase(run);
}

void Dispatcher::shadow_lost(uid_t user) {
  for (const auto& [id, claim] : claims_) {
    if (claim.stored.user() != user) continue;
    send_key(claim, claim.stored.key());
    if (const Job* job = job_on(claim)) send_grant(claim, *job, Runs::ad_for_run(*job, claim.node.value_or(0)));
  }
  std::erase_if(settling_, [&](JobId id) {
    const Job* job = queue_.find(id);
    if (job == nullptr || !job->settling()) return true;
    if (job->run->user() == user) runs_.repeat_settle(*job);
    return false;
  });
  std::erase_if(local_runs_, [&](const RunId& run) {
    Job* job = queue_.find(run);
    if (job != nullptr && job->run->user() != user) return false;
    if (job != nullptr) runs_.lose(*job, "the job ended with the daemon that ran it");
    return true;
  });
}

bool Dispatcher::needs_shadow(uid_t user) const {
  const auto serves = [&](const Job* job) { return job != nullptr && job->run && job->run->user() == user; };
  return claims_by_user_.contains(user) ||
         std::ranges::any_of(settling_, [&](JobId id) { return serves(queue_.find(id)); }) ||
         std::ranges::any_of(local_runs_, [&](const RunId& run) { return serves(queue_.find(run)); });
}

pb::ToCollector Dispatcher::subscribe() {
  reuse_.forget_recalls();
  pb::ToCollector message;
  message.mutable_subscribe()->add_types(pb::AD_TYPE_NEGOTIATOR);
  message.mutable_subscribe()->add_types(pb::AD_TYPE_RECALL);
  return message;
}

void Dispatcher::hear(const pb::AdChanges& changes) {
  for (const pb::AdChange& change : changes.changes()) {
    if (change.type() == pb::AD_TYPE_RECALL) {
      reuse_.hear_recall(change);
      continue;
    }
    const auto ad = wire::decode_ad(change.attributes());
    const auto names = ad ? ad->get_string("SignificantAttributes") : std::nullopt;
    if (!names) continue;
    const std::vector<std::string> listed = split(*names);
    queue_.demand().set_significant({listed.begin(), listed.end()});
  }
}

std::vector<wire::AdUpdate> Dispatcher::take_ads() {
  std::vector<wire::AdUpdate> ads = queue_.demand().take_changes();
  std::ranges::move(reuse_.take_ads(), std::back_inserter(ads));
  return ads;
}

void Dispatcher::advance() {
  const classad::FixedTime fixed(context_.now.wall);
  while (!expiries_.empty() && expiries_.begin()->first <= context_.now.boot) {
    Claim& claim = claims_.at(expiries_.begin()->second);
    lose(claim, fmt::format("Nothing was heard from the workstation for {} seconds, the job's lease",
                            claim.stored.lease_seconds()));
  }
  black_holes_.advance(context_.now.boot);
  for (const uid_t user : black_holes_.take_changed_users()) {
    queue_.demand().set_avoided(user, black_holes_.avoided_by(user));
  }
  queue_.review();
  release_gathered([this](const Claim& claim) {
    return gatherings_.at(claim.gathered_for).deadline <= context_.now.boot ||
           queue_.demand().by_id(claim.gathered_for) == nullptr;
  });
  start_local_jobs();
}

void Dispatcher::start_local_jobs() {
  if (queue_.next_local() == nullptr) return;
  std::erase_if(local_runs_, [this](const RunId& run) { return queue_.find(run) == nullptr; });
  const classad::ClassAd no_slot;
  for (Job* job = nullptr;
       std::cmp_less(local_runs_.size(), context_.settings.max_local_jobs) && (job = queue_.next_local()) != nullptr;) {
    const uid_t user = job->cluster->user == 0 ? kNobody : job->cluster->user;
    if (runs_.begin(*job, {ClaimId{}, context_.settings.host, user, no_slot})) {
      local_runs_.insert(job->run_id());
      pb::RunLocal& message = *context_.outbox.to_shadow(user).mutable_run_local();
      wire::to_wire(job->run_id(), message.mutable_run());
      message.set_job_ad(Runs::ad_for_run(*job));
    }
    queue_.review();
  }
}

std::optional<Time> Dispatcher::next_deadline() const {
  std::optional<Time> deadline = black_holes_.next_deadline();
  if (const auto wakeup = queue_.next_wakeup()) {
    // At most a minute ahead, since someone may set the wall clock meanwhile.
    const std::chrono::seconds ahead(std::clamp<std::int64_t>(*wakeup - context_.now.wall, 0, 60));
    deadline = std::min(deadline.value_or(Time::max()), context_.now.boot + ahead);
  }
  if (!expiries_.empty()) deadline = std::min(deadline.value_or(Time::max()), expiries_.begin()->first);
  for (const auto& [shape, gathering] : gatherings_)
    deadline = std::min(deadline.value_or(Time::max()), gathering.deadline);
  return deadline;
}

}  // namespace gleaner::schedd
