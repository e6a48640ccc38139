// job/substitution.h: $$(Attr), $$(Attr:default) and $$([expression]), which take their values from the matched slot.
#pragma once

#include "base/result.h"
#include "classad/classad.h"

namespace gleaner::job {

// Whether any attribute, the chain's included, has a $$() in it.
bool has_substitutions(const classad::ClassAd& job);

// The attributes that change for a run on `slot`, to lay over the ad that the run is given, with MATCH_Attr for each
// slot attribute used and MATCH_EXP_Name for each string changed. Store only the MATCH_ ones in the queue: the next
// run may match another slot. Fails, naming it, on a $$() that has no value and no default.
Result<classad::ClassAd> substitute(const classad::ClassAd& job, const classad::ClassAd& slot);

}  // namespace gleaner::job
