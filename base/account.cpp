#include "base/account.h"

#include <grp.h>
#include <pwd.h>

namespace gleaner {
namespace {

template <class Key, class Lookup>
Result<Account> look_up(Key key, Lookup lookup, const std::string& described) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(4096);
  int code = 0;
  while ((code = lookup(key, &entry, buffer.data(), buffer.size(), &found)) == ERANGE) buffer.resize(2 * buffer.size());
  if (code != 0) return system_error("look up " + described, code);
  if (found == nullptr) return Diagnostic{"this machine has no " + described, "see `getent passwd` for its users"};

  Account account{entry.pw_name, entry.pw_uid, entry.pw_gid, std::vector<gid_t>(32), entry.pw_dir};
  int count = static_cast<int>(account.groups.size());
  while (::getgrouplist(entry.pw_name, entry.pw_gid, account.groups.data(), &count) < 0) account.groups.resize(count);
  account.groups.resize(count);
  return account;
}

}  // namespace

Result<Account> find_account(const std::string& name) { return look_up(name.c_str(), ::getpwnam_r, "user " + name); }

Result<Account> find_account(uid_t uid) { return look_up(uid, ::getpwuid_r, "user with uid " + std::to_string(uid)); }

}  // namespace gleaner
