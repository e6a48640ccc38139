#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "job/attributes.h"
#include "job/resumption.h"
#include "startd/criu/platform.h"
#include "startd/starter/shared.h"
#include "startd/transfer/transfer.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

std::string real_path(const std::string& path) {
  std::string resolved(PATH_MAX, '\0');
  return ::realpath(path.c_str(), resolved.data()) != nullptr ? std::string(resolved.data()) : path;
}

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

Result<SandboxSettings> read_sandbox_settings(const config::Config& config) {
  SandboxSettings settings;
  settings.init_program = config.find("JOB_INIT").value_or(join_path(program_dir(), "gleaner-init"));
  TRY(make_dirs(config.text("EXECUTE")));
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

Result<std::uint64_t> cache_bytes(const config::Config& config, std::string_view knob) {
  TRY_ASSIGN(const std::int64_t mebibytes, config.integer(knob));
  if (mebibytes < 0 || mebibytes > INT_MAX) {
    return config.problem(knob, fmt::format("{} is not a size", knob), "give a number of MiB");
  }
  return static_cast<std::uint64_t>(mebibytes) << 20;
}

// Starting a JVM to ask it would take longer than starting the whole pool.
void advertise_java(const std::string& java, classad::ClassAd& abilities) {
  abilities.set(attr::kHasJava, true);
  const auto release = read_file(join_path(parent_of(parent_of(real_path(java))), "release"));
  if (!release) return;
  for (const std::string& line : split(*release, "\n")) {
    const auto parts = split(line, "\"");
    if (parts.size() != 2) continue;
    if (parts[0] == "IMPLEMENTOR=") abilities.set("JavaVendor", parts[1]);
    if (parts[0] != "JAVA_VERSION=") continue;
    abilities.set("JavaVersion", parts[1]);
    const std::size_t end = parts[1].find('.', parts[1].starts_with("1.") ? 2 : 0);
    abilities.set("JavaSpecificationVersion", parts[1].substr(0, end));
  }
}

void advertise_missing_isolation(Workstation::Shared& shared) {
  const SandboxHost& host = *shared.sandboxes;
  std::vector<std::string> missing = host.missing();
  missing.insert(missing.end(), host.missing_controls().begin(), host.missing_controls().end());
  if (const GpuNames unplaced = shared.gpus.without_nodes(); !unplaced.empty()) {
    missing.push_back("hidden GPUs: there is no DeviceMinor for " + join(unplaced, ", "));
  }
  if (missing.empty()) return;
  shared.abilities.set("MissingIsolation", join(missing, "; "));
  if (host.missing().empty()) return log::info("jobs lack {}", join(missing, "; "));
  log::warning("jobs lack {}", join(missing, "; "));
}

std::optional<std::string> closed_folder_above(const std::string& path) {
  for (std::string dir = path; dir != "/"; dir = std::string(parent_of(dir))) {
    struct stat info{};
    if (::stat(dir.c_str(), &info) == 0 && (info.st_mode & S_IXOTH) == 0) return dir;
  }
  return std::nullopt;
}

std::vector<std::string> criu_candidates(const config::Config& config) {
  if (const auto given = config.find("CRIU")) return {find_program(*given).value_or(*given)};
  std::vector<std::string> candidates{normal_path(program_dir() + "/../criu/criu"),
                                      find_program("criu").value_or("/usr/sbin/criu")};
  std::erase_if(candidates, [](const std::string& path) { return !path_exists(path); });
  return candidates;
}

Result<Criu> find_checkpointing(const config::Config& config, const Workstation::Shared& shared) {
  const SandboxHost& host = *shared.sandboxes;
  if (!host.changes_user()) return Diagnostic{"the startd does not run as root", "start it as root"};
  if (!host.missing().empty()) {
    return Diagnostic{"jobs lack " + host.missing().back(),
                      "give the startd CAP_SYS_ADMIN and a cgroup v2 folder that it may write in"};
  }
  if (const auto fuse = open_file("/dev/fuse", O_RDWR); !fuse) {
    return Diagnostic{fuse.error().cause, "load the fuse module, or give this container /dev/fuse"};
  }
  if (const auto closed = closed_folder_above(host.settings().execute_dir)) {
    return Diagnostic{"jobs can't pass through " + *closed, "allow it with chmod o+x, or move EXECUTE"};
  }
  if (!shared.credentials.self().has(wire::Role::checkpoint)) {
    return Diagnostic{"this host's certificate lacks the checkpoint role", "issue one that has it"};
  }
  return Criu::find(criu_candidates(config), join_path(kMachineStateDir, "criu-passes"));
}

Status open_checkpointing(const config::Config& config, Workstation::Shared& shared) {
  Result<Criu> criu = find_checkpointing(config, shared);
  shared.abilities.set(attr::kHasCheckpointing, static_cast<bool>(criu));
  if (!criu) {
    shared.checkpointing_problem = one_line(criu.error());
    shared.abilities.set("CheckpointingProblem", shared.checkpointing_problem);
    log::info("standard jobs can't run here: {}", shared.checkpointing_problem);
    return {};
  }
  shared.criu = std::move(*criu);
  const Result<Platform> platform = find_platform(split(config.text("IGNORED_CPU_FEATURES")));
  if (!platform) return config.problem("IGNORED_CPU_FEATURES", platform.error().cause, platform.error().remedy);
  shared.abilities.set(attr::kCheckpointPlatform, platform->words);
  shared.abilities.set(attr::kCheckpointPlatformV1, platform->version_1);
  TRY_ASSIGN(const std::uint64_t limit, cache_bytes(config, "CONTENT_CACHE_MB"));
  TRY_ASSIGN(shared.contents,
             ContentCache::open(join_path(shared.sandboxes->settings().execute_dir, "contents"), limit));
  return {};
}

}  // namespace

Workstation::Workstation(std::unique_ptr<Shared> shared) : shared_(std::move(shared)) {}
Workstation::~Workstation() = default;

const classad::ClassAd& Workstation::abilities() const { return shared_->abilities; }
const std::vector<std::string>& Workstation::gpus() const { return shared_->gpus.offered(); }

Result<std::unique_ptr<Workstation>> Workstation::open(const config::Config& config,
                                                       const wire::Credentials& credentials) {
  auto shared =
      std::make_unique<Shared>(Shared{credentials, config.text("UID_DOMAIN"), config.text("FILESYSTEM_DOMAIN")});
  classad::ClassAd& abilities = shared->abilities;

  TRY_ASSIGN(SandboxSettings settings, read_sandbox_settings(config));
  TRY_ASSIGN(shared->sandboxes, SandboxHost::open(std::move(settings)));
  TRY_ASSIGN(shared->limit_rules, LimitRules::from(config));
  TRY_ASSIGN(shared->gpus, GpuInventory::take(config, join_path(program_dir(), "gleaner-gpus")));
  if (shared->sandboxes->has_survivors()) shared->gpus.withhold("a process of an earlier job has not died");
  abilities.update(shared->gpus.ad());
  advertise_missing_isolation(*shared);

  TRY_ASSIGN(const std::uint64_t limit, cache_bytes(config, "INPUT_CACHE_MB"));
  TRY_ASSIGN(shared->inputs, InputCache::open(join_path(shared->sandboxes->settings().execute_dir, "inputs"), limit));
  abilities.set(attr::kHasFileTransfer, true);
  if (const std::string methods = url_methods(); !methods.empty()) {
    abilities.set(attr::kHasFileTransferPluginMethods, methods);
  }

  if (const auto java = find_program(config.text("JAVA")); java && ::access(java->c_str(), X_OK) == 0) {
    shared->java = java;
    advertise_java(*java, abilities);
  }
  TRY(open_checkpointing(config, *shared));
  shared->patrol = std::make_unique<Patrol>(shared->sandboxes->cgroup());
  return std::unique_ptr<Workstation>(new Workstation(std::move(shared)));
}

}  // namespace gleaner::startd
