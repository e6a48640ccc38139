// What a standard job sees of the submit host's files, before and after a move.
#include "base/files.h"

#include <fmt/core.h>

#include "tests/programs/standard_pool.h"

namespace gleaner::test {
namespace {

using job::EventCode;
using ::testing::HasSubstr;
using ::testing::Not;

std::size_t times_in(std::string_view text, std::string_view part) {
  std::size_t times = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++times;
  return times;
}

// The folder takes more than one read, and grows meanwhile.
TEST_F(OneWorkstation, AListingGoesOnWhereItStopped) {
  SKIP_UNLESS(path_exists("/usr/bin/python3"), "python3 is not installed");
  for (int number = 0; number < 300; ++number) pool_.write(fmt::format("folder/old{:0200}", number), "");
  submit(pool_.write("job", R"py(#!/usr/bin/python3
import os, time
entries = os.scandir("folder")
names = [next(entries).name]
for number in range(20): open(f"folder/new{number}", "w").close()
print("started", flush=True)
while not os.path.exists("go"): time.sleep(0.1)
names += [entry.name for entry in entries if entry.name.startswith("old")]
print(len(names), len(set(names)))
)py",
                     0755));
  ASSERT_TRUE(pool_.holds("out", "started"));
  ASSERT_NO_FATAL_FAILURE(vacate_job());
  pool_.write("go", "");
  ASSERT_TRUE(pool_.finishes("log"));
  EXPECT_EQ(pool_.read("out"), "started\n300 300\n");
}

// The job reads a part of the library that it had not touched before its checkpoint.
TEST_F(OneWorkstation, ALibraryThatIsUpgradedMeanwhileChangesNothing) {
  SKIP_UNLESS(pool_.run({"gcc", "--version"}).exit.success(), "gcc is not installed");
  pool_.write("library.c",
              "const char NAME[1 << 20] = {[900000] = VERSION};\nint FUNCTION(void) { return NAME[900000]; }\n");
  pool_.write("main.c", R"c(#include <stdio.h>
#include <unistd.h>
int renamed(void), overwritten(void), beside(void);
int main(void) {
  puts("started");
  fflush(stdout);
  while (access("go", F_OK) != 0) usleep(100000);
  printf("%d %d %d\n", renamed(), overwritten(), beside());
})c");
  const auto build = [&](int version, std::string_view install) {
    pool_.output({"sh", "-ec",
                  fmt::format(R"sh(mkdir -p new software job
for name in renamed overwritten beside; do
  gcc -shared -fPIC -O{0} -DVERSION={0} -DNAME=of_$name -DFUNCTION=$name -o new/lib$name.so library.c
done
{1})sh",
                              version, install)});
  };
  build(0,
        "mv new/libbeside.so job; mv new/* software\n"
        "gcc -o job/main main.c -Lsoftware -Ljob -lrenamed -loverwritten -lbeside -Wl,-rpath,$PWD/software:$PWD/job");
  pool_.submit(
      fmt::format("universe = standard\ninitialdir = job\nexecutable = job/main\noutput = out\nlog = ../log\n"
                  "submit_host_paths = {}:ro\nqueue",
                  pool_ / "software"));
  ASSERT_TRUE(pool_.holds("job/out", "started"));
  pool_.output({"condor_hold", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::checkpointed));
  build(2, "mv new/librenamed.so software; cp new/liboverwritten.so software; cp new/libbeside.so job");
  // Or the workstation would still have the old ones.
  ASSERT_OK(remove_tree(pool_.dir() + "/execute/ws1/contents"));
  pool_.crash("ws1");

  pool_.output({"condor_release", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::execute, 2));
  ASSERT_NO_FATAL_FAILURE(vacate_job());
  pool_.write("job/go", "");
  ASSERT_TRUE(pool_.finishes("log"));
  EXPECT_EQ(pool_.read("job/out"), "started\n0 0 0\n");
  EXPECT_EQ(pool_.output({"sh", "-c", "cd job && ./main"}), "started\n2 2 2");
}

TEST_F(OneWorkstation, APathThatIsNotServedFailsAndIsNamedOnce) {
  const std::string secret = pool_.write("data/secret", "secret\n");
  pool_.script("job/run", fmt::format(R"sh(
ln -s {0} made
try() {{
  for path in {0} ../data/secret door/secret made /proc/self/cwd/../data/secret /proc/self/root{0} /usr/../..{0}; do
    cat $path 2>&1 | sed 's/.*: //'
  done | uniq -c | xargs
}}
try
until [ -e go ]; do sleep 0.1; done
try)sh",
                                      secret));
  pool_.output({"ln", "-s", "../data", "job/door"});
  const std::string description = "universe = standard\ninitialdir = job\nexecutable = job/run\noutput = out\n";
  pool_.submit(description + "log = ../log\nqueue");
  ASSERT_TRUE(pool_.holds("job/out", "directory"));
  ASSERT_NO_FATAL_FAILURE(vacate_job());
  pool_.write("job/go", "");
  ASSERT_TRUE(pool_.finishes("log"));
  EXPECT_EQ(pool_.read("job/out"), "7 No such file or directory\n7 No such file or directory\n");
  const std::string line = fmt::format("submit_host_paths = {}:ro", pool_ / "data");
  EXPECT_THAT(pool_.read("log"), HasSubstr(line));
  EXPECT_EQ(times_in(pool_.read("log"), "submit_host_paths"), 1U);

  pool_.submit(description + line + "\nlog = ../second-log\nqueue");
  ASSERT_TRUE(pool_.finishes("second-log"));
  EXPECT_EQ(pool_.read("job/out"), "7 secret\n7 secret\n");
  EXPECT_THAT(pool_.read("second-log"), Not(HasSubstr("submit_host_paths")));
}

}  // namespace
}  // namespace gleaner::test
