// Accounting and Torque's commands on separate machines.
#include "base/text.h"
#include "tests/hosts/busy_site.h"

namespace gleaner::test {
namespace {

TEST(SeparateHosts, UsageSumsEverySubmitHostAndEveryNode) {
  SKIP_WITHOUT_MACHINES();
  Site site({.workstations = 2,
             .reachable_workstations = 2,
             .config = "ACCEPT_PARALLEL_JOBS = True\nFILESYSTEM_DOMAIN = lab\n"});
  ASSERT_TRUE(site.is_whole());
  const LocalUser alice(site.submit_host(1), "alice", 1500), bob(site.submit_host(2), "bob", 1501);
  alice.submit("universe = parallel\nmachine_count = 2\nrequest_cpus = 2\nshell = sleep 1\nlog = log\nqueue");
  ASSERT_TRUE(alice.finishes("log"));

  // The workstation does not trust this host, so it hides bob's folder and sends the script's new files back.
  const Captured queued =
      bob.run({"qsub", "-l", "nodes=ws2"}, "cd $PBS_O_WORKDIR; sleep 1; cat $PBS_NODEFILE >where\n");
  ASSERT_TRUE(queued.exit.success()) << queued.err;
  ASSERT_TRUE(eventually([&] { return bob.run({"tracejob", "1"}).out.find("Exit_status=0") != std::string::npos; }))
      << bob.run({"qstat", "-f"}).out << bob.run({"condor_q", "-better-analyze"}).out;
  EXPECT_EQ(bob.read("where"), "ws2\n");
  EXPECT_THAT(bob.read("STDIN.e1"), testing::HasSubstr("this job can't see " + bob.folder()));

  const auto rows = [&bob](Words options) {
    options.insert(options.begin(), {"gleaner", "usage", "-csv", "-by", "user,machine"});
    std::vector<Words> all;
    for (const std::string& line : split(bob.output(options), "\n")) all.push_back(split(line, ","));
    return all;
  };
  const auto row = [](const Words& cells) { return cells.at(2) + " " + cells.at(3); };
  const std::vector<Words> whole = rows({});
  ASSERT_EQ(whole.size(), 4);
  EXPECT_THAT((Words{row(whole[1]), row(whole[2]), row(whole[3])}),
              testing::ElementsAre("alice ws1", "alice ws2", "bob ws2"));
  const double held = parse_real(alice.attribute("1.0", "LastRemoteWallClockTime")).value_or(0);
  for (const int node : {1, 2}) EXPECT_NEAR(parse_real(whole[node].at(5)).value_or(0) * 3600, 2 * held, 0.01);
  EXPECT_EQ(rows({"-name", "submit2"}).size(), 2);

  EXPECT_THAT(site.manager().output({"gleaner", "usage"}), testing::HasSubstr("counted: manager, submit1, submit2\n"));
  site.stop(site.submit_host(1));
  Captured partial;
  EXPECT_TRUE(eventually([&] {
    partial = site.manager().run({"gleaner", "usage"});
    return partial.err.find("away are left out: submit1") != std::string::npos;
  })) << partial.err;
  EXPECT_EQ(partial.exit.code, 1);
  EXPECT_THAT(partial.out, testing::HasSubstr("counted: manager, submit2\n"));
}

}  // namespace
}  // namespace gleaner::test
