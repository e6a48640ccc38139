// simulator/simulation.h: runs a study on the product's own negotiator, queue and slot policy.
#pragma once

#include "simulator/site.h"

namespace gleaner::simulator {

// The same study gives the same books every time, unless one of its expressions calls random().
Result<Books> simulate(const Study& study, const Witness& witness = {});

}  // namespace gleaner::simulator
