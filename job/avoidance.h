// job/avoidance.h: the workstations that a user's jobs avoid for now, because they have been failing them all.
// The schedd shows these attributes in that user's demand ads and waiting jobs. They are not stored.
#pragma once

#include "classad/classad.h"
#include "classad/parse.h"

namespace gleaner::job {

namespace attr {
inline const classad::Name kAvoidedMachines{"AvoidedMachines"};
inline const classad::Name kAvoidedMachinesReason{"AvoidedMachinesReason"};
}  // namespace attr

// What matching requires of a job that has them.
inline const classad::Expr& avoidance_clause() {
  static const classad::Expr kElsewhere = classad::must_parse("!stringListMember(TARGET.Machine, MY.AvoidedMachines)");
  return kElsewhere;
}

}  // namespace gleaner::job
