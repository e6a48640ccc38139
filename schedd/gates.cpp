#include "schedd/gates.h"

#include <fmt/core.h>

#include <algorithm>

#include "schedd/queue.h"

namespace gleaner::schedd {
namespace {

using job::Dependency;

bool has_ended(const Job& job) {
  return !job.run && (job.status == JobStatus::completed || job.status == JobStatus::removed);
}

// "job 12.0 to succeed"
std::string awaited(const Dependency& dependency) {
  if (dependency.order == Dependency::Order::on) {
    return fmt::format("{} more to be submitted before it", dependency.count);
  }
  constexpr std::array<std::string_view, 4> kVerbs = {"start", "succeed", "fail", "end"};
  const std::string_view verb = kVerbs.at(static_cast<std::size_t>(dependency.event));
  if (dependency.job.proc >= 0) return fmt::format("job {} to {}", dependency.job.text(), verb);
  return fmt::format("{} of the jobs of cluster {} to {}",
                     dependency.count == 0 ? "all" : std::to_string(dependency.count), dependency.job.cluster, verb);
}

}  // namespace

void Gates::Watch::set(std::int32_t proc, Stage stage) {
  const auto [entry, is_new] = stages.try_emplace(proc, stage);
  if (!is_new) --counts.at(static_cast<std::size_t>(std::exchange(entry->second, stage)));
  ++counts.at(static_cast<std::size_t>(stage));
}

Gates::Answer Gates::Watch::answer(const Dependency& dependency) const {
  if (!complete) return Answer::not_yet;
  const auto [queued, started, succeeded, failed, never_started] = counts;
  // In the order of Dependency::Event.
  const std::array<std::int64_t, 4> done = {started + succeeded + failed, succeeded, failed + never_started,
                                            succeeded + failed + never_started};
  const std::int64_t have = done.at(static_cast<std::size_t>(dependency.event));
  const std::int64_t undecided = queued + (dependency.event == Dependency::Event::start ? 0 : started);
  const std::int64_t need = dependency.count > 0 ? dependency.count : std::max<std::int64_t>(std::ssize(stages), 1);
  return have >= need ? Answer::met : have + undecided < need ? Answer::never : Answer::not_yet;
}

Gates::Stage Gates::stage_of(const classad::ClassAd& ad, bool ended) {
  const bool completed = ad.get_int(attr::kCompletionDate) > 0;
  const bool started = completed || ad.get_int(attr::kNumJobStarts) > 0;
  if (!ended) return started ? Stage::started : Stage::queued;
  if (completed && ad.get_bool(attr::kExitBySignal) != true && ad.get_int(attr::kExitCode) == 0) {
    return Stage::succeeded;
  }
  return started ? Stage::failed : Stage::never_started;
}

Gates::Watch& Gates::watch(JobId id) {
  const auto [entry, is_new] = watches_.try_emplace(id);
  Watch& made = entry->second;
  if (!is_new) return made;
  const auto [first, last] = job::range_of(id);
  std::optional<std::int64_t> size = 1;
  for (auto at = queue_.jobs().lower_bound(first); at != queue_.jobs().end() && at->first <= last; ++at) {
    made.set(at->first.proc, stage_of(at->second.ad, has_ended(at->second)));
    if (id.proc < 0) size = at->second.ad.get_int(attr::kTotalSubmitProcs);
  }
  made.complete = size == std::ssize(made.stages);
  if (!made.complete) context_.outbox.recalls.push_back(id);
  maybe_unwatched_.insert(id);
  return made;
}

void Gates::recall(JobId watched, JobId id, const classad::ClassAd& ad) {
  watches_.at(watched).set(id.proc, stage_of(ad, true));
}

void Gates::recalled(JobId watched) {
  Watch& whole = watches_.at(watched);
  whole.complete = true;
  wake_answered(whole);
  maybe_unwatched_.insert(watched);
}

void Gates::wake_answered(Watch& watch) {
  std::erase_if(watch.waiters, [&](const auto& entry) {
    const auto& [dependency, jobs] = entry;
    if (watch.answer(dependency) == Answer::not_yet) return false;
    woken_.insert(woken_.end(), jobs.begin(), jobs.end());
    maybe_unwatched_.insert(dependency.job);
    return true;
  });
}

void Gates::forget_unwatched() {
  for (const JobId id : std::exchange(maybe_unwatched_, {})) {
    if (const Watch& watched = watches_.at(id); watched.complete && watched.waiters.empty()) watches_.erase(id);
  }
}

void Gates::observe(const Job& job, bool leaves) {
  for (const JobId id : {job.id, JobId{job.id.cluster, -1}}) {
    const auto watched = watches_.find(id);
    if (watched == watches_.end()) continue;
    watched->second.set(job.id.proc, stage_of(job.ad, leaves || has_ended(job)));
    wake_answered(watched->second);
  }
  const auto found = turnstiles_.find(job.id.cluster);
  if (found == turnstiles_.end() || (!leaves && (job.run || job.status == JobStatus::idle))) return;
  Turnstile& turnstile = found->second;
  turnstile.admitted.erase(job.id.proc);
  turnstile.waiting.erase(job.id.proc);
  while (std::ssize(turnstile.admitted) < turnstile.limit && !turnstile.waiting.empty()) {
    const std::int32_t next = turnstile.waiting.extract(turnstile.waiting.begin()).value();
    turnstile.admitted.insert(next);
    woken_.push_back({job.id.cluster, next});
  }
  if (leaves && job.cluster->present + job.cluster->dormant == 1) turnstiles_.erase(found);
}

bool Gates::lets_through(Job& job) {
  if (!job.ad.contains(attr::kJobDependencies) && !job.ad.contains(attr::kMaxRunningInCluster)) return true;
  const bool idle = job.status == JobStatus::idle;
  const auto dependencies = job::parse_dependencies(job.ad.get_string(attr::kJobDependencies).value_or(""));
  if (!dependencies) {
    if (idle)
      queue_.hold(job, {HoldCode::job_policy_undefined, 0, "JobDependencies: " + one_line(dependencies.error())});
    return false;
  }
  Result<std::string> wait = check_dependencies(job, *dependencies);
  if (!wait) {
    job.ad.erase(attr::kWaitingFor);
    queue_.remove(job, wait.error().cause);
    return false;
  }
  if (wait->empty() && idle) wait = check_room(job);
  set_text(job, attr::kWaitingFor, *wait);
  return wait->empty();
}

Result<std::string> Gates::check_dependencies(Job& job, const std::vector<Dependency>& dependencies) {
  std::vector<Dependency> unmet;
  for (const Dependency& dependency : dependencies) {
    if (dependency.order == Dependency::Order::before) {
      TRY(put_before(job, dependency));
    } else if (dependency.order == Dependency::Order::on) {
      unmet.push_back(dependency);
    } else if (Watch& watched = watch(dependency.job); watched.answer(dependency) == Answer::not_yet) {
      watched.waiters[dependency].insert(job.id);
      unmet.push_back(dependency);
    } else if (watched.answer(dependency) == Answer::never) {
      return Diagnostic{
          fmt::format("it was to wait for {}, which {}", awaited(dependency),
                      watched.stages.empty() ? "is not in the queue or the history" : "can't happen now")};
    }
  }
  if (unmet.size() != dependencies.size()) set_text(job, attr::kJobDependencies, job::dependencies_text(unmet));
  if (unmet.empty()) return std::string();
  return awaited(unmet.front()) + (unmet.size() > 1 ? fmt::format(", and {} more", unmet.size() - 1) : "");
}

Status Gates::put_before(const Job& job, const Dependency& dependency) {
  Job* later = queue_.find(dependency.job);
  const bool ours = later != nullptr && later != &job && later->cluster->user == job.cluster->user;
  if (auto theirs = job::parse_dependencies(ours ? later->ad.get_string(attr::kJobDependencies).value_or("") : "")) {
    if (const auto on = std::ranges::find(*theirs, Dependency::Order::on, &Dependency::order); on != theirs->end()) {
      if (--on->count == 0) theirs->erase(on);
      theirs->push_back({Dependency::Order::after, dependency.event, job.id});
      set_text(*later, attr::kJobDependencies, job::dependencies_text(*theirs));
      return {};
    }
  }
  return Diagnostic{fmt::format("it was to go before job {}, which is not one of its owner's that waits for more",
                                dependency.job.text())};
}

std::string Gates::check_room(const Job& job) {
  const std::int64_t limit = job.ad.get_int(attr::kMaxRunningInCluster).value_or(0);
  if (limit <= 0) return "";
  const auto [entry, is_new] = turnstiles_.try_emplace(job.id.cluster);
  Turnstile& turnstile = entry->second;
  if (is_new) {  // After a restart, some may be running.
    const auto& jobs = queue_.jobs();
    for (auto at = jobs.lower_bound({job.id.cluster, 0}); at != jobs.end() && at->second.cluster == job.cluster; ++at) {
      if (at->second.run) turnstile.admitted.insert(at->first.proc);
    }
  }
  turnstile.limit = limit;
  if (turnstile.admitted.contains(job.id.proc) || std::ssize(turnstile.admitted) < limit) {
    turnstile.admitted.insert(job.id.proc);
    turnstile.waiting.erase(job.id.proc);
    return "";
  }
  turnstile.waiting.insert(job.id.proc);
  return fmt::format("its turn: at most {} of its cluster run at once", limit);
}

void Gates::set_text(Job& job, const classad::Name& name, const std::string& text) {
  if (job.ad.get_string(name).value_or("") == text) return;
  job.ad.erase(name);
  if (job.ad.get_string(name).value_or("") != text) job.ad.set(name, text);
  queue_.changed(job);
}

}  // namespace gleaner::schedd
