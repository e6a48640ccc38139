// negotiator/holdings.h: who holds which slot, by the word of the submit hosts.
//
// Jobs run on while their submit host is out of the pool's sight, and its ads go with its link. So its claims are
// counted until it is back and has had time to publish those that remain, or until their leases must have run out.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "negotiator/parties.h"
#include "negotiator/shares.h"

namespace gleaner::negotiator {

inline constexpr Duration kTimeToRepublish = 2s;
inline constexpr Duration kLongestAbsence = 40min;  // A job's default lease.
// How long a new negotiator waits for the submit hosts that held claims under the last.
inline constexpr Duration kTimeToReturn = 60s;

struct Claim {
  std::string name;  // Of its ad.
  std::string slot, whole_slot, demand;
  job::Charge charge;
  classad::ClassAd ad;
  bool doubtful = false;  // Not heard of since its host was last away.

  std::string_view host() const { return host_of(name); }
};

class Holdings {
 public:
  // Each keeps `shares` in step.
  void change(const std::string& name, AdChange change, Shares& shares);
  void remove(const std::string& name, Shares& shares);
  void advance(Time now, Shares& shares);

  void host_came(const std::string& host, Time now);
  void host_went(const std::string& host, Time now);
  void all_hosts_went(Time now);
  void await(const std::set<std::string>& hosts, Time now);
  std::optional<Time> next_wake() const;

  // Null if no submit host says that it holds that slot.
  const Claim* on(const std::string& slot) const;
  const std::map<std::string, Claim>& claims() const { return claims_; }
  // By whole slot. There may be several on one slot, of which all but the last are about to end.
  const std::map<std::string, std::vector<const Claim*>>& by_whole_slot() const { return by_whole_slot_; }
  // Those that have held a claim, or may. While any is awaited, more may be in use than is known.
  const std::set<std::string>& hosts() const { return hosts_; }
  const std::map<std::string, Time>& awaited() const { return awaited_; }
  // Changes whenever claims() or awaited() does.
  std::uint64_t version() const { return version_; }

 private:
  void unlist(const Claim& claim, Shares& shares);

  std::map<std::string, Claim> claims_;
  std::map<std::string, std::vector<const Claim*>> by_whole_slot_;
  std::set<std::string> hosts_;
  std::set<std::string> away_;
  std::map<std::string, Time> awaited_, doubted_until_;
  std::uint64_t version_ = 0;
};

}  // namespace gleaner::negotiator
