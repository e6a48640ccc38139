// What every host needs: its configuration, commands, daemons and disks.
#include <fmt/core.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/account.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "master/doctor/checks.h"
#include "master/supervisor.h"
#include "startd/starter/prerequisites.h"
#include "wire/master_client.h"

namespace gleaner::doctor {
namespace {

constexpr std::uint64_t kFullMib = 16, kLowMib = 1024, kFewestInodes = 64;

bool runs_daemon(const config::Config& config, std::string_view daemon) {
  return std::ranges::any_of(config.list("DAEMON_LIST"),
                             [&](const std::string& each) { return iequals(each, daemon); });
}

void check_manager_user(const config::Config& config, Report& report) {
  const std::optional<std::string> name = config.find("MANAGER_USER");
  if (!name || ::geteuid() != 0 || find_account(*name)) return;
  report.warn("configuration", {fmt::format("the manager's daemons run as root, as there is no user {}", *name),
                                fmt::format("run `useradd --system {}`, then {}", *name, kRestart)});
}

// A folder that is not there yet will be made on the disk of the nearest one above it.
void check_disk(const config::Config& config, const std::string& knob, Report& report) {
  const std::string dir = config.text(knob);
  const std::string move = fmt::format("or set {} to a folder on another disk", knob);
  std::string place = dir;
  struct statvfs disk{};
  while (::statvfs((place + "/").c_str(), &disk) != 0) {
    if (errno == EACCES) return report.skip("disk", fmt::format("{}: {}", dir, kNeedsRoot));
    if (errno != ENOENT) {
      return report.fail("disk", {system_error("use " + dir).cause, fmt::format("make it a folder, {}", move)});
    }
    place = std::string(parent_of(place));
  }
  const std::uint64_t mib = disk.f_bavail * disk.f_frsize >> 20;
  const Diagnostic room{fmt::format("{} has {} MiB free", dir, mib), "make room, " + move};
  if ((disk.f_flag & ST_RDONLY) != 0) {
    report.fail("disk", {dir + " is on a read-only disk", "mount it for writing, " + move});
  } else if (knob == "EXECUTE" && (disk.f_flag & ST_NOEXEC) != 0) {
    report.fail("disk", {dir + " is on a disk that lets no program run", "mount it without noexec, " + move});
  } else if (disk.f_files > 0 && disk.f_favail < kFewestInodes) {
    report.fail("disk", {dir + " is on a disk that has run out of inodes", "remove files, " + move});
  } else if (mib < kFullMib) {
    report.fail("disk", room);
  } else if (mib < kLowMib && knob != "LOG") {
    report.warn("disk", room);
  } else {
    Report::pass("disk", room.cause);
  }
}

}  // namespace

Result<Patient> check_configuration(Report& report) {
  TRY_ASSIGN(const config::Config config, config::load(master::kMasterScope));
  Patient patient{.config = config,
                  .manager = runs_daemon(config, "COLLECTOR"),
                  .submit_host = runs_daemon(config, "SCHEDD"),
                  .workstation = runs_daemon(config, "STARTD")};
  patient.in_pool = patient.manager || patient.submit_host || patient.workstation;
  if (patient.workstation) {
    const std::vector<std::string> names = config.list("STARTD_NAMES");
    TRY_ASSIGN(patient.config, config::load({"STARTD", names.empty() ? "" : lower(names[0])}));
  }
  std::vector<std::string> roles;
  if (patient.manager) roles.emplace_back("manager");
  if (patient.submit_host) roles.emplace_back("submit host");
  if (patient.workstation) roles.emplace_back("workstation");
  if (patient.in_pool) {
    Report::pass("configuration", fmt::format("{}: {}", config::main_file(), join(roles, ", ")));
  } else {
    report.warn("configuration", {"this host is in no pool, so it is checked as a workstation",
                                  "make a pool with `gleaner init`, or enter one with `gleaner join TOKEN`"});
    patient.workstation = true;
  }
  for (const Diagnostic& warning : config.warnings()) report.warn("configuration", warning);
  if (patient.manager) check_manager_user(config, report);
  return patient;
}

void check_commands(Report& report) {
  const std::optional<std::string> found = find_program("condor_q");
  if (!found || path_exists(join_path(parent_of(real_path(*found)), "gleanerd"))) return;
  report.warn("commands", {fmt::format("{} is not Gleaner's, and does not talk to this pool", *found),
                           fmt::format("write `gleaner q` and so on, or put {} first in the PATH", program_dir())});
}

void check_daemons(const Patient& patient, Report& report) {
  pb::ToMaster request;
  request.set_status(true);
  const Result<pb::FromMaster> state = wire::ask_master(patient.config, request);
  if (!state) {
    const int code = state.error().code;
    if (code == EPERM || code == EACCES) return report.skip("daemons", kNeedsRoot);
    if (code == ENOENT || code == ECONNREFUSED) {
      return report.fail("daemons", {"they are not running", "run `gleaner start`"});
    }
    return report.fail("daemons", {state.error().cause, fmt::format("run {}", kRestart)});
  }
  std::vector<std::string> serving;
  for (const pb::DaemonState& daemon : state->daemons()) {
    const std::string log = "its log is " + join_path(patient.config.text("LOG"), daemon.name() + ".log");
    switch (daemon.state()) {
      case pb::DaemonState::RUNNING:
        serving.push_back(daemon.name());
        break;
      case pb::DaemonState::GIVEN_UP:
        report.fail("daemons", {daemon.problem(), "mend that, and run condor_reconfig; " + log});
        break;
      case pb::DaemonState::WAITING:
        report.fail("daemons", {daemon.problem(), "it will be started again; " + log});
        break;
      case pb::DaemonState::STARTING:
        report.fail("daemons", {daemon.name() + " has started, but is not in the pool yet",
                                "see that the manager is reached, below; " + log});
        break;
      default:
        report.fail("daemons", {daemon.name() + " has been told to stop", "when it has, run `gleaner start`"});
    }
  }
  if (!serving.empty()) Report::pass("daemons", join(serving, ", "));
}

void check_disks(const Patient& patient, Report& report) {
  check_disk(patient.config, "LOG", report);
  if (patient.submit_host) check_disk(patient.config, "SPOOL", report);
  if (patient.workstation) check_disk(patient.config, "EXECUTE", report);
}

}  // namespace gleaner::doctor
