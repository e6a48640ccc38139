// tests/simulation/disk.h: a model of schedd::Store, which has what was committed and nothing else.
#pragma once

#include "schedd/records.h"
#include "tests/simulation/ledger.h"

namespace gleaner::simulation {

class Disk {
 public:
  Disk(World& world, Ledger& ledger) : world_(world), ledger_(ledger) {}

  void commit(const schedd::Transaction& transaction);
  void lose_power();
  schedd::Snapshot load() const;

  bool has(JobId id) const { return content_.jobs.contains(id) || content_.history.contains(id); }
  bool is_empty() const { return content_.jobs.empty() && content_.claims.empty(); }

 private:
  struct Content {
    std::string boot_id;
    std::map<std::int32_t, schedd::ClusterRecord> clusters;
    std::map<JobId, schedd::JobRecord> jobs;
    std::map<ClaimId, std::string> claims;
    std::set<JobId> history;
  };

  World& world_;
  Ledger& ledger_;
  Content content_;
  Content really_synced_;  // If the disk lies.
};

}  // namespace gleaner::simulation
