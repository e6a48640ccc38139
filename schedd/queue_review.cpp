// The second step of each change to the Queue: policy, deferral, getting in line, and leaving.
#include <fmt/core.h>

#include <algorithm>

#include "job/schedule.h"
#include "schedd/queue.h"

namespace gleaner::schedd {
namespace {

// A deferred job gets in line only when its time has come, so even with no window it needs a moment to start.
constexpr std::int64_t kLeastDeferralWindow = 5;
// Expressions that read the clock are tried every second, and less often once more than this many jobs have them.
constexpr std::size_t kTimedJobsPerSecond = 2000;

std::string local_time(UnixTime when) {
  const auto seconds = static_cast<std::time_t>(when);
  tm local{};
  std::array<char, 32> text{};
  if (::localtime_r(&seconds, &local) != nullptr) std::strftime(text.data(), text.size(), "%F %T", &local);
  return text.data();
}

}  // namespace

void Queue::want_review(Job& job) {
  if (!job.dormant && !std::exchange(job.unreviewed, true)) unreviewed_.push_back(job.id);
}

void Queue::review_woken() {
  for (const JobId id : gates_.take_woken()) {
    if (Job* job = find(id)) want_review(*job);
  }
}

void Queue::review_all() {
  for (auto& [id, job] : jobs_) want_review(job);
}

// Wakeups are by the wall clock. When that is set back an hour, a pause of seconds must not last the hour.
void Queue::follow_wall_clock() {
  const UnixTime booted = context_.now.wall - whole_seconds(context_.now.boot.time_since_epoch());
  const std::int64_t set_back = std::exchange(booted_, booted).value_or(booted) - booted;
  if (set_back <= 1) return;  // The two clocks' seconds begin at different moments.
  for (auto& [id, job] : jobs_) {
    job.not_before = std::max<UnixTime>(job.not_before - set_back, 0);
    if (job.wakeup != 0) want_review(job);
  }
}

void Queue::review() {
  const classad::FixedTime fixed(context_.now.wall);
  follow_wall_clock();
  review_woken();
  for (auto due = wakeups_.begin(); due != wakeups_.end() && due->first <= context_.now.wall; ++due) {
    want_review(jobs_.at(due->second));
  }
  for (bool first = true; has_backlog() && (first || !context_.turn_is_over()); first = false) {
    if (unreviewed_.empty()) {
      const std::int32_t cluster = *hungry_clusters_.begin();
      wake_dormant(clusters_.at(cluster));
      hungry_clusters_.erase(cluster);
      continue;
    }
    Job* job = find(unreviewed_.front());
    unreviewed_.pop_front();
    if (job == nullptr) continue;
    job->unreviewed = false;
    review(*job);
    review_woken();
  }
  if (!has_backlog()) gates_.forget_unwatched();
  if (!removed_dags_.empty()) remove_orphaned_nodes();
}

// condor_dagman removes its nodes' jobs itself, unless it was held or dead when it was removed.
void Queue::remove_orphaned_nodes() {
  const auto dags = std::exchange(removed_dags_, {});
  std::vector<std::int32_t> orphaned;
  for (auto at = clusters_.upper_bound(static_cast<std::int32_t>(dags.begin()->first)); at != clusters_.end(); ++at) {
    const auto dag = dags.find(at->second.ad->get_int(attr::kDAGManJobId).value_or(0));
    if (dag != dags.end() && dag->second == at->second.user) orphaned.push_back(at->first);
  }
  for (const std::int32_t cluster : orphaned) {
    for (auto at = jobs_.lower_bound({cluster, 0}); at != jobs_.end() && at->first.cluster == cluster;) {
      Job& job = (at++)->second;
      if (job.dormant) {
        drop(job);
      } else if (job.status != JobStatus::removed && job.status != JobStatus::completed) {
        remove(job, "its DAG was removed");
      }
    }
  }
}

void Queue::review(Job& job) {
  const UnixTime next_try = context_.now.wall + 1 + static_cast<UnixTime>(wakeups_.size() / kTimedJobsPerSecond);
  step_out_of_line(job);
  wake_at(job, 0);
  gates_.observe(job);
  if (job.settling()) return;
  if (job.status == JobStatus::removed || job.status == JobStatus::completed) {
    if (job.run) return;
    const Stay stay = leave_in_queue(job);
    if (!stay.stays) return drop(job);
    if (stay.timed) wake_at(job, next_try);
    if (job.status == JobStatus::removed) return;
  }
  const Verdict verdict = periodic_verdict(job, context_.settings, context_.now.wall);
  if (verdict.kind != Verdict::Kind::none) return enforce(job, verdict);
  if (verdict.timed) wake_at(job, next_try);
  if (job.run || job.status == JobStatus::completed || !gates_.lets_through(job)) return;
  if (job.status == JobStatus::idle) line_up(job);
}

void Queue::enforce(Job& job, const Verdict& verdict) {
  switch (verdict.kind) {
    case Verdict::Kind::hold:
      return hold(job, verdict.why);
    case Verdict::Kind::release:
      return release(job, verdict.why.reason);
    case Verdict::Kind::remove:
      return remove(job, verdict.why.reason);
    default:
      job.ad.set(attr::kVacateReason, bounded(verdict.why.reason));
      return order(job, pb::ORDER_VACATE);
  }
}

void Queue::line_up(Job& job) {
  if (job.not_before > context_.now.wall) return wake_at(job, job.not_before);
  if (!is_due(job)) return;
  if (job.runs_on_submit_host()) {
    local_line_.insert(job.id);
  } else {
    demand_.add(job);
  }
}

bool Queue::is_due(Job& job) {
  const UnixTime now = context_.now.wall;
  const std::optional<UnixTime> time = job.ad.get_int(attr::kDeferralTime);
  const bool cron = job::is_cron_job(job.ad);
  if (!time && !cron) return true;
  if (time && job.ad.find(attr::kDeferralTime)->kind() != classad::Expr::Kind::literal) {
    job.ad.set(attr::kDeferralTime, *time);  // Or time() + 60 would never come.
    changed(job);
  }
  if (time && *time > now) {
    wake_at(job, *time);
    return false;
  }
  // A run that began in time and was evicted goes on whenever it can.
  if (time && job.ad.get_int(attr::kJobCurrentStartDate) >= time) return true;
  const std::int64_t window =
      std::clamp<std::int64_t>(job.ad.get_int(attr::kDeferralWindow).value_or(0), kLeastDeferralWindow, INT32_MAX);
  if (time && *time >= now - window) {
    wake_at(job, *time + window + 1);
    return true;
  }
  if (!cron) {
    hold(job, {HoldCode::missed_deferred_execution_time, 0,
               fmt::format("The job missed its deferral time of {}, and its window of {} seconds. Release it to run it "
                           "now, or set a larger deferral_window",
                           local_time(*time), window)});
  } else if (const auto next = job::next_cron_time(job.ad, now)) {
    job.ad.set(attr::kDeferralTime, *next);
    changed(job);
  } else {
    hold(job, {HoldCode::missed_deferred_execution_time, 0, one_line(next.error())});
  }
  return false;
}

void Queue::step_out_of_line(Job& job) {
  demand_.withdraw(job);
  local_line_.erase(job.id);
}

// Keeps the earlier of two times. 0 cancels.
void Queue::wake_at(Job& job, UnixTime when) {
  if (when != 0 && job.wakeup != 0 && job.wakeup <= when) return;
  if (job.wakeup != 0) wakeups_.erase({job.wakeup, job.id});
  job.wakeup = when;
  if (when != 0) wakeups_.emplace(when, job.id);
}

std::optional<UnixTime> Queue::next_wakeup() const {
  if (has_backlog()) return context_.now.wall;
  if (wakeups_.empty()) return std::nullopt;
  return wakeups_.begin()->first;
}

void Queue::wake_dormant(Cluster& cluster) {
  const auto limit = [&](const classad::Name& name) {
    return std::max<std::int64_t>(cluster.ad->get_int(name).value_or(INT64_MAX), 1);
  };
  const std::int64_t most_present = limit(attr::kJobMaterializeLimit);
  const std::int64_t most_waiting = limit(attr::kJobMaterializeMaxIdle);
  for (auto at = jobs_.lower_bound({cluster.id, cluster.next_to_wake});
       cluster.dormant > 0 && cluster.present < most_present && cluster.waiting < most_waiting; ++at) {
    Job& job = at->second;
    cluster.next_to_wake = job.id.proc + 1;
    if (!job.dormant) continue;
    count(job, -1);
    job.dormant = false;
    count(job, 1);
    announce(job);
    changed(job);
  }
}

}  // namespace gleaner::schedd
