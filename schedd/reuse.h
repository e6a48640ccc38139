// schedd/reuse.h: what the pool is told of our claims, and whether a claim goes on to another job with no new match.
//
// It does unless the negotiator has recalled it, which is how other submitters, submit hosts and limits get their due.
// The order of one submitter's own jobs is checked here too, since a recall may still be on its way.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "schedd/demand.h"
#include "wire/published_ads.h"

namespace gleaner::schedd {

class Reuse {
 public:
  Reuse(const Demand& demand, const Context& context) : demand_(demand), context_(context) {}

  // Without a shape, as after a restart, the claim takes no further job.
  void taken(ClaimId id, const classad::ClassAd& job, const classad::ClassAd& slot, const Shape* shape);
  void released(ClaimId id);
  void hear_recall(const pb::AdChange& change);
  void forget_recalls() { recalls_.clear(); }

  // Only a job of the claim's own shape, so that each gets just what it asked for and is charged alike.
  Job* next_job(ClaimId id, const classad::ClassAd& slot);
  std::vector<wire::AdUpdate> take_ads() { return std::exchange(ads_, {}); }

 private:
  struct Held {
    classad::ClassAd ad;
    Time taken;
    std::string shape;                  // The key of the shape that it was matched to,
    std::uint64_t shape_id = 0;         // and the id that this had when last published.
    std::vector<std::uint64_t> rivals;  // Other shapes that could use its slot,
    std::uint64_t newest_seen = 0;      // among those up to this one.
  };

  std::string name_of(ClaimId id) const;
  void publish(ClaimId id, Held& held, const Shape* shape);
  bool has_better_use(Held& held, const Shape& own, const classad::ClassAd& slot) const;

  const Demand& demand_;
  const Context& context_;
  std::map<ClaimId, Held> held_;
  std::map<std::string, std::set<std::string>> recalls_;  // The claims that each Recall ad names.
  std::vector<wire::AdUpdate> ads_;
};

}  // namespace gleaner::schedd
