// startd/rsh/server.h: runs the commands that a parallel job's other nodes send, inside this node's sandbox.
#pragma once

#include <string>

#include "base/fd.h"

namespace gleaner::rsh {

// A caller that can't prove that it has `key` starts no process. Each that can is served by one of its own.
[[noreturn]] void serve(Fd listener, const std::string& key);

}  // namespace gleaner::rsh
