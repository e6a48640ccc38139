#include "schedd/queue.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/files.h"
#include "base/text.h"
#include "classad/codec.h"
#include "job/events.h"
#include "job/resumption.h"
#include "schedd/mail.h"
#include "wire/convert.h"

namespace gleaner::schedd {
namespace {

bool is_waiting(JobStatus status) { return status == JobStatus::idle || status == JobStatus::held; }

// An order to leave stands until a harsher one comes.
int harshness(pb::Order order) {
  return order == pb::ORDER_KILL ? 3 : order == pb::ORDER_REMOVE ? 2 : order == pb::ORDER_VACATE ? 1 : 0;
}

std::optional<std::string> log_path(const classad::ClassAd& ad, const classad::Name& attribute) {
  const auto path = ad.get_string(attribute);
  if (!path || path->empty() || path->size() > PATH_MAX || *path == "/dev/null") return std::nullopt;
  return path->starts_with('/') ? *path : join_path(ad.get_string(attr::kIwd).value_or("/"), *path);
}

// The mask lists event codes, as in "0,1,5".
bool passes_nodes_mask(const classad::ClassAd& ad, std::string_view event) {
  const auto mask = ad.get_string(attr::kDAGManNodesMask);
  if (!mask) return true;
  return ("," + *mask + ",").find(fmt::format(",{},", parse_int(event.substr(0, 3)).value_or(0))) != std::string::npos;
}

}  // namespace

bool is_super_user(const Caller& caller, const Settings& settings) {
  return caller.uid == 0 || std::ranges::count(settings.super_users, caller.name) != 0;
}

std::vector<JobId> Queue::restore(Snapshot& snapshot) {
  last_cluster_ = snapshot.last_cluster;
  for (const EventRecord& event : snapshot.events) last_event_ = std::max(last_event_, event.sequence);
  for (const ClusterRecord& record : std::exchange(snapshot.clusters, {})) {
    if (auto ad = classad::decode(record.ad)) insert_cluster(record.id, record.user, std::move(*ad));
  }
  std::vector<JobId> damaged;
  for (const JobRecord& record : std::exchange(snapshot.jobs, {})) {
    auto ad = classad::decode(record.ad);
    auto run = record.run.empty() ? nullptr : std::make_unique<pb::StoredRun>();
    const auto cluster = clusters_.find(record.id.cluster);
    if (!ad || cluster == clusters_.end() || (run && !run->ParseFromString(record.run))) {
      damaged.push_back(record.id);
      continue;
    }
    Job& job = insert_job(cluster->second, record.id.proc, std::move(*ad), record.dormant);
    job.runs = record.runs;
    job.run = std::move(run);
    want_review(job);
  }
  return damaged;
}

Result<std::int32_t> Queue::reserve_cluster() {
  if (last_cluster_ == INT32_MAX) return Diagnostic{"every cluster id has been used", "start a new spool folder"};
  return ++last_cluster_;
}

Status Queue::add(const Caller& caller, Submission& submission) {
  const UnixTime now = context_.now.wall;
  TRY_ASSIGN(auto added, submission.take(now));
  std::size_t total = jobs_.size();
  for (const auto& [id, fresh] : added) total += fresh.jobs.size();
  if (std::cmp_greater(total, context_.settings.max_jobs)) {
    return Diagnostic{.cause = fmt::format("the queue holds at most {} jobs", context_.settings.max_jobs),
                      .remedy = "wait for some to finish, or ask the admin to raise MAX_JOBS_SUBMITTED",
                      .code = EAGAIN};
  }
  Headcount more;
  for (auto& [id, fresh] : added) {
    pin_accounts(fresh.ad, fresh.jobs);
    const std::string shared = account_of(fresh.ad);
    std::map<std::string, std::int64_t> accounts;
    for (const classad::ClassAd& ad : fresh.jobs)
      ++accounts[ad.contains(attr::kAccountingGroup) ? account_of(ad) : shared];
    for (const auto& [account, jobs] : accounts) {
      TRY(check_account(caller, account));
      more.add_to_account(account, jobs);
    }
    more.add_to_owner(caller.name, std::ssize(fresh.jobs));
  }
  TRY(headcount_.check_room_for(more, context_.settings.caps));
  for (auto& [id, fresh] : added) {
    context_.changes.clusters.push_back({id, caller.uid, classad::encode(fresh.ad)});
    Cluster& cluster = insert_cluster(id, caller.uid, std::move(fresh.ad));
    const bool late = cluster.late();
    if (late && has_log(*cluster.ad)) {
      append_event(cluster.user, *cluster.ad, job::cluster_submit_event(id, now, context_.settings.address));
    }
    for (std::int32_t proc = 0; classad::ClassAd & ad : fresh.jobs) {
      ad.set(attr::kProcId, proc);
      ad.set(attr::kGlobalJobId, fmt::format("{}#{}.{}#{}", context_.settings.host, id, proc, now));
      ad.shrink_to_fit();
      Job& job = insert_job(cluster, proc++, std::move(ad), late);
      if (!late) announce(job);
      changed(job);
    }
  }
  return {};
}

Status Queue::check_account(const Caller& caller, const std::string& account) const {
  return is_super_user(caller, context_.settings) ? Status() : context_.settings.accounts.check(caller.name, account);
}

Status Queue::check_move(const Caller& caller, const Selection& selection, const std::string& account) {
  TRY(check_account(caller, account));
  if (context_.settings.caps.per_group.empty()) return {};
  const bool moves_any = is_super_user(caller, context_.settings);
  Headcount more;
  for (std::optional<JobId> from = JobId(); from;) {
    from = scan(selection, *from, [&](const Job& job) {
      if (!moves_any && job.cluster->user != caller.uid) return true;
      more.add_to_account(account_of(job.ad), -1);
      more.add_to_account(account, 1);
      return true;
    });
  }
  return headcount_.check_room_for(more, context_.settings.caps);
}

Cluster& Queue::insert_cluster(std::int32_t id, uid_t user, classad::ClassAd ad) {
  std::string owner = ad.get_string(attr::kOwner).value_or("");
  return clusters_[id] = {id, user, std::move(owner), std::make_shared<const classad::ClassAd>(std::move(ad))};
}

Job& Queue::insert_job(Cluster& cluster, std::int32_t proc, classad::ClassAd ad, bool dormant) {
  const JobId id{cluster.id, proc};
  Job& job = jobs_.emplace_hint(jobs_.end(), id, Job{id, &cluster, std::move(ad)})->second;
  job.ad.chain_to(cluster.ad);
  job.status = static_cast<JobStatus>(job.ad.get_int(attr::kJobStatus).value_or(1));
  job.dormant = dormant;
  count(job, 1);
  headcount_.add_to_owner(cluster.owner, 1);
  headcount_.add_to_account(account_of(job.ad), 1);
  return job;
}

void Queue::announce(Job& job) {
  const UnixTime now = context_.now.wall;
  log(job, [&] { return job::submit_event(job.id, now, job.ad, context_.settings.address); });
  if (job.status == JobStatus::held && !job.ad.contains(attr::kHoldReason)) {
    job.ad.set(attr::kHoldReason, "submitted on hold at user's request");
    job.ad.set(attr::kHoldReasonCode, static_cast<int>(HoldCode::submitted_on_hold));
  }
}

void Queue::count(const Job& job, std::int64_t amount) {
  Cluster& cluster = *job.cluster;
  if (job.dormant) {
    cluster.dormant += amount;
  } else {
    cluster.present += amount;
    if (is_waiting(job.status)) cluster.waiting += amount;
    totals_.add(job.status, amount);
    totals_by_owner_[cluster.owner].add(job.status, amount);
  }
  if (cluster.dormant > 0) hungry_clusters_.insert(cluster.id);
}

Job* Queue::find(JobId id) {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

Job* Queue::find(const RunId& run) {
  Job* job = find(run.job);
  return job != nullptr && job->run && job->runs == run.number ? job : nullptr;
}

std::optional<JobId> Queue::scan(const Selection& selection, JobId from, const std::function<bool(Job&)>& visit) {
  auto at = jobs_.lower_bound(from);
  for (bool wanted = true; at != jobs_.end();) {
    if (!wanted) return at->first;
    const std::optional<JobId> candidate = selection.next_candidate(at->first);
    if (!candidate) break;
    if (*candidate != at->first) {
      at = jobs_.lower_bound(*candidate);
      continue;
    }
    Job& job = (at++)->second;
    if (selection.selects(job.id, job.cluster->owner, job.ad)) wanted = visit(job);
    wanted = wanted && !context_.turn_is_over();
  }
  return std::nullopt;
}

void Queue::set_status(Job& job, JobStatus status) {
  step_out_of_line(job);
  changed(job);
  if (status == job.status) return;
  count(job, -1);
  job.ad.set(attr::kLastJobStatus, static_cast<int>(std::exchange(job.status, status)));
  job.ad.set(attr::kJobStatus, static_cast<int>(status));
  job.ad.set(attr::kEnteredCurrentStatus, context_.now.wall);
  count(job, 1);
}

void Queue::hold(Job& job, const Hold& why) {
  set_status(job, JobStatus::held);
  job.ad.set(attr::kHoldReason, bounded(why.reason));
  job.ad.set(attr::kHoldReasonCode, static_cast<int>(why.code));
  job.ad.set(attr::kHoldReasonSubCode, why.subcode);
  job.add(attr::kNumHolds);
  if (why.code != HoldCode::user_request) job.add(attr::kNumSystemHolds);
  log(job, [&] { return job::held_event(job.id, context_.now.wall, job.ad); });
  if (why.code != HoldCode::user_request) notify(job, context_);
  abandon_run(job, pb::ORDER_VACATE);
}

void Queue::release(Job& job, const std::string& reason) {
  // Whoever releases a job that missed its time wants it to run now.
  if (job.ad.get_int(attr::kHoldReasonCode) == static_cast<int>(HoldCode::missed_deferred_execution_time)) {
    if (job.ad.get_int(attr::kDeferralTime) < context_.now.wall) job.ad.set(attr::kDeferralTime, classad::Expr());
  }
  for (const auto& [now, last] : {std::pair{attr::kHoldReason, attr::kLastHoldReason},
                                  {attr::kHoldReasonCode, attr::kLastHoldReasonCode},
                                  {attr::kHoldReasonSubCode, attr::kLastHoldReasonSubCode}}) {
    job.rename(now, last);
    if (job.ad.contains(now)) job.ad.set(now, classad::Expr());  // Its cluster was submitted on hold.
  }
  job.ad.set(attr::kReleaseReason, bounded(reason));
  job.ad.erase(attr::kRestoreFailedOn);
  job.failures = 0;
  job.not_before = 0;
  set_status(job, JobStatus::idle);
  log(job, [&] { return job::released_event(job.id, context_.now.wall, job.ad); });
}

void Queue::remove(Job& job, const std::string& reason) {
  const bool ended_already = job.status == JobStatus::completed;
  job.ad.set(attr::kRemoveReason, bounded(reason));
  set_status(job, JobStatus::removed);
  abandon_run(job, pb::ORDER_REMOVE);
  if (!job.run && !ended_already) log_removal(job);
}

void Queue::log_removal(Job& job) {
  log(job, [&] { return job::aborted_event(job.id, context_.now.wall, job.ad); });
  discard_spool(job);
}

void Queue::abandon_run(Job& job, pb::Order order) {
  if (!job.run) return;
  job.run->set_abandoned(true);
  this->order(job, job.ad.get_bool(attr::kWantGracefulRemoval) == false ? pb::ORDER_KILL : order);
}

void Queue::order(Job& job, pb::Order order) {
  if (job.settling() || harshness(order) < harshness(job.run->order())) return;
  if (order == pb::ORDER_CHECKPOINT) {
    job.run->set_checkpoint_owed(job.run->disconnected());
  } else {
    job.run->set_order(order);
  }
  changed(job);
  send_order(job, order);
}

void Queue::repeat_orders(Job& job) {
  if (job.run->order() != pb::ORDER_NONE) send_order(job, job.run->order());
  if (job.run->checkpoint_owed()) order(job, pb::ORDER_CHECKPOINT);
}

void Queue::send_order(const Job& job, pb::Order order) {
  const pb::StoredRun& run = *job.run;
  if (run.claim() == 0) {
    pb::OrderLocal& message = *context_.outbox.to_shadow(run.user()).mutable_order_local();
    wire::to_wire(job.run_id(), message.mutable_run());
    message.set_order(order);
    return;
  }
  const auto send = [&](const std::string& host, std::uint64_t claim) {
    pb::RunOrder& message = *context_.outbox.to_workstation(host).mutable_order();
    message.set_claim(claim);
    wire::to_wire(job.run_id(), message.mutable_run());
    message.set_order(order);
  };
  if (run.nodes().empty()) send(run.host(), run.claim());
  for (const pb::StoredNode& node : run.nodes()) {
    if (!node.has_end()) send(node.host(), node.claim());
  }
}

void Queue::discard_spool(const Job& job) {
  if (job.runs > 0) wire::to_wire(job.id, context_.outbox.to_shadow(job.cluster->user).mutable_discard());
}

void Queue::drop(Job& job) {
  Cluster& cluster = *job.cluster;
  const JobId id = job.id;
  gates_.observe(job, true);
  step_out_of_line(job);
  wake_at(job, 0);
  count(job, -1);
  headcount_.add_to_owner(cluster.owner, -1);
  headcount_.add_to_account(account_of(job.ad), -1);
  cluster.lost_dormant = cluster.lost_dormant || job.dormant;
  if (!job.dormant) context_.changes.history.push_back({id, cluster.owner, classad::encode(job.ad)});
  if (job.status == JobStatus::removed && job.universe() == Universe::scheduler) {
    removed_dags_[id.cluster] = cluster.user;
  }
  context_.changes.dropped_jobs.push_back(id);
  jobs_.erase(id);
  if (cluster.present + cluster.dormant > 0) return;
  if (cluster.late() && has_log(*cluster.ad)) {
    const std::int64_t made =
        cluster.lost_dormant ? cluster.next_to_wake : cluster.ad->get_int(attr::kTotalSubmitProcs).value_or(0);
    append_event(cluster.user, *cluster.ad,
                 job::cluster_remove_event(id.cluster, context_.now.wall, made, !cluster.lost_dormant));
  }
  hungry_clusters_.erase(id.cluster);
  clusters_.erase(id.cluster);
}

void Queue::replace_ad(Job& job, classad::ClassAd ad) {
  headcount_.add_to_account(account_of(job.ad), -1);
  job.ad = std::move(ad);
  headcount_.add_to_account(account_of(job.ad), 1);
  changed(job);
}

void Queue::changed(Job& job) {
  if (!std::exchange(job.unsaved, true)) unsaved_.push_back(job.id);
  want_review(job);
}

bool Queue::has_log(const classad::ClassAd& ad) {
  return ad.contains(attr::kUserLog) || ad.contains(attr::kDAGManNodesLog);
}

void Queue::append_event(uid_t user, const classad::ClassAd& ad, std::string text) {
  std::optional<std::string> own = log_path(ad, attr::kUserLog);
  if (auto shared = log_path(ad, attr::kDAGManNodesLog); shared && shared != own && passes_nodes_mask(ad, text)) {
    context_.changes.events.push_back({++last_event_, user, std::move(*shared), text});
  }
  if (own) context_.changes.events.push_back({++last_event_, user, std::move(*own), std::move(text)});
}

void Queue::save() {
  for (const JobId id : std::exchange(unsaved_, {})) {
    Job* job = find(id);
    if (job == nullptr) continue;
    job->unsaved = false;
    context_.changes.jobs.push_back(
        {id, job->dormant, job->runs, classad::encode(job->ad), job->run ? job->run->SerializeAsString() : ""});
  }
}

}  // namespace gleaner::schedd
