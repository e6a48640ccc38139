// Real jobs in real sandboxes. None of them has a file to transfer, so the shadow is never needed.
#include "startd/starter/starter.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "base/files.h"
#include "base/process_tree.h"
#include "base/text.h"
#include "job/arguments.h"
#include "job/attributes.h"
#include "startd/sandbox/sandbox.h"
#include "tests/support/testing.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;
using test::eventually;
using test::must;
using testing::HasSubstr;

// The submitter is nobody if we are root, and otherwise ourselves.
class StarterTest : public testing::Test {
 protected:
  void SetUp() override {
    ::chmod(dir_.path().c_str(), 0777);
    must(wire::create_authority(dir_ / "authority"));
    must(wire::issue_credentials(dir_ / "authority", "ws", {wire::Role::workstation}, dir_ / "host"));
    const std::string settings = fmt::format(
        "LOCAL_DIR = {}\nJOB_INIT = {}/gleaner-init\nUID_DOMAIN = here\nJOB_IDLE_PRIORITY = {}\n"
        "STARTD_DETECT_GPUS = False\n",
        dir_ / "local", test::bin_dir(), has_idle_priority_);
    workstation_ = must(
        Workstation::open(must(config::Config::from_text(settings)), must(wire::Credentials::load(dir_ / "host"))));
    starter_ = std::make_unique<Starter>(*workstation_, [this](const job::RunId&, pb::Report report) {
      const std::lock_guard lock(mutex_);
      reports_.push_back(std::move(report));
    });
  }

  RunSpec script(const std::string& text) {
    RunSpec spec{.run = {{1, 0}, ++runs_}, .trusted_submit_host = true, .shadow = {{"127.0.0.1", 0}}};
    spec.job.set(attr::kOwner, submitter_.name);
    spec.job.set(attr::kUser, submitter_.name + "@here");
    spec.job.set(attr::kCmd, "/bin/sh");
    spec.job.set(attr::kArguments, job::encode_words({"-c", text}));
    spec.job.set(attr::kIwd, dir_.path());
    spec.job.set(attr::kOut, "out");
    spec.job.set(attr::kShouldTransferFiles, "NO");
    return spec;
  }

  // Skips other reports, but never the end.
  pb::Report await(pb::Report::EventCase event) {
    pb::Report found;
    EXPECT_TRUE(eventually([&] {
      const std::lock_guard lock(mutex_);
      for (; !reports_.empty(); reports_.pop_front()) {
        found = reports_.front();
        if (found.event_case() != event && !found.has_end()) continue;
        reports_.pop_front();
        return true;
      }
      return false;
    }));
    EXPECT_EQ(found.event_case(), event) << found.end().reason();
    return found;
  }

  pb::RunEnd run(RunSpec spec) {
    starter_->start(std::move(spec));
    return await(pb::Report::kEnd).end();
  }

  void start_and_await_output(RunSpec spec, const std::string& output) {
    starter_->start(std::move(spec));
    await(pb::Report::kExecuting);
    ASSERT_TRUE(eventually([&] { return dir_.read("out") == output; }));
  }

  pb::Peeked peek_at(const pb::Peek& peek) {
    const auto answer = std::make_shared<std::promise<pb::Peeked>>();
    auto answered = answer->get_future();
    starter_->peek(peek, [answer](pb::Peeked peeked) { answer->set_value(std::move(peeked)); });
    return answered.get();
  }

  bool has_idle_priority_ = false;
  test::TempDir dir_;
  Account submitter_ = must(::geteuid() == 0 ? find_account("nobody") : find_account(::geteuid()));
  std::uint32_t runs_ = 0;
  std::mutex mutex_;
  std::deque<pb::Report> reports_;
  std::unique_ptr<Workstation> workstation_;
  std::unique_ptr<Starter> starter_;
};

TEST_F(StarterTest, ReportsExactlyHowEachJobEnded) {
  const std::pair<const char*, Exit> cases[] = {
      {"exit 0", {false, 0}},          {"exit 127", {false, 127}},       {"exit 137", {false, 137}},
      {"kill -9 $$", {true, SIGKILL}}, {"kill -15 $$", {true, SIGTERM}}, {"(exit 3) & sleep 300 & exit 4", {false, 4}}};
  for (const auto& [text, wanted] : cases) {
    const pb::RunEnd end = run(script(text));
    EXPECT_EQ(end.kind(), pb::RunEnd::EXITED) << text << end.reason();
    EXPECT_EQ((Exit{end.by_signal(), end.exit_code()}), wanted) << text;
  }
}

TEST_F(StarterTest, HoldsAJobThatCannotStart) {
  const struct {
    const classad::Name& attribute;
    job::HoldCode code;
  } cases[] = {{attr::kCmd, job::HoldCode::failed_to_create_process},
               {attr::kIn, job::HoldCode::unable_to_open_input},
               {attr::kOut, job::HoldCode::unable_to_open_output},
               {attr::kIwd, job::HoldCode::iwd_error}};
  for (const auto& c : cases) {
    RunSpec spec = script("true");
    spec.job.set(c.attribute, dir_ / "missing/file");
    const pb::RunEnd end = run(std::move(spec));
    EXPECT_EQ(end.kind(), pb::RunEnd::HELD);
    EXPECT_EQ(end.hold_code(), static_cast<int>(c.code));
    EXPECT_EQ(end.hold_subcode(), ENOENT);
    EXPECT_THAT(end.reason(), HasSubstr("missing/file"));
  }
}

TEST_F(StarterTest, OpensStreamsWithTheSubmittersRightsAlone) {
  RunSpec spec = script("true");
  spec.job.set(attr::kOut, dir_.write("read-only", "precious", 0444));
  EXPECT_EQ(run(std::move(spec)).hold_subcode(), EACCES);
  EXPECT_EQ(dir_.read("read-only"), "precious");
}

TEST_F(StarterTest, GivesEachJobAFreshScratchFolder) {
  run(script("touch $_CONDOR_SCRATCH_DIR/left"));
  run(script("id -un; ls -A $_CONDOR_SCRATCH_DIR; grep ^Out $_CONDOR_JOB_AD; grep NoNewPrivs /proc/self/status"));
  EXPECT_EQ(dir_.read("out"), submitter_.name + "\nOut = \"out\"\nNoNewPrivs:\t1\n");
}

TEST_F(StarterTest, PassesOnNothingWithAScratchFolderThatWasLeftEmpty) {
  for (const char* before : {"true", "chmod 777 $_CONDOR_SCRATCH_DIR", "chmod 666 $_CONDOR_JOB_AD"}) {
    run(script(before));
    run(script("cd $_CONDOR_SCRATCH_DIR; stat -c %a . $_CONDOR_JOB_AD; mkdir new; stat -c %a new; rmdir new"));
    EXPECT_EQ(dir_.read("out"), "700\n600\n755\n") << before;
  }
}

// Jobs that follow each other closely may share an init and its namespaces. Nothing of one may reach the next.
class NextJobTest : public StarterTest {
 protected:
  void SetUp() override {
    StarterTest::SetUp();
    const std::string missing = workstation_->abilities().get_string("MissingIsolation").value_or("");
    const auto lacks = [&](const char* what) { return missing.find(what) != std::string::npos; };
    SKIP_UNLESS(::geteuid() == 0 && !lacks("namespaces: ") && !lacks("a cgroup: "), "jobs here lack " + missing);
  }

  std::string output_of(const std::string& text) {
    starter_->start(script(text));
    const pb::Report last = await(pb::Report::kEnd);
    EXPECT_EQ(last.end().kind(), pb::RunEnd::EXITED) << text << last.end().reason();
    EXPECT_EQ(last.end().exit_code(), 0) << text;
    usage_ = last.usage();
    return dir_.read("out");
  }

  // On a slow machine an init may be too old for another job, so this goes on until one was not.
  std::string output_under_the_same_init(const std::string& first, const std::string& next) {
    std::string output;
    EXPECT_TRUE(eventually([&] {
      output_of(first);
      output = output_of("echo $$ >pid; " + next);
      return parse_int(trim(dir_.read("pid"))).value_or(0) > 2;
    }));
    return output;
  }

  pb::Usage usage_;
};

TEST_F(NextJobTest, FindsNoProcessOfTheLast) {
  const std::string seen = output_under_the_same_init("setsid sleep 300 & sleep 300 &", "echo /proc/[0-9]*");
  EXPECT_EQ(seen, "/proc/1 /proc/" + dir_.read("pid"));
}

TEST_F(NextJobTest, IsNotChargedForTheLast) {
  const std::string greedy = "perl -e '$text = q(x) x shift; 1 while (times)[0] < 0.2' 100000000";
  output_of(greedy);
  ASSERT_GT(usage_.peak_memory_kib(), 90'000U);
  output_under_the_same_init(greedy, "true");
  EXPECT_LT(usage_.peak_memory_kib(), 50'000U);
  EXPECT_LT(usage_.user_cpu_seconds(), 0.15);
}

class NextIdleJobTest : public NextJobTest {
 protected:
  NextIdleJobTest() { has_idle_priority_ = true; }
};

TEST_F(NextIdleJobTest, IsAsLowlyAsTheFirst) {
  const std::string seen = output_under_the_same_init("true", "ionice -c 2 -p $$; ionice -p $$; chrt -p $$");
  EXPECT_THAT(seen, testing::AllOf(testing::StartsWith("idle\n"), HasSubstr("SCHED_IDLE")));
}

TEST_F(NextJobTest, FindsNoSharedObjectOfTheLast) {
  for (const char* leave_one : {"ipcmk -M 4096", "ipcmk -S 1", "ipcmk -Q"}) {
    output_of(leave_one);
    EXPECT_EQ(output_of("tail -q -n +2 /proc/sysvipc/shm /proc/sysvipc/sem /proc/sysvipc/msg"), "") << leave_one;
  }
  const std::string make_queue = fmt::format("perl -e '$name = q(queue); exit(syscall({}, $name, {}, 0600, 0) < 0)'",
                                             SYS_mq_open, O_CREAT | O_EXCL | O_RDWR);
  output_of(make_queue);
  output_of(make_queue);
}

TEST_F(NextJobTest, RunsWithItsOwnArgumentsAndEnvironment) {
  RunSpec first = script("echo $SECRET # " + std::string(10'000, 'x'));
  first.job.set(attr::kEnvironment, "SECRET=first");
  run(std::move(first));
  EXPECT_EQ(dir_.read("out"), "first\n");
  EXPECT_EQ(output_of("echo ${SECRET-none}; ls /proc/$$/fd; true"), "none\n0\n1\n2\n");
}

// This program's only children are inits.
std::vector<pid_t> living_inits() {
  std::vector<pid_t> inits;
  for (const Process& process : process_tree(::getpid())) {
    const auto status = read_file(fmt::format("/proc/{}/status", process.pid));
    if (process.parent == ::getpid() && status && status->find("(zombie)") == std::string::npos)
      inits.push_back(process.pid);
  }
  return inits;
}

TEST_F(NextJobTest, RunsThoughTheWaitingInitWasSignalled) {
  for (const int signal : {SIGKILL, SIGTERM, SIGUSR2}) {
    output_under_the_same_init("true", "true");
    for (const pid_t init : living_inits()) ::kill(init, signal);
    ASSERT_TRUE(eventually([] { return living_inits().empty(); })) << signal;
    EXPECT_EQ(output_of("echo $$"), "2\n");
  }
}

TEST_F(StarterTest, VacatesASuspendedJobWithItsKillSignal) {
  RunSpec spec = script("trap 'echo warned; exit 0' USR1; sleep 300 & echo ready; wait");
  spec.job.set(attr::kKillSig, "SIGUSR1");
  start_and_await_output(std::move(spec), "ready\n");
  starter_->order(pb::ORDER_SUSPEND);
  EXPECT_EQ(await(pb::Report::kSuspendedProcesses).suspended_processes(), 2U);
  starter_->order(pb::ORDER_VACATE);
  EXPECT_EQ(await(pb::Report::kEnd).end().kind(), pb::RunEnd::EVICTED);
  EXPECT_EQ(dir_.read("out"), "ready\nwarned\n");
}

TEST_F(StarterTest, KillsAFrozenJobWholeAndRunsTheNext) {
  start_and_await_output(script("exec 9>lock; flock 9; setsid sleep 300 & echo ready; wait"), "ready\n");
  starter_->order(pb::ORDER_SUSPEND);
  starter_->order(pb::ORDER_KILL);
  EXPECT_EQ(await(pb::Report::kEnd).end().kind(), pb::RunEnd::EVICTED);
  const pb::RunEnd next = run(script("flock --nonblock lock true"));
  EXPECT_EQ(next.kind(), pb::RunEnd::EXITED);
  EXPECT_EQ(next.exit_code(), 0) << "a process of the last job still holds the lock";
}

TEST_F(StarterTest, RestartsAJobThatAsksForACheckpoint) {
  RunSpec spec = script("echo step; [ $(wc -l <out) = 3 ] || exit 85");
  spec.job.set(attr::kSuccessCheckpointExitCode, 85);
  EXPECT_EQ(run(std::move(spec)).exit_code(), 0);
  EXPECT_EQ(dir_.read("out"), "step\nstep\nstep\n");
}

TEST_F(StarterTest, ShowsARunningJobsOutputAndUsage) {
  dir_.write("private", "secret", 0);
  start_and_await_output(script("head -c 1000000 /dev/urandom >$TMPDIR/data; echo 0123456789; sleep 300"),
                         "0123456789\n");
  pb::Peek peek;
  peek.set_offset(-1);
  peek.set_limit(4);
  EXPECT_EQ(peek_at(peek).data(), "789\n");
  EXPECT_EQ(peek_at(peek).next_offset(), 11);
  for (const char* refused : {"private", "../out"}) {
    peek.set_file(refused);
    EXPECT_THAT(peek_at(peek).problem(), HasSubstr("cannot open")) << refused;
  }
  starter_->sample();
  const pb::Usage usage = await(pb::Report::EVENT_NOT_SET).usage();
  EXPECT_GT(usage.peak_memory_kib(), 0U);
  EXPECT_GE(usage.disk_kib(), 900U);
}

class SandboxTest : public testing::Test {
 protected:
  void SetUp() override {
    host_ = must(SandboxHost::open({.init_program = test::bin_dir() + "/gleaner-init",
                                    .execute_dir = dir_ / "execute",
                                    .ids = {0x70000000, 65536},
                                    .idle_priority = false}));
    SKIP_UNLESS(host_->missing().empty(), "jobs here lack " + join(host_->missing(), "; "));
    sandbox_ = must(Sandbox::create(*host_));
  }

  test::TempDir dir_;
  std::unique_ptr<SandboxHost> host_;
  std::unique_ptr<Sandbox> sandbox_;
};

TEST_F(SandboxTest, HidesTheOwnersFilesAndProcessesFromAStranger) {
  ::chmod(dir_.path().c_str(), 0755);
  const std::string owners = dir_.write("diary", "dear diary");
  const JobUser user = must(sandbox_->stranger());
  const std::string scratch = must(sandbox_->make_job_dir("scratch", user.account));
  const std::string text =
      fmt::format("ls -A /tmp /root; cat {}; echo /proc/[0-9]*; cat /proc/self/oom_score_adj", owners);
  const Launched job = must(sandbox_->launch(
      {.path = "/bin/sh", .argv = {"sh", "-c", text}, .dir = sandbox_->dir_seen_by(user) + "/scratch", .output = "out"},
      user));
  ASSERT_FALSE(job.await_start());
  ASSERT_TRUE(job.processes->await_end());
  EXPECT_EQ(must(read_file(scratch + "/out")), "/root:\n\n/tmp:\n/proc/1 /proc/2\n1000\n");
  struct stat out{};
  ASSERT_EQ(::stat((scratch + "/out").c_str(), &out), 0);
  EXPECT_EQ(out.st_uid, user.ids->job());
}

TEST_F(SandboxTest, WaitsForAProgramThatAnotherProcessStillHasOpenForWriting) {
  const JobUser user = must(sandbox_->stranger());
  const std::string scratch = must(sandbox_->make_job_dir("scratch", user.account));
  must(write_file(scratch + "/true", must(read_file("/bin/true")), 0755));
  Fd writer = must(open_file(scratch + "/true", O_WRONLY));
  const Launched job =
      must(sandbox_->launch({.path = sandbox_->dir_seen_by(user) + "/scratch/true", .argv = {"true"}}, user));
  const auto is_pausing = [](pid_t process) {
    const auto call = read_file(fmt::format("/proc/{}/syscall", process));
    return call && call->starts_with(fmt::format("{} ", SYS_nanosleep));
  };
  const std::jthread closer([&] {
    EXPECT_TRUE(test::eventually([&] { return std::ranges::any_of(sandbox_->cgroup()->processes(), is_pausing); }));
    writer.reset();
  });
  ASSERT_FALSE(job.await_start());
  EXPECT_TRUE(job.processes->await_end().value().exit.success());
}

TEST_F(SandboxTest, EndsAFrozenJobWhenItsStarterGoes) {
  const JobUser user = must(sandbox_->stranger());
  std::optional<Launched> job;
  std::thread([&] {
    job = must(sandbox_->launch({.path = "/bin/sleep", .argv = {"sleep", "300"}}, user));
    ASSERT_FALSE(job->await_start());
    job->processes->freeze();
    ASSERT_TRUE(sandbox_->cgroup()->wait_until_frozen(60s));
  }).join();
  EXPECT_TRUE(sandbox_->cgroup()->wait_until_empty(60s));
}

TEST_F(SandboxTest, NeverLeasesAnIdTwice) {
  const IdRange two_pairs{0x7f000000 + 4 * static_cast<std::uint32_t>(::getpid()), 4};
  const HostIds first = must(HostIds::lease(two_pairs));
  {
    const HostIds second = must(HostIds::lease(two_pairs));
    EXPECT_NE(first.root(), second.root());
    EXPECT_FALSE(HostIds::lease(two_pairs));
  }
  EXPECT_OK(HostIds::lease(two_pairs));
}

}  // namespace
}  // namespace gleaner::startd
