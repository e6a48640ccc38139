// A pool of separate machines at its ordinary work.
#include <fmt/core.h>

#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "tests/hosts/busy_site.h"

namespace gleaner::test {
namespace {

using job::EventCode;
using ::testing::HasSubstr;

// Its interpreter and its tool are installed on the submit host alone. The token is only ever in its memory.
constexpr std::string_view kInstalledJob = R"sh(#!/opt/lab/bin/labsh
token=$(/opt/lab/bin/dump -An -N8 -tx8 /dev/urandom)
for round in 1 2; do
  echo "$token $(id -un) $(cat /opt/lab/share/constant) $(uname -n)"
  until [ -e go.$round ]; do sleep 0.2; done
done
)sh";

TEST(SeparateHosts, RunASweepAndMoveAStandardJobWhoseSoftwareIsOnlyAtHome) {
  SKIP_WITHOUT_MACHINES();
  Site site({.workstations = 3, .config = "MaxSuspendTime = 0\n"});
  const LocalUser alice(site.submit_host(1), "alice", 1500);
  const LocalUser bob(site.submit_host(2), "bob", 1501);

  bob.script("add", "read -r base <base; echo $((base + $1)) >sum.$1; uname -n");
  bob.write("base", "100\n");
  bob.submit(
      "executable = add\narguments = $(Process)\ntransfer_input_files = base\noutput = out.$(Process)\n"
      "requirements = Machine == strcat(\"ws\", $(Process) % 3 + 1)\nlog = log\nqueue 12");
  ASSERT_TRUE(bob.finishes("log"));
  for (int job = 0; job < 12; ++job) {
    EXPECT_EQ(bob.read(fmt::format("sum.{}", job)), fmt::format("{}\n", 100 + job));
    EXPECT_EQ(bob.read(fmt::format("out.{}", job)), fmt::format("ws{}\n", job % 3 + 1));
  }

  const auto problem = checkpointing_problem(site);
  SKIP_UNLESS(!problem, *problem);
  alice.machine().write("/opt/lab/bin/labsh", must(read_file("/bin/sh")), 0755);
  alice.machine().write("/opt/lab/bin/dump", must(read_file("/usr/bin/od")), 0755);
  alice.machine().write("/opt/lab/share/constant", "42");
  alice.write("simulate", kInstalledJob, 0755);
  alice.submit("universe = standard\nexecutable = simulate\noutput = out\nerror = err\nlog = log\nqueue");
  ASSERT_TRUE(alice.holds("out", "\n"));
  const Machine& first = site.host(alice.attribute("1.0", "RemoteHost"));
  site.touch(first);
  ASSERT_TRUE(alice.logs("log", EventCode::execute, 2));
  const Machine& second = site.host(alice.attribute("1.0", "RemoteHost"));
  EXPECT_NE(first.name(), second.name());
  for (const char* gate : {"go.1", "go.2"}) alice.write(gate, "");
  ASSERT_TRUE(alice.finishes("log"));

  const std::string token = split(alice.read("out")).at(0);
  EXPECT_EQ(alice.read("out"),
            fmt::format(" {0} alice 42 {1}\n {0} alice 42 {2}\n", token, first.name(), second.name()));
  EXPECT_EQ(alice.read("err"), "");
  EXPECT_TRUE(is_tidy(site));
}

// On a workstation without the licence it dies at once. Elsewhere it runs until it is let go.
constexpr std::string_view kLicensedJob = "[ -e /opt/licence ] || exit 3\nuntil [ -e /opt/go ]; do sleep 0.3; done";

TEST(SeparateHosts, AWorkstationOnWhichJobsDieAtOnceStopsGettingThem) {
  SKIP_WITHOUT_MACHINES();
  Site site({.submit_hosts = 0, .cpus = 1});
  const LocalUser alice(site.manager(), "alice", 1500);
  const LocalUser bob(site.manager(), "bob", 1501);
  site.workstation(1).write("/opt/licence", "");
  alice.script("solve", kLicensedJob);
  alice.submit("executable = solve\nlog = log\nrank = Machine == \"ws1\"\nqueue 30");

  const std::string why = "5 jobs in a row died at once on ws2, while their program works on ws1";
  ASSERT_TRUE(alice.holds("log", why));
  EXPECT_THAT(alice.output({"condor_q", "-analyze:summary", "1.29"}), HasSubstr(why));
  EXPECT_THAT(site.daemon_log(site.manager(), "schedd"), HasSubstr(why));

  // Bob is not kept away by Alice's trouble, nor by jobs of his own that would die anywhere.
  bob.submit("executable = /bin/false\nlog = log\nqueue 12");
  ASSERT_TRUE(bob.finishes("log"));
  EXPECT_THAT(bob.read("log"), ::testing::Not(HasSubstr("in a row")));

  site.workstation(1).write("/opt/go", "");
  ASSERT_TRUE(alice.finishes("log"));
  EXPECT_EQ(split(alice.output({"condor_history", "alice", "-constraint", "ExitCode != 0", "-af", "ProcId"})).size(),
            5);
  EXPECT_TRUE(is_tidy(site));
}

TEST(SeparateHosts, AWorkstationThatCannotStartJobsIsLeftAloneAndThenTriedAgain) {
  SKIP_WITHOUT_MACHINES();
  Site site({.submit_hosts = 0, .workstations = 1, .cpus = 1, .config = "FAILING_MACHINE_PAUSE = 2\n"});
  const LocalUser alice(site.manager(), "alice", 1500);
  Machine& workstation = site.workstation(1);
  workstation.output({"mv", "/var/lib/gleaner/execute", "/var/lib/gleaner/mislaid"});
  alice.submit("executable = /bin/true\nlog = log\nqueue 30");
  ASSERT_TRUE(eventually([&] {
    const std::string said = alice.output({"condor_q", "-analyze:summary", "1.29"});
    return said.find("has been failing your jobs. ws1 failed to run 3 jobs in a row") != std::string::npos;
  })) << alice.read("log");
  ASSERT_TRUE(alice.holds("log", "left alone for 4 s"));
  EXPECT_THAT(alice.read("log"), HasSubstr("No such file"));
  EXPECT_EQ(alice.event_codes("log", "1.29"), "000");
  workstation.output({"mv", "/var/lib/gleaner/mislaid", "/var/lib/gleaner/execute"});
  ASSERT_TRUE(alice.finishes("log"));
  EXPECT_TRUE(is_tidy(site));
}

// As by Slurm, a shutdown or `pkill gleaner`, before the startd has had the jobs leave.
TEST(SeparateHosts, JobsWhoseSandboxesAreTerminatedFromOutsideRunAgain) {
  SKIP_WITHOUT_MACHINES();
  Site site({.submit_hosts = 0, .workstations = 1, .cpus = 2});
  const auto problem = checkpointing_problem(site);
  SKIP_UNLESS(!problem, *problem);
  const LocalUser alice(site.manager(), "alice", 1500);
  for (const char* universe : {"vanilla", "standard"}) {
    alice.submit(fmt::format("universe = {}\nexecutable = /bin/sleep\narguments = 600\nlog = log\nqueue", universe));
  }
  ASSERT_TRUE(alice.logs("log", EventCode::execute, 2));
  site.workstation(1).signal("gleaner-init", SIGTERM);
  EXPECT_TRUE(alice.logs("log", EventCode::execute, 4));
  EXPECT_EQ(alice.output({"condor_q", "-af", "JobStatus", "NumJobCompletions ?: 0"}), "2 0\n2 0");
}

TEST(SeparateHosts, AJobThatFillsAWorkstationsDiskIsHeld) {
  SKIP_WITHOUT_MACHINES();
  Site site({.submit_hosts = 0, .workstations = 1, .cpus = 1, .config = "JOB_DISK_LIMIT = 0\n"});
  const LocalUser alice(site.manager(), "alice", 1500);
  Machine& workstation = site.workstation(1);
  site.stop(workstation);
  workstation.write("/var/room", std::string(std::size_t{16} << 20, 'x'));
  workstation.fill_disk("/var");
  workstation.output({"rm", "/var/room"});
  site.start(workstation);
  alice.script("flood", "cat /dev/zero >all");
  alice.submit("executable = flood\nlog = log\nqueue");
  EXPECT_TRUE(alice.prints({"condor_q", "-af", "HoldReasonCode", "HoldReasonSubCode"}, "34 104")) << alice.read("log");
}

TEST(SeparateHosts, AWorkstationThatStartsOnAFullDiskIsUsedOnceThereIsRoom) {
  SKIP_WITHOUT_MACHINES();
  Site site({.submit_hosts = 0, .workstations = 1});
  const LocalUser alice(site.manager(), "alice", 1500);
  Machine& workstation = site.workstation(1);
  site.stop(workstation);
  workstation.fill_disk("/var");
  site.start(workstation);
  EXPECT_EQ(alice.output({"condor_status", "-af", "Disk < 1024"}), "true");
  alice.submit("executable = /bin/true\nrequest_disk = 1 GB\nlog = log\nqueue");
  workstation.free_disk("/var");
  EXPECT_TRUE(alice.finishes("log"));
}

}  // namespace
}  // namespace gleaner::test
