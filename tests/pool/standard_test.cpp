// The standard universe in a real pool, with real CRIU and FUSE.
#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "base/random.h"
#include "tests/pool/harness/pool.h"

namespace gleaner::test {
namespace {

using job::EventCode;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

constexpr int kRounds = 4;

// Each program draws a token that it keeps only in memory, and shows it at its start and its end: a job that started
// over has another. After each round it prints "round N", and waits until go.N exists.
constexpr std::string_view kPipeline = R"sh(
token=$(od -An -N8 -tx8 /dev/urandom)
echo $token >first-token
echo travels >/tmp/kept-here
exec 3>>results
for round in 1 2 3 4; do
  seq $((round * 2000)) | sort -r | cksum >&3
  echo "after $round" >state.new && mv state.new state
  echo "round $round"
  until [ -e go.$round ]; do sleep 0.1; done
done | cat -u
cat /tmp/kept-here state
echo $token >last-token
exit 7
)sh";

constexpr std::string_view kPython = R"py(#!/usr/bin/python3
import hashlib, os, queue, sys, tempfile, threading, time
token = os.urandom(8).hex()
with open("first-token", "w") as file: print(token, file=file)
work, done = queue.Queue(), queue.Queue()
def serve():
    digest = hashlib.sha256()
    while True:
        digest.update(work.get())
        done.put(digest.hexdigest())
threading.Thread(target=serve, daemon=True).start()
with open("results", "w") as results, tempfile.TemporaryFile("w+") as deleted:
    for round in range(1, 5):
        work.put(bytes([round]) * 100000)
        print(done.get(), file=results, flush=round % 2 == 0)
        print("kept", round, file=deleted, flush=True)
        print("round", round, flush=True)
        while not os.path.exists(f"go.{round}"): time.sleep(0.1)
    deleted.seek(0)
    print(deleted.read(), end="")
with open("last-token", "w") as file: print(token, file=file)
sys.exit(7)
)py";

// The owner's touch freezes a job, which leaves at once.
constexpr const char* kImpatientOwners = "MaxSuspendTime = 0\nJOB_IDLE_PRIORITY = False\n";

class Standard : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(pool_.prints({"condor_status", "-af", "Machine"}, "ws1\nws2\nws3\nws4"));
    const std::string problem = pool_.output({"condor_status", "-af", "CheckpointingProblem"});
    SKIP_UNLESS(problem.starts_with("undefined"), problem);
  }

  // Submits the program, and also runs it here, undisturbed, in the folder `native`.
  void submit(const std::string& program, std::string_view more = "") {
    for (int round = 1; round <= kRounds; ++round) pool_.write(fmt::format("native/go.{}", round), "");
    Command native =
        pool_.command({"sh", "-c", "sed \"s|/tmp/kept|$PWD/kept|\" \"$0\" >copy; chmod +x copy; ./copy >out", program});
    native.dir = pool_ / "native";
    ASSERT_EQ(must(capture(std::move(native), 120s)).exit, (Exit{false, 7}));

    pool_.submit(fmt::format("universe = standard\nexecutable = {}\noutput = out\nerror = err\nlog = log\n{}\nqueue",
                             program, more));
    ASSERT_TRUE(pool_.holds("out", "round 1"));
    token_ = pool_.read("first-token");
  }
  void submit_pipeline(std::string_view more = "") { submit(pool_.script("job", kPipeline), more); }

  std::string workstation() const {
    const std::string slot = pool_.attribute("1.0", "RemoteHost");
    return slot.substr(slot.find('@') + 1);
  }

  // Lets the job go on until it has printed that round.
  ::testing::AssertionResult advance_to(int round) const {
    pool_.write(fmt::format("go.{}", round - 1), "");
    return pool_.holds("out", fmt::format("round {}", round));
  }

  void expect_same_as_native() const {
    for (int round = 1; round <= kRounds; ++round) pool_.write(fmt::format("go.{}", round), "");
    ASSERT_TRUE(pool_.finishes("log"));
    EXPECT_TRUE(pool_.reaches("1.0", "ExitCode", "7"));
    EXPECT_EQ(pool_.read("err"), "");
    EXPECT_EQ(pool_.read("out"), pool_.read("native/out"));
    EXPECT_EQ(pool_.read("results"), pool_.read("native/results"));
  }

  void expect_one_unbroken_run() const {
    expect_same_as_native();
    EXPECT_GT(token_.size(), 16U);
    EXPECT_EQ(pool_.read("last-token"), token_) << "the job started over";
  }

  void move_at_each_round() const {
    for (int round = 2; round <= kRounds; ++round) {
      const std::string before = workstation();
      pool_.touch(before);
      ASSERT_TRUE(pool_.logs("log", EventCode::execute, round));
      EXPECT_NE(workstation(), before);
      ASSERT_TRUE(advance_to(round));
    }
  }

  Pool pool_{{.workstations = 4, .cpus = 1, .config = kImpatientOwners}};
  std::string token_;
};

TEST_F(Standard, APipelineMovesEachTimeThatAnOwnerReturns) {
  ASSERT_NO_FATAL_FAILURE(submit_pipeline());
  ASSERT_NO_FATAL_FAILURE(move_at_each_round());
  expect_one_unbroken_run();
  EXPECT_THAT(pool_.event_codes("log", "1.0"), ::testing::StartsWith("000 001 010 003 004 001"));
}

TEST_F(Standard, PythonMovesWithItsThreadsAndDeletedFiles) {
  SKIP_UNLESS(path_exists("/usr/bin/python3"), "python3 is not installed");
  ASSERT_NO_FATAL_FAILURE(submit(pool_.write("job", kPython, 0755)));
  ASSERT_NO_FATAL_FAILURE(move_at_each_round());
  expect_one_unbroken_run();
}

TEST_F(Standard, AJobIsCheckpointedBeforeItIsVacatedOrHeld) {
  ASSERT_NO_FATAL_FAILURE(submit_pipeline("periodic_hold = TimeToRest =?= true"));
  const Words vacate{"condor_vacate_job", "1.0"}, hold{"condor_hold", "1.0"};
  const struct {
    Words command;
    bool suspended;
  } cases[] = {{hold, false}, {{"condor_qedit", "1.0", "TimeToRest", "true"}, false}, {hold, true}, {vacate, true}};
  int moves = 0, suspensions = 0;
  for (const auto& c : cases) {
    SCOPED_TRACE(c.command.front());
    if (c.suspended) {
      pool_.output({"condor_suspend", "1.0"});
      ASSERT_TRUE(pool_.logs("log", EventCode::suspended, ++suspensions));
    }
    pool_.output(c.command);
    ASSERT_TRUE(pool_.logs("log", EventCode::checkpointed, ++moves));
    if (c.command != vacate) {
      EXPECT_EQ(pool_.attribute("1.0", "JobStatus"), "5");
      pool_.output({"condor_qedit", "1.0", "TimeToRest", "false"});
      pool_.output({"condor_release", "1.0"});
    }
    ASSERT_TRUE(pool_.logs("log", EventCode::execute, moves + 1));
    EXPECT_EQ(pool_.attribute("1.0", "NumRestarts"), std::to_string(moves));
    ASSERT_TRUE(advance_to(std::min(moves + 1, kRounds)));
  }
  expect_one_unbroken_run();
}

TEST_F(Standard, WorkAfterTheLastCheckpointIsUndoneAndRedone) {
  ASSERT_NO_FATAL_FAILURE(submit_pipeline());
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::execute, 2));
  ASSERT_TRUE(advance_to(2));
  ASSERT_TRUE(advance_to(3));
  pool_.crash(workstation());
  ASSERT_TRUE(pool_.logs("log", EventCode::execute, 3));
  expect_one_unbroken_run();
}

TEST_F(Standard, WithNoCheckpointTheFilesGoBackAndTheJobStartsAfresh) {
  ASSERT_NO_FATAL_FAILURE(submit_pipeline());
  ASSERT_TRUE(advance_to(2));
  pool_.crash(workstation());
  ASSERT_TRUE(pool_.logs("log", EventCode::execute, 2));
  expect_same_as_native();
  EXPECT_NE(pool_.read("last-token"), token_);
}

TEST_F(Standard, APeriodicCheckpointOutlivesItsWorkstation) {
  ASSERT_NO_FATAL_FAILURE(submit_pipeline("checkpoint_interval = 1"));
  ASSERT_TRUE(pool_.logs("log", EventCode::checkpointed, 2));
  ASSERT_TRUE(advance_to(2));
  pool_.crash(workstation());
  ASSERT_TRUE(pool_.logs("log", EventCode::execute, 2));
  expect_one_unbroken_run();
  const auto checkpoints = std::ranges::count(pool_.events("log"), EventCode::checkpointed, &job::Event::code);
  EXPECT_EQ(pool_.attribute("1.0", "NumCkpts"), std::to_string(checkpoints));
}

TEST_F(Standard, ACheckpointOnRequestIsCountedAndShown) {
  ASSERT_NO_FATAL_FAILURE(submit_pipeline());
  // CKPTS, RESUMED, LAST_CKPT, AT_RISK and HOST(S).
  const auto shown = [&] { return pool_.output({"condor_q", "-checkpoints"}); };
  EXPECT_THAT(shown(), ContainsRegex(" R +0 +0 +0\\+00:0[0-9:]+ slot.*@" + workstation()));
  pool_.output({"condor_checkpoint", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::checkpointed));
  EXPECT_EQ(pool_.event_codes("log", "1.0"), "000 001 003");
  ASSERT_TRUE(advance_to(2));
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::execute, 2));
  EXPECT_THAT(pool_.read("log"), HasSubstr("(1) Job was checkpointed."));
  EXPECT_THAT(shown(), ContainsRegex(" R +2 +1 +[0-9]+/[0-9]+ +[0-9:]+ +0\\+00:0[0-9:]+ slot.*@" + workstation()));

  // The work at risk grows while the job runs, and a checkpoint of the suspended job leaves none.
  const auto none_at_risk = [&] { return shown().find("0+00:00:00 slot") != std::string::npos; };
  EXPECT_TRUE(eventually([&] { return !none_at_risk(); }));
  pool_.output({"condor_suspend", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::suspended));
  EXPECT_FALSE(none_at_risk());
  pool_.output({"condor_checkpoint", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::checkpointed, 3));
  EXPECT_TRUE(none_at_risk()) << shown();
  pool_.output({"condor_continue", "1.0"});
  expect_one_unbroken_run();
  EXPECT_EQ(pool_.event_codes("log", "1.0"), "000 001 003 003 004 001 010 003 011 005");
  EXPECT_EQ(pool_.attribute("1.0", "NumCkpts"), "3");
}

TEST_F(Standard, AnOutputFileInTmpReachesTheSubmitHost) {
  const std::string path = "/tmp/gleaner-test-output-" + std::to_string(random_id());
  pool_.submit(
      fmt::format("universe = standard\nexecutable = /bin/echo\narguments = hi\noutput = {}\nlog = log\nqueue", path));
  EXPECT_TRUE(pool_.finishes("log"));
  const Result<std::string> output = read_file(path);
  EXPECT_OK(remove_tree(path));
  EXPECT_EQ(must(output), "hi\n");
}

TEST_F(Standard, AJobOutlivesItsShadowAndItsSchedd) {
  ASSERT_NO_FATAL_FAILURE(submit_pipeline());
  pool_.crash("shadow");
  ASSERT_TRUE(advance_to(2));
  pool_.crash("schedd");
  ASSERT_TRUE(advance_to(3));
  ASSERT_TRUE(pool_.reaches("1.0", "NumJobStarts", "1"));
  pool_.touch(workstation());
  ASSERT_TRUE(pool_.logs("log", EventCode::execute, 2));
  expect_one_unbroken_run();
}

TEST_F(Standard, AJobThatCannotBeDumpedIsToldWhyAndGoesOn) {
  SKIP_UNLESS(path_exists("/usr/bin/python3"), "python3 is not installed");
  std::string program(kPython);
  program.insert(program.find("token = "), R"py(import socket
listener = socket.create_server(("127.0.0.1", 0))
ends = socket.create_connection(listener.getsockname()), listener.accept()
)py");
  ASSERT_NO_FATAL_FAILURE(submit(pool_.write("job", program, 0755), "checkpoint_interval = 1"));
  ASSERT_TRUE(pool_.holds("log", "close its network connections"));
  expect_one_unbroken_run();
}

}  // namespace
}  // namespace gleaner::test
