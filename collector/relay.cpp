#include "collector/relay.h"

#include "classad/codec.h"

namespace gleaner::collector {

Relayed relay(const Store& store, pb::Match match, LinkId negotiator) {
  const Store::Entry* slot = store.find({pb::AD_TYPE_MACHINE, match.slot()});
  const Store::Entry* demand = store.find({pb::AD_TYPE_DEMAND, match.demand()});
  pb::FromCollector message;
  if (slot && slot->link && (demand || match.count() == 0)) {
    if (demand) match.set_demand_ad(classad::encode(demand->ad));
    *message.mutable_match() = std::move(match);
    return {*slot->link, std::move(message)};
  }
  // Nobody else will answer, and the negotiator would wait for its deadline.
  message.mutable_answer()->set_match(match.id());
  message.mutable_answer()->set_slot(match.slot());
  return {negotiator, std::move(message)};
}

}  // namespace gleaner::collector
