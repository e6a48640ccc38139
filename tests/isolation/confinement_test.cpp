// What a job can do to the rest of the machine, in a real pool. It meets only files and processes that the test made.
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "startd/sandbox/spawn_init.h"
#include "startd/starter/local_files.h"
#include "tests/isolation/kinds.h"

namespace gleaner::test {
namespace {

using testing::HasSubstr;

constexpr uid_t kOwnersUid = 54321;

std::string proc_file(pid_t process, std::string_view name) {
  const auto text = read_file(fmt::format("/proc/{}/{}", process, name));
  return text ? *text : "";
}

// A time to sleep for that no other process has, by which the test knows its own.
class Sleepers {
 public:
  std::string command() const { return "sleep " + seconds_; }

  std::vector<pid_t> list() const {
    std::vector<pid_t> found;
    for (const std::string& name : must(list_dir("/proc"))) {
      const auto pid = static_cast<pid_t>(parse_int(name).value_or(0));
      if (pid != 0 && proc_file(pid, "cmdline") == fmt::format("sleep{0}{1}{0}", '\0', seconds_)) found.push_back(pid);
    }
    return found;
  }
  [[nodiscard]] bool number(std::size_t count) const {
    return eventually([&] { return list().size() == count; });
  }

 private:
  std::string seconds_ = fmt::format("600.{}", random_id());
};

bool is_frozen(pid_t process) {
  const std::string place = split(proc_file(process, "cgroup"), ":\n").back();
  const std::string own = split(proc_file(::getpid(), "cgroup"), ":\n").back();
  const auto cgroup = Cgroup::open(must(Cgroup::own()).path() + "/" + place.substr(own.size()));
  return cgroup && cgroup->wait_until_frozen(0s);
}

// Empty if it gives way in every respect.
std::string claims_of(pid_t process) {
  constexpr int kIdleIoClass = 3;
  const std::string session = proc_file(process, "autogroup");
  std::string claims;
  if (::sched_getscheduler(process) != SCHED_IDLE) claims += " processor";
  if (::syscall(SYS_ioprio_get, 1, process) >> 13 != kIdleIoClass) claims += " disk";
  if (!session.empty() && !session.ends_with("nice 19\n")) claims += " session";
  if (proc_file(process, "oom_score_adj") != "1000\n") claims += " memory";
  return claims;
}

TEST(BareProcesses, AreAllStoppedAndEndedWithNeitherNamespaceNorCgroup) {
  const Sleepers sleepers;
  startd::Plan plan;
  plan.add(startd::Op::fork_job);
  plan.run({.path = "/bin/sh",
            .argv = {"sh", "-c", fmt::format("(setsid sh -c '{0} & exec {0}' &); {0}", sleepers.command())}});
  const Fd init = must(open_file(bin_dir() + "/gleaner-init", O_RDONLY));
  const Fd steps = must(plan.write());
  Pipe reports = must(make_pipe());
  startd::JobProcesses job(must(startd::spawn_init({init.get(), steps.get(), reports.write.get()})),
                           std::move(reports.read), nullptr, false);
  reports.write.reset();
  ASSERT_FALSE(job.await_start(plan, {}));
  ASSERT_TRUE(sleepers.number(3));
  const auto stopped = [&] {
    return std::ranges::count_if(sleepers.list(),
                                 [](pid_t pid) { return proc_file(pid, "stat").find(") T ") != std::string::npos; });
  };
  job.freeze();
  EXPECT_TRUE(eventually([&] { return stopped() == 3; }));
  job.thaw();
  EXPECT_TRUE(eventually([&] { return stopped() == 0; }));
  job.kill();
  ASSERT_TRUE(job.await_end());
  EXPECT_THAT(sleepers.list(), testing::IsEmpty());
}

class Confinement : public EachKindOfJob {};

TEST_P(Confinement, EveryProcessIsFrozenAndEndedEvenIfTheStartdIsKilled) {
  START_POOL();
  const Sleepers sleepers;
  const std::string job =
      submit("job", fmt::format("(setsid {0} &); (trap '' TERM HUP; {0} &); {0}", sleepers.command()));
  ASSERT_TRUE(sleepers.number(3));
  pool_->output({"condor_suspend", job});
  for (const pid_t sleeper : sleepers.list()) EXPECT_TRUE(eventually([&] { return is_frozen(sleeper); }));

  // The startd alone, and with its master stopped, so that nobody else clears up.
  const auto parent = [](pid_t process) {
    const std::string status = proc_file(process, "status");
    return std::stoi(status.substr(status.find("PPid:") + 5));
  };
  pid_t startd = sleepers.list().front();
  while (proc_file(startd, "comm") != "gleaner-init\n") startd = parent(startd);
  startd = parent(startd);
  ASSERT_THAT(proc_file(startd, "cmdline"), HasSubstr("startd"));
  const pid_t master = parent(startd);
  pool_->expect_failures();
  ::kill(master, SIGSTOP);
  ::kill(startd, SIGKILL);
  EXPECT_TRUE(sleepers.number(0));
  ::kill(master, SIGCONT);

  ASSERT_TRUE(pool_->logs("job.log", job::EventCode::execute, 2));
  ASSERT_TRUE(sleepers.number(3));
  pool_->output({"condor_rm", job});
  EXPECT_TRUE(sleepers.number(0));
}

TEST_P(Confinement, AJobGivesWayWhateverItTries) {
  START_POOL({.idle_priority = true});
  const Sleepers sleepers;
  submit("job", fmt::format(R"sh(chrt --other -p 0 $$ && echo left the idle class
renice -n 0 -p $$ >/dev/null && echo reniced
ionice -c 2 -p $$; echo 0 >/proc/self/oom_score_adj; echo 0 >/proc/self/autogroup
setsid {0} & {0} &
echo tried; while sleep 0.3; do :; done)sh",
                            sleepers.command()));
  ASSERT_TRUE(pool_->holds("job.out", "tried"));
  EXPECT_EQ(pool_->read("job.out"), "tried\n");
  ASSERT_TRUE(sleepers.number(2));
  for (const pid_t sleeper : sleepers.list()) {
    EXPECT_TRUE(eventually([&] { return claims_of(sleeper).empty(); })) << claims_of(sleeper);
  }
  pool_->output({"condor_rm", "-all"});
}

TEST_P(Confinement, AJobReachesNeitherTheOwnerNorAnotherJob) {
  // This thread's own /srv and user database, which the pool inherits and the machine never sees.
  std::thread([this] {
    ASSERT_OK(startd::take_own_mount_namespace());
    ASSERT_EQ(::mount("homes", "/srv", "tmpfs", 0, "mode=755"), 0);
    for (const char* home : {"/srv/olga", "/srv/listed"}) {
      must(make_dirs(home));
      must(write_file(join_path(home, "diary"), "secret\n"));
      // What a submitter may read in a login, so may a job that runs as that user.
      ASSERT_EQ(::chmod(home, is(JobKind::submitter) ? 0750 : 0755), 0);
    }
    ASSERT_EQ(::chown("/srv/olga", kOwnersUid, kOwnersUid), 0);
    must(write_file("/srv/notice", "public\n"));
    must(write_file("/srv/passwd",
                    must(read_file("/etc/passwd")) + fmt::format("olga:x:{0}:{0}::/srv/olga:\n", kOwnersUid)));
    ASSERT_EQ(::mount("/srv/passwd", "/etc/passwd", "", MS_BIND, ""), 0);
    START_POOL({.config = "JOB_HIDDEN_DIRS = /srv/listed"});

    const Sleepers sleepers;
    const std::string other = submit("other", "echo secret >$TMPDIR/results; exec " + sleepers.command());
    ASSERT_TRUE(sleepers.number(1));
    const pid_t others_process = sleepers.list().front();
    Child submitters_process = must(spawn(pool_->command({"sleep", "600"})));
    ASSERT_TRUE(pool_->holds("other.log", "CondorScratchDir"));
    const std::string log = pool_->read("other.log");
    const std::string results = split(log.substr(log.find("CondorScratchDir")), "\"").at(1) +
                                (is(JobKind::standard) ? "/tmp/results" : "/results");
    ASSERT_EQ(must(read_file(results)), "secret\n");

    submit("job", fmt::format(R"sh(cat /srv/olga/diary /srv/listed/diary {0} /proc/{1}/cmdline /srv/notice
for pid in {1} {2}; do kill -0 $pid && echo can signal $pid; done; echo done)sh",
                              results, others_process, submitters_process.pid()));
    ASSERT_TRUE(pool_->finishes("job.log"));
    EXPECT_EQ(pool_->read("job.out"), is(JobKind::standard) ? "done\n" : "public\ndone\n");
    pool_->output({"condor_rm", other});
    pool_.reset();
  }).join();
}

FOR_EACH_KIND_OF_JOB(Confinement);

class Restored : public EachKindOfJob {};

TEST_P(Restored, AJobTakesTheIdlePriorityOfItsNewWorkstation) {
  START_POOL({.workstations = 2, .config = "MaxSuspendTime = 0\nWS1.JOB_IDLE_PRIORITY = False", .idle_priority = true});
  const Sleepers sleepers;
  submit("job", fmt::format("setsid {0} & {0}", sleepers.command()), "rank = Machine == \"ws1\"");
  ASSERT_TRUE(sleepers.number(2));
  ASSERT_THAT(claims_of(sleepers.list().front()), HasSubstr("processor"));
  pool_->touch("ws1");
  ASSERT_TRUE(pool_->logs("job.log", job::EventCode::execute, 2));
  ASSERT_TRUE(sleepers.number(2));
  for (const pid_t sleeper : sleepers.list()) {
    EXPECT_EQ(claims_of(sleeper), "");
    EXPECT_THAT(proc_file(sleeper, "limits"), testing::ContainsRegex("nice priority +0 +0"));
  }
  pool_->output({"condor_rm", "-all"});
}

INSTANTIATE_TEST_SUITE_P(, Restored, testing::Values(JobKind::standard), name_of_kind);

}  // namespace
}  // namespace gleaner::test
