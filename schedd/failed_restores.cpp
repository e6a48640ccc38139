#include "schedd/failed_restores.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "job/resumption.h"

namespace gleaner::schedd {
namespace {

constexpr std::size_t kMostFailedRestores = 4;

std::vector<std::string> failed_hosts(const Job& job) {
  return split(job.ad.get_string(attr::kRestoreFailedOn).value_or(""));
}

void hold_for_restores(Queue& queue, Job& job, std::string_view and_so) {
  queue.hold(job,
             {HoldCode::checkpoint_error, 0,
              fmt::format("The job failed to resume on {}{}. `condor_release {}` tries them again. The last said: {}",
                          join(failed_hosts(job), ", "), and_so, job.id.text(),
                          job.ad.get_string(attr::kLastRestoreFailure).value_or(""))});
}

}  // namespace

void note_failed_restore(Queue& queue, Outbox& outbox, Job& job, const std::string& host, const std::string& reason) {
  std::vector<std::string> hosts = failed_hosts(job);
  hosts.push_back(host);
  job.ad.set(attr::kRestoreFailedOn, join(hosts, ","));
  job.ad.set(attr::kLastRestoreFailure, reason);
  if (hosts.size() >= kMostFailedRestores) return hold_for_restores(queue, job, "");
  outbox.failed_restores.push_back(job.id);
}

void hold_unless_another_can_restore(Queue& queue, Job& job, std::span<const classad::ClassAd> workstations) {
  if (job.status != JobStatus::idle || !job.ad.contains(attr::kRestoreFailedOn)) return;
  if (std::ranges::any_of(workstations, [&](const classad::ClassAd& each) { return job::can_resume(job.ad, each); }))
    return;
  hold_for_restores(queue, job, ", and no other workstation suits its checkpoint");
}

}  // namespace gleaner::schedd
