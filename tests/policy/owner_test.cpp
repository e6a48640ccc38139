#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "tests/policy/policy_pool.h"

namespace gleaner::test {
namespace {

TEST(Owner, SettingsAPauseAndTheTallyOutlastACrash) {
  const PolicyPool pool;
  pool.submit("executable = /bin/true\nlog = short.log\nqueue");
  ASSERT_TRUE(pool.finishes("short.log"));
  pool.queue("", 4);
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 4));
  EXPECT_THAT(pool.output({"gleaner", "owner", "status"}), HasSubstr("sleep for " + pool.user().name + " (job 2.3)"));

  pool.output({"gleaner", "owner", "set", "--keep-cpus", "3", "--keep-memory=4G"});
  ASSERT_TRUE(pool.logs("log", EventCode::evicted, 3));
  EXPECT_THAT(pool.output({"gleaner", "owner", "pause", "2h"}), HasSubstr("2 hours from now"));
  ASSERT_TRUE(pool.has_jobs("1 1 1 1"));
  EXPECT_THAT(pool.read("log"), HasSubstr("owner paused it"));
  EXPECT_THAT(pool.output({"condor_q", "-analyze", "2.0"}), HasSubstr("its owner has paused it"));

  pool.crash("ws1");
  const std::string status = pool.output({"gleaner", "owner"});
  for (const char* part : {"It is paused until", "--keep-cpus 3", "--keep-memory 4G", "finished 1 job"}) {
    EXPECT_THAT(status, HasSubstr(part));
  }
  pool.output({"gleaner", "owner", "unset", "keep-cpus"});
  EXPECT_EQ(pool.output({"gleaner", "owner", "resume"}), "ws1 is no longer paused.");
  EXPECT_EQ(pool.output({"gleaner", "owner", "expressions"}), "KEEP_MEMORY = 4096");
  EXPECT_TRUE(pool.has_jobs("2 2 2 2"));
}

TEST(Owner, APauseEndsByItselfAndOnlyStopsTheWorkstationNamed) {
  const PolicyPool pool({.workstations = 2});
  EXPECT_THAT(pool.refusal({"gleaner", "owner", "pause", "2h"}), HasSubstr("several workstations: ws1, ws2"));
  pool.output({"gleaner", "owner", "pause", "ws1"});
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Owner Idle, slot1@ws2 Unclaimed Idle"));
  pool.output({"gleaner", "owner", "pause", "1s", "--machine", "ws1"});
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle, slot1@ws2 Unclaimed Idle"));
  EXPECT_TRUE(pool.prints({"gleaner", "owner", "expressions", "ws1"}, "# There are no settings."));
}

TEST(Owner, AMistakeIsExplainedAndChangesNothing) {
  const PolicyPool pool;
  const std::pair<const char*, const char*> cases[] = {
      {"set --idle 5m --hours 7pm-7am", "24-hour clock"},
      {"set --keep-cpus 4", "leaves nothing for jobs: ws1 offers 4 cores and 8 GB"},
      {"set", "nothing to set"},
      {"set idle 10m", "set --idle 10m"},
      {"set --idle 10m ws7", "\"ws7\" is not a workstation"},
      {"pause soon", "with a unit"},
      {"pause --idle 1m", "takes no settings"},
      {"unset colour", "there is no setting"},
      {"stop", "use status, pause"},
  };
  for (const auto& [words, want] : cases) {
    EXPECT_THAT(pool.refusal(split(std::string("gleaner owner ") + words, " ")), HasSubstr(want));
  }
  EXPECT_EQ(pool.output({"gleaner", "owner", "expressions"}), "# There are no settings.");
}

TEST(Owner, IsNotStoppedByAnAdministratorsMistake) {
  PolicyPool pool;
  pool.expect_failures();
  pool.reconfigure("STARTD_ATTRS = Room\nRoom = 12");
  ASSERT_TRUE(pool.prints({"condor_status", "-af", "Room"}, "12"));
  pool.reconfigure("START = (");
  ASSERT_TRUE(eventually([&] { return pool.daemon_log("ws1").find("keeping the old policy") != std::string::npos; }));
  pool.output({"gleaner", "owner", "pause"});
  ASSERT_TRUE(pool.prints({"condor_status", "-af", "State", "Room"}, "Owner 12"));
  pool.output({"gleaner", "owner", "set", "--keep-cpus", "1"});
  pool.output({"gleaner", "owner", "resume"});
  EXPECT_TRUE(pool.prints({"condor_status", "-af", "State", "Cpus"}, "Unclaimed 3"));
}

// The guide's example, in the form that its fence names.
class OnlyAtNight : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string example(const std::string& colleague) {
    const std::string guide = must(read_file(source_dir() + "/docs/owner.md"));
    const std::size_t fence = guide.find("```" + GetParam(), guide.find("## Only at night"));
    const std::size_t start = guide.find('\n', fence) + 1;
    std::string text = guide.substr(start, guide.find("```", start) - start);
    return text.replace(text.find("alice"), 5, colleague);
  }
};

TEST_P(OnlyAtNight, WithNobodyAtTheKeyboardAndColleaguesFirst) {
  SKIP_UNLESS(::geteuid() == 0, "only root can be two users");
  const TempDir clock;
  const auto report = [&](int hour, int idle_seconds) {
    must(replace_file_durably(
        clock / "now", "ClockMin = " + std::to_string(hour * 60) + "\nKeyboardIdle = " + std::to_string(idle_seconds)));
  };
  ASSERT_EQ(::chmod(clock.path().c_str(), 0755), 0);
  report(12, 600);
  const bool by_command = GetParam() == "sh";
  const PolicyPool pool({.cpus = 1,
                         .config = "use FEATURE : StartdCronPeriodic(CLOCK, 1s, /bin/cat, " + clock / "now" + ")\n" +
                                   (by_command ? "" : example("nobody"))});
  ASSERT_TRUE(pool.prints({"condor_status", "-af", "ClockMin", "KeyboardIdle"}, "720 600"));
  if (by_command) pool.output({"sh", "-c", example("nobody")});
  const Words start{"condor_status", "slot1@ws1", "-af", "ClockMin", "Start"};
  ASSERT_TRUE(pool.prints(start, "720 false"));
  report(19, 599);
  ASSERT_TRUE(pool.prints(start, "1140 false"));

  ASSERT_TRUE(
      pool.run_as("root", {"condor_submit"}, "executable = /bin/sleep\narguments = 1000\nqueue").exit.success());
  report(23, 600);
  ASSERT_TRUE(pool.has_jobs("2"));
  pool.queue();
  ASSERT_TRUE(pool.has_jobs("1 2"));
  ASSERT_TRUE(pool.logs("log", EventCode::execute));
  report(2, 0);
  ASSERT_TRUE(pool.has_jobs("1 7"));
  report(6, 600);
  ASSERT_TRUE(pool.has_jobs("1 2"));
  report(7, 600);
  ASSERT_TRUE(pool.has_jobs("1 1"));
  EXPECT_EQ(pool.event_codes("log", "2.0"), "000 001 010 011 004");
}

INSTANTIATE_TEST_SUITE_P(Guide, OnlyAtNight, ::testing::Values("sh", "conf"));

}  // namespace
}  // namespace gleaner::test
