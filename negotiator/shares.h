// negotiator/shares.h: whose turn it is.
//
// At each level of the tree of groups, the one that uses the least of its quota goes first. So a surplus is shared in
// proportion to quotas, among the nearest relatives first. Within a group, or with no groups, submitters get cores in
// inverse proportion to their effective priorities. A submitter that is below its floor goes ahead of all this.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "negotiator/groups.h"
#include "negotiator/parties.h"
#include "negotiator/tally.h"
#include "negotiator/usage.h"

namespace gleaner::negotiator {

struct Sharing {
  Duration half_life = 24h;
  double default_factor = 1000, nice_factor = 1e10;
  Groups groups;

  static Result<Sharing> from(const config::Config& config);
};

// The lowest goes first. Among one group's direct members, the first and last numbers decide.
using Standing = std::vector<double>;

class Shares {
 public:
  void configure(Sharing sharing);
  // Call before each pass. Says whether the groups' quotas may have changed.
  bool advance(Now now);
  // Cores that their owners are lending, whether claimed or not.
  void add_pool_cores(std::int64_t cores);
  // Jobs that are on their way to a slot, and jobs that have one. A negative count gives them back.
  void expect(const job::Charge& charge, std::int64_t count);
  void use(const job::Charge& charge, std::int64_t count);

  // As it would be with `more_cores` in use.
  Standing standing(const std::string& submitter, std::int64_t more_cores = 0) const;
  // Whether the cores of a job that ends should go to that rival, and not back to its own submitter.
  bool is_owed(const std::string& rival, const job::Charge& ending) const;
  double factor(const std::string& submitter) const;
  double effective_priority(const std::string& submitter) const;

  // Rises whenever less is in use, or the pool's size changes.
  std::uint64_t relief() const { return relief_; }
  const Tally& tally() const { return tally_; }
  const Groups& groups() const { return sharing_.groups; }
  const Usage& usage() const { return usage_; }
  Usage& usage() { return usage_; }

 private:
  Standing standing_if(const std::string& submitter, const std::string& changed, std::int64_t more_cores) const;
  double factor_of(const std::string& submitter, const Account& account) const;

  Sharing sharing_;
  Tally tally_;
  Usage usage_;
  std::int64_t pool_cores_ = 0, divided_cores_ = 0;
  std::uint64_t relief_ = 0;
};

// The order of one submitter's demands: by JobPrio, and then by age.
inline bool goes_before(const Demand& a, const Demand& b) {
  const auto order = a.position() <=> b.position();
  return order != 0 ? order < 0 : a.name() < b.name();
}

}  // namespace gleaner::negotiator
