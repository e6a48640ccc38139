// startd/presence/agents.h: what local programs say of the owner: each login's agent, and `gleaner pool touch`.
#pragma once

#include <map>

#include "startd/presence/attendance.h"
#include "wire/link.h"
#include "wire/startd.pb.h"

namespace gleaner::startd {

inline constexpr int kMaxReportsInSecond = 50;
inline constexpr std::size_t kMaxAgentText = 300;
// An agent reports at least once a minute.
inline constexpr Duration kAgentSilenceLimit = 150s;
// How long an agent that went with no farewell is missed, unless its user starts another.
inline constexpr Duration kLostAgentMemory = 15min;

class Agents {
 public:
  Agents(wire::Loop& loop, Attendance& attendance) : loop_(loop), attendance_(attendance), next_review_(loop) {}

  void touched(wire::Link& link, std::uint64_t milliseconds_ago, Time now);
  void reported(wire::Link& link, const pb::AgentReport& report, Time now);
  // Call before a link is destroyed.
  void forget(const wire::Link& link, Time now);
  // Tells the attendance of every agent. It is done by itself for as long as there is one, to notice silence.
  void review(Time now);

 private:
  struct Caller {
    explicit Caller(wire::Loop& loop) : pause(loop) {}
    std::string key;
    uid_t user = 0;
    std::optional<pb::AgentReport> report;
    Time heard, second_began;
    int messages = 0;
    std::optional<Time> flooded;
    wire::Timer pause;
  };

  Caller& admit(wire::Link& link, Time now);
  void show(const Caller& caller, Time now);
  void stop_missing(uid_t user, Time now);
  void review_later(Time now);

  wire::Loop& loop_;
  Attendance& attendance_;
  std::map<const wire::Link*, Caller> callers_;
  std::map<uid_t, Time> lost_;
  std::uint64_t last_number_ = 0;
  Time reviewed_;
  wire::Timer next_review_;
};

}  // namespace gleaner::startd
