#include "wire/privileges.h"

#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/account.h"
#include "base/log.h"
#include "base/text.h"

namespace gleaner::wire {

Status give_up_root(const config::Config& config, int own_folder) {
  const std::optional<std::string> name = config.find("MANAGER_USER");
  if (!name || ::geteuid() != 0) return {};
  const Result<Account> user = find_account(*name);
  if (!user) {
    log::warning("running as root, as there is no user {}; make it, or see MANAGER_USER", printable(*name));
    return {};
  }
  if (own_folder >= 0 && ::fchown(own_folder, user->uid, user->gid) != 0) {
    return system_error("give a folder to " + user->name);
  }
  const pid_t master = ::getppid();
  if (::setgroups(user->groups.size(), user->groups.data()) != 0 || ::setresgid(user->gid, user->gid, user->gid) != 0 ||
      ::setresuid(user->uid, user->uid, user->uid) != 0) {
    return system_error("become the user " + user->name);
  }
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  ::prctl(PR_SET_DUMPABLE, 0);         // Its keys are in its memory, and other daemons share its user.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // The change of user cleared it.
  if (::getppid() != master) return Diagnostic{"the master has gone"};
  return {};
}

std::set<uid_t> administrators(const config::Config& config, uid_t starter) {
  std::set<uid_t> users{0, starter};
  for (const std::string& user : config.list("QUEUE_SUPER_USERS")) {
    const Result<Account> account = find_account(user.substr(0, user.find('@')));
    if (account) users.insert(account->uid);
  }
  return users;
}

}  // namespace gleaner::wire
