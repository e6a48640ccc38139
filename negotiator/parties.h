// negotiator/parties.h: the two sides of a match, as the negotiator sees them: their ads, less what is promised to
// matches that are still on their way. Ads come from other hosts, so any attribute may be missing or absurd.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "classad/classad.h"
#include "job/charge.h"
#include "job/line.h"

namespace gleaner::negotiator {

enum class MatchId : std::uint64_t {};

inline constexpr std::int64_t kMaxClaimsInFlight = 4096;  // For one slot.

struct AdChange {
  bool whole = true;  // Otherwise only what differs.
  classad::ClassAd attributes;
  std::vector<classad::Name> erased;
};

// Says whether it may have changed what the ad depends on. A new value for a literal doesn't.
bool apply_to(classad::ClassAd& ad, AdChange change);

// The host that published an ad.
inline std::string_view host_of(std::string_view name) { return name.substr(name.rfind('@') + 1); }
// The partitionable slot of which that dynamic slot is a piece. Any other slot is its own whole.
std::string whole_name_of(const std::string& slot);

// What an ad's verdicts depend on.
struct Dependencies {
  bool reads_clock = false;            // Its Requirements do.
  std::vector<classad::Name> target;   // The other side's attributes that its Requirements and Rank read.
  std::vector<classad::Name> ticking;  // Its own attributes that read the clock.

  // Whether it reads an attribute of the other side that reads the clock.
  bool reads_clock_of(const Dependencies& other) const;
};

// What some claims take of a slot.
struct Portion {
  std::int64_t claims = 0;
  std::int64_t cores = 0;
  std::map<classad::Name, std::int64_t> resources;

  void add(const Portion& other, int sign = 1);
};

class Slot {
 public:
  struct Resource {
    classad::Name name, request;
    std::int64_t advertised = 0, free = 0;
  };

  explicit Slot(std::string name) : name_(std::move(name)) {}

  void apply(AdChange change);

  const std::string& name() const { return name_; }
  // With only the resources that are not held.
  const classad::ClassAd& ad() const { return offer_; }
  const Dependencies& dependencies() const { return dependencies_; }
  // Whether it can take a claim at all.
  bool open() const;
  std::int64_t free_cores() const { return free_cores_; }
  // Its part of the pool that groups divide: none while its owner has it.
  std::int64_t lent_cores() const { return unclaimed_ || !user_.empty() ? cores_ : 0; }
  // Who has claimed it; "" if nobody has.
  const std::string& user() const { return user_; }
  std::int64_t cores() const { return cores_; }

  // Its own name, or for a dynamic slot that of the partitionable one.
  const std::string& whole_name() const { return whole_name_; }
  // How the machine ranks its running job, if it might rank another higher and nobody is waiting for the slot yet.
  std::optional<double> rank_to_beat() const { return rank_to_beat_; }
  // Whether its Rank may differ from job to job.
  bool choosy() const { return choosy_; }
  // The demand for which its job is being displaced, or has just been.
  const std::string& promised_to() const { return promised_to_; }
  // Whether a job is waiting for its own to leave.
  bool awaited() const { return awaited_; }
  bool held() const { return held_.claims > 0; }
  // Whether it and the job would suit each other once these slots, which are pieces of it or itself, were free.
  bool would_suit(const classad::ClassAd& job, std::span<const Slot* const> vacated) const;

  bool partitionable() const { return partitionable_; }
  // Cores come first, and then memory. A piece has none, nor has a slot while its owner has it.
  std::span<const Resource> resources() const { return resources_; }
  static double wanted_of(const Resource& resource, const classad::ClassAd& job, const classad::ClassAd& slot);
  // What one job would take, if it fits.
  std::optional<Portion> portion_for(const classad::ClassAd& job) const;
  void hold(const Portion& portion);
  void release(const Portion& portion);
  // Changes whenever ad() does.
  std::uint64_t version() const { return version_; }

  std::set<MatchId> flights;

 private:
  void read_contest(bool dynamic);
  void read_resources();
  void make_offer();

  std::string name_;
  std::shared_ptr<classad::ClassAd> advertised_ = std::make_shared<classad::ClassAd>();
  classad::ClassAd offer_;  // Chained to advertised_.
  Dependencies dependencies_;
  std::vector<Resource> resources_;
  Portion held_;
  std::string user_, whole_name_, promised_to_;
  std::optional<double> rank_to_beat_;
  std::int64_t cores_ = 0, free_cores_ = 0;
  bool unclaimed_ = false, partitionable_ = false, choosy_ = false, awaited_ = false;
  std::uint64_t version_ = 0;
};

// One submitter's idle jobs of one shape.
class Demand {
 public:
  struct Refusal {
    Time until;
    int count = 0;  // In a row.
  };

  explicit Demand(std::string name) : name_(std::move(name)) {}

  // Whether the change could alter which slots suit it.
  bool apply(AdChange change);

  const std::string& name() const { return name_; }
  const classad::ClassAd& ad() const { return ad_; }
  const Dependencies& dependencies() const { return dependencies_; }
  const std::string& user() const { return user_; }
  const std::string& submitter() const { return submitter_; }
  // What each of its jobs counts for, unless that depends on the slot.
  const std::optional<job::Charge>& fixed_charge() const { return fixed_charge_; }
  job::Charge charge_at(const Slot& slot) const;
  // Of the first job that is not held for a match.
  const job::Position& position() const;
  std::int64_t priority() const { return position().priority; }
  std::int64_t queued_at() const { return position().queued_at; }
  std::int64_t idle_jobs() const { return idle_jobs_; }
  std::int64_t unmatched_jobs() const { return idle_jobs_ - held_jobs; }
  // Each node of a parallel job counts as a job. It gets slots for all of them at once, or for all that it still lacks.
  std::int64_t nodes() const { return nodes_; }
  std::int64_t nodes_at_once() const { return unmatched_jobs() > 0 ? (unmatched_jobs() - 1) % nodes_ + 1 : nodes_; }

  std::int64_t held_jobs = 0;
  std::int64_t promises = 0;      // Its jobs that are charged for while others make way for them.
  bool tried_displacing = false;  // Anywhere: only slots that have changed since are worth another try.
  std::string shortfall;  // Why a policy last kept its parallel job from slots enough, though not from the first.
  std::set<MatchId> flights;
  std::map<std::string, Refusal> refusals;  // By slot.
  std::set<std::string> vetoed_at;          // Slots that suit it, and that a policy has refused it.

 private:
  std::string name_;
  classad::ClassAd ad_;
  Dependencies dependencies_;
  std::string user_, submitter_;
  std::optional<job::Charge> fixed_charge_;
  std::vector<job::Stretch> line_{1};  // Never empty.
  std::int64_t idle_jobs_ = 0, nodes_ = 1;
};

}  // namespace gleaner::negotiator
