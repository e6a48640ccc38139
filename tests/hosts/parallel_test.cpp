// Parallel jobs on separate machines, which have no ssh, no DNS and no shared files.
#include "base/text.h"
#include "tests/hosts/busy_site.h"

namespace gleaner::test {
namespace {

// All but ws3 can be reached, and say so.
SiteOptions site_for_gangs() {
  return {
      .workstations = 3, .reachable_workstations = 2, .config = "ACCEPT_PARALLEL_JOBS = \"$(HOSTNAME)\" != \"ws3\"\n"};
}

TEST(SeparateHosts, RunTheOpenMpiExampleForTwoSubmitHostsInTurn) {
  SKIP_WITHOUT_MACHINES();
  SKIP_UNLESS(find_program("mpicc") && find_program("mpirun"), "Open MPI is not installed");
  const TempDir build;
  const std::string example = source_dir() + "/examples/mpi/";
  output_of({.argv = {"mpicc", "-o", build / "pi", example + "pi.c"}});

  SiteOptions options = site_for_gangs();
  options.before = [](Machine& host) {
    const std::string settings = "/etc/openmpi/openmpi-mca-params.conf";
    host.write(settings, text_of(settings));
  };
  Site site(options);
  ASSERT_TRUE(site.is_whole());
  const LocalUser alice(site.submit_host(1), "alice", 1500), bob(site.submit_host(2), "bob", 1501);
  for (const LocalUser* user : {&alice, &bob}) {
    user->bring(build / "pi");
    user->submit(text_of(example + "pi.sub"));
  }
  for (const LocalUser* user : {&alice, &bob}) {
    ASSERT_TRUE(user->finishes("pi.log"));
    EXPECT_THAT(split(user->read("pi.out"), "\n"),
                testing::UnorderedElementsAre("process 0 of 4 ran on ws1", "process 1 of 4 ran on ws1",
                                              "process 2 of 4 ran on ws2", "process 3 of 4 ran on ws2",
                                              "pi is about 3.141592654"))
        << user->read("pi.err");
  }
  alice.submit(R"(universe = parallel
machine_count = 1
request_cpus = 2
requirements = !AcceptsParallelJobs
shell = gleaner-rsh 0 mpirun ./pi
transfer_input_files = pi
output = alone.out
error = alone.err
log = alone.log
queue)");
  ASSERT_TRUE(alice.finishes("alone.log"));
  EXPECT_THAT(alice.read("alone.out"), testing::HasSubstr("process 1 of 2 ran on ws3")) << alice.read("alone.err");
  EXPECT_TRUE(is_tidy(site));
}

TEST(SeparateHosts, RequeueAParallelJobThatLosesAMachine) {
  SKIP_WITHOUT_MACHINES();
  SiteOptions options = site_for_gangs();
  options.submit_hosts = 1;
  Site site(options);
  ASSERT_TRUE(site.is_whole());
  const LocalUser alice(site.submit_host(1), "alice", 1500);
  // Node 0 fails once node 1 is gone, as mpirun would, long before the submit host knows why.
  alice.script("job.sh", R"(grep -q '^JobRunCount = 1$' $_CONDOR_JOB_AD || exec gleaner-rsh 1 uname -n
echo first run; until [ -e /etc/node-is-gone ]; do sleep 0.1; done; exit 1)");
  alice.submit(R"(universe = parallel
executable = job.sh
run_on = first_node
machine_count = 2
request_cpus = 2
job_lease_duration = 9
output = out
log = job.log
queue)");
  ASSERT_TRUE(alice.logs("job.log", job::EventCode::execute));
  site.network().power_off(site.workstation(2));
  site.workstation(1).write("/etc/node-is-gone", "");
  ASSERT_TRUE(alice.logs("job.log", job::EventCode::reconnect_failed));
  EXPECT_EQ(alice.read("out"), "<missing>");
  site.boot(site.workstation(2));
  ASSERT_TRUE(alice.finishes("job.log"));
  EXPECT_EQ(alice.read("out"), "ws2\n");
  EXPECT_TRUE(is_tidy(site));
}

}  // namespace
}  // namespace gleaner::test
