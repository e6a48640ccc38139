#include "startd/starter/prerequisites.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

Result<IdRange> read_id_range(const config::Config& config) {
  constexpr std::int64_t kFirstSafeId = 1000;
  TRY_ASSIGN(const std::int64_t first, config.integer("FIRST_JOB_ID"));
  TRY_ASSIGN(const std::int64_t count, config.integer("JOB_ID_COUNT"));
  if (first < kFirstSafeId || first > INT_MAX) {
    return config.problem("FIRST_JOB_ID", fmt::format("FIRST_JOB_ID is not from {} to {}", kFirstSafeId, INT_MAX),
                          "name the first of a range of ids that no user has");
  }
  if (count < 2 || count > INT_MAX - first) {
    return config.problem("JOB_ID_COUNT", fmt::format("JOB_ID_COUNT is not from 2 to {}", INT_MAX - first),
                          "allow two ids for each job that may run on this machine");
  }
  return IdRange{static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(count)};
}

std::vector<std::string> criu_candidates(const config::Config& config) {
  if (const auto given = config.find("CRIU")) return {find_program(*given).value_or(*given)};
  std::vector<std::string> candidates{normal_path(program_dir() + "/../criu/criu"),
                                      find_program("criu").value_or("/usr/sbin/criu")};
  std::erase_if(candidates, [](const std::string& path) { return !path_exists(path); });
  return candidates;
}

}  // namespace

Result<SandboxSettings> read_sandbox_settings(const config::Config& config) {
  SandboxSettings settings;
  settings.init_program = config.find("JOB_INIT").value_or(join_path(program_dir(), "gleaner-init"));
  settings.execute_dir = real_path(config.text("EXECUTE"));
  settings.cgroup = config.text("JOB_CGROUP");
  for (const char* knob : {"EXECUTE", "SPOOL", "LOG", "RUN", "CREDENTIALS_DIR"}) {
    settings.private_dirs.push_back(real_path(config.text(knob)));
  }
  for (const std::string& listed : split(config.text("JOB_HIDDEN_DIRS"), ",")) {
    const std::string dir(trim(listed));
    struct stat info{};
    if (!dir.starts_with('/') || real_path(dir) == "/" || (::stat(dir.c_str(), &info) == 0 && !S_ISDIR(info.st_mode))) {
      return config.problem("JOB_HIDDEN_DIRS", fmt::format("\"{}\" is not a folder that can be hidden", printable(dir)),
                            "give the whole paths of folders, with commas between them");
    }
    settings.private_dirs.push_back(real_path(dir));
  }
  TRY_ASSIGN(settings.ids, read_id_range(config));
  TRY_ASSIGN(settings.idle_priority, config.boolean("JOB_IDLE_PRIORITY"));
  return settings;
}

Status check_fuse() {
  const auto fuse = open_file("/dev/fuse", O_RDWR);
  if (fuse) return {};
  return Diagnostic{fuse.error().cause, "run `modprobe fuse`, or give this container /dev/fuse"};
}

Status check_passage(const std::string& execute_dir) {
  for (std::string dir = execute_dir; dir != "/"; dir = std::string(parent_of(dir))) {
    struct stat info{};
    if (::stat(dir.c_str(), &info) == 0 && (info.st_mode & S_IXOTH) == 0) {
      return Diagnostic{"jobs can't pass through " + dir, "allow it with chmod o+x, or move EXECUTE"};
    }
  }
  return {};
}

Result<Criu> find_criu(const config::Config& config) {
  TRY(make_dirs(kMachineStateDir));
  Result<Criu> criu = Criu::find(criu_candidates(config), join_path(kMachineStateDir, "criu-passes"));
  const std::string installer = normal_path(program_dir() + "/../scripts/install-criu");
  if (criu || config.find("CRIU") || !path_exists(installer)) return criu;
  return Diagnostic{criu.error().cause, fmt::format("run {}, which fetches a CRIU that works", installer)};
}

}  // namespace gleaner::startd
