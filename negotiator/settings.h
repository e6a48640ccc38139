// negotiator/settings.h: all that the configuration tells the negotiator. `{}` is a pool with no policy of its own.
#pragma once

#include "config/config.h"
#include "negotiator/limits.h"
#include "negotiator/preemption.h"
#include "negotiator/round.h"
#include "negotiator/shares.h"

namespace gleaner::negotiator {

struct Settings {
  std::string slot_constraint;  // Empty: all.
  Ranks ranks;
  Sharing sharing;
  Ceilings ceilings;
  Preemption::Rules preemption;
  std::optional<Duration> hold_room_after;

  static Result<Settings> from(const config::Config& config);
};

}  // namespace gleaner::negotiator
