// shadow/files/rollback.h: puts the submit host's files back as they were at the start of an epoch.
// Safe to repeat after a crash at any point. It never undoes what someone else wrote: it stops at such a file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shadow/files/journal.h"

namespace gleaner::shadow {

struct RolledBack {
  std::optional<Diagnostic> conflict;
  std::vector<std::string> notes;  // What was left alone.
};

// With `accept_changes`, files in conflict are left as they are and the rest is rolled back.
Result<RolledBack> roll_back(Journal& journal, std::uint64_t epoch, bool accept_changes);

}  // namespace gleaner::shadow
