// agent/x11.h: touches on an X11 display, from an alarm on the SYNC extension's IDLETIME counter. No key reaches us.
#pragma once

#include <memory>

#include "agent/display.h"

namespace gleaner::agent {

std::unique_ptr<Display> watch_x11(wire::Loop& loop, Desktop& desktop, const std::string& display, wire::Callback gone);

}  // namespace gleaner::agent
