// schedd/dispatcher.h: the schedd's side of wire/claim.proto and wire/shadow.proto. It takes up offered claims, runs
// job after job on each, and gives a claim up when it has no work for it or its lease runs out.
#pragma once

#include <map>
#include <set>

#include "schedd/black_holes.h"
#include "schedd/gangs.h"
#include "schedd/reuse.h"
#include "schedd/runs.h"

namespace gleaner::schedd {

inline constexpr std::int64_t kShortestLeaseSeconds = 3;
inline constexpr std::size_t kMaxSlotAdBytes = std::size_t{1} << 20;
// For all of a parallel job's claims to come. A workstation withdraws its offer a little later.
inline constexpr Duration kLongestGathering = 20s;
// Root's local jobs run as this user.
inline constexpr uid_t kNobody = 65534;

class Dispatcher {
 public:
  Dispatcher(Queue& queue, Context& context)
      : queue_(queue),
        context_(context),
        runs_(queue, context),
        gangs_(queue, context),
        reuse_(queue.demand(), context) {}
  // After the queue's. `boot_id` tells a restart of the schedd from one of the whole machine.
  Status restore(const Snapshot& snapshot, const std::string& boot_id);

  // `host` is the name in the workstation's certificate. It can touch only the claims that it offered.
  void handle(const std::string& host, const pb::FromWorkstation& message);
  void link_lost(const std::string& host, const std::string& reason);
  // Its claims end at once, and with their keys its links to the shadows.
  void revoke(const std::string& host);

  void handle(uid_t user, const pb::FromShadow& message);
  // That user's shadow has died, and the next must be told everything again.
  void shadow_lost(uid_t user);
  bool needs_shadow(uid_t user) const;

  // The first thing to say on each link to the collector, and then what it says and is to be told.
  pb::ToCollector subscribe();
  void hear(const pb::AdChanges& changes);
  std::vector<wire::AdUpdate> take_ads();

  // Does all that is due. Call after any input, and at next_deadline().
  void advance();
  std::optional<Time> next_deadline() const;
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }  // For the daemon's log.

 private:
  struct Claim {
    pb::StoredClaim stored;
    classad::ClassAd slot;
    std::optional<RunId> run;
    std::optional<int> node;         // Of a parallel run.
    std::uint64_t gathered_for = 0;  // The shape, until that run begins.

    ClaimId id() const { return ClaimId{stored.id()}; }
    BlackHoles::Run place() const { return {stored.user(), stored.host(), id()}; }
  };
  struct Gathering {
    std::vector<ClaimId> claims;
    Time deadline;
  };
  struct Host {
    std::set<ClaimId> claims;
    Time last_heard;
  };

  void take_offer(const std::string& host, const pb::Offer& offer);
  void resume(const std::string& host, const pb::Resume& resume);
  void take_report(const std::string& host, const pb::RunReport& report);
  void judge_workstation(const Claim& claim, Job& job, const pb::RunEnd& end);

  Claim* find(const std::string& host, std::uint64_t id);
  Job* job_on(const Claim& claim);
  Claim& insert(Claim claim);
  Result<Claim*> restore_claim(const Job& job, const std::string& host, std::uint64_t id);
  bool start(Claim& claim, Job& job);
  void hand_over(Claim& claim, Job& job);
  void set_connected(const Claim& claim, Job& job, bool connected, const std::string& reason = {});
  void send_start(const Claim& claim, const Job& job, std::string ad);
  void send_grant(const Claim& claim, const Job& job, std::string ad);
  void send_key(const Claim& claim, const std::string& key);
  Job* next_job(Claim& claim);
  void release(Claim& claim);
  void lose(Claim& claim, const std::string& reason);
  Time expiry_of(const Claim& claim) const;
  void start_local_jobs();

  // In dispatcher_gangs.cpp.
  void gather(Claim& claim, const Shape& shape);
  void leave_gathering(Claim& claim);
  void release_gathered(const std::function<bool(const Claim&)>& unwanted);
  Status restore_nodes(const Job& job);

  Queue& queue_;
  Context& context_;
  Runs runs_;
  Gangs gangs_;
  Reuse reuse_;
  BlackHoles black_holes_;
  std::vector<std::string> warnings_;
  std::map<ClaimId, Claim> claims_;
  std::map<std::string, Host> hosts_;
  std::map<uid_t, std::int64_t> claims_by_user_;
  std::set<std::pair<Time, ClaimId>> expiries_;    // Of the claims of hosts that have no link.
  std::map<std::uint64_t, Gathering> gatherings_;  // By shape.
  std::set<JobId> settling_;
  std::set<RunId> local_runs_;
};

}  // namespace gleaner::schedd
