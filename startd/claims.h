// startd/claims.h: the startd's side of wire/claim.proto. It turns matches into claims, keeps their leases, applies the
// owner's policy to each run, and keeps every report until the schedd has it on disk.
// No I/O, clock or threads here: the caller supplies the time and performs the actions in order.
// The protocol is in claims.cpp, the policy in claims_policy.cpp, one job's displacing others in claims_displace.cpp,
// and the taking of jobs off the machine in claims_drain.cpp.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <variant>

#include "job/ids.h"
#include "startd/contribution.h"
#include "startd/drain.h"
#include "startd/slots.h"
#include "wire/claim.pb.h"
#include "wire/collector.pb.h"

namespace gleaner::startd {

using job::ClaimId;
using job::RunId;

// Keep a link to this schedd, at this address.
struct Dial {
  std::string schedd, address;
};
struct HangUp {
  std::string schedd;
};
struct Tell {
  std::string schedd;
  pb::FromWorkstation message;
};
struct StartRun {
  ClaimId claim{};
  std::string key, address;
  uid_t user = 0;
  RunId run;
  classad::ClassAd job, slot;
  bool trusted = false;
  Duration lease{};
};
struct OrderRun {
  ClaimId claim{};
  pb::Order order = pb::ORDER_NONE;
  std::optional<pb::Cue> cue;  // In place of the order.
};
struct SampleRun {
  ClaimId claim{};
};
// Nothing runs on it any more.
struct EndClaim {
  ClaimId claim{};
};
using Action = std::variant<Dial, HangUp, Tell, StartRun, OrderRun, SampleRun, EndClaim, pb::Answer>;

inline constexpr Duration kOfferLife = 30s;
inline constexpr Duration kIdleLinkLife = 10min;
inline constexpr Duration kLongestRenewalGap = 60s;
// A schedd that stays away while a job keeps reporting is not told of the later suspensions and notes.
inline constexpr std::size_t kMaxKeptReports = 10'000;

// After jobs have left for one that never came, none is displaced for its like: for this long, and twice as long each
// time.
inline constexpr Duration kFirstDisplacingBan = 1min;
inline constexpr Duration kLongestDisplacingBan = 4h;

// What a claimed slot says of the job that is to displace its own. See wire/collector.proto.
inline const classad::Name kPromisedTo{"PromisedTo"};
inline const classad::Name kSuccessorAttributes[] = {kPromisedTo, "PreemptingRank", "PreemptingUser",
                                                     "PreemptingOwner"};

class Claims {
 public:
  struct Secret {
    ClaimId id;
    std::string key;
  };

  struct Running {
    const Slot& slot;
    const classad::ClassAd& job;
    const Tenancy& tenancy;
  };

  Claims(const Settings& settings, Slots& slots, std::function<Secret()> make_secret)
      : settings_(settings), slots_(slots), make_secret_(std::move(make_secret)) {}

  void match(const pb::Match& match, Now now);
  // Dial a schedd that an earlier startd had claims from, to tell it that they are gone.
  void recall(const std::string& schedd, const std::string& address, Now now);
  void link_opened(const std::string& schedd, Now now);
  void link_lost(const std::string& schedd);
  void handle(const std::string& schedd, const pb::ToWorkstation& message, Now now);
  void report(ClaimId id, const RunId& run, pb::Report report, Now now);
  // Applies policy and leases. Call when the machine's attributes change, and every second.
  void advance(Now now);

  // Evicts every job at once, whatever retirement it was promised, and takes no more until reopen().
  void withdraw(const std::string& reason, Now now, Haste haste = Haste::quick);
  void reopen(Now now);
  // Withdraws for good.
  void shut_down(Now now);
  // Evicts the jobs of the named slot or of its pieces, or with no name all jobs. Others may then take their place.
  void vacate(const std::string& slot, Haste haste, const std::string& reason, Now now);
  // Takes the place of any drain under way. It lasts, complete or not, until it is ended.
  void start_drain(Drain drain, Now now);
  void end_drain(Now now);
  const std::optional<Drain>& drain() const { return drain_; }

  std::vector<Running> running() const;
  Contribution& contribution() { return contribution_; }
  const Contribution& contribution() const { return contribution_; }
  bool belongs_to(ClaimId id, const std::string& schedd) const;
  std::optional<Duration> shortest_lease(const std::string& schedd) const;  // Of its claims that have had a run.
  bool empty() const { return claims_.empty(); }
  bool any_running() const;
  std::vector<Action> take_actions() { return std::exchange(actions_, {}); }

 private:
  struct Claim {
    ClaimId id{};
    std::string schedd, key;
    Slot* slot = nullptr;
    std::optional<pb::Offer> unsent_offer;
    Duration lease = kOfferLife;
    Time lease_start;  // The schedd had heard from us by then.
    Time last_ended;
    RunId run;
    classad::ClassAd job;
    std::optional<Tenancy> tenancy;  // While a run lasts.
    Time next_sample;
    Duration sample_gap{};
    std::deque<pb::RunReport> unconfirmed;
    bool closing = false;   // It takes no more runs.
    bool dropped = false;   // It is over, and waits only for its run to die.
    bool given_up = false;  // The schedd has been told that the run ended, though it would not die.
    bool fills_drain = false;
    std::optional<std::string> cleared_for;  // The demand that others made way for, until a run starts.
    std::vector<classad::Name> copied;       // From the job to the slot.
    Duration credited{};                     // Of the run's time.
  };
  // A match that waits for others' jobs to leave.
  struct Successor {
    pb::Match match;
    classad::ClassAd demand;
    Slot* from = nullptr;
    std::set<ClaimId> displaced;
    std::vector<Resources> set_aside;  // What it has so far of a partitionable slot.
  };
  struct Ban {
    Time until;
    Duration length{};
  };
  struct Schedd {
    std::string address;
    bool linked = false;
    std::uint64_t last_report = 0;
    Time renewed, last_renewal_sent, last_needed;
    bool out_of_reach = false;  // An offer has lapsed for want of a link, and there still is none.
  };

  bool may_reach(const classad::ClassAd& demand, Now now);
  Claim* offer(const pb::Match& match, const classad::ClassAd& demand, Now now);
  Schedd& dial(const std::string& name, const std::string& address, Now now);
  pb::FromWorkstation& tell(const std::string& schedd);
  void send_resume(const std::string& name, Now now);
  void send_renewal(const std::string& name, Now now);
  void send_report(Claim& claim, pb::Report report);
  Claim* find(const std::string& schedd, std::uint64_t id);
  void start(Claim& claim, const pb::Start& start, Now now);
  std::optional<std::string> objection_to(const Claim& claim) const;
  Tenancy::Scene scene_of(const Claim& claim, Now now) const {
    return {settings_.policy, claim.slot->ad, claim.job, now};
  }
  void ended(Claim& claim, pb::Report report, Now now);
  void drop(Claim& claim, Now now);
  Time lease_end(const Claim& claim) const;

  void begin_tenancy(Claim& claim, Now now);
  void end_tenancy(Claim& claim, Now now);
  void apply_policy(Claim& claim, Now now);
  void carry_out(Claim& claim, const Tenancy::Orders& orders, Now now);
  void show(Claim& claim, Now now);
  void show_progress(Claim& claim, Now now);
  void give_up_on(Claim& claim);
  std::optional<Tenancy::Notice> notice_for(const Claim& claim, Now now) const;
  bool is_wanted_back(const Claim& claim) const;
  void make_room_for_owner(Now now);

  void clear_room(const pb::Match& match, Now now);
  void displace(const pb::Match& match, classad::ClassAd demand, Now now);
  bool may_succeed(const Successor& successor, Now now) const;
  void review_successors(Now now);
  void ban_displacing(const std::string& demand, Now now);
  const Successor* successor_of(ClaimId id) const;
  void show_successor(const Successor& successor);
  void dismiss_successors(const std::function<bool(const Successor&)>& unwanted);
  void make_way(ClaimId gone, const Resources& freed, Now now);

  void remove_job(Claim& claim, Haste haste, const std::string& reason, Now now);
  std::string drain_reason() const;
  void review_drain(Now now);

  const Settings& settings_;
  Slots& slots_;
  std::function<Secret()> make_secret_;
  std::map<ClaimId, Claim> claims_;
  std::map<std::string, Schedd> schedds_;
  std::vector<Action> actions_;
  std::list<Successor> successors_;
  std::map<std::string, Ban> displacing_bans_;  // By demand.
  std::optional<Drain> drain_;
  bool withdrawn_ = false, shutting_down_ = false;
  Contribution contribution_;
};

}  // namespace gleaner::startd
