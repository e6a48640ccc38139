// File transfer through a real pool.
#include "tests/pool/harness/pool.h"

namespace gleaner {
namespace {

using test::Pool;
using ::testing::HasSubstr;

TEST(PoolTransfer, InputsGoOutAndOutputsComeBack) {
  const Pool pool;
  pool.write("data/deep/a", "deep\n");
  pool.write("big", std::string(3'000'000, 'x'));
  pool.write("in", "typed\n");
  pool.script("job.sh",
              "cat - data/deep/a; echo oops >&2; mkdir tree; wc -c < big > tree/size; echo $1 > r; touch junk");
  pool.submit(
      "executable = job.sh\narguments = $(Process)\nshould_transfer_files = YES\ninput = in\noutput = out.$(Process)\n"
      "error = out.$(Process)\nlog = log\ntransfer_input_files = data, big\ntransfer_output_files = tree, r\n"
      "transfer_output_remaps = \"r = results/r.$(Process)\"\nqueue 3\n");
  ASSERT_TRUE(pool.finishes("log"));
  for (const std::string process : {"0", "1", "2"}) {
    EXPECT_EQ(pool.read("out." + process), "typed\ndeep\noops\n");
    EXPECT_EQ(pool.read("results/r." + process), process + "\n");
  }
  EXPECT_EQ(pool.read("tree/size"), "3000000\n");
  EXPECT_THAT(pool.read("log"),
              ::testing::AllOf(HasSubstr("Started transferring input"), HasSubstr("Finished transferring output")));
  EXPECT_EQ(pool.output({"find", ".", "-name", "junk", "-o", "-name", ".gleaner-*"}), "");
}

TEST(PoolTransfer, AUrlIsFetchedEvenWhereTheFileSystemIsShared) {
  const Pool pool;
  pool.submit("executable = /bin/cat\narguments = d\noutput = out\nlog = log\ntransfer_input_files = file://" +
              pool.write("far/d", "fetched\n") + "\nqueue\n");
  ASSERT_TRUE(pool.finishes("log"));
  EXPECT_EQ(pool.read("out"), "fetched\n");
}

TEST(PoolTransfer, AMissingOutputHoldsTheJobWithItsExitCodeAndStandardError) {
  const Pool pool;
  pool.script("job.sh", "echo no luck >&2; exit 3");
  pool.submit(
      "executable = job.sh\nshould_transfer_files = YES\nerror = err\ntransfer_output_files = promised\nqueue\n");
  ASSERT_TRUE(pool.reaches("1.0", "HoldReasonCode", "12"));
  EXPECT_EQ(pool.attribute("1.0", "HoldReasonSubCode"), "2");
  EXPECT_THAT(pool.attribute("1.0", "HoldReason"), ::testing::AllOf(HasSubstr("promised"), HasSubstr("status 3")));
  EXPECT_EQ(pool.read("err"), "no luck\n");
}

TEST(PoolTransfer, AStreamingJobOutlivesItsShadowAndResumesFromItsOwnCheckpoint) {
  const Pool pool;
  pool.script("job.sh", R"(
    if [ ! -e state ]; then echo saved > state; echo first; exit 85; fi
    if [ -e again ]; then cat state; exit; fi
    trap 'touch again; echo leaving; exit 85' TERM
    echo second
    while :; do sleep 600 & wait; done)");
  pool.submit(
      "executable = job.sh\nshould_transfer_files = YES\ncheckpoint_exit_code = 85\noutput = out\nstream_output = "
      "true\n"
      "log = log\nqueue\n");
  ASSERT_TRUE(pool.holds("out", "first\nsecond\n"));
  pool.crash("shadow");
  pool.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool.finishes("log"));
  EXPECT_EQ(pool.read("out"), "first\nsecond\nleaving\nsaved\n");
  EXPECT_EQ(pool.read("state"), "saved\n");
}

}  // namespace
}  // namespace gleaner
