// wire/exit_status.h: how a daemon that can't run tells whoever started it whether to try again.
#pragma once

#include <cerrno>
#include <cstdlib>
#include <initializer_list>

#include "wire/daemon.h"

namespace gleaner::wire {

// A full disk is cleared, and at boot an address may come later than we do.
inline int exit_status_for(const Diagnostic& problem) {
  for (const int passing : {ENOSPC, EDQUOT, EADDRNOTAVAIL, ENOMEM, ENFILE}) {
    if (problem.code == passing) return EXIT_FAILURE;
  }
  return kExitMisconfigured;
}

}  // namespace gleaner::wire
