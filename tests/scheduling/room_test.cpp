// Making room, on a real pool.
#include "base/text.h"
#include "tests/scheduling/steps.h"

namespace gleaner::test {
namespace {

TEST(MakingRoom, ABetterPriorityJoinsPiecesOnceTheyHaveRetired) {
  const PolicyPool pool({.config = "PREEMPTION_REQUIREMENTS = True\nHOLD_ROOM = False\nMAXJOBRETIREMENTTIME = 7200"});
  pool.queue("accounting_group_user = ann", 4);
  ASSERT_TRUE(pool.has_jobs("2 2 2 2"));
  pool.queue("accounting_group_user = bob\nrequest_cpus = 2");
  ASSERT_TRUE(analysis_says(pool, "2.0", "are making way for it, after up to 2 hours of retirement"));
  EXPECT_TRUE(pool.prints({"sh", "-c", "condor_status -af Activity | grep -c Retiring"}, "2"));
  EXPECT_TRUE(pool.has_jobs("2 2 2 2 1"));
  pool.reconfigure("PREEMPTION_REQUIREMENTS = True\nHOLD_ROOM = False");
  ASSERT_TRUE(pool.reaches("2.0", "JobStatus", "2"));
  EXPECT_TRUE(pool.logs("log", EventCode::evicted, 2));
  EXPECT_TRUE(pool.holds("log", "A user with a better priority needs the slot"));
  EXPECT_TRUE(pool.prints({"sh", "-c", "echo $(condor_q 1 -af JobStatus | sort)"}, "1 1 2 2"));
}

TEST(MakingRoom, NeitherAClaimNorANewJobRefillsHeldRoomButOneThatEndsInTimeDoes) {
  const PolicyPool pool({.cpus = 2, .config = "HOLD_ROOM_AFTER = 1"});
  const std::string jobs = jobs_that_end_on_cue(pool);
  pool.submit(jobs + "accounting_group_user = ann\nallowed_execute_duration = 7200\nqueue 3");
  ASSERT_TRUE(pool.has_jobs("2 2 1"));
  pool.queue("accounting_group_user = bob\nrequest_cpus = 2");
  ASSERT_TRUE(analysis_says(pool, "2.0", "The jobs there must end within 2 hours"));
  pool.write("go1.0", "");
  ASSERT_TRUE(analysis_says(pool, "1.2", "Room is being held for a larger job of bob@"));
  pool.submit("executable = /bin/true\nlog = short.log\nallowed_execute_duration = 600\nqueue");
  ASSERT_TRUE(pool.finishes("short.log"));
  EXPECT_TRUE(pool.has_jobs("2 1 1"));
  pool.write("go1.1", "");
  EXPECT_TRUE(pool.has_jobs("1 2"));
  EXPECT_EQ(pool.event_codes("log", "1.2"), "000");
}

TEST(MakingRoom, AStandardJobInHeldRoomIsCheckpointedAway) {
  const PolicyPool pool({.cpus = 2, .config = "HOLD_ROOM_AFTER = 1"});
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle"));
  const std::string problem = pool.output({"condor_status", "-af", "CheckpointingProblem"});
  SKIP_UNLESS(problem == "undefined", problem);
  pool.submit(jobs_that_end_on_cue(pool) + "accounting_group_user = ann\nqueue");
  ASSERT_TRUE(pool.has_jobs("2"));
  pool.queue("accounting_group_user = bob\nrequest_cpus = 2");
  ASSERT_TRUE(analysis_says(pool, "2.0", "Room is being held for it"));
  pool.queue("universe = standard\naccounting_group_user = ann");
  ASSERT_TRUE(pool.has_jobs("2 1 2"));
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 2));
  pool.write("go1.0", "");
  ASSERT_TRUE(pool.has_jobs("2 1"));
  EXPECT_EQ(pool.attribute("3.0", "NumCkpts"), "1");
  EXPECT_TRUE(pool.holds("log", "A larger job needs the room"));
}

TEST(MakingRoom, RoomIsHeldForAParallelJobOnEachMachineThatItNeeds) {
  const PolicyPool pool({.workstations = 2, .cpus = 1, .config = "HOLD_ROOM_AFTER = 1"});
  pool.submit(jobs_that_end_on_cue(pool) + "accounting_group_user = ann\nqueue 3");
  ASSERT_TRUE(pool.has_jobs("2 2 1"));
  pool.queue("universe = parallel\nmachine_count = 2\naccounting_group_user = bob");
  ASSERT_TRUE(analysis_says(pool, "2.0", "Room is being held for it on slot1@ws1, slot1@ws2."));
  pool.write("go1.0", "");
  ASSERT_TRUE(analysis_says(pool, "1.2", "Room is being held for a larger job of bob@"));
  pool.write("go1.1", "");
  EXPECT_TRUE(pool.has_jobs("1 2"));
  EXPECT_EQ(pool.event_codes("log", "1.2"), "000");
}

TEST(MakingRoom, AReservationClearsItsMachineOutlivesTheNegotiatorAndIsCancelled) {
  const PolicyPool pool({.cpus = 2});
  pool.queue();
  ASSERT_TRUE(pool.has_jobs("2"));
  EXPECT_THAT(pool.output({"gleaner", "reserve", "add", "class", "--group", "course", "--machine", "WS1"}),
              ::testing::ContainsRegex("\nclass +group:course +ws1 +active .* 2 cores on ws1$"));
  ASSERT_TRUE(pool.holds("log", "The room is reserved for other users"));
  ASSERT_TRUE(analysis_says(pool, "1.0", "The reservation class has the room until it is cancelled."));
  pool.crash("negotiator");
  pool.queue("accounting_group = course");
  ASSERT_TRUE(pool.has_jobs("1 2"));
  EXPECT_THAT(pool.output({"gleaner", "reserve"}), HasSubstr("class"));
  pool.output({"gleaner", "reserve", "cancel", "class"});
  EXPECT_TRUE(pool.has_jobs("2 2"));
  EXPECT_EQ(pool.output({"gleaner", "reserve", "list"}), "There are no reservations.");
}

TEST(MakingRoom, ReservedCoresComeBackWhenTheirTimeIsUp) {
  const PolicyPool pool;
  pool.output({"gleaner", "reserve", "add", "kept", "--user", "bob", "--cores", "1"});
  pool.output({"gleaner", "reserve", "add", "brief", "--user", "eve", "--cores", "2", "--for", "4s"});
  pool.queue("", 4);
  ASSERT_TRUE(pool.prints({"sh", "-c", "gleaner reserve | cut -d' ' -f1"}, "NAME\nkept"));
  EXPECT_TRUE(pool.has_jobs("2 2 2 1"));
  EXPECT_TRUE(analysis_says(pool, "1.3", "The reservation kept has the room"));
}

TEST(MakingRoom, ReserveNamesMistakes) {
  const PolicyPool pool;
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle"));
  const auto reserve = [&pool](std::string_view line) {
    return pool.run(split("gleaner reserve " + std::string(line)));
  };
  const std::pair<std::string_view, std::string_view> refused[] = {
      {"add x --cores 1", "for nobody"},
      {"add x --user bob --machine slot1@ws1", "is a slot"},
      {"add x --user bob --cores 1 --until 2001-01-01", "never be in force"},
      {"add --user bob --cores 1", "name is missing"},
      {"add x --user bob --cores 1 --weekly mon 9-12", "\"9-12\" was not expected"},
      {"--user bob --cores 1", "goes only with `add`"},
      {"cancel x", "no reservation \"x\""},
  };
  for (const auto& [line, want] : refused) {
    const Captured said = reserve(line);
    EXPECT_EQ(said.exit.code, 1) << line;
    EXPECT_THAT(said.err, HasSubstr(want));
  }
  EXPECT_THAT(reserve("add x --user bob --machine ws9").err, HasSubstr("warning: the pool has no machine ws9"));
  EXPECT_THAT(reserve("add y --user bob --cores 5").err, HasSubstr("warning: it could have only 4 cores"));
}

TEST(MakingRoom, OnlyAnAdministratorReserves) {
  SKIP_UNLESS(::geteuid() == 0, "only root can act as a second user");
  const PolicyPool pool;
  const Captured said = pool.run_as("daemon", {"gleaner", "reserve", "add", "x", "--user", "daemon", "--cores", "1"});
  EXPECT_EQ(said.exit.code, 1);
  EXPECT_THAT(said.err, HasSubstr("administrators"));
  EXPECT_EQ(pool.output({"gleaner", "reserve"}), "There are no reservations.");
}

}  // namespace
}  // namespace gleaner::test
