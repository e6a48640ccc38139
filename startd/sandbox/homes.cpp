#include "startd/sandbox/homes.h"

#include <pwd.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <map>
#include <set>

#include "base/account.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

std::map<uid_t, std::string> local_homes() {
  std::map<uid_t, std::string> homes;
  FILE* file = std::fopen("/etc/passwd", "re");
  if (file == nullptr) return homes;
  passwd entry{};
  std::array<char, 16384> texts;
  for (passwd* read = nullptr; ::fgetpwent_r(file, &entry, texts.data(), texts.size(), &read) == 0;) {
    if (entry.pw_dir != nullptr) homes.emplace(entry.pw_uid, entry.pw_dir);
  }
  std::fclose(file);
  return homes;
}

}  // namespace

std::vector<std::string> homes_elsewhere() {
  std::map<uid_t, std::string> homes = local_homes();
  const auto logged_in = list_dir("/run/user");
  for (const std::string& name : logged_in ? *logged_in : std::vector<std::string>()) {
    const auto uid = static_cast<uid_t>(parse_int(name).value_or(0));
    if (homes.contains(uid)) continue;
    if (const Result<Account> account = find_account(uid)) homes.emplace(uid, account->home);
  }
  std::set<std::string> found;
  for (const auto& [uid, home] : homes) {
    if (uid < kFirstPersonsUid || !home.starts_with('/')) continue;
    // One in /home may be a link to another disk.
    const Result<Fd> folder = open_file(home, O_PATH | O_DIRECTORY);
    const Result<std::string> real = folder ? path_of(folder->get()) : folder.error();
    if (!real || is_within(*real, "/home")) continue;
    // An account that has no home names a folder of the system's, which jobs need.
    struct stat info{};
    if (::fstat(folder->get(), &info) == 0 && info.st_uid == uid) found.insert(*real);
  }
  return {found.begin(), found.end()};
}

}  // namespace gleaner::startd
