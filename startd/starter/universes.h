// startd/starter/universes.h: the work of a run, on its starter's thread. Each function reports the run's end, and only
// then tidies up.
#pragma once

#include <optional>

#include "startd/starter/run.h"
#include "startd/starter/shared.h"

namespace gleaner::startd {

// What one run after another of a claim uses.
struct Workbench {
  const Workstation::Shared& workstation;
  wire::ShadowRoute route;
  RunEvents events;
  std::unique_ptr<Sandbox> sandbox;
  std::unique_ptr<wire::ShadowLink> link;
  std::optional<Account> submitter;  // The last that was looked up.
  bool has_own_mounts = false;
};

void run_vanilla(Run& run, Workbench& bench);  // And java, and a parallel job's node.
void run_standard(Run& run, Workbench& bench);

}  // namespace gleaner::startd
