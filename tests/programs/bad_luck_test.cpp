// What can keep a standard job from a checkpoint, from resuming or from its files, and what its submitter is told.
#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "startd/criu/platform.h"
#include "tests/programs/standard_pool.h"

namespace gleaner::test {
namespace {

using job::EventCode;
using ::testing::HasSubstr;
using ::testing::Not;

// It shows a token that it keeps in memory, and shows it again once `go` exists.
constexpr std::string_view kWaiter = R"sh(
token=$(od -An -N8 -tx8 /dev/urandom)
echo "first $token"
until [ -e go ]; do sleep 0.1; done
echo "last $token"
)sh";

std::size_t times_in(std::string_view text, std::string_view part) {
  std::size_t times = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++times;
  return times;
}

class BadLuck : public StandardPool {
 protected:
  using StandardPool::StandardPool;

  void submit(const std::string& program, std::string_view more = "") const {
    pool_.submit(fmt::format("universe = standard\nexecutable = {}\noutput = out\nerror = err\nlog = log\n{}\nqueue",
                             program, more));
  }

  // On the workstations in the order of their names.
  void start_waiter() const {
    submit(pool_.script("job", kWaiter),
           "rank = -int(substr(Machine, 2))\nrequirements = NumJobStarts > 0 || Machine == \"ws1\"");
    ASSERT_TRUE(pool_.holds("out", "first"));
  }

  void expect_waiter_to_finish() const {
    const std::string first = pool_.read("out");
    pool_.write("go", "");
    EXPECT_TRUE(pool_.reaches("1.0", "ExitCode", "0"));
    EXPECT_EQ(pool_.read("out"), first + "last" + first.substr(first.find(' '))) << "it started over";
  }
};

TEST(Platform, AnUnknownInstructionSetIsRefused) {
  const auto platform = startd::find_platform({"avx3"});
  ASSERT_FALSE(platform);
  EXPECT_THAT(platform.error().cause, HasSubstr("avx3 is not an instruction set"));
}

#if defined(__x86_64__)
TEST(Platform, AgreesWithTheKernel) {
  const Words flags = split(must(capture({.argv = {"grep", "-m1", "^flags", "/proc/cpuinfo"}}, 60s)).out);
  const Words words = split(must(startd::find_platform({})).words);
  for (const char* name :
       {"ssse3", "sse4_2", "fma", "avx2", "bmi2", "avx512f", "avx512_vnni", "xsavec", "abm", "fma4"}) {
    EXPECT_EQ(std::ranges::count(words, name), std::ranges::count(flags, name)) << name;
  }
}

class OtherProcessors : public BadLuck {
 protected:
  OtherProcessors() : BadLuck(3, "WS1.IGNORED_CPU_FEATURES = popcnt\nWS2.IGNORED_CPU_FEATURES = sse4_2, SSSE3") {}
};

TEST_F(OtherProcessors, AJobResumesOnlyWhereEveryInstructionSetIs) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  ASSERT_NO_FATAL_FAILURE(move_job());
  EXPECT_EQ(workstation(), "ws3");

  pool_.output({"condor_qedit", "1.0", "Requirements", "Machine == \"ws2\""});
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::evicted, 2));
  EXPECT_THAT(pool_.output({"condor_q", "-analyze", "1.0"}),
              HasSubstr("Job 1.0 is idle because its checkpoint needs a processor that no machine that suits it has: "
                        "the nearest, ws2, lacks ssse3 sse4_2.\n  fix: wait for ws3 or one like it"));
  pool_.output({"condor_qedit", "1.0", "Requirements", "true"});
  expect_waiter_to_finish();
  EXPECT_EQ(count(EventCode::shadow_exception), 0) << "it was matched where it can't resume";
}

TEST_F(OtherProcessors, AWorkstationChecksForItself) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  pool_.output({"condor_hold", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::checkpointed));
  pool_.touch("ws1");
  pool_.output({"condor_qedit", "1.0", "LastCheckpointPlatform", "undefined"});
  pool_.output({"condor_qedit", "1.0", "Requirements", "Machine == \"ws2\" || NumShadowExceptions > 0"});
  pool_.output({"condor_release", "1.0"});
  ASSERT_TRUE(pool_.holds("log",
                          "Error from ws2: cannot restore the job's checkpoint: this workstation's processor "
                          "lacks ssse3 sse4_2"));
  expect_waiter_to_finish();
}
#endif

std::string real_criu() {
  const std::string fetched = normal_path(bin_dir() + "/../criu/criu");
  return path_exists(fetched) ? fetched : "criu";
}

// Each workstation's CRIU fails to restore while there is a file of that workstation's name.
struct FaultyCriu {
  FaultyCriu() {
    for (const char* name : {"ws1", "ws2", "ws3", "ws4", "ws5"}) {
      const std::string script =
          fmt::format("#!/bin/sh\nif [ $1 = restore ] && [ -e {} ]; then exit 9; fi\nexec '{}' \"$@\"\n", faults / name,
                      real_criu());
      config += fmt::format("{}.CRIU = {}\n", name, faults.write(fmt::format("criu-{}", name), script, 0755));
    }
  }

  TempDir faults;
  std::string config;
};

class FailedRestores : protected FaultyCriu, public BadLuck {
 protected:
  explicit FailedRestores(int workstations = 3) : BadLuck(workstations, config) {}
};

class FailedRestoresInALargerPool : public FailedRestores {
 protected:
  FailedRestoresInALargerPool() : FailedRestores(5) {}
};

TEST_F(FailedRestoresInALargerPool, FourAreEnough) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  for (const char* name : {"ws1", "ws2", "ws3", "ws4", "ws5"}) faults.write(name, "");
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::held));
  EXPECT_EQ(count(EventCode::shadow_exception), 4);
}

TEST_F(FailedRestores, AJobWaitsForAWorkstationThatHasNotFailed) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  const int other = pool_.submit("executable = /bin/sleep\narguments = 1000\nrequirements = Machine == \"ws3\"\nqueue");
  ASSERT_TRUE(pool_.reaches(fmt::format("{}.0", other), "JobStatus", "2"));
  for (const char* name : {"ws1", "ws2"}) faults.write(name, "");
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::shadow_exception, 2));
  EXPECT_THAT(pool_.output({"condor_q", "-analyze", "1.0"}), HasSubstr("the one machine that suits it is busy"));
  pool_.output({"condor_rm", std::to_string(other)});
  ASSERT_TRUE(pool_.logs("log", EventCode::execute, 2));
  EXPECT_EQ(workstation(), "ws3");
  EXPECT_EQ(pool_.attribute("1.0", "RestoreFailedOn"), "undefined");
  expect_waiter_to_finish();
  EXPECT_EQ(count(EventCode::shadow_exception), 2);
}

TEST_F(FailedRestores, AJobThatFailsEverywhereIsHeldAndKeepsItsCheckpoint) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  for (const char* name : {"ws1", "ws2", "ws3"}) faults.write(name, "");
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::held));
  EXPECT_EQ(count(EventCode::shadow_exception), 3);
  EXPECT_EQ(pool_.attribute("1.0", "HoldReasonCode"), "2001");
  EXPECT_THAT(pool_.attribute("1.0", "HoldReason"),
              ::testing::MatchesRegex("The job failed to resume on ws., ws., ws., and no other workstation suits its "
                                      "checkpoint. `condor_release 1.0` tries them again. The last said: cannot "
                                      "restore the job's checkpoint: CRIU exited with status 9"));
  ASSERT_OK(remove_tree(faults / "ws2"));
  pool_.output({"condor_release", "1.0"});
  expect_waiter_to_finish();
}

// The first time that it dumps, this CRIU begins by signalling the job, as a timer might.
struct SignallingCriu {
  TempDir dir;
  std::string criu = dir.write("criu",
                               fmt::format(R"sh(#!/bin/sh
if [ $1 = dump ]; then
  init=$(echo "$*" | sed 's/.*--tree \([0-9]*\).*/\1/')
  [ -e {0} ] || kill -USR1 $(cat /proc/$init/task/$init/children)
  echo dump >>{0}
fi
exec '{1}' "$@"
)sh",
                                           dir / "dumps", real_criu()),
                               0755);
};

class LateSignals : protected SignallingCriu, public BadLuck {
 protected:
  LateSignals() : BadLuck(1, "CRIU = " + criu) {}
};

TEST_F(LateSignals, AJobThatGetsOneWhileItIsDumpedIsDumpedAgain) {
  submit(pool_.script("job", fmt::format("trap 'echo signalled' USR1{}", kWaiter)));
  ASSERT_TRUE(pool_.holds("out", "first"));
  ASSERT_NO_FATAL_FAILURE(vacate_job());
  ASSERT_TRUE(pool_.holds("out", "signalled"));
  EXPECT_EQ(dir.read("dumps"), "dump\ndump\n");
}

class OneWorkstation : public BadLuck {
 protected:
  OneWorkstation() : BadLuck(1) {}
};

// The program takes each thing in turn, and lets go of it when told to.
TEST_F(OneWorkstation, AJobThatCannotBeDumpedIsToldWhy) {
  SKIP_UNLESS(path_exists("/usr/bin/python3"), "python3 is not installed");
  const std::string program = pool_.write("job", R"py(#!/usr/bin/python3
import ctypes, os, socket, time
def hold(name):
    print(name, flush=True)
    while not os.path.exists(name): time.sleep(0.1)
with socket.create_server(("127.0.0.1", 0)) as listener:
    with socket.create_connection(listener.getsockname()), listener.accept()[0]:
        hold("connection")
libc = ctypes.CDLL(None)
watcher = libc.inotify_init()
assert libc.inotify_add_watch(watcher, b"/tmp", 0x100) >= 0
hold("watch")
os.close(watcher)
with open("/proc/self/ns/ipc"):
    hold("namespace")
with socket.create_server(("127.0.0.1", 0)) as listener:
    hold("listener")
    socket.create_connection(listener.getsockname()).send(b"heard")
    print(listener.accept()[0].recv(5).decode())
)py",
                                          0755);
  submit(program);
  for (const auto& [thing, cause] : {std::pair{"connection", "the job has an open TCP connection; have the job close"},
                                     {"watch", "the job watches files with inotify or fanotify; run it in the vanilla"},
                                     {"namespace", "the job has a namespace open"}}) {
    ASSERT_TRUE(pool_.holds("out", thing)) << pool_.read("err");
    pool_.output({"condor_checkpoint", "1.0"});
    ASSERT_TRUE(pool_.holds("log", fmt::format("The job could not be checkpointed, and goes on: {}", cause)));
    pool_.write(thing, "");
  }
  EXPECT_EQ(count(EventCode::checkpointed), 0);

  ASSERT_TRUE(pool_.holds("out", "listener"));
  ASSERT_NO_FATAL_FAILURE(vacate_job());
  pool_.write("listener", "");
  ASSERT_TRUE(pool_.finishes("log"));
  EXPECT_EQ(pool_.read("out") + pool_.read("err"), "connection\nwatch\nnamespace\nlistener\nheard\n");
}

#if defined(__x86_64__)
TEST_F(OneWorkstation, NoCheckpointWakesASleeper) {
  SKIP_UNLESS(pool_.run({"gcc", "--version"}).exit.success(), "gcc is not installed");
  pool_.write("sleeper.c", R"c(#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
  if (fork() == 0) return sleep(100000), puts("sleep ended");
  const pid_t polling = fork();
  if (polling == 0) return poll(NULL, 0, -1), puts("poll ended");
  puts("started");
  fflush(stdout);
  while (access("no-more-polls", F_OK) != 0) {
    if (usleep(100000) != 0) puts("usleep failed");
  }
  kill(polling, SIGKILL);
  puts("only sleep");
  fflush(stdout);
  while (access("go", F_OK) != 0) usleep(100000);
})c");
  pool_.output({"gcc", "-o", "sleeper", "sleeper.c"});
  submit("sleeper");
  ASSERT_TRUE(pool_.holds("out", "started"));
  pool_.output({"condor_checkpoint", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::checkpointed));
  ASSERT_NO_FATAL_FAILURE(vacate_job());
  pool_.write("no-more-polls", "");
  ASSERT_TRUE(pool_.holds("out", "only sleep"));
  pool_.output({"condor_suspend", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::suspended));
  pool_.output({"condor_continue", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::unsuspended));
  ASSERT_NO_FATAL_FAILURE(vacate_job());
  pool_.write("go", "");
  ASSERT_TRUE(pool_.finishes("log"));
  EXPECT_EQ(pool_.read("out"), "started\nonly sleep\n");
}
#endif

TEST_F(OneWorkstation, ASignalThatComesDuringASuspensionStillEndsAWait) {
  const std::string program =
      pool_.script("job", "trap 'echo signalled' USR1\nmkfifo /tmp/pipe\nexec <>/tmp/pipe\necho started\nread line");
  submit(program);
  ASSERT_TRUE(pool_.holds("out", "started"));
  pid_t job = 0;
  for (const std::string& name : must(list_dir("/proc"))) {
    const auto words = read_file(fmt::format("/proc/{}/cmdline", name));
    if (words && words->ends_with(program + '\0')) job = static_cast<pid_t>(parse_int(name).value_or(0));
  }
  ASSERT_GT(job, 0);
  const auto is_reading = [&] {
    return must(read_file(fmt::format("/proc/{}/syscall", job))).starts_with(fmt::format("{} 0x0 ", SYS_read));
  };
  ASSERT_TRUE(eventually(is_reading));
  pool_.output({"condor_suspend", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::suspended));
  ASSERT_EQ(::kill(job, SIGUSR1), 0);
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.finishes("log"));
  EXPECT_EQ(pool_.read("out"), "started\nsignalled\n");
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
