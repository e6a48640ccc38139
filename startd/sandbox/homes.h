// startd/sandbox/homes.h: finds people's home folders that are not under /home.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace gleaner::startd {

inline constexpr uid_t kFirstPersonsUid = 1000;

// Of those in /etc/passwd, and of those who are logged in, whom a directory service may know instead.
std::vector<std::string> homes_elsewhere();

}  // namespace gleaner::startd
