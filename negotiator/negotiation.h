// negotiator/negotiation.h: the negotiator's side of wire/collector.proto, for the life of one link to the collector.
// Changes and answers may be missed between links, so nothing learned on one can be trusted on the next.
// No I/O or clock here.
#pragma once

#include "negotiator/matchmaker.h"
#include "wire/collector.pb.h"

namespace gleaner::negotiator {

class Negotiation {
 public:
  struct Step {
    Pass pass;
    bool full = false;                       // Every pair was judged afresh.
    std::optional<std::string> significant;  // For the Negotiator ad's SignificantAttributes, if it is due.
    std::vector<pb::ToCollector> matches;    // To be sent after that ad.
  };

  // See Matchmaker for `first_id`.
  Negotiation(std::uint64_t first_id, Ranks ranks);

  // The first thing to say on the link.
  static pb::ToCollector subscription();
  void receive(const pb::FromCollector& message, Time now);
  // Call after receive(), and at the matchmaker's next_wake(). Nothing until every ad has come.
  std::optional<Step> negotiate(Now now);
  Matchmaker& matchmaker() { return matchmaker_; }

 private:
  void apply(const pb::AdChange& change);

  Matchmaker matchmaker_;
  bool synchronised_ = false, full_pass_ = false;
  std::uint64_t published_significance_ = 0;
};

}  // namespace gleaner::negotiator
