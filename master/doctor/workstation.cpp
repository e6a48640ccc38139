// What jobs and the owner need of a workstation, found out by the startd's own trials.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cgroup_controllers.h"
#include "base/files.h"
#include "base/text.h"
#include "master/doctor/checks.h"
#include "startd/presence/presence.h"
#include "startd/starter/prerequisites.h"

namespace gleaner::doctor {
namespace {

constexpr Duration kTimeToSense = 300ms;
constexpr const char* kUseService = "run the daemons as gleaner.service, or set JOB_CGROUP to a delegated cgroup";

// What follows "WHAT: " in the startd's list of what jobs lack.
std::optional<std::string> why_lacking(const std::vector<std::string>& missing, const std::string& what) {
  for (const std::string& entry : missing) {
    if (entry.starts_with(what + ": ")) return entry.substr(what.size() + 2);
  }
  return std::nullopt;
}

// In a folder of its own, so that a running startd's jobs and cgroups are left alone.
Result<std::vector<std::string>> try_sandbox(startd::SandboxSettings settings) {
  Result<std::string> dir = make_temp_dir(settings.execute_dir + "/doctor-");
  if (!dir) dir = make_temp_dir("/tmp/gleaner-doctor-");
  TRY(dir);
  ::chmod(dir->c_str(), 0755);
  settings.execute_dir = *dir;
  Result<std::vector<std::string>> missing = [&]() -> Result<std::vector<std::string>> {
    TRY_ASSIGN(const auto host, startd::SandboxHost::open(std::move(settings)));
    return host->missing();
  }();
  TRY(remove_tree(*dir));
  return missing;
}

// Those that jobs get depend on where the startd was started, so it is asked if it runs, and otherwise the kernel.
void check_controllers(const Patient& patient, Report& report) {
  const Result<Cgroup> own = Cgroup::own();
  if (!own) return;
  std::string top = own->path();
  while (Cgroup::open(std::string(parent_of(top)))) top = std::string(parent_of(top));
  std::vector<std::string> absent;
  for (const char* controller : {"cpu", "memory", "pids"}) {
    if (!has_controller(top, controller)) absent.emplace_back(controller);
  }
  if (!absent.empty()) {
    return report.warn("controllers",
                       {fmt::format("cgroup v2 lacks {}, so jobs' limits are kept by sampling", join(absent, ", ")),
                        "boot with systemd.unified_cgroup_hierarchy=1, or give this container the controllers"});
  }
  const auto missing = patient.slot ? patient.slot->get_string("MissingIsolation") : std::nullopt;
  if (missing) return report.warn("controllers", {"the running startd's jobs lack " + *missing, kUseService});
  Report::pass("controllers", patient.slot ? "jobs have all that they need" : "cgroup v2 has cpu, memory and pids");
}

void check_sandbox(const Patient& patient, const startd::SandboxSettings& settings, Report& report) {
  const Result<std::vector<std::string>> missing = try_sandbox(settings);
  if (!missing) {
    const std::string& remedy = missing.error().remedy;
    return report.fail("sandbox", {missing.error().cause, remedy.empty() ? "install Gleaner again" : remedy});
  }
  // Without root, what the kernel grants is all that can be had.
  const auto lacks = [&](std::string_view topic, const Diagnostic& problem) {
    ::geteuid() == 0 ? report.fail(topic, problem) : report.warn(topic, problem);
  };
  if (const auto cause = why_lacking(*missing, "namespaces")) {
    // The startd gives up the cgroup first, so that is not to blame.
    return lacks("namespaces",
                 {"jobs would see the owner's files and processes: " + *cause,
                  "see that `sysctl user.max_user_namespaces` is not 0; a container needs CAP_SYS_ADMIN"});
  }
  Report::pass("namespaces", "a trial job ran in its own");
  if (const auto cause = why_lacking(*missing, "a cgroup")) {
    return lacks("cgroups",
                 {"jobs would get none: " + *cause, fmt::format("mount cgroup v2 for writing; {}", kUseService)});
  }
  Report::pass("cgroups", "a trial job ran in its own");
  check_controllers(patient, report);
}

void check_checkpoints(const Patient& patient, const startd::SandboxSettings& settings, Report& report) {
  if (::geteuid() != 0) {
    return report.warn("checkpoints", {"only vanilla jobs run without root", "run the daemons as root"});
  }
  report.judge("FUSE", startd::check_fuse(), "/dev/fuse opens");
  const Result<startd::Criu> criu = startd::find_criu(patient.config);
  report.judge("CRIU", criu ? Status() : criu.error(), "it passes its own check");
  if (const Status open = startd::check_passage(settings.execute_dir); !open) report.fail("checkpoints", open.error());
  if (patient.credentials && !patient.credentials->self().has(wire::Role::checkpoint)) {
    return report.warn("checkpoints", {"only vanilla jobs run here, as the certificate lacks the checkpoint role",
                                       "if root here is to be trusted with that, join again with a token that has it"});
  }
  // The startd looks only as it starts.
  const auto problem = patient.slot ? patient.slot->get_string("CheckpointingProblem") : std::nullopt;
  if (problem && report.failures() == 0) {
    report.fail("checkpoints", {"when the startd started: " + *problem, fmt::format("run {}", kRestart)});
  }
}

Result<startd::Conditions> sense_presence(const Patient& patient) {
  if (patient.slot) {  // Only the running startd hears from the agents.
    return startd::Conditions{.sources = patient.slot->get_string("PresenceSources").value_or(""),
                              .problem = patient.slot->get_string("PresenceProblem").value_or("")};
  }
  TRY_ASSIGN(startd::PresenceSettings settings, startd::PresenceSettings::from(patient.config));
  wire::Loop loop;
  const auto ignore = [](const auto&...) {};
  startd::Presence presence(loop, std::move(settings), {ignore, {ignore, ignore, ignore}});
  wire::Timer enough(loop);
  enough.after(kTimeToSense, [&loop] { loop.stop(); });
  loop.run();
  return presence.conditions(BootClock::now());
}

void check_presence(const Patient& patient, Report& report) {
  const Result<startd::Conditions> conditions = sense_presence(patient);
  if (!conditions) return report.fail("idle sources", conditions.error());
  if (conditions->problem.empty()) return Report::pass("idle sources", conditions->sources);
  const Diagnostic problem{conditions->problem,
                           "run the daemons as root, and gleaner-agent in each graphical login; see presence.md"};
  const bool blind = problem.cause.starts_with("nothing can tell");
  blind ? report.fail("idle sources", problem) : report.warn("idle sources", problem);
}

}  // namespace

void check_workstation(const Patient& patient, Report& report) {
  if (::geteuid() != 0 && !patient.credentials) {  // The daemons are someone else's.
    for (const char* topic : {"namespaces", "cgroups", "FUSE", "CRIU", "idle sources"}) report.skip(topic, kNeedsRoot);
    return;
  }
  if (const Result<startd::SandboxSettings> settings = startd::read_sandbox_settings(patient.config)) {
    check_sandbox(patient, *settings, report);
    check_checkpoints(patient, *settings, report);
  } else {
    report.fail("sandbox", settings.error());
  }
  check_presence(patient, report);
}

}  // namespace gleaner::doctor
