// base/account.h: a user of this machine.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"

namespace gleaner {

struct Account {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home;
};

Result<Account> find_account(const std::string& name);
// Fails for a uid with no entry in the user database.
Result<Account> find_account(uid_t uid);

}  // namespace gleaner
