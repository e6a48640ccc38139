// A manager that is reinstalled, and restored from its backup.
#include <fmt/core.h>

#include "base/text.h"
#include "tests/hosts/busy_site.h"

namespace gleaner::test {
namespace {

constexpr std::string_view kRemembers = R"sh(
token=$(od -An -N8 -tx8 /dev/urandom)
echo "first $token"
until [ -e go ]; do sleep 0.2; done
echo "last $token"
)sh";

TEST(SeparateHosts, AStandardJobGoesOnFromTheCheckpointInABackup) {
  SKIP_WITHOUT_MACHINES();
  Site site({.submit_hosts = 0, .workstations = 1});
  const auto problem = checkpointing_problem(site);
  SKIP_UNLESS(!problem, *problem);
  Machine& manager = site.manager();
  const LocalUser alice(manager, "alice", 1500);
  alice.script("remember", kRemembers);
  alice.submit("universe = standard\nexecutable = remember\noutput = out\nlog = log\nqueue");
  ASSERT_TRUE(alice.holds("out", "\n"));
  alice.output({"condor_checkpoint", "1.0"});
  ASSERT_TRUE(alice.logs("log", job::EventCode::checkpointed));
  const std::string token = split(alice.read("out")).at(1);
  EXPECT_THAT(alice.run({"gleaner", "backup", "mine"}).err, ::testing::HasSubstr("only root"));
  manager.output({"gleaner", "backup", "/home/backup"});

  site.network().power_off(manager);
  site.network().power_on(manager);
  manager.output({"rm", "-r", "/var/lib/gleaner", "/etc/gleaner"});
  manager.output({"usermod", "--uid", "777", "gleaner"});
  manager.output({"gleaner", "restore", "/home/backup"});
  site.start(manager);
  ASSERT_TRUE(alice.logs("log", job::EventCode::execute, 2));
  alice.write("go", "");
  ASSERT_TRUE(alice.finishes("log"));
  EXPECT_EQ(alice.read("out"), fmt::format("first  {0}\nlast  {0}\n", token));
  EXPECT_TRUE(is_tidy(site));
}

}  // namespace
}  // namespace gleaner::test
