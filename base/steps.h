// base/steps.h: named points in a daemon's work, at which a test can hold it, so as to cut the power exactly there.
// If kStepSocketVariable is in the daemon's environment, it names a Unix socket. At each step the daemon connects,
// sends the step's name, and waits until the other end closes. Without the variable, or a listener, a step does
// nothing.
#pragma once

#include <string_view>

namespace gleaner {

inline constexpr const char* kStepSocketVariable = "GLEANER_STEP_SOCKET";

// Not for a daemon's event loop, which must go on answering.
void reach_step(std::string_view name);

}  // namespace gleaner
