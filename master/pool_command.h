// master/pool_command.h: the command line of `gleaner pool`.
#pragma once

#include <string>
#include <vector>

namespace gleaner::master {

// `arguments` follow the word "pool". Returns the exit status.
int pool_command(const std::vector<std::string>& arguments);

}  // namespace gleaner::master
