// master/host_command.h: `gleaner init`, `join`, `start` and `stop`, and the way in for `backup` and `glidein`.
// The program `gleaner` reads their options, and passes them here as NAME=VALUE.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "wire/enrol.pb.h"

namespace gleaner::master {

using Choices = std::map<std::string, std::string, std::less<>>;

// The exit status, or nothing if `name` is none of these.
std::optional<int> host_command(const std::string& name, const std::vector<std::string>& arguments);

// "-" stands for the standard input, which may hold the whole line that the manager printed.
Result<pb::Token> read_token(std::string text);
Status join_pool(const Choices& choices);

}  // namespace gleaner::master
