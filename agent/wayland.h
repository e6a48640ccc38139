// agent/wayland.h: use of a Wayland desktop, from ext-idle-notify-v1. The compositor says only "idle" and "no longer
// idle", and holds back the former while a window inhibits idling.
#pragma once

#include <memory>

#include "agent/display.h"

namespace gleaner::agent {

std::unique_ptr<Display> watch_wayland(wire::Loop& loop, Desktop& desktop, const std::string& socket,
                                       wire::Callback gone);

}  // namespace gleaner::agent
