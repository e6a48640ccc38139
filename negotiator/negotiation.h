// negotiator/negotiation.h: the negotiator's side of wire/collector.proto. No I/O or clock here.
#pragma once

#include "negotiator/matchmaker.h"
#include "wire/published_ads.h"

namespace gleaner::negotiator {

class Negotiation {
 public:
  struct Step {
    Pass pass;
    bool full = false;                       // Every pair was judged afresh.
    std::optional<std::string> significant;  // For the Negotiator ad's SignificantAttributes, if it is due.
    std::vector<wire::AdUpdate> ads;
    std::vector<pb::ToCollector> matches;  // To be sent after those ads.
  };

  // See Matchmaker for `first_id`.
  Negotiation(std::uint64_t first_id, Settings settings);
  // On each new link, since changes and answers may have been missed.
  void start_over(std::uint64_t first_id, Time now);

  // The first thing to say on the link.
  static pb::ToCollector subscription();
  void receive(const pb::FromCollector& message, Time now);
  // Call after receive(), and at the matchmaker's next_wake(). Nothing until every ad has come.
  std::optional<Step> negotiate(Now now);
  Matchmaker& matchmaker() { return matchmaker_; }

 private:
  void apply(const pb::AdChange& change, Time now);
  std::vector<wire::AdUpdate> recall_ads(const std::set<std::string>& claims);

  Matchmaker matchmaker_;
  bool synchronised_ = false, full_pass_ = false;
  std::set<std::string> published_recalls_;
  std::uint64_t published_significance_ = 0;
};

}  // namespace gleaner::negotiator
