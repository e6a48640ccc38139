// startd/presence/presence.h: the machine's conditions, from all of their sources. Nothing here waits for one.
// With SIMULATED_OWNER, only what is said on the startd's socket counts.
#pragma once

#include <memory>

#include "startd/presence/agents.h"
#include "startd/presence/logind.h"
#include "startd/presence/settings.h"
#include "startd/presence/speed.h"

namespace gleaner::startd {

class Presence {
 public:
  struct Handlers {
    // The conditions have changed other than with the clock. Called at once, as a job may have to yield.
    wire::Callback changed;
    Logind::Handlers sleep;
  };

  // Calls no handler until the loop runs.
  Presence(wire::Loop& loop, PresenceSettings settings, Handlers handlers);
  ~Presence();
  void configure(PresenceSettings settings);

  Conditions conditions(Time now);
  // Whether any job is here. Load and power are then read more often, and sleep has to wait.
  void set_working(bool working);

  // False if the request is not about presence.
  bool hear(wire::Link& link, const pb::ToStartd& request, std::uint64_t id);
  // Call before a local link is destroyed.
  void forget(const wire::Link& link) { agents_.forget(link, BootClock::now()); }

 private:
  class Sensors;

  void open_sensors();

  wire::Loop& loop_;
  PresenceSettings settings_;
  Handlers handlers_;
  bool opening_ = false, working_ = false;
  Speed speed_;
  Attendance attendance_;
  Agents agents_;
  std::unique_ptr<Sensors> sensors_;  // None for a simulated owner.
  std::string logged_problem_;
};

}  // namespace gleaner::startd
