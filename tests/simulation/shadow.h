// tests/simulation/shadow.h: a shell for a shadow's grants, on files that are only names.
#pragma once

#include "shadow/grants.h"
#include "tests/simulation/ledger.h"
#include "tests/simulation/network.h"
#include "wire/shadow.pb.h"

namespace gleaner::simulation {

// What a run says that it has staged: its result, or what an eviction brings back.
inline const std::string kResult = "result", kWorkSoFar = "work so far";

// The users' files, which outlive every daemon.
struct Files {
  std::set<Part> staged, placed;
};

// What a starter asks of its shadow.
struct Request {
  uid_t user = 0;
  ClaimId claim{};
  std::string key;
  Part part;
  bool stages = false;
};

class Shadow {
 public:
  Shadow(Socket& schedd, Ledger& ledger, Files& files);

  bool serve(const Request& request);
  bool holds_any() const;

 private:
  void receive(const pb::ToShadow& message);
  void settle(const pb::Settle& message);

  Host& host_;
  Ledger& ledger_;
  Files& files_;
  shadow::Grants grants_;
  std::set<ClaimId> claims_heard_of_;
  std::set<Part> parts_heard_of_;
  std::map<JobId, Duration> busy_until_;
  Timers disk_;
  Link schedd_;
};

}  // namespace gleaner::simulation
