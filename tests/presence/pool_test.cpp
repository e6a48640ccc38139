// A real pool whose workstation watches hardware that the test has made.
#include "tests/pool/harness/pool.h"

#include "tests/presence/buses.h"
#include "tests/presence/hardware.h"

namespace gleaner::test {
namespace {

using job::EventCode;

constexpr const char* kQuickOwner = "StartIdleTime = 2\n";
constexpr const char* kSleeper = "executable = /bin/sleep\narguments = 1000\nlog = job.log\nqueue";

Words machine_says(const std::string& expression) {
  return {"condor_status", "-constraint", "DynamicSlot =!= True", "-af", expression};
}

TEST(Presence, APoolIgnoresTheRealMachineButKnowsItsSpeedAndTheTime) {
  const Hardware hardware;
  hardware.set_supply("BAT0", "type=Battery status=Discharging");
  const Pool pool({.workstations = 2,
                   .config = hardware.config() + "SIMULATED_OWNER = True\nWS2.STARTD_ATTRS = KFlops\nKFlops = 1e12"});
  EXPECT_TRUE(pool.prints(machine_says("PresenceSources"), "a simulated owner\na simulated owner"));
  EXPECT_TRUE(pool.prints(machine_says(R"(!OnBattery && LoadAvg == 0 && Mips > 10 && KFlops > 10000 &&
      ClockMin == 60 * int(formatTime(MyCurrentTime, "%H")) + int(formatTime(MyCurrentTime, "%M")) &&
      ClockDay == int(formatTime(MyCurrentTime, "%w")))"),
                          "true\ntrue"));
  pool.submit(std::string("rank = KFlops\n") + kSleeper);
  EXPECT_TRUE(pool.reaches("1.0", "RemoteHost", "slot1_1@ws2"));
}

TEST(Presence, AJobYieldsToAKeyToTheBatteryAndToAShortageOfMemory) {
  const Hardware hardware;
  const Device keyboard = hardware.plug_in("event0", kKeyboard);
  const Pool pool({.config = hardware.config() + kQuickOwner});
  pool.submit(kSleeper);
  ASSERT_TRUE(pool.logs("job.log", EventCode::execute));
  EXPECT_TRUE(pool.prints(machine_says("PresenceSources"), "1 input device, terminals and ssh logins"));
  keyboard.press();
  ASSERT_TRUE(pool.logs("job.log", EventCode::suspended));
  ASSERT_TRUE(pool.logs("job.log", EventCode::unsuspended));

  hardware.set_supply("BAT0", "type=Battery status=Discharging");
  ASSERT_TRUE(pool.logs("job.log", EventCode::suspended, 2));
  hardware.set_supply("BAT0", "status=Charging");
  ASSERT_TRUE(pool.logs("job.log", EventCode::unsuspended, 2));

  hardware.set_memory(3, 50);
  EXPECT_TRUE(pool.logs("job.log", EventCode::evicted));
  EXPECT_TRUE(pool.prints(machine_says("State"), "Owner"));
}

TEST(Presence, AJobYieldsToTheOwnersLoad) {
  const Hardware hardware;
  const Pool pool({.config = hardware.config() + kQuickOwner});
  pool.submit(kSleeper);
  ASSERT_TRUE(pool.logs("job.log", EventCode::execute));
  hardware.write("proc/stat", "cpu  1000000 0 100 5000 0 0 0 0 0 0\n");
  EXPECT_TRUE(pool.logs("job.log", EventCode::suspended));
  EXPECT_TRUE(pool.prints(machine_says("LoadAvg - CondorLoadAvg > 1 && CpuIsBusy"), "true"));
}

TEST(Presence, AJobsLoadIsGleaners) {
  const Hardware hardware;
  const Pool pool({.config = hardware.config() + "PRESENCE_PROC_DIR = /proc\nuse POLICY : Always_Run_Jobs\n"});
  pool.submit("executable = /bin/sh\narguments = \"-c 'while :; do :; done'\"\nqueue");
  EXPECT_TRUE(pool.prints({"condor_status", "-constraint", "DynamicSlot", "-af", "CondorLoadAvg > 0.1"}, "true"));
}

TEST(Presence, BeforeSleepJobsAreHandedBackAndAfterItTheyReturn) {
  NEEDS_PROGRAM("dbus-daemon");
  const Hardware hardware;
  const Child bus = start_bus(hardware);
  StandInLogind logind(hardware, 10min);
  const Pool pool({.config = hardware.config() + kQuickOwner});
  const std::string problem = pool.output(machine_says("CheckpointingProblem"));
  SKIP_UNLESS(problem == "undefined", problem);
  pool.script("job",
              "token=$(od -An -N8 -tx8 /dev/urandom)\necho $token >first\necho began >marker\n"
              "until [ -e go ]; do sleep 0.1; done\necho $token >last");
  pool.submit("universe = standard\nexecutable = job\nlog = job.log\nqueue");
  ASSERT_TRUE(pool.holds("marker", "began"));
  const std::string token = pool.read("first");

  ASSERT_TRUE(eventually([&] { return logind.locked(); }));
  logind.announce("PrepareForSleep", true);
  ASSERT_TRUE(eventually([&] { return !logind.locked(); }));
  EXPECT_EQ(pool.attribute("1.0", "JobStatus"), "1");
  EXPECT_TRUE(pool.holds("job.log", "going to sleep"));
  pool.write("go", "");
  logind.announce("PrepareForSleep", false);
  ASSERT_TRUE(pool.finishes("job.log"));
  EXPECT_EQ(pool.read("last"), token);
}

TEST(Presence, AJobThatWillNotLeaveIsKilledBeforeLogindStopsWaiting) {
  NEEDS_PROGRAM("dbus-daemon");
  const Hardware hardware;
  const Child bus = start_bus(hardware);
  StandInLogind logind(hardware, 1s);
  const Pool pool({.config = hardware.config() + kQuickOwner});
  pool.script("job", "trap '' TERM\necho deaf\nsleep 1000");
  pool.submit("executable = job\noutput = out\nstream_output = true\nlog = job.log\nqueue");
  ASSERT_TRUE(pool.holds("out", "deaf"));
  ASSERT_TRUE(eventually([&] { return logind.locked(); }));
  logind.announce("PrepareForShutdown", true);
  EXPECT_TRUE(eventually([&] { return !logind.locked(); }));
  EXPECT_EQ(pool.attribute("1.0", "JobStatus"), "1");
}

}  // namespace
}  // namespace gleaner::test
