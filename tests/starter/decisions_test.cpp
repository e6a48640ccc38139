// The starter's plain code: what orders mean, what program an ad asks for, and what CRIU's log says.
#include <csignal>

#include "classad/codec.h"
#include "startd/criu/criu.h"
#include "startd/starter/job_program.h"
#include "startd/starter/run_state.h"
#include "tests/support/testing.h"

namespace gleaner::startd {
namespace {

using test::must;
using testing::Contains;
using testing::ElementsAre;
using Actions = RunState::Actions;
using Fate = RunState::Fate;
using Stage = RunState::Stage;
using enum RunState::Action;

struct Suspend {};
struct Resume {};
using Event = std::variant<Suspend, Resume, Fate, Stage>;

Actions step(RunState& state, const Event& event) {
  if (const auto* fate = std::get_if<Fate>(&event)) return state.leave(*fate);
  if (const auto* stage = std::get_if<Stage>(&event)) return state.enter(*stage);
  return std::holds_alternative<Suspend>(event) ? state.suspend() : state.resume();
}

TEST(RunState, OrdersMeanWhatTheStageAllows) {
  const std::pair<Event, Actions> begin{Stage::executing, {}};
  const std::pair<Event, Actions> suspended{Suspend{}, {freeze, report_suspended}};
  const struct {
    const char* name;
    bool can_dump;
    std::vector<std::pair<Event, Actions>> steps;
  } cases[] = {
      {"a repeated order does nothing", false, {begin, suspended, {Suspend{}, {}}, {Resume{}, {thaw, report_resumed}}}},
      {"an early suspension waits for the program",
       false,
       {{Suspend{}, {}}, {Stage::executing, {freeze, report_suspended}}}},
      {"leaving before the start loses nothing", true, {{Fate::vacate, {kill_processes, cancel_transfers}}}},
      {"a frozen job is thawed to hear its signal",
       false,
       {begin, suspended, {Fate::vacate, {thaw, send_kill_signal}}, {Fate::vacate, {}}, {Suspend{}, {}}}},
      {"orders only harden",
       false,
       {begin,
        {Fate::remove, {cancel_transfers, send_remove_signal}},
        {Fate::vacate, {}},
        {Fate::kill, {kill_processes}}}},
      {"output survives a vacate, and not a kill",
       false,
       {begin, {Stage::finishing, {}}, {Fate::vacate, {}}, {Fate::kill, {kill_processes, cancel_transfers}}}},
      {"the next job does not find the cgroup frozen", false, {begin, suspended, {Stage::finishing, {thaw}}}},
      {"a standard job stays frozen while it leaves",
       true,
       {begin, suspended, {Fate::vacate, {}}, {Resume{}, {}}, {Stage::dumping, {}}, {Stage::executing, {}}}},
      {"a periodic checkpoint thaws afterwards", true, {begin, {Stage::dumping, {freeze}}, {Stage::executing, {thaw}}}},
      {"orders wait for CRIU",
       true,
       {begin, suspended, {Stage::dumping, {}}, {Resume{}, {}}, {Stage::executing, {thaw, report_resumed}}}},
      {"a kill does not",
       true,
       {begin, {Stage::dumping, {freeze}}, {Fate::kill, {kill_processes, cancel_transfers, thaw}}}},
      {"a removed standard job is killed", true, {begin, {Fate::remove, {kill_processes, cancel_transfers}}}},
  };
  for (const auto& c : cases) {
    RunState state(c.can_dump);
    int number = 0;
    for (const auto& [event, wanted] : c.steps)
      EXPECT_EQ(step(state, event), wanted) << c.name << ", step " << ++number;
  }
}

TEST(RunState, RestatesTheFreezerAfterADump) {
  RunState state(true);
  step(state, Stage::dumping);
  EXPECT_THAT(state.restate_freezer(), ElementsAre(freeze));
  step(state, Fate::kill);
  EXPECT_THAT(state.restate_freezer(), ElementsAre(thaw));
}

TEST(RunState, WantsACheckpointOnlyOfARunningStandardJob) {
  for (const bool can_dump : {false, true}) {
    RunState state(can_dump);
    state.ask_for_checkpoint();
    step(state, Stage::executing);
    EXPECT_FALSE(state.wants_checkpoint());
    state.ask_for_checkpoint();
    EXPECT_EQ(state.wants_checkpoint(), can_dump);
    step(state, Stage::dumping);
    step(state, Stage::executing);
    EXPECT_FALSE(state.wants_checkpoint());
    step(state, Fate::vacate);
    EXPECT_EQ(state.wants_checkpoint(), can_dump);
    step(state, Fate::kill);
    EXPECT_FALSE(state.wants_checkpoint());
  }
}

classad::ClassAd ad(std::string_view text) { return *classad::decode(text); }

TEST(JobProgram, TakesItsEnvironmentFromTheJobAndTheSlot) {
  const auto job = ad(R"(Cmd = "/w/run"
Arguments = "a 'b c'"
Environment = "OMP_NUM_THREADS=7 TMPDIR=/home/me/tmp"
Iwd = "/w"
Out = "out"
)");
  const auto slot = ad(R"(Name = "slot1_2@ws1"
Cpus = 2
MachineResources = "Cpus Cards"
AssignedCards = "a,b"
)");
  const Program program = must(program_of(job, slot, {"/s", "/h", "/j", "/m"}));
  EXPECT_THAT(program.argv, ElementsAre("/w/run", "a", "b c"));
  EXPECT_EQ(program.output, "/w/out");
  EXPECT_EQ(program.error, "/dev/null");
  for (const char* variable : {"OMP_NUM_THREADS=7", "MKL_NUM_THREADS=2", "TMPDIR=/s", "_CONDOR_SLOT=slot1_2",
                               "_CONDOR_AssignedCards=a,b", "_CONDOR_JOB_AD=/j", "HOME=/h"}) {
    EXPECT_THAT(program.environment, Contains(variable));
  }
  EXPECT_THAT(program.environment, testing::Not(Contains("TMPDIR=/home/me/tmp")));
}

TEST(JobProgram, PutsAClassFilesFolderOnTheClassPath) {
  const auto job = ad("Cmd = \"/w/Hello.class\"\nArguments = \"Hello 1\"\nJavaVMArguments = \"-Xmx1g\"\n");
  Program program = must(program_of(job, {}, {}));
  ASSERT_OK(run_with_java(program, "/usr/bin/java", job, {"lib.jar"}));
  EXPECT_THAT(program.argv, ElementsAre("/usr/bin/java", "-classpath", "lib.jar:/w:.", "-Xmx1g", "Hello", "1"));
}

TEST(JobProgram, ReadsSignalsByNameOrNumber) {
  const struct {
    const char* job;
    int kill, remove;
  } cases[] = {{"", SIGTERM, SIGTERM},
               {"KillSig = \"SIGUSR1\"", SIGUSR1, SIGUSR1},
               {"KillSig = 2\nRemoveKillSig = \"quit\"", SIGINT, SIGQUIT},
               {"KillSig = -1", SIGTERM, SIGTERM}};
  for (const auto& c : cases) {
    EXPECT_EQ(kill_signal_of(ad(c.job)), c.kill) << c.job;
    EXPECT_EQ(remove_signal_of(ad(c.job)), c.remove) << c.job;
  }
}

TEST(CriuLog, GivesTheErrorThatMatters) {
  const std::string noise = "Error (criu/util.c:1533): rlimit: Can't setup RLIMIT_NOFILE for self\n";
  EXPECT_EQ(explain_criu_log(noise + "Error (criu/sk-inet.c:200): inet: Connected TCP socket, consider using").cause,
            "the job has an open TCP connection");
  EXPECT_EQ(explain_criu_log(noise + "Error (criu/a.c:1): Odd thing\nError (criu/cr-dump.c:2): Dumping FAILED.").cause,
            "CRIU says: Odd thing");
}

}  // namespace
}  // namespace gleaner::startd
