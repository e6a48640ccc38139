#include <fmt/core.h>
#include <unistd.h>

#include <climits>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "job/attributes.h"
#include "job/resumption.h"
#include "startd/criu/platform.h"
#include "startd/starter/prerequisites.h"
#include "startd/starter/shared.h"
#include "startd/transfer/transfer.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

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

Result<Criu> find_checkpointing(const config::Config& config, const Workstation::Shared& shared) {
  const SandboxHost& host = *shared.sandboxes;
  if (!host.changes_user()) return Diagnostic{"the startd does not run as root", "start it as root"};
  if (!host.missing().empty()) {
    return Diagnostic{"jobs lack " + host.missing().back(),
                      "give the startd CAP_SYS_ADMIN and a cgroup v2 folder that it may write in"};
  }
  TRY(check_fuse());
  TRY(check_passage(host.settings().execute_dir));
  if (!shared.credentials.self().has(wire::Role::checkpoint)) {
    return Diagnostic{"this host's certificate lacks the checkpoint role", "issue one that has it"};
  }
  return find_criu(config);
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

  TRY(make_dirs(config.text("EXECUTE")));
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
  shared->rsh_program = join_path(program_dir(), "gleaner-rsh");
  shared->node_address = config.text("NODE_ADDRESS");
  shared->usual_address = config.text("IP_ADDRESS");
  TRY(open_checkpointing(config, *shared));
  shared->patrol = std::make_unique<Patrol>(shared->sandboxes->cgroup());
  return std::unique_ptr<Workstation>(new Workstation(std::move(shared)));
}

}  // namespace gleaner::startd
