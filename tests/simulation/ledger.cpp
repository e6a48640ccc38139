#include "tests/simulation/ledger.h"

namespace gleaner::simulation {

void Ledger::insist(bool holds, JobId id, std::string_view otherwise) const {
  if (!holds) throw Violation(fmt::format("job {} of {} {}", id.text(), home_.name, otherwise));
}

void Ledger::started(const RunId& run, const Host& workstation) {
  Record& job = jobs_[run.job];
  insist(job.started.insert(run.number).second, run.job, "has two runs with one number");
  insist(job.result == 0, run.job, "runs again after its result was put in place");
  job.running[run.number] = &workstation;
  for (const auto& [number, host] : job.running) {
    if (number < *job.started.rbegin()) check_superseded({run.job, number});
  }
}

// A workstation that sleeps can't stop a run, but must do so within a tick of waking.
void Ledger::check_superseded(const RunId& run) {
  const Record& job = jobs_.at(run.job);
  if (!job.running.contains(run.number) || job.written_off.contains(run.number)) return;
  const Duration excused_for = job.running.at(run.number)->timers_resume + 1s - home_.world.now();
  insist(excused_for >= 0s, run.job, "runs in two places at once");
  home_.world.after(excused_for + 1ms, [this, run] { check_superseded(run); });
}

void Ledger::served(const RunId& run) {
  Record& job = jobs_[run.job];
  insist(run.number >= job.newest_served && !job.settled.contains(run.number), run.job,
         "has its files touched by a stale run");
  job.newest_served = run.number;
}

void Ledger::placed(const RunId& run, bool is_result) {
  Record& job = jobs_[run.job];
  insist(job.result == 0, run.job, "finishes twice");
  insist(run.number == *job.started.rbegin(), run.job, "gets the output of a stale run");
  if (is_result) job.result = run.number;
}

void Ledger::logged_termination(JobId id) {
  insist(!std::exchange(jobs_[id].terminated, true), id, "finishes twice in its log");
}

void Ledger::entered_history(JobId id, job::JobStatus status) {
  Record& job = jobs_[id];
  insist(!std::exchange(job.in_history, true), id, "enters the history twice");
  if (status == job::JobStatus::removed) return insist(job.removal_asked, id, "is removed though nobody asked");
  insist(status == job::JobStatus::completed, id, "leaves the queue unfinished");
  insist(job.exited.contains(job.result), id, "is completed without its result");
  insist(!job.removal_acknowledged, id, "is completed after its removal");
}

void Ledger::check_none_lost(const std::function<bool(JobId)>& is_stored) const {
  for (const auto& [id, job] : jobs_) insist(!job.acknowledged || is_stored(id), id, "was acknowledged, and is lost");
}

}  // namespace gleaner::simulation
