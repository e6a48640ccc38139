// collector/relay.h: where a match goes. No I/O here.
#pragma once

#include "collector/store.h"

namespace gleaner::collector {

struct Relayed {
  LinkId link{};
  pb::FromCollector message;
};

// To the link that published the slot, with the demand's ad. If either ad has gone, an answer goes back instead.
Relayed relay(const Store& store, pb::Match match, LinkId negotiator);

}  // namespace gleaner::collector
