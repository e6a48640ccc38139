// tools/pool_views.h: the tables of condor_status, in HTCondor's layouts. With no ads they print nothing.
#pragma once

#include <memory>

#include "tools/listing.h"

namespace gleaner::tools {

enum class PoolView : std::uint8_t {
  slots,
  claimed,
  states,
  compact,  // A line for each machine, from all of its slots.
  schedds,
  submitters,
  negotiators,
  daemons,
  any,
};

std::unique_ptr<Listing> pool_table(PoolView view, bool totals_only, const Page& page);

// As people sort names: ws2 comes before ws10.
bool natural_less(std::string_view a, std::string_view b);

}  // namespace gleaner::tools
