// Shares and limits between submit hosts, which know nothing of one another's queues.
#include "tests/hosts/harness/site.h"

namespace gleaner::test {
namespace {

TEST(SeparateHosts, ShareALicenceBetweenTwoSubmitHostsThoughTheNegotiatorRestarts) {
  SKIP_WITHOUT_MACHINES();
  Site site({.workstations = 1, .cpus = 4, .config = "SOLVER_LIMIT = 2\n"});
  const LocalUser alice(site.submit_host(1), "alice", 1500), bob(site.submit_host(2), "bob", 1501);
  const std::string jobs = "executable = /bin/sleep\narguments = 100000\nconcurrency_limits = solver\nqueue 4\n";
  const Words statuses{"condor_q", "-af", "JobStatus"};
  alice.submit(jobs);
  ASSERT_TRUE(alice.prints(statuses, "2\n2\n1\n1"));
  site.kill(site.manager(), "negotiator");
  bob.submit(jobs);
  ASSERT_TRUE(
      alice.prints({"sh", "-c", "condor_q -analyze:summary 1.2 | grep -o 'comes after bob'"}, "comes after bob"));
  EXPECT_THAT(bob.output({"condor_q", "-analyze", "1.0"}), testing::HasSubstr("limit solver is 2. 2 in use"));
  alice.output({"condor_rm", "1.0"});
  EXPECT_TRUE(bob.prints(statuses, "2\n1\n1\n1"));
  EXPECT_TRUE(alice.prints(statuses, "2\n1\n1"));
  EXPECT_TRUE(bob.prints({"condor_userprio", "-af", "ResourcesUsed"}, "1\n1"));
  EXPECT_THAT(site.submit_host(2).run({"condor_userprio", "-resetall"}).err,
              testing::HasSubstr("not the pool's manager"));
}

}  // namespace
}  // namespace gleaner::test
