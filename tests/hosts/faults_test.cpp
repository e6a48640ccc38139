// What can go wrong with a pool's machines and between them. Every test ends with the same checks.
#include <csignal>

#include "base/text.h"
#include "tests/hosts/busy_site.h"

#define GET_BUSY(...)                             \
  do {                                            \
    get_busy(__VA_ARGS__);                        \
    if (HasFatalFailure() || IsSkipped()) return; \
  } while (false)

namespace gleaner::test {
namespace {

using job::EventCode;
using ::testing::HasSubstr;

class Faults : public BusySite {
 protected:
  // The jobs on ws1, or with 2 those on ws2.
  ::testing::AssertionResult all_see(int workstation, EventCode code) const {
    const std::string job = workstation == 1 ? "1.0" : "1.1";
    if (::testing::AssertionResult seen = sees(alice(), job, code); !seen) return seen;
    if (::testing::AssertionResult seen = sees(bob(), job, code); !seen || workstation != 1) return seen;
    return sees(alice(), "2.0", code);
  }

  // Their leases have run out, and they have finished on ws2.
  void replace_the_runs_on_ws1() {
    ASSERT_TRUE(all_see(1, EventCode::reconnect_failed));
    let_go(ws(2));
    ASSERT_TRUE(sees(alice(), "2.0", EventCode::execute, 2));
    for (const LocalUser* user : {&alice(), &bob()}) ASSERT_TRUE(sees(*user, "1.0", EventCode::terminated));
  }

  bool logs(const Machine& host, std::string_view daemon, std::string_view words) {
    return eventually([&] { return site().daemon_log(host, daemon).find(words) != std::string::npos; });
  }

  void kill_master(Machine& host) {
    site().kill(host, "master");
    ASSERT_TRUE(eventually([&] { return host.processes().empty(); })) << host.processes().at(0).command;
    site().start(host);
  }
};

TEST_F(Faults, JobsOutliveEveryDaemonOfTheManagerAndTheSubmitHosts) {
  GET_BUSY(kLongLease);
  site().kill(site().manager(), "collector");
  site().kill(site().manager(), "negotiator");
  site().kill(submit(1), "shadow");
  site().kill(submit(2), "schedd");
  ASSERT_TRUE(standard_job_advances());
  ASSERT_TRUE(sees(bob(), "1.0", EventCode::reconnected));
  let_go(ws(2));  // So that results and a new match meet the next kills.
  for (Machine* host : {&site().manager(), &submit(1), &submit(2)}) kill_master(*host);
  ASSERT_TRUE(standard_job_advances());
  expect_a_clean_finish();
  expect_no_restart();
}

TEST_F(Faults, JobsRunAgainAtOnceWhenTheirStartdOrItsMasterIsKilled) {
  GET_BUSY(2400s);
  site().kill(ws(1), "startd");
  ASSERT_TRUE(all_see(1, EventCode::reconnect_failed));
  ASSERT_TRUE(sees(alice(), "2.0", EventCode::execute, 2));
  for (const int number : {1, 2}) kill_master(ws(number));
  ASSERT_TRUE(all_see(2, EventCode::reconnect_failed));
  expect_a_clean_finish();
}

TEST_F(Faults, JobsReconnectAfterPartitionsShorterThanTheLease) {
  GET_BUSY(kLongLease);
  network().cut_off(ws(1));
  network().drop(ws(2), submit(1));
  network().drop(submit(2), ws(2));
  let_go(ws(2));  // Their output has to wait.
  for (const int number : {1, 2}) ASSERT_TRUE(all_see(number, EventCode::disconnected));
  network().heal();
  ASSERT_TRUE(all_see(1, EventCode::reconnected));
  ASSERT_TRUE(standard_job_advances());
  expect_a_clean_finish();
  expect_no_restart();
}

TEST_F(Faults, BothSidesGiveUpInAPartitionLongerThanTheLease) {
  GET_BUSY(kShortLease);
  ASSERT_TRUE(runs_jobs(ws(1)));
  network().cut_off(ws(1));
  ASSERT_TRUE(eventually([&] { return !runs_jobs(ws(1)); }));
  replace_the_runs_on_ws1();
  network().heal();
  expect_a_clean_finish();
}

TEST_F(Faults, OneWayPartitionsLongerThanTheLeaseEndTheirRuns) {
  GET_BUSY(kShortLease);
  network().drop(ws(1), submit(1));
  network().drop(submit(2), ws(1));
  let_go(ws(1));  // They end there, and nobody may believe it.
  ASSERT_TRUE(all_see(1, EventCode::reconnect_failed));
  network().heal();
  expect_a_clean_finish();
}

TEST_F(Faults, LostPacketsOnlySlowThingsDown) {
  GET_BUSY(120s);
  network().lose_packets(10);
  let_go(ws(2));
  alice().output({"condor_checkpoint", "2.0"});
  ASSERT_TRUE(sees(alice(), "2.0", EventCode::checkpointed, 2));
  expect_a_clean_finish();
  expect_no_restart();
}

TEST_F(Faults, JobsWaitForFrozenDaemonsOfTheManagerAndTheSubmitHosts) {
  GET_BUSY(kLongLease);
  const std::pair<const Machine*, const char*> frozen[] = {
      {&site().manager(), "gleanerd"}, {&submit(1), "gleanerd shadow"}, {&submit(2), "gleanerd schedd"}};
  for (const auto& [host, daemon] : frozen) host->signal(daemon, SIGSTOP);
  let_go(ws(2));
  ASSERT_TRUE(logs(ws(1), "startd", "no link to the schedd"));
  ASSERT_TRUE(logs(ws(1), "startd", "no link to the collector"));
  for (const auto& [host, daemon] : frozen) host->signal(daemon, SIGCONT);
  ASSERT_TRUE(standard_job_advances());
  expect_a_clean_finish();
  expect_no_restart();
}

TEST_F(Faults, AFrozenStartdComesBackWithFinishedRunsThatNoLongerCount) {
  GET_BUSY(kShortLease);
  ws(1).signal("gleanerd startd", SIGSTOP);
  let_go(ws(1));
  replace_the_runs_on_ws1();
  ws(1).signal("gleanerd startd", SIGCONT);
  expect_a_clean_finish();
}

TEST_F(Faults, AWorkstationWakesFromALongSleepWithStaleRuns) {
  GET_BUSY(kShortLease);
  network().cut_off(ws(1));
  ws(1).freeze();
  let_go(ws(1));
  replace_the_runs_on_ws1();
  network().heal();
  ws(1).thaw();
  expect_a_clean_finish();
}

TEST_F(Faults, JobsFollowWorkstationsThatChangeAddressAwakeOrInAShortSleep) {
  GET_BUSY(kLongLease);
  network().cut_off(ws(2));
  ws(2).freeze();
  for (const int number : {1, 2}) network().change_address(ws(number));
  ASSERT_TRUE(all_see(2, EventCode::disconnected));
  network().heal();
  ws(2).thaw();
  for (const int number : {1, 2}) ASSERT_TRUE(all_see(number, EventCode::reconnected));
  const auto lines = [this] { return split(alice().read("lines")).size(); };
  const std::size_t before = lines();
  EXPECT_TRUE(eventually([&] { return lines() > before + 2; }, kLongLease)) << "its link to the shadow is still dead";
  expect_a_clean_finish();
  expect_no_restart();
}

TEST_F(Faults, WallClocksMayBeHoursApart) {
  const auto set_clock = [](Machine& host) {
    if (host.name() == "submit1" || host.name() == "ws2") host.put_clock_ahead(3600s);
    if (host.name() == "submit2" || host.name() == "ws1") host.put_clock_ahead(-3600s);
  };
  GET_BUSY(kLongLease, {.config = "MaxSuspendTime = 0\nMaxVacateTime = 60\n", .before = set_clock});
  site().kill(submit(2), "schedd");
  site().touch(ws(1));
  ASSERT_TRUE(sees(alice(), "2.0", EventCode::execute, 2));
  ASSERT_TRUE(standard_job_advances());
  expect_a_clean_finish();
  expect_no_restart({2});
  for (const LocalUser* user : {&alice(), &bob()}) {
    for (const std::string& seconds :
         split(user->output({"condor_history", "-af", "RemoteWallClockTime", "CompletionDate - QDate",
                             "CumulativeSuspensionTime", "CompletionDate - JobCurrentStartExecutingDate"}))) {
      EXPECT_NEAR(std::stod(seconds), 150, 150) << "two machines' clocks were compared";
    }
  }
}

TEST_F(Faults, AFullSpoolRefusesNewJobsAndKeepsTheOthersLeases) {
  GET_BUSY(kShortLease + 3s);
  submit(2).fill_disk("/var");
  const Words another{"condor_submit", bob().write("more.sub", "executable = /bin/true\nqueue")};
  EXPECT_THAT(bob().run(another).err, HasSubstr("full")) << "even before a write has failed";
  let_go(ws(2));
  ASSERT_TRUE(logs(submit(2), "schedd", "cannot write the queue"));
  const Time filled = BootClock::now();
  ASSERT_TRUE(eventually([&] {
    EXPECT_THAT(bob().run(another).err, HasSubstr("full"));
    return HasFailure() || (standard_job_advances() && BootClock::now() - filled > kShortLease + 5s);
  }));
  const std::string said = site().daemon_log(submit(2), "schedd");
  site().kill(submit(2), "schedd");  // The next starts on the full disk.
  ASSERT_TRUE(eventually([&] { return site().daemon_log(submit(2), "schedd") != said; }));
  submit(2).free_disk("/var");
  expect_a_clean_finish();
  expect_no_restart();
}

TEST_F(Faults, RunsThatEndOnAFullSandboxDoNotCount) {
  GET_BUSY(kLongLease);
  ws(1).fill_disk("/var");
  let_go(ws(1));
  const auto noticed = [&] { return (alice().read("log") + bob().read("log")).find("cut short") != std::string::npos; };
  ASSERT_TRUE(eventually(noticed));  // Not in both, as the first to leave makes room.
  ws(1).free_disk("/var");
  expect_a_clean_finish();
  expect_no_restart({2});
}

TEST_F(Faults, OutputThatHasNoRoomHoldsItsJobAndReplacesNothing) {
  GET_BUSY(kLongLease);
  bob().write("result.1.1", "an older result");
  submit(2).fill_disk("/home");
  let_go(ws(2));
  ASSERT_TRUE(bob().prints({"condor_q", "1.1", "-af", "HoldReasonCode", "HoldReasonSubCode"}, "12 28"));
  ASSERT_TRUE(bob().reaches("2.0", "JobStatus", "5"));
  EXPECT_EQ(bob().read("result.1.1"), "an older result");
  submit(2).free_disk("/home");
  bob().output({"condor_release", "-all"});
  ASSERT_TRUE(sees(bob(), "1.1", EventCode::terminated));
  ASSERT_TRUE(sees(bob(), "2.0", EventCode::terminated));
  expect_a_clean_finish();
  expect_no_restart({1});
  EXPECT_EQ(bob().event_codes("log", "1.1"), "000 001 012 013 001 005");
}

TEST_F(Faults, TheWholePoolLosesPowerAndIsLaterRestartedInOrder) {
  GET_BUSY(2400s);
  for (Machine* host : site().hosts()) network().power_off(*host);
  for (auto host = site().hosts().rbegin(); host != site().hosts().rend(); ++host) site().boot(**host);
  ASSERT_TRUE(sees(alice(), "2.0", EventCode::execute, 2));
  ASSERT_TRUE(standard_job_advances());

  for (auto host = site().hosts().rbegin(); host != site().hosts().rend(); ++host) site().stop(**host);
  EXPECT_TRUE(sees(alice(), "2.0", EventCode::checkpointed, 2));
  for (Machine* host : site().hosts()) site().start(*host);
  expect_a_clean_finish();
}

}  // namespace
}  // namespace gleaner::test
