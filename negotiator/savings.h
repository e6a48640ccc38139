// negotiator/savings.h: saving up a limit for a job that needs several units of it, so that a stream of smaller jobs
// can't keep it waiting for ever. It is to limits, caps and quotas what held_room.h is to machines.
//
// The line is looked at now and then. A job that is first in line for every limit that it lacks, at two looks running,
// has those kept for it until it starts.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "negotiator/limits.h"

namespace gleaner::negotiator {

class Savings : public Policy {
 public:
  // The time between looks. Without one, nothing is saved.
  void configure(std::optional<Duration> patience, Ceilings ceilings);
  // Call as each pass begins. Nothing is saved for a job that `reservations` keep off every machine.
  void review(const View& view, const Policy& reservations);

  std::optional<std::string> veto(const Demand& demand, const Slot& slot, const View& view) const override;
  void awarded(const Award& award, int sign) override;
  bool relented(const View&) override { return std::exchange(changed_, false); }
  bool reclaims(const job::Charge& running, const View& view) const override;
  void explain(const Demand& demand, const View& view, std::vector<std::string>& reasons) const override;
  std::optional<Time> next_wake() const override { return needs_look_ ? std::optional(next_look_) : std::nullopt; }

 private:
  struct Saver {
    std::string demand;
    Need need;
    std::int64_t granted = 0;
  };

  std::optional<std::string> objection(const Demand& demand, const job::Charge& charge, const View& view) const;
  bool could_start(const Demand& demand, const View& view, const Policy& reservations) const;
  void look_at_line(const View& view, const Policy& reservations);

  Limits limits_;
  std::optional<Duration> patience_;
  std::vector<Saver> savers_;  // Each yields only to those before it, so two can't wait for each other.
  std::set<std::string> first_at_last_look_;
  Time next_look_;
  bool needs_look_ = false, changed_ = false;
};

}  // namespace gleaner::negotiator
