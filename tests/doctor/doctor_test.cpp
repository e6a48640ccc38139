// `gleaner doctor` on machines made of namespaces, with one thing broken at a time.
#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "tests/hosts/harness/site.h"
#include "tests/pool/harness/pool.h"
#include "wire/identity.h"

namespace gleaner::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// Each as "TOPIC: CAUSE fix: REMEDY".
Words findings(const Captured& report, std::string_view verdict) {
  Words found;
  bool wanted = false;
  for (const std::string& line : split(report.out, "\n")) {
    if (!line.starts_with(' ')) {
      wanted = line.starts_with(std::string(verdict) + " ");
      if (wanted) found.push_back(fmt::format("{}: {}", trim(line.substr(9, 15)), line.substr(24)));
    } else if (wanted) {
      found.back() += " " + std::string(trim(line));
    }
  }
  return found;
}

Words failures(const Captured& report) {
  Words failed = findings(report, "FAILED");
  EXPECT_EQ(report.exit.shell_status() == 1, !failed.empty()) << report.out << report.err;
  return failed;
}

Captured examine(const Machine& machine) { return machine.run({"gleaner", "doctor"}); }

// What it breaks lasts only as long as the doctor.
Captured examine_after(const Machine& machine, const std::string& breaking) {
  return machine.run({"unshare", "--mount", "sh", "-ec", breaking + "; exec gleaner doctor"});
}

auto finding(const std::string& topic, const std::string& cause, const std::string& remedy) {
  return ContainsRegex(fmt::format("^{}: .*{}.* fix: .*{}", topic, cause, remedy));
}

#define SKIP_WITHOUT_CRIU() \
  SKIP_WITHOUT_MACHINES();  \
  SKIP_UNLESS(path_exists(bin_dir() + "/../criu/criu"), "scripts/install-criu has not been run")

TEST(Doctor, ChecksAMachineThatIsInNoPoolAndLeavesNothing) {
  SKIP_WITHOUT_CRIU();
  Network network;
  const Machine& machine = network.add("fresh", Network::Place::open);
  const Captured report = examine(machine);
  EXPECT_EQ(report.exit.shell_status(), 0) << report.out;
  EXPECT_THAT(findings(report, "warning"), Contains(finding("configuration", "no pool", "gleaner init")));
  EXPECT_THAT(report.out, AllOf(ContainsRegex("ok +namespaces"), ContainsRegex("ok +cgroups"),
                                ContainsRegex("ok +FUSE"), ContainsRegex("ok +CRIU"), HasSubstr("idle sources")));
  EXPECT_EQ(machine.output({"find", "/tmp", "/var/lib", "-mindepth", "1"}), "");
  EXPECT_THAT(machine.cgroups(), IsEmpty());

  const Captured humble = LocalUser(machine, "ada", 1500).run({"gleaner", "doctor"});
  EXPECT_EQ(humble.exit.shell_status(), 2) << humble.out;
  EXPECT_THAT(findings(humble, "unknown"), Contains("CRIU: can't tell without root"));
}

TEST(Doctor, NamesTheOneThingThatAMachineLacks) {
  SKIP_WITHOUT_CRIU();
  Network network;
  const Machine& machine = network.add("broken", Network::Place::open);
  machine.write("/etc/bad-config", "\nif nonsense here\n");
  machine.write("/etc/bad-criu", "#!/bin/sh\necho 'Error (x.c:1): the vDSO has changed' >&2\nexit 1\n", 0755);
  const std::string disk = "mkdir -p /var/x; export _CONDOR_EXECUTE=/var/x/execute; mount -t tmpfs disk /var/x -o ";
  const struct {
    std::string breaking, topic, cause, remedy;
  } cases[] = {
      {"mount --bind /dev/fuse /dev/fuse; mount -o remount,bind,nodev /dev/fuse", "FUSE", "/dev/fuse", "modprobe fuse"},
      {"export _CONDOR_CRIU=/etc/bad-criu", "CRIU", "the vDSO has changed", "CRIU 4.1"},
      {"umount /sys/fs/cgroup", "cgroups", "not mounted", "mount cgroup v2"},
      {"mount -o remount,bind,ro /sys/fs/cgroup", "cgroups", "Read-only", "for writing"},
      {"exec setpriv --bounding-set=-sys_admin gleaner doctor", "namespaces", "the owner's files", "CAP_SYS_ADMIN"},
      {"export _CONDOR_JOB_ID_COUNT=1", "sandbox", "JOB_ID_COUNT", "two ids"},
      {"export _CONDOR_JOB_INIT=/nowhere", "sandbox", "/nowhere", "install"},
      {disk + "mode=700", "checkpoints", "can't pass through /var/x", "chmod o\\+x"},
      {disk + "size=1m", "disk", "has 1 MiB free", "set EXECUTE"},
      {disk + "nr_inodes=10", "disk", "inodes", "remove files"},
      {disk + "ro", "disk", "read-only", "for writing"},
      {disk + "noexec", "disk", "no program run", "without noexec"},
      {"export _CONDOR_MAX_INHIBIT_TIME=soon", "idle sources", "MAX_INHIBIT_TIME", ""},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(failures(examine_after(machine, c.breaking)), ElementsAre(finding(c.topic, c.cause, c.remedy)))
        << c.breaking;
  }
  EXPECT_THAT(failures(examine_after(machine, "export CONDOR_CONFIG=/etc/bad-config")),
              ElementsAre(HasSubstr("configuration: /etc/bad-config:2: ")));

  machine.write("/opt/condor/condor_q", "#!/bin/sh\n", 0755);
  const Captured warned = examine_after(machine, "export PATH=/opt/condor:$PATH");
  EXPECT_THAT(failures(warned), IsEmpty());
  EXPECT_THAT(findings(warned, "warning"), Contains(finding("commands", "/opt/condor/condor_q", "gleaner q")));
}

TEST(Doctor, NoticesAKeyboardThatCannotBeWatched) {
  SKIP_WITHOUT_CRIU();
  Network network;
  const Machine& machine = network.add("desk", Network::Place::open);
  machine.write("/var/sys/class/drm/card0-DP-1/status", "connected\n");
  machine.write("/var/sys/class/input/event0/device/name", "Keyboard\n");
  machine.write("/var/sys/class/input/event0/device/capabilities/ev", "120013\n");
  machine.write("/var/sys/class/input/event0/device/capabilities/key", "fffffffffffffffe\n");
  machine.output({"sh", "-ec", "mkdir -p /var/dev/input; ln -s event0 /var/dev/input/event0"});
  EXPECT_THAT(
      failures(examine_after(machine, "export _CONDOR_PRESENCE_SYS_DIR=/var/sys _CONDOR_PRESENCE_DEV_DIR=/var/dev")),
      ElementsAre(finding("idle sources", "counts as in use.*\"Keyboard\"", "gleaner-agent")));
}

TEST(Doctor, FindsAWholePoolWellAndDoesNotDisturbItsJob) {
  SKIP_WITHOUT_CRIU();
  const Site site({.submit_hosts = 0, .workstations = 1});
  const LocalUser ada(site.manager(), "ada", 1500);
  ada.submit("executable = /bin/sleep\narguments = 1000\nlog = job.log\nqueue");
  ASSERT_TRUE(ada.logs("job.log", job::EventCode::execute));

  const Captured at_manager = examine(site.manager()), at_workstation = examine(site.workstation(1));
  EXPECT_EQ(at_manager.exit.shell_status(), 0) << at_manager.out;
  EXPECT_THAT(at_manager.out,
              AllOf(HasSubstr(": manager, submit host\n"), HasSubstr("/spool has"), Not(HasSubstr("CRIU"))));
  EXPECT_EQ(at_workstation.exit.shell_status(), 0) << at_workstation.out;
  EXPECT_THAT(at_workstation.out, AllOf(ContainsRegex("ok +certificate +ws1 "), ContainsRegex("ok +daemons +startd"),
                                        ContainsRegex("ok +manager "), ContainsRegex("ok +submit host +manager "),
                                        ContainsRegex("ok +idle sources +a simulated owner")));
  EXPECT_EQ(ada.event_codes("job.log", "1.0"), "000 001");
  EXPECT_THAT(site.daemon_log(site.manager(), "schedd"), Not(HasSubstr("dialled again")));
  EXPECT_THAT(ada.output({"condor_status", "-af", "Activity"}), HasSubstr("Busy"));

  const Captured humble = ada.run({"gleaner", "doctor"});
  EXPECT_EQ(humble.exit.shell_status(), 2) << humble.out;
  EXPECT_THAT(findings(humble, "unknown"), Contains("certificate: can't tell without root"));
  ada.output({"condor_rm", "-all"});
}

TEST(Doctor, NamesTheLinkThatIsBroken) {
  SKIP_WITHOUT_CRIU();
  Site site({.submit_hosts = 1, .workstations = 1});
  const Machine& ws = site.workstation(1);
  site.network().drop(ws, site.submit_host(1));
  EXPECT_THAT(failures(examine(ws)), ElementsAre(finding("submit host", "submit1: .*timed out", "firewall.* 9618")));
  site.network().heal();
  EXPECT_THAT(failures(examine_after(ws, "export _CONDOR_COLLECTOR_HOST=127.0.0.1:1")),
              ElementsAre(finding("manager", "refused", "`gleaner start` there")));
  EXPECT_THAT(failures(examine_after(ws, "export _CONDOR_COLLECTOR_HOST=no-such-host")),
              ElementsAre(finding("manager", "no-such-host", "COLLECTOR_HOST")));
  site.stop(ws);
  EXPECT_THAT(failures(examine(ws)), ElementsAre(finding("daemons", "not running", "gleaner start")));
}

TEST(Doctor, NamesWhatIsWrongWithACertificate) {
  SKIP_WITHOUT_CRIU();
  const Site site({.submit_hosts = 0, .workstations = 1});
  const Machine& ws = site.workstation(1);
  EXPECT_THAT(failures(examine_after(ws, "export _CONDOR_CREDENTIALS_DIR=/var/none")),
              ElementsAre(finding("certificate", "/var/none", "gleaner hosts token")));
  EXPECT_THAT(failures(examine_after(ws, "export _CONDOR_DAEMON_LIST=STARTD,SCHEDD")),
              ElementsAre(finding("certificate", "lacks: submit", "join again")));
  must(wire::create_authority(ws.path("/var/other")));
  must(wire::issue_credentials(ws.path("/var/other"), "ws1", {wire::Role::workstation}, ws.path("/var/foreign")));
  EXPECT_THAT(failures(examine_after(ws, "export _CONDOR_CREDENTIALS_DIR=/var/foreign")),
              ElementsAre(finding("manager", "certificate", "")));
}

TEST(Doctor, SaysThatAHostIsRevoked) {
  SKIP_WITHOUT_CRIU();
  Site site({.submit_hosts = 0, .workstations = 1});
  site.stop(site.workstation(1));
  site.manager().output({"gleaner", "hosts", "revoke", "ws1"});
  EXPECT_THAT(failures(examine(site.workstation(1))),
              ElementsAre(HasSubstr("daemons: "), finding("manager", "revoked", "join")));
}

TEST(Doctor, NamesWhatAilsAManager) {
  SKIP_WITHOUT_MACHINES();
  Site site({.submit_hosts = 0, .workstations = 0});
  Machine& manager = site.manager();
  EXPECT_THAT(failures(examine_after(manager, "export _CONDOR_SPOOL=/etc/passwd")),
              ElementsAre(finding("disk", "Not a directory", "set SPOOL")));
  site.stop(manager);
  const std::string config = "/etc/gleaner/condor_config";
  manager.write(config, manager.read(config) + "\nNEGOTIATOR_PRE_JOB_RANK = 1 +\n");
  site.expect_failures(manager);
  manager.run({"gleaner", "start"});
  const auto refusal = ElementsAre(finding("daemons", "negotiator refuses to run", "condor_reconfig"));
  EXPECT_TRUE(eventually([&] { return ::testing::Value(failures(examine(manager)), refusal); }))
      << examine(manager).out;
}

TEST(Doctor, FindsAPoolOnOneMachineWell) {
  const Pool pool;
  const Captured report = pool.run({"gleaner", "doctor"});
  EXPECT_THAT(failures(report), IsEmpty());
  EXPECT_THAT(report.out, ContainsRegex("ok +daemons +ws1, schedd, negotiator, collector"));
}

}  // namespace
}  // namespace gleaner::test
