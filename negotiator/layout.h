// negotiator/layout.h: each whole slot with the jobs that are on it, and when those will have ended.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "negotiator/parties.h"
#include "wire/collector.pb.h"

namespace gleaner::negotiator {

// So much of each of a whole slot's resources, in its order, which begins with cores, memory and disk.
class Amounts {
 public:
  Amounts() = default;
  explicit Amounts(std::vector<double> each) : each_(std::move(each)) {}

  double operator[](std::size_t kind) const { return kind < each_.size() ? each_[kind] : 0; }
  std::size_t kinds() const { return each_.size(); }
  double cores() const { return (*this)[0]; }
  double memory() const { return (*this)[1]; }
  bool covers(const Amounts& other) const;
  Amounts& operator+=(const Amounts& other);
  Amounts& operator-=(const Amounts& other);  // Never below nothing.
  Amounts times(double factor) const;
  // Whether `kept` is still there when `taken` has gone. Only the kinds that are taken count.
  bool can_spare(const Amounts& taken, const Amounts& kept) const;

 private:
  std::vector<double> each_;
};

// A claimed slot.
struct Piece {
  Slot* slot = nullptr;
  Amounts size;
  Time started;
  std::optional<Time> ends_by;  // If its job has a limit on its run time.
  bool asked_to_leave = false;
};

struct Machine {
  struct Start {
    Time at;
    Amounts size;
  };

  Slot* whole = nullptr;
  std::vector<Slot*> claimed;                  // Its dynamic slots, or a static slot itself.
  std::map<std::string, Start> latest_starts;  // By user.
  // The least that is free for a large job when any one job has ended. Worked out when asked, until an ad changes.
  mutable std::optional<Amounts> surely_freed;

  Amounts unclaimed() const;
  Amounts on_offer() const;  // The same, less what is held for matches on their way.
  Amounts size_of(const Slot& piece) const;
  Amounts capacity() const;
  Amounts taken_by(const Demand& demand) const;
  // Whether a job could end here and not leave it room. Free cores don't count, since a smaller job would take them.
  bool needs_several_to_end(const Demand& demand) const;
  // Whether the two would suit each other if it were empty.
  bool could_run(const Demand& demand) const { return whole->would_suit(demand.ad(), claimed); }
};

// Jobs that are to leave at once, with nobody named to follow them.
struct Eviction {
  std::string whole;
  std::vector<std::string> pieces;
  pb::Match::Cause cause = pb::Match::RESERVATION;
};

// The lesser of the two limits that the schedd enforces, from a job's ad or its slot's.
std::optional<Duration> run_time_limit(const classad::ClassAd& ad);
// What an eviction loses: nothing, the job's work, or that of all its nodes.
enum class Fragility { standard, vanilla, parallel };
Fragility fragility_of(const classad::ClassAd& ad);
inline bool is_standard(const classad::ClassAd& ad) { return fragility_of(ad) == Fragility::standard; }
// The lowest loses least by leaving.
std::pair<Fragility, double> loss_of(const Piece& piece, Time now);
// The pieces to evict so that so much comes free, or as much of it as can. Those that are leaving already come first.
std::vector<Slot*> cheapest_to_free(Amounts lacking, std::vector<Piece> pieces, Time now);

class Layout {
 public:
  // Call the first before a slot's ad changes, the second after it has, and the third instead of both if it goes.
  void forget(Slot& slot);
  void learn(Slot& slot);
  void remove(Slot& slot);
  // Call as each pass begins.
  void advance(Time now);

  // Null unless the whole slot's own ad is there. Of machines(), skip those with no `whole`.
  const Machine* find(const std::string& whole) const;
  const std::map<std::string, Machine>& machines() const { return machines_; }
  // The whole slots whose ads, or whose pieces', changed before this pass.
  const std::vector<std::string>& changed() const { return changed_; }
  std::vector<Piece> pieces_of(const Machine& machine) const;

  // May be repeated at every pass: a workstation is told again only if the jobs stay for long.
  void evict(const Machine& machine, const std::vector<Slot*>& pieces, pb::Match::Cause cause);
  std::vector<Eviction> take_evictions() { return std::exchange(evictions_, {}); }

 private:
  struct Run {
    std::optional<UnixTime> job_start;  // By the workstation's clock, so it only tells one run from the next.
    Time started;
    std::optional<Time> asked_to_leave;
  };

  std::map<std::string, Machine> machines_;
  std::unordered_map<const Slot*, Run> runs_;
  std::unordered_set<const Slot*> newly_started_;
  std::vector<std::string> changing_, changed_;
  std::vector<Eviction> evictions_;
  Time now_;
};

}  // namespace gleaner::negotiator
