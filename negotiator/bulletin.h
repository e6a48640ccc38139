// negotiator/bulletin.h: the ads that the negotiator publishes for people to read. Matching needs none of them.
#pragma once

#include <set>
#include <utility>
#include <vector>

#include "negotiator/matchmaker.h"
#include "wire/published_ads.h"

namespace gleaner::negotiator {

class Bulletin {
 public:
  // Every Explanation and Accounting ad, and the withdrawal of those that have lapsed since the last call.
  std::vector<wire::AdUpdate> compose(Matchmaker& matchmaker, Now now);

 private:
  std::set<std::pair<pb::AdType, std::string>> posted_;
};

}  // namespace gleaner::negotiator
