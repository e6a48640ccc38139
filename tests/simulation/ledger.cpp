#include "tests/simulation/ledger.h"

#include <algorithm>

namespace gleaner::simulation {

void Ledger::insist(bool holds, JobId id, std::string_view otherwise) const {
  if (!holds) throw Violation(fmt::format("job {} of {} {}", id.text(), home_.name, otherwise));
}

void Ledger::started(const Part& part, std::size_t nodes, const Host& workstation) {
  const JobId id = part.run.job;
  Record& job = jobs_[id];
  insist(job.started.insert(part).second, id, "has two runs with one number");
  insist(job.results.empty(), id, "runs again after its result was put in place");
  job.nodes = nodes;
  job.running[part] = &workstation;
  for (const auto& [other, host] : job.running) {
    if (other.run < job.started.rbegin()->run) check_superseded(other);
  }
}

void Ledger::executes(const Part& part) {
  const Record& job = jobs_.at(part.run.job);
  insist(std::cmp_equal(std::ranges::count(job.fetched, part.run, &Part::run), job.nodes), part.run.job,
         "starts a node before all have their inputs");
}

// A workstation that sleeps can't stop a run, but must do so within a tick of waking.
void Ledger::check_superseded(const Part& part) {
  const Record& job = jobs_.at(part.run.job);
  if (!job.running.contains(part) || job.written_off.contains(part.run.number)) return;
  const Duration excused_for = job.running.at(part)->timers_resume + 1s - home_.world.now();
  insist(excused_for >= 0s, part.run.job, "runs in two places at once");
  home_.world.after(excused_for + 1ms, [this, part] { check_superseded(part); });
}

void Ledger::served(const Part& part) {
  Record& job = jobs_[part.run.job];
  insist(part.run.number >= job.newest_served && !job.settled.contains(part), part.run.job,
         "has its files touched by a stale run");
  job.newest_served = part.run.number;
}

void Ledger::placed(const Part& part, bool is_result) {
  const JobId id = part.run.job;
  Record& job = jobs_[id];
  insist(job.results.size() < job.nodes, id, "finishes twice");
  insist(part.run == job.started.rbegin()->run, id, "gets the output of a stale run");
  if (is_result) job.results.insert(part);
}

void Ledger::logged_termination(JobId id) {
  insist(!std::exchange(jobs_[id].terminated, true), id, "finishes twice in its log");
}

void Ledger::entered_history(JobId id, job::JobStatus status) {
  Record& job = jobs_[id];
  insist(!std::exchange(job.in_history, true), id, "enters the history twice");
  if (status == job::JobStatus::removed) return insist(job.removal_asked, id, "is removed though nobody asked");
  insist(status == job::JobStatus::completed, id, "leaves the queue unfinished");
  insist(job.results.size() == job.nodes && std::ranges::includes(job.exited, job.results), id,
         "is completed without its result");
  insist(!job.removal_acknowledged, id, "is completed after its removal");
}

void Ledger::check_none_lost(const std::function<bool(JobId)>& is_stored) const {
  for (const auto& [id, job] : jobs_) insist(!job.acknowledged || is_stored(id), id, "was acknowledged, and is lost");
}

}  // namespace gleaner::simulation
