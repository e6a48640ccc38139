// negotiator/reservations.h: the calendar, put into effect.
//
// From its notice on, a reservation has room on particular slots: the machines that it names, or its cores wherever
// they are nearest to free. Others' jobs start in that room only if they will be gone in time or are standard jobs.
// Those that remain are evicted: from whole machines at its start, and from cores once a holder's job is waiting.
// Where the room is, is not stored. A new negotiator finds it by its holders' jobs.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "negotiator/calendar.h"
#include "negotiator/layout.h"
#include "negotiator/policy.h"

namespace gleaner::negotiator {

class Reservations : public Policy {
 public:
  void set_calendar(Calendar calendar);
  const Calendar& calendar() const { return calendar_; }
  // As of the last pass: the one with that name, or all.
  pb::Reservations listed(UnixTime now, const std::string& only = "") const;
  // Call at every pass.
  void clear_room(const View& view, Layout& layout) const;
  // Machines come back one by one, so for a while the first of them must not be taken for all that there are.
  void start_over(Time now);

  std::optional<std::string> veto(const Demand& demand, const Slot& slot, const View& view) const override;
  bool favours(const Demand& demand, const Slot& slot) const override;
  bool relented(const View& view) override;
  void recall(const View& view, std::set<std::string>& slots) override;
  std::optional<Time> next_wake() const override { return wake_; }

 private:
  using Room = std::map<std::string, double>;  // Cores, by whole slot.
  // A reservation's turn, from its notice on.
  struct Booking {
    pb::Reservation reservation;
    Period period;
    bool active = false;
  };
  // What a booking has of one whole slot.
  struct Part {
    std::size_t booking = 0;
    double cores = 0;
    bool entire = false;
    Amounts kept;  // What must stay free.
  };
  struct Site {
    std::vector<Part> parts;  // The active ones come first.
    std::set<std::string> recalled;
    std::vector<Slot*> in_the_way;
  };

  void open_bookings(UnixTime now);
  bool note_offers(const View& view, const std::vector<std::string>& wholes);
  // Whether a new kind of job waits for reserved cores, which may be on a machine that it can't use.
  bool note_holders_jobs(const View& view);
  void place_all(const View& view);
  void place_cores(std::size_t booking, const Room& before, const View& view);
  // Whether less must stay free than before.
  bool survey(const Machine& machine, Site& site, const View& view) const;

  Calendar calendar_;
  std::vector<Booking> bookings_;
  Period valid_;                       // While no booking opens, starts or ends.
  std::map<std::string, Site> sites_;  // By whole slot.
  std::map<std::string, Room> rooms_;  // By reservation.
  Room offers_;                        // All that is lent to the pool, while there are bookings.
  std::set<std::string> unsettled_;    // Reservations whose cores may move freely, and evict nobody, until:
  Time settled_at_;
  std::set<std::string> holders_demands_;
  std::uint64_t holdings_version_ = 0;
  std::optional<Time> wake_;
};

}  // namespace gleaner::negotiator
