// negotiator/turns.h: whose turn it is on a machine that is full, for the policies that make room.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "negotiator/layout.h"
#include "negotiator/policy.h"

namespace gleaner::negotiator {

// Room is made only for so many demands at the front of each submitter's line.
inline constexpr std::size_t kFrontOfLine = 32;

// How long to wait before judging so many pairs again, so that it takes about a hundredth of a core.
inline Duration pause_after(std::size_t pairs_judged) { return std::clamp<Duration>(100us * pairs_judged, 1s, 60s); }

// For the length of one pass.
class Turns {
 public:
  struct Line {
    std::string submitter;
    Standing standing;
    std::vector<Demand*> demands;
  };

  explicit Turns(Referee& referee);

  // The submitter whose turn it is comes first.
  const std::vector<Line>& lines() const { return lines_; }
  // Whether they would suit each other if the machine were empty, and no policy objects.
  bool could_have(Demand& demand, const Machine& machine);
  // Whether no job ahead of it in its submitter's line could have the machine.
  bool leads_own_line(const Line& line, const Demand& demand, const Machine& machine);
  // Whether no other submitter who stands better than that could.
  bool leads_others(const Line& line, const Standing& standing, const Machine& machine);
  // It can't start, so it is ahead of nobody.
  void pass_over(const Demand& demand) { passed_over_.insert(&demand); }
  std::size_t pairs_judged() const { return verdicts_.size(); }

 private:
  bool is_rival(Demand& demand, const Machine& machine);

  Referee& referee_;
  std::vector<Line> lines_;
  std::map<std::pair<const Demand*, const Machine*>, bool> verdicts_;
  std::set<const Demand*> passed_over_;
};

}  // namespace gleaner::negotiator
