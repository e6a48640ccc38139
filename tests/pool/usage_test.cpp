// `gleaner usage` on a real pool.
#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "classad/parse.h"
#include "tests/pool/harness/pool.h"

namespace gleaner::test {
namespace {

TEST(PoolUsage, AnEvictedRunsWorkIsLostAndTheNextOnesIsKept) {
  const Pool pool({.config = "MACHINE_RESOURCE_GPUs = 1\n"});
  EXPECT_EQ(pool.output({"gleaner", "usage", "-json"}), "[\n]");
  pool.script("work", fmt::format("until [ -e '{}' ]; do sleep 0.1; done", pool / "go"));
  pool.submit("executable = work\nlog = log\nrequest_cpus = 2\nrequest_gpus = 1\naccounting_group = =a,b\nqueue\n");
  const auto seconds = [&](const std::string& figure) -> std::int64_t {
    const auto rows = classad::parse_ads(pool.output({"gleaner", "usage", "-json", "-by", "user,machine"}));
    return rows && rows->size() == 1 ? std::llround(rows->front().get_real(figure).value_or(-1) * 3600) : 0;
  };
  ASSERT_TRUE(eventually([&] { return seconds("core_hours_running") >= 4; }));
  pool.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool.logs("log", job::EventCode::execute, 2));
  const std::int64_t lost = seconds("core_hours_lost");
  EXPECT_GE(lost, 4);
  ASSERT_TRUE(eventually([&] { return seconds("core_hours_running") > 0; }));
  pool.write("go", "");
  ASSERT_TRUE(pool.finishes("log"));
  pool.crash("schedd");

  const std::int64_t held = std::llround(parse_real(pool.attribute("1.0", "RemoteWallClockTime")).value_or(0));
  ASSERT_TRUE(eventually([&] { return pool.run({"gleaner", "usage"}).exit.success(); }));
  EXPECT_EQ(seconds("core_hours"), 2 * held);
  EXPECT_EQ(seconds("core_hours_kept"), 2 * held - lost);
  EXPECT_EQ(seconds("gpu_hours_lost"), lost / 2);
  EXPECT_THAT(pool.output({"gleaner", "usage", "-by", "machine,user"}),
              testing::ContainsRegex("\nMACHINE +USER +CORE_HOURS +KEPT +LOST .*\nws1 +" + pool.user().name));
  EXPECT_THAT(pool.output({"gleaner", "usage", "-by", "group", "-csv"}),
              testing::ContainsRegex("^since,until,group,core_hours,.*\n[-0-9T:+]+,[-0-9T:+]+,\"'=a,b\",0[.]00"));
  EXPECT_THAT(pool.output({"gleaner", "usage", "-until", "1h"}), testing::StartsWith("Nothing was used"));
  EXPECT_THAT(pool.run({"gleaner", "usage", "-by", "colour"}).err, testing::HasSubstr("can't be summed by \"colour\""));
}

}  // namespace
}  // namespace gleaner::test
