#include "base/account.h"

#include <grp.h>
#include <pwd.h>

#include "base/user_name.h"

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

  return Account{entry.pw_name, entry.pw_uid, entry.pw_gid, {}, entry.pw_dir};
}

Result<Account> with_groups(Result<Account> found) {
  TRY_ASSIGN(Account account, std::move(found));
  int count = 32;
  do {
    account.groups.resize(count);
  } while (::getgrouplist(account.name.c_str(), account.gid, account.groups.data(), &count) < 0);
  account.groups.resize(count);
  return account;
}

Result<Account> look_up(uid_t uid) { return look_up(uid, ::getpwuid_r, "user with uid " + std::to_string(uid)); }

}  // namespace

Result<Account> find_account(const std::string& name) {
  return with_groups(look_up(name.c_str(), ::getpwnam_r, "user " + name));
}

Result<Account> find_account(uid_t uid) { return with_groups(look_up(uid)); }

std::optional<std::string> name_of_user(uid_t uid) {
  const Result<Account> account = look_up(uid);
  return account ? std::optional(account->name) : std::nullopt;
}

}  // namespace gleaner
