// shadow/grants.h: which claims may speak for which runs. Only a job's newest run is ever served. No I/O here.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "job/ids.h"

namespace gleaner::shadow {

class Run;

class Grants {
 public:
  // An empty key ends the claim.
  void set_key(job::ClaimId claim, const std::string& key);
  std::optional<std::string> key_of(job::ClaimId claim) const;

  // Each node of a parallel run has a Run of its own. One that is already granted keeps its first, and gains the claim.
  void grant(job::ClaimId claim, const job::RunId& id, std::shared_ptr<Run> run, std::uint32_t node = 0);
  // Forgets that node of the run, and gives it back if it was known.
  std::shared_ptr<Run> end(const job::RunId& id, std::uint32_t node = 0);

  // Null unless the claim is live and the run is its to serve.
  std::shared_ptr<Run> find(job::ClaimId claim, const job::RunId& id) const;

  // Links are numbered as they come. False if this caller has already attached a later one.
  bool attach(const job::RunId& id, std::uint64_t caller, std::uint64_t link);

 private:
  struct Caller {
    std::uint64_t id;
    std::uint64_t link;
  };
  struct Grant {
    std::map<std::uint32_t, std::shared_ptr<Run>> nodes;
    std::map<job::ClaimId, std::uint32_t> claims;  // With the node that each serves.
    std::vector<Caller> callers;
    bool superseded = false;
  };

  std::map<job::ClaimId, std::string> keys_;
  std::map<job::RunId, Grant> grants_;
};

}  // namespace gleaner::shadow
