#include "startd/owners.h"

#include <dlfcn.h>
#include <systemd/sd-login.h>
#include <unistd.h>

#include <algorithm>

#include "base/account.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

// Below it are the system's own accounts, such as the login screen's.
constexpr uid_t kFirstPersonsId = 1000;

bool is_among(uid_t user, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [user](const std::string& name) {
    const Result<Account> account = find_account(name.substr(0, name.find('@')));
    return account && account->uid == user;
  });
}

}  // namespace

// The library is loaded only now, or every daemon would carry it.
bool sits_at_this_machine(uid_t user) {
  static void* const library = ::dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? ::dlsym(library, "sd_uid_get_seats") : nullptr;
  return function != nullptr && reinterpret_cast<decltype(&::sd_uid_get_seats)>(function)(user, 0, nullptr) > 0;
}

Status check_may_look(uid_t user, const config::Config& config) {
  TRY_ASSIGN(const std::int64_t first, config.integer("FIRST_JOB_ID"));
  TRY_ASSIGN(const std::int64_t count, config.integer("JOB_ID_COUNT"));
  if (user < first || user - first >= count) return {};
  return Diagnostic{"a job may not use `gleaner owner`", "", "", 0, EPERM};
}

Status check_may_change(uid_t user, const config::Config& config, const std::function<bool(uid_t)>& sits_here) {
  TRY(check_may_look(user, config));
  const std::vector<std::string> owners = config.list("MACHINE_OWNERS");
  if (user == 0 || user == ::geteuid() || is_among(user, config.list("QUEUE_SUPER_USERS")) || is_among(user, owners)) {
    return {};
  }
  TRY_ASSIGN(const bool simulated, config.boolean("SIMULATED_OWNER"));
  if (owners.empty() && !simulated && user >= kFirstPersonsId && sits_here(user)) return {};
  return Diagnostic{"only this machine's owner or an administrator may change how it is shared",
                    owners.empty() ? "log in at its own screen, or have an administrator name you in MACHINE_OWNERS"
                                   : "ask " + printable(join(owners, " or ")) + ", or to be added to MACHINE_OWNERS",
                    "", 0, EPERM};
}

}  // namespace gleaner::startd
