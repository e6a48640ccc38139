// Unmodified programs, from samples/, are moved between workstations at random points of their progress. Then each runs
// here for as many steps, and must leave the same files.
// GLEANER_TEST_SEED picks other points, and GLEANER_TEST_VACATES adds that many more.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "base/files.h"
#include "base/text.h"
#include "tests/programs/standard_pool.h"

namespace gleaner::test {
namespace {

using job::EventCode;

constexpr int kMoves = 3;

struct Sample {
  const char* name;
  const char* needs;  // A command that succeeds if this machine can run the sample.
  const char* build;
  const char* executable;
  const char* arguments = "";
  int most_steps = 20;  // Between moves.
};

constexpr const char* kMakeVirtualenv =
    "python3 -m venv --without-pip ../venv && cp -rL /usr/lib/python3/dist-packages/numpy ../venv/lib/*/site-packages";

constexpr Sample kSamples[] = {
    {"StaticC", "gcc --version", "condor_compile gcc -static -o program timers.c", "program"},
    {"DynamicC", "gcc --version", "condor_compile gcc -o program files.c", "program"},
    {"OpenMp", "g++ --version", "condor_compile g++ -fopenmp -o program heat.cc", "program"},
    {"Fortran", "gfortran --version", "condor_compile gfortran -o program orbit.f90", "program"},
    {"Numpy", "ls /usr/lib/python3/dist-packages/numpy", kMakeVirtualenv, "../venv/bin/python", "-B matrices.py"},
    {"Multiprocessing", "python3 --version", "", "/usr/bin/python3", "-B workers.py", 5},
    {"SqliteWithAJournal", "python3 --version", "", "/usr/bin/python3", "-B ledger.py delete"},
    {"SqliteWithALog", "python3 --version", "", "/usr/bin/python3", "-B ledger.py wal"},
    {"Java", "javac --version", "javac Digests.java", "/usr/bin/java", "Digests"},
    {"Pipeline", "perl --version", "", "pipeline.sh", "", 3},
    {"Make", "make --version && cc --version", "", "build.sh", "", 1},
    {"Xz", "xz --version", "", "compress.sh", "", 10},
    {"DeletedFolders", "true", "", "wander.sh"},
};

void PrintTo(const Sample& sample, std::ostream* out) { *out << sample.name; }

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* given = std::getenv(name);
  return parse_int(given != nullptr ? given : "").value_or(otherwise);
}

class Moved : public StandardPool, public ::testing::WithParamInterface<Sample> {
 protected:
  Moved() : StandardPool(kMoves + 1) {}

  void build() const {
    const std::string samples = source_dir() + "/tests/programs/samples";
    for (const std::string& name : must(list_dir(samples))) {
      pool_.write("job/" + name, must(read_file(join_path(samples, name))), 0755);
    }
    pool_.output({"sh", "-ec", fmt::format("cd job\n{}\ncp -a . ../native", GetParam().build)});
  }

  // In place and at one length, as a sample may be reading it.
  void set_limit(const std::string& folder, std::int64_t steps) const {
    const Fd file = must(open_file(pool_ / (folder + "/limit"), O_WRONLY | O_CREAT, 0644));
    must(write_all_at(file.get(), fmt::format("{:9}\n", steps), 0));
  }

  std::int64_t steps_taken() const { return std::ranges::count(pool_.read("job/out"), '\n'); }

  ::testing::AssertionResult takes_steps(std::int64_t count) const {
    const std::int64_t wanted = steps_taken() + count;
    const auto ended = [&] { return pool_.read("log").find("Job terminated") != std::string::npos; };
    if (eventually([&] { return steps_taken() >= wanted || ended(); }) && !ended())
      return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "it stopped at step " << steps_taken() << ":\n"
                                         << pool_.read("err") << pool_.read("log");
  }
};

TEST_P(Moved, AsIfItHadRunHere) {
  const Sample& sample = GetParam();
  SKIP_UNLESS(pool_.run({"sh", "-c", sample.needs}).exit.success(), fmt::format("`{}` fails", sample.needs));
  build();
  set_limit("job", 999'999'999);
  pool_.submit(fmt::format(
      "universe = standard\ninitialdir = job\nexecutable = {}\narguments = {}\noutput = out\nerror = ../err\n"
      "log = ../log\nqueue",
      join_path(pool_ / "job", sample.executable), sample.arguments));
  ASSERT_TRUE(pool_.logs("log", EventCode::execute));

  const std::string seed = fmt::format("{} {}", sample.name, setting("GLEANER_TEST_SEED", 1));
  std::seed_seq sequence(seed.begin(), seed.end());
  std::mt19937 random(sequence);
  const auto restarts = static_cast<int>(kMoves + 1 + setting("GLEANER_TEST_VACATES", 0));
  std::string token;
  for (int restart = 1; restart <= restarts; ++restart) {
    SCOPED_TRACE(fmt::format("restart {} of {}", restart, seed));
    // The first comes at once, while the program is starting.
    if (restart > 1) {
      ASSERT_TRUE(takes_steps(1 + static_cast<int>(random() % sample.most_steps)));
    }
    if (restart == 2) token = pool_.read("err");
    if (restart > restarts - kMoves) {
      ASSERT_NO_FATAL_FAILURE(move_job());
    } else {
      ASSERT_NO_FATAL_FAILURE(vacate_job());
    }
  }
  ASSERT_TRUE(takes_steps(2));
  set_limit("job", 0);
  ASSERT_TRUE(pool_.finishes("log"));

  EXPECT_TRUE(pool_.reaches("1.0", "ExitCode", "0"));
  EXPECT_EQ(pool_.attribute("1.0", "NumRestarts"), std::to_string(restarts));
  EXPECT_THAT(token, ::testing::MatchesRegex(" *token [^\n]+\n"));
  EXPECT_EQ(pool_.read("err"), token) << "it started over, or complained";
  EXPECT_THAT(pool_.read("log"), ::testing::Not(::testing::HasSubstr("submit_host_paths")));

  set_limit("native", steps_taken());
  pool_.output(
      {"sh", "-c",
       fmt::format("cd native && {} {} >out", join_path(pool_ / "native", sample.executable), sample.arguments)});
  const Captured compared = pool_.run({"diff", "-r", "-x", "limit", "native", "job"});
  EXPECT_TRUE(compared.exit.success()) << compared.out.substr(0, 2000) << compared.err;
}

INSTANTIATE_TEST_SUITE_P(Samples, Moved, ::testing::ValuesIn(kSamples), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace gleaner::test
