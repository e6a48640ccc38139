#include "negotiator/bulletin.h"

#include "negotiator/accounts.h"

namespace gleaner::negotiator {

std::vector<wire::AdUpdate> Bulletin::compose(Matchmaker& matchmaker, Now now) {
  matchmaker.shares().usage().advance(now);
  std::vector<wire::AdUpdate> updates;
  for (auto& [name, ad] : accounting_ads(matchmaker.view(now)))
    updates.push_back({pb::AD_TYPE_ACCOUNTING, name, std::move(ad)});

  const Explanations explanations = matchmaker.explain(now);
  const std::map<std::string, Place> places = places_in_line(matchmaker.view(now));
  for (const Demand* demand : matchmaker.view(now).waiting) {
    classad::ClassAd ad;
    if (const auto found = explanations.find(demand->name()); found != explanations.end()) {
      std::vector<classad::Expr> reasons;
      for (const std::string& reason : found->second) reasons.push_back(classad::Expr::of(std::string_view(reason)));
      ad.set("Reasons", classad::Expr::list(std::move(reasons)));
    }
    if (places.size() > 1) {
      ad.set("Place", places.at(demand->submitter()).number);
      ad.set("Standing", places.at(demand->submitter()).standing);
    }
    if (ad.begin() != ad.end()) updates.push_back({pb::AD_TYPE_EXPLANATION, demand->name(), std::move(ad)});
  }

  auto lapsed = std::exchange(posted_, {});
  for (const wire::AdUpdate& update : updates) lapsed.erase(*posted_.emplace(update.type, update.name).first);
  for (const auto& [type, name] : lapsed) updates.push_back({type, name, std::nullopt});
  return updates;
}

}  // namespace gleaner::negotiator
