// master/host_command.h: `gleaner init`, `join`, `start` and `stop`.
// The program `gleaner` reads their options, and passes them here as NAME=VALUE.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gleaner::master {

// The exit status, or nothing if `name` is none of these.
std::optional<int> host_command(const std::string& name, const std::vector<std::string>& arguments);

}  // namespace gleaner::master
