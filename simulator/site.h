// simulator/site.h: what the simulated hosts have in common: the clock, the study and the books.
#pragma once

#include "classad/classad.h"
#include "simulator/books.h"
#include "simulator/link.h"
#include "simulator/study.h"
#include "wire/collector.pb.h"

namespace gleaner::simulator {

// Midnight before Monday, 1 January 2024, in UTC.
inline constexpr UnixTime kFirstMidnight = 1'704'067'200;
// Of a message, and of a daemon's answer to it. With none, two daemons that disagreed could stop the clock.
inline constexpr Duration kLatency = 1ms;

// For a caller that checks what the daemons decide. Any may be empty.
struct Witness {
  using Ad = const classad::ClassAd&;

  // With the ads that the negotiator had.
  std::function<void(const pb::Match&, Ad slot, Ad demand)> matched;
  std::function<void(const pb::Answer&)> answered;
  std::function<void(Ad slot, Ad job)> run_began, run_ended;
};

struct Site {
  const Study& study;
  const Witness& witness;
  Agenda agenda;
  Link link{agenda, study.checkpoints.link_mbits};
  Books books{study.warm_up};
  std::optional<Diagnostic> failure;  // It ends the simulation.

  Now now() const { return {Time(kDay + agenda.now()), kFirstMidnight + whole_seconds(agenda.now())}; }
  bool counting() const { return agenda.now() >= study.warm_up; }
  Chance chance(std::string_view name) const { return {static_cast<std::uint64_t>(study.seed), name}; }
};

}  // namespace gleaner::simulator
