#include "master/backup.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/account.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/sqlite.h"
#include "base/text.h"
#include "master/host_config.h"
#include "master/mirror.h"
#include "master/service.h"
#include "master/supervisor.h"
#include "schedd/store.h"

namespace gleaner::master {
namespace {

constexpr std::string_view kBackupHeading = "gleaner backup ";
constexpr std::int64_t kBackupFormat = 1;
constexpr int kMostPasses = 10;
constexpr std::string_view kUsersFolder = "users";

struct Part {
  const char* name;
  const char* knob;
};
constexpr Part kParts[] = {{"spool", "SPOOL"}, {"authority", "AUTHORITY_DIR"}, {"credentials", "CREDENTIALS_DIR"}};

// These may be links that the administrator made, which mirror() would not follow.
Result<std::string> place_of(const config::Config& config, const char* knob) {
  TRY_ASSIGN(const Fd folder, open_file(config.text(knob), O_PATH | O_DIRECTORY));
  return path_of(folder.get());
}

bool is_in_credentials(const config::Config& config, const Part& part) {
  return part.name == std::string_view("authority") &&
         normal_path(config.text(part.knob)) == normal_path(config.text("CREDENTIALS_DIR"));
}

bool is_database_file(const std::string& name) {
  return name.ends_with(".db") || name.ends_with(".db-wal") || name.ends_with(".db-shm");
}

Status sync_disk_of(const std::string& path) {
  TRY_ASSIGN(const Fd folder, open_file(path, O_RDONLY | O_DIRECTORY));
  if (::syncfs(folder.get()) != 0) return system_error("write " + path);
  return {};
}

// A daemon's files are databases, or are replaced whole.
Status back_up_daemons_folder(const std::string& from, const std::string& to) {
  TRY(mirror(from, to, is_database_file));
  TRY_ASSIGN(const std::vector<std::string> names, list_dir(from));
  for (const std::string& name : names) {
    if (name.ends_with(".db")) TRY(Database::copy(join_path(from, name), join_path(to, name)));
  }
  return {};
}

// A checkpoint's files come before the one that names them and go after it, so they agree once no name changes.
Status copy_jobs_folder(const std::string& from, const std::string& to) {
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const Result<bool> changed = mirror(from, to);
    if (!changed && changed.error().code == ENOENT) return remove_tree(to);  // The job has ended.
    TRY(changed);
    if (pass > 0 && !*changed) return {};
  }
  return Diagnostic{.cause = "it kept changing", .code = EAGAIN};
}

// What one user has put there must not cost the host its backup, or its restore.
Status copy_users(const std::string& from, const std::string& to) {
  const Exempt all = [](const std::string&) { return true; };
  TRY(mirror(from, to, all));
  TRY_ASSIGN(const std::vector<std::string> users, list_dir(from));
  for (const std::string& user : users) {
    const Result<std::vector<std::string>> jobs = list_dir(join_path(from, user));
    if (!jobs) continue;
    TRY(mirror(join_path(from, user), join_path(to, user), all));
    for (const std::string& job : *jobs) {
      const std::string name = join_path(user, job);
      Status copied = copy_jobs_folder(join_path(from, name), join_path(to, name));
      if (copied || copied.error().code == ENOTDIR) continue;
      if (copied.error().code != EAGAIN && copied.error().code != ENAMETOOLONG) return copied;
      // The folders of a copy that was given up are not yet the user's, who could do nothing with them.
      const bool given_up = copied.error().code == ENAMETOOLONG;
      if (given_up) TRY(remove_tree(join_path(to, name)));
      const Diagnostic doubt{fmt::format("the copy of {} {}: {}", printable(normal_path(join_path(from, name))),
                                         given_up ? "is left out" : "may be incomplete", copied.error().cause),
                             "from this backup, that job may have to start afresh"};
      fmt::print(stderr, "{}\n", render(doubt, "warning"));
    }
  }
  return {};
}

// The queue goes before the jobs' folders, which may then be newer than it says, as they may after a crash.
Status back_up_spool(const std::string& from, const std::string& to) {
  const Exempt is_folder = [&](const std::string& name) { return path_exists(join_path(from, name) + "/."); };
  TRY(mirror(from, to, is_folder));
  TRY_ASSIGN(const std::vector<std::string> names, list_dir(from));
  for (const std::string& name : names) {
    if (name == kUsersFolder || !is_folder(name)) continue;
    TRY(back_up_daemons_folder(join_path(from, name) + "/.", join_path(to, name)));
  }
  if (!path_exists(join_path(from, kUsersFolder))) return {};
  return copy_users(join_path(from, kUsersFolder) + "/.", join_path(to, kUsersFolder));
}

Status fill_backup(const config::Config& config, const std::string& config_file, const std::string& folder) {
  TRY_ASSIGN(const std::string settings, read_file(config_file));
  TRY(write_file(join_path(folder, "condor_config"), settings));
  for (const Part& part : kParts) {
    if (is_in_credentials(config, part) || !path_exists(config.text(part.knob))) continue;
    TRY_ASSIGN(const std::string from, place_of(config, part.knob));
    if (is_within(folder, from)) return Diagnostic{"a backup can't be inside " + from, "name a folder elsewhere"};
    if (&part == kParts) {
      TRY(back_up_spool(from, join_path(folder, part.name)));
    } else {
      TRY(mirror(from, join_path(folder, part.name)));
    }
  }
  TRY(write_file(join_path(folder, "format"), fmt::format("{}{}\n", kBackupHeading, kBackupFormat)));
  return sync_disk_of(folder);
}

Status check_backup_format(const std::string& folder) {
  const Result<std::string> line = read_file(join_path(folder, "format"), 100);
  if (!line && line.error().code == EACCES) return line.error();
  const auto format =
      line && line->starts_with(kBackupHeading) ? parse_int(trim(line->substr(kBackupHeading.size()))) : std::nullopt;
  if (!format) return Diagnostic{"this is not a backup", "name a folder that `gleaner backup` made", folder};
  if (*format == kBackupFormat) return {};
  return Diagnostic{fmt::format("this backup has format {}, and this Gleaner knows {}", *format, kBackupFormat),
                    "upgrade Gleaner", folder};
}

Status check_vacancy(const config::Config& config, const std::string& config_file) {
  if (Service(config, config_file).running()) return Diagnostic{"this host's daemons are running", "`gleaner stop`"};
  for (const Part& part : kParts) {
    if (const auto names = list_dir(config.text(part.knob)); names && !names->empty()) {
      return Diagnostic{config.text(part.knob) + " is not empty, and a restore replaces nothing", "move it aside"};
    }
  }
  return {};
}

// On a reinstalled machine the manager's user may have another number.
Status give_to_managers_user(const config::Config& config, const std::string& spool) {
  const Result<Account> user = find_account(config.text("MANAGER_USER"));
  if (!user || ::geteuid() != 0) return {};
  TRY_ASSIGN(const std::vector<std::string> folders, list_dir(spool));
  for (const std::string& name : folders) {
    const std::string folder = join_path(spool, name);
    struct stat info{};
    if (::lstat(folder.c_str(), &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid == 0) continue;
    TRY_ASSIGN(std::vector<std::string> files, list_dir(folder));
    files.emplace_back(".");
    for (const std::string& file : files) {
      if (::lchown(join_path(folder, file).c_str(), user->uid, user->gid) != 0)
        return system_error("restore " + folder);
    }
  }
  return {};
}

// The users' folders come first, as the last step of a mirror() opens the spool to them.
Status restore_spool(const config::Config& config, const std::string& from, const std::string& spool) {
  if (path_exists(join_path(from, kUsersFolder))) {
    TRY(copy_users(join_path(from, kUsersFolder), join_path(spool, kUsersFolder)));
  }
  TRY(mirror(from, spool, [](const std::string& name) { return name == kUsersFolder; }));
  TRY(give_to_managers_user(config, spool));
  const std::string queue = join_path(spool, "queue/queue.db");
  if (!path_exists(queue)) return {};
  TRY_ASSIGN(schedd::Store store, schedd::Store::open(queue));
  return store.mark_restored();
}

void empty_folder(const std::string& folder) {
  const Result<std::vector<std::string>> names = list_dir(folder);
  if (!names) return;
  for (const std::string& name : *names) (void)remove_tree(join_path(folder, name));
}

// The credentials come last, and without them no daemon starts on what a failure left.
Status restore_parts(const config::Config& config, const std::string& folder) {
  for (const char* knob : {"LOCAL_DIR", "RUN", "LOG", "EXECUTE"}) TRY(make_dirs(config.text(knob)));
  for (const Part& part : kParts) {
    if (!path_exists(join_path(folder, part.name))) continue;
    TRY(make_dirs(config.text(part.knob)));
    TRY_ASSIGN(const std::string to, place_of(config, part.knob));
    if (::chmod(to.c_str(), 0700) != 0) return system_error("restore " + to);  // Until it is whole.
    if (&part == kParts) {
      TRY(restore_spool(config, join_path(folder, part.name), to));
    } else {
      TRY(mirror(join_path(folder, part.name), to));
    }
    TRY(sync_disk_of(to));
  }
  return {};
}

}  // namespace

Status back_up(const std::string& folder) {
  TRY_ASSIGN(const std::string config_file, HostConfig::find());
  TRY_ASSIGN(const config::Config config, config::load_file(config_file, kMasterScope));
  if (!path_exists(config.text("CREDENTIALS_DIR"))) return Diagnostic{"this host is in no pool, and has no state"};
  TRY_ASSIGN(const std::string here, current_dir());
  const std::string target = normal_path(join_path(here, folder));
  if (path_exists(target)) return Diagnostic{target + " exists already", "name a new folder, such as today's date"};
  TRY_ASSIGN(const std::string draft, make_temp_dir(target + ".partial-"));
  Status made = fill_backup(config, config_file, draft);
  if (made && std::rename(draft.c_str(), target.c_str()) != 0) made = system_error("make " + target);
  if (!made) (void)remove_tree(draft);
  TRY(made);
  TRY(sync_dir(std::string(parent_of(target))));
  fmt::print("This host's state is in {}. It holds keys: keep it secret.\n", target);
  for (const std::string& source : config.sources()) {
    if (source != config_file) fmt::print("It lacks {}, which the configuration reads.\n", printable(source));
  }
  return {};
}

Status restore(const std::string& folder) {
  TRY(check_backup_format(folder));
  TRY_ASSIGN(const std::string config_file, HostConfig::find());
  TRY_ASSIGN(HostConfig file, HostConfig::open());
  if (path_exists(config_file)) {
    TRY_ASSIGN(const config::Config present, file.load());
    TRY(check_vacancy(present, config_file));
  }
  TRY_ASSIGN(const std::string settings, read_file(join_path(folder, "condor_config")));
  if (!file.is_set_up()) {
    if (path_exists(config_file) && std::rename(config_file.c_str(), (config_file + ".before-restore").c_str()) != 0) {
      return system_error("move " + config_file);
    }
    TRY(replace_file_durably(config_file, settings));
  }
  TRY_ASSIGN(const config::Config config, config::load_file(config_file, kMasterScope));
  TRY(check_vacancy(config, config_file));
  if (Status restored = restore_parts(config, folder); !restored) {
    for (const Part& part : kParts) empty_folder(config.text(part.knob));
    return restored;
  }
  fmt::print("This host is as it was when the backup was made. `gleaner start` starts its daemons.\n");
  return {};
}

}  // namespace gleaner::master
