// startd/owner_report.h: `gleaner owner status`, in plain words. No I/O here.
#pragma once

#include <string>

#include "startd/claims.h"
#include "startd/preferences.h"

namespace gleaner::startd {

struct MachineView {
  const Settings& settings;
  const Slots& slots;
  const Claims& claims;
  const Preferences& preferences;
  Now now;
};

// What is running and for whom, why or why not, the owner's settings, and what the machine has given.
std::string report_to_owner(const MachineView& view);
// The part about the settings.
std::string describe_preferences(const Preferences& preferences);
// "until 17:30, 2 hours from now"
std::string describe_pause(UnixTime until, UnixTime now);

}  // namespace gleaner::startd
