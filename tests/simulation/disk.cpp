#include "tests/simulation/disk.h"

#include "job/attributes.h"
#include "tests/support/testing.h"
#include "wire/convert.h"

namespace gleaner::simulation {
namespace {

// An event begins as in "005 (012.000.000)".
std::optional<JobId> terminated_by(const std::string& event) {
  if (!event.starts_with("005 (")) return std::nullopt;
  return JobId{std::stoi(event.substr(5)), std::stoi(event.substr(event.find('.') + 1))};
}

}  // namespace

void Disk::commit(const schedd::Transaction& transaction) {
  if (world_.has(Defect::disk_lies) && world_.one_in(20)) really_synced_ = content_;
  for (const auto& cluster : transaction.clusters) content_.clusters[cluster.id] = cluster;
  for (const auto& job : transaction.jobs) content_.jobs[job.id] = job;
  for (const JobId id : transaction.dropped_jobs) content_.jobs.erase(id);
  for (const auto& job : transaction.history) {
    content_.history.insert(job.id);
    const auto status = test::must(wire::decode_ad(job.ad)).get_int(job::attr::kJobStatus);
    ledger_.entered_history(job.id, static_cast<job::JobStatus>(status.value_or(0)));
  }
  for (const auto& [id, claim] : transaction.claims) {
    content_.claims.erase(id);
    if (claim) content_.claims[id] = *claim;
  }
  for (const auto& event : transaction.events) {
    if (const auto id = terminated_by(event.text)) ledger_.logged_termination(*id);
  }
  if (transaction.boot_id) content_.boot_id = *transaction.boot_id;
}

void Disk::lose_power() {
  if (world_.has(Defect::disk_lies)) content_ = really_synced_;
}

schedd::Snapshot Disk::load() const {
  schedd::Snapshot snapshot{.boot_id = content_.boot_id};
  for (const auto& [id, cluster] : content_.clusters) {
    snapshot.last_cluster = id;
    const auto job = content_.jobs.lower_bound({id, 0});
    if (job != content_.jobs.end() && job->first.cluster == id) snapshot.clusters.push_back(cluster);
  }
  for (const auto& [id, job] : content_.jobs) snapshot.jobs.push_back(job);
  for (const auto& [id, claim] : content_.claims) snapshot.claims.push_back(claim);
  return snapshot;
}

}  // namespace gleaner::simulation
