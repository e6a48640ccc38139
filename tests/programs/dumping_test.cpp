// What keeps a standard job from being dumped, and what a dump must not disturb.
#include <fmt/core.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "tests/programs/standard_pool.h"

namespace gleaner::test {
namespace {

using job::EventCode;

// The first time that it dumps, this CRIU signals the job as a timer might: before it reads the job's signals if there
// is a file `early`, and otherwise after.
struct SignallingCriu {
  TempDir dir;
  std::string signaller = dir.write("signaller",
                                    fmt::format(R"sh(#!/bin/sh
[ $CRTOOLS_SCRIPT_ACTION = post-dump ] && [ ! -e {0} ] || exit 0
kill -ALRM $(cat /proc/$INIT/task/$INIT/children)
: >{0}
)sh",
                                                dir / "signalled"),
                                    0755);
  std::string criu = dir.write("criu",
                               fmt::format(R"sh(#!/bin/sh
[ $1 = dump ] || exec '{0}' "$@"
export INIT=$(echo "$*" | sed 's/.*--tree \([0-9]*\).*/\1/')
echo dump >>{1}/dumps
[ ! -e {1}/early ] || CRTOOLS_SCRIPT_ACTION=post-dump {2}
exec '{0}' "$@" --action-script {2} # It runs the last one first.
)sh",
                                           real_criu(), dir.path(), signaller),
                               0755);
};

class LateSignals : protected SignallingCriu, public StandardPool {
 protected:
  LateSignals() : StandardPool(1, "CRIU = " + criu) {}

  // Its child tells when it has begun to wait.
  void start_pauser() {
    pool_.write("pauser.c", R"c(#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void ring(int number) { (void)number; }
int main(void) {
  signal(SIGALRM, ring);
  alarm(100000);
  if (fork() == 0) return system("until grep -q '^State:.S' /proc/$PAUSER/status; do :; done; echo waiting");
  pause();
  puts("woken");
})c");
    pool_.output({"gcc", "-o", "pauser", "pauser.c"});
    submit(pool_.script("job", "PAUSER=$$ exec ./pauser"));
    ASSERT_TRUE(pool_.holds("out", "waiting"));
  }
};

TEST_F(LateSignals, AJobIsDumpedAgainIfItsImagesLackOne) {
  submit(pool_.script("job", fmt::format("trap 'echo signalled' ALRM{}", kWaiter)));
  ASSERT_TRUE(pool_.holds("out", "first"));
  ASSERT_NO_FATAL_FAILURE(vacate_job());
  ASSERT_TRUE(pool_.holds("out", "signalled"));
  EXPECT_EQ(dir.read("dumps"), "dump\ndump\n");
}

#if defined(__x86_64__)
TEST_F(LateSignals, OneEndsThePauseOfAJobThatGoesOn) {
  SKIP_UNLESS(pool_.run({"gcc", "--version"}).exit.success(), "gcc is not installed");
  ASSERT_NO_FATAL_FAILURE(start_pauser());
  pool_.output({"condor_checkpoint", "1.0"});
  ASSERT_TRUE(pool_.finishes("log"));
  EXPECT_EQ(pool_.read("out"), "waiting\nwoken\n");
}

TEST_F(LateSignals, OneEndsThePauseOfARestoredJobAndNeedsNoSecondDump) {
  SKIP_UNLESS(pool_.run({"gcc", "--version"}).exit.success(), "gcc is not installed");
  dir.write("early", "");
  ASSERT_NO_FATAL_FAILURE(start_pauser());
  ASSERT_NO_FATAL_FAILURE(vacate_job());
  ASSERT_TRUE(pool_.finishes("log"));
  EXPECT_EQ(pool_.read("out"), "waiting\nwoken\n");
  EXPECT_EQ(dir.read("dumps"), "dump\n");
}
#endif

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
#endif

}  // namespace
}  // namespace gleaner::test
