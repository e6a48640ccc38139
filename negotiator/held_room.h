// negotiator/held_room.h: room that is held for large jobs, which small ones would otherwise keep from ever starting.
//
// A job that has waited for a while, and whose turn it is, has the machine that will soonest have room held for it.
// Claims there take no further jobs. Another job starts there only if it leaves enough, if its limit on run time ends
// it before the room is ready, or if it is a standard job. Those are checkpointed away when nothing else is in the way.
// Nothing is stored: a new negotiator finds the same machine the nearest to ready.
// What a hold does is in held_room.cpp, and which are made in held_room_plans.cpp.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <set>

#include "negotiator/outlook.h"
#include "negotiator/turns.h"

namespace gleaner::negotiator {

// Beyond one job of each demand, room is held on no more than one whole slot in so many.
inline constexpr std::size_t kSlotsPerFurtherHold = 10;
// No room is held for this long for jobs that did not take what they had, nor on a slot that keeps refusing them.
inline constexpr Duration kRestAfterWaste = 1h;

// A job with no limit may never end. After this long, and then twice as long each time, another machine is tried.
inline constexpr Duration kFirstWaitForEndless = 24h;

class HeldRoom : public Policy {
 public:
  // `patience` is how long a job waits first, and how often the lines are looked at. With none, no room is held.
  void configure(std::optional<Duration> patience, bool may_evict);
  // Call after the round, which may have found the jobs room elsewhere.
  void review(Referee& referee, Layout& layout);

  std::optional<std::string> veto(const Demand& demand, const Slot& slot, const View& view) const override;
  void awarded(const Award& award, int sign) override;
  bool relented(const View& view) override;
  void recall(const View& view, std::set<std::string>& slots) override;
  void explain(const Demand& demand, const View& view, std::vector<std::string>& reasons) const override;
  std::optional<Time> next_wake() const override { return wake_; }

 private:
  using Plan = std::map<std::string, std::int64_t>;  // How many of the job's nodes go on each whole slot.
  using Filter = std::function<bool(const Machine&)>;

  // For one job.
  struct Hold {
    std::string demand;
    Plan plan;
    Time until = Time::max();  // When the room will be ready. It never gets later, so the job's wait is bounded.
    std::int64_t granted = 0;
    bool ready = false;      // Nothing is in the way but jobs that can be moved.
    bool was_empty = false;  // At the last look.
    Time settled;
    Duration longest_wait = kFirstWaitForEndless;
    std::set<std::string> given_up;  // Whole slots.
  };
  struct Place {
    Hold* hold = nullptr;
    Amounts kept;  // What must stay free.
  };

  Outlook outlook(const Machine& machine, const Demand& demand, const View& view) const;
  bool is_ready(const Hold& hold, const View& view) const;
  void refresh(Hold& hold, const View& view);
  void release(const std::function<bool(Hold&)>& unwanted);
  void settle(Hold& hold, Plan plan, const View& view);
  void move_jobs_away(const Hold& hold, Referee& referee, Layout& layout) const;

  void look_at_lines(Referee& referee);
  bool reconsider(Hold& hold, Turns& turns, const View& view);
  void avoid_endless_jobs(Hold& hold, const Filter& usable, const View& view);
  void hold_for(Demand& demand, const Turns::Line& line, Turns& turns, Referee& referee);
  bool is_passed_by_own_jobs(Demand& demand, const Turns::Line& line, Turns& turns, const View& view) const;
  Plan best_plan(const Demand& demand, const View& view, const Filter& allowed);
  Outlook::Wait wait_for(const Plan& plan, const Demand& demand, const View& view) const;

  std::optional<Duration> patience_;
  bool may_evict_ = true;
  std::list<Hold> holds_;
  std::map<std::string, Place> places_;        // By whole slot.
  std::map<std::string, Time> eligible_from_;  // By waiting demand.
  std::set<std::string> out_of_turn_;          // Large demands for which nothing is held yet.
  Time last_look_, next_look_;
  std::size_t pairs_judged_ = 0;
  std::optional<Time> wake_;
  bool relented_ = false;
};

}  // namespace gleaner::negotiator
