#include "startd/transfer/rights.h"

#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace gleaner::startd {

Status take_rights_of(const Account& user) {
  if (::geteuid() != 0) return {};
  // The C library's setgroups would change every thread's.
  if (::syscall(SYS_setgroups, user.groups.size(), user.groups.data()) != 0) return system_error("change groups");
  ::setfsgid(user.gid);
  ::setfsuid(user.uid);
  if (static_cast<uid_t>(::setfsuid(-1)) != user.uid) return system_error("change user", EPERM);
  return {};
}

}  // namespace gleaner::startd
