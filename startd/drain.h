// startd/drain.h: how an administrator takes a machine's jobs off it.
#pragma once

#include <optional>
#include <string>

#include "classad/expr.h"

namespace gleaner::startd {

// How long running jobs are given.
enum class Haste {
  peaceful,  // Until they end.
  graceful,  // Their retirement, and their time to vacate.
  quick,     // Only their time to vacate.
  fast,      // None: they are killed.
};

struct Drain {
  enum class Then { stay_drained, resume, reconfigure, restart, turn_off };

  Haste haste = Haste::graceful;
  Then then = Then::stay_drained;
  std::string id, reason;
  // Takes the place of START, to fill the slots that are waiting for others. Such jobs leave when those have.
  std::optional<classad::Expr> start;
  bool complete = false;
};

}  // namespace gleaner::startd
