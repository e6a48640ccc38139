#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/account.h"
#include "base/files.h"
#include "base/text.h"
#include "classad/match.h"
#include "classad/parse.h"
#include "startd/owner_report.h"
#include "startd/owners.h"
#include "tests/startd/desk.h"

namespace gleaner::startd {
namespace {

// From "NAME VALUE; NAME VALUE".
Preferences preferring(std::string_view settings) {
  Preferences preferences;
  for (const std::string& each : split(settings, ";")) {
    const std::vector<std::string> words = split(each, " ");
    EXPECT_TRUE(preferences.set(words[0], words.size() > 1 ? words[1] : "")) << each;
  }
  return preferences;
}

std::string status_of(const Desk& desk, const Preferences& preferences = {}) {
  return report_to_owner({desk.settings, desk.slots, desk.claims, preferences, desk.now});
}

TEST(Preferences, ValuesAreReadAsPeopleWriteThem) {
  const struct {
    const char *name, *value, *want;
  } cases[] = {
      {"idle", "1h30m", "90m"},
      {"idle", "1.5 Hours", "90m"},
      {"idle", "0", "0"},
      {"idle", "10", "\"10\" is not a length of time"},
      {"idle", "-5m", "\"-5m\" is not a length of time"},
      {"idle", "5ms", "\"5ms\" is not a length of time"},
      {"idle", "99999999999999999999d", "\"99999999999999999999d\" is not a length of time"},
      {"idle", "", "\"\" is not a length of time"},
      {"hours", "19-7", "19:00-07:00"},
      {"hours", "12:00 - 13:30, 18:00-24:00", "12:00-13:30,18:00-24:00"},
      {"hours", "7pm-7am", "\"7pm-7am\" is not a span of hours"},
      {"hours", "19:60-07:00", "\"19:60-07:00\" is not a span of hours"},
      {"hours", "24:01-07:00", "\"24:01-07:00\" is not a span of hours"},
      {"hours", "9-9", "9-9 ends when it begins"},
      {"keep-cpus", "-1", "\"-1\" is not a number of cores"},
      {"keep-memory", "4 gb", "4G"},
      {"keep-memory", "1.5G", "1536M"},
      {"keep-memory", "4", "\"4\" is not an amount of memory"},
      {"prefer", "alice, bob", "alice,bob"},
      {"prefer", "$(START)", "\"$(START)\" is not a list of users"},
      {"colour", "red", "there is no setting \"colour\""},
  };
  for (const auto& each : cases) {
    Preferences preferences;
    const Status set = preferences.set(each.name, each.value);
    EXPECT_EQ(set ? preferences.listed().at(0).value : set.error().cause, each.want);
  }
}

TEST(Preferences, AreStoredAndUndoneOneByOne) {
  Preferences preferences = preferring("idle 10m; hours 19-7; weekends; keep-cpus 2; keep-memory 4G; prefer a,b");
  preferences.paused_until = 5;
  const std::string stored =
      "gleaner owner's settings 1\nidle 10m\nhours 19:00-07:00\nweekends \nkeep-cpus 2\nkeep-memory 4G\nprefer a,b\n"
      "paused-until 5\n";
  EXPECT_EQ(preferences.stored(), stored);
  EXPECT_EQ(must(Preferences::from_stored(stored)).stored(), stored);
  for (const Preferences::Shown& each : preferences.listed()) {
    EXPECT_TRUE(preferences.unset(each.name));
    EXPECT_THAT(preferences.stored(), testing::Not(HasSubstr("\n" + each.name)));
    EXPECT_THAT(preferences.stored(), HasSubstr(each.name == "prefer" ? "paused" : "prefer"));
  }
  EXPECT_EQ(Preferences::from_stored("gleaner owner's settings 2\n").error().code, ENOTSUP);
  EXPECT_FALSE(Preferences::from_stored(""));
}

// In the week that began on Sunday 19 November 2023.
UnixTime local_time(int day, int minute) {
  tm local{.tm_min = minute, .tm_mday = 19 + day, .tm_mon = 10, .tm_year = 123, .tm_isdst = -1};
  return ::mktime(&local);
}

TEST(Preferences, HoursWrapMidnightAndWeekendsAddToThem) {
  const struct {
    const char* settings;
    int day, minute;
    bool open;
  } cases[] = {
      {"hours 19-7", 2, 18 * 60 + 59, false},
      {"hours 19-7", 2, 19 * 60, true},
      {"hours 19-7", 3, 0, true},
      {"hours 19-7", 3, 7 * 60 - 1, true},
      {"hours 19-7", 3, 7 * 60, false},
      {"hours 19-7", 6, 720, false},
      {"hours 19-7; weekends", 6, 720, true},
      {"hours 19-7; weekends", 0, 720, true},
      {"hours 19-7; weekends", 1, 720, false},
      {"weekends", 5, 23 * 60, false},
      {"hours 12-13,22-24", 1, 750, true},
      {"hours 12-13,22-24", 1, 0, false},
  };
  for (const auto& each : cases) {
    Desk desk("use POLICY : Workstation");
    desk.now.wall = local_time(each.day, each.minute);
    desk.adopt(preferring(each.settings));
    EXPECT_EQ(desk.state("slot1@ws"), each.open ? "Unclaimed/Idle" : "Owner/Idle") << each.settings << each.minute;
  }
}

TEST(Preferences, BeatPrefixedKnobsAndRetirement) {
  Desk desk("WS.START = True\nWS.PREEMPT = False\nWS.MAXJOBRETIREMENTTIME = 100000");
  desk.now.wall = local_time(0, 0);
  Preferences preferences = preferring("hours 0-7");
  preferences.paused_until = desk.now.wall;
  desk.adopt(preferences);
  desk.run();
  desk.now.wall = local_time(0, 7 * 60);
  desk.pass(1s);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_VACATE));
  desk.leaves(1);
  EXPECT_THAT(desk.last_end().reason(), HasSubstr("hours"));
  EXPECT_EQ(desk.match(), 0);
}

TEST(Preferences, TheIdleTimeHoldsUnderAnyPolicy) {
  for (const char* policy : {"use POLICY : Workstation", "use POLICY : Always_Run_Jobs"}) {
    Desk desk(policy);
    desk.adopt(preferring("idle 2m"));
    desk.touch();
    desk.pass(119s);
    EXPECT_EQ(desk.match(), 0) << policy;
    desk.pass(1s);
    desk.run();
    desk.touch();
    desk.pass(120s);
    EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_SUSPEND, pb::ORDER_CONTINUE)) << policy;
  }
}

TEST(Preferences, APauseEvictsAndEndsByItself) {
  Desk desk("use POLICY : Workstation");
  desk.run();
  Preferences preferences;
  preferences.paused_until = desk.now.wall + 7200;
  desk.adopt(preferences);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_VACATE));
  EXPECT_THAT(status_of(desk, preferences), HasSubstr("2 hours from now"));
  desk.leaves(1);
  desk.pass(7199s);
  EXPECT_EQ(desk.state("slot1@ws"), "Owner/Idle");
  desk.pass(1s);
  EXPECT_EQ(desk.state("slot1@ws"), "Unclaimed/Idle");
}

TEST(Preferences, KeptCoresSendAwayOnlyTheNewestJobs) {
  Desk desk("");
  for (int job = 0; job < 3; ++job) {
    desk.run();
    desk.pass(1s);
  }
  desk.adopt(preferring("keep-cpus 2; keep-memory 1G"));
  desk.pass(1s);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_VACATE));
  EXPECT_EQ(desk.state("slot1_3@ws"), "Preempting/Vacating");
  desk.leaves(3);
  EXPECT_EQ(desk.match(), 0);
  desk.leaves(2);
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Cpus"), 1);
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Memory"), 3072 - 128);
  desk.adopt({});
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Cpus"), 3);
}

TEST(Preferences, StaticSlotsAreKeptWholeAndFreeOnesFirst) {
  Desk desk("NUM_SLOTS = 4");
  desk.run("", "slot4@ws");
  desk.adopt(preferring("keep-memory 1500M"));
  EXPECT_THAT(desk.take_orders(), IsEmpty());
  EXPECT_EQ(desk.state("slot1@ws"), "Unclaimed/Idle");
  EXPECT_EQ(desk.state("slot2@ws"), "Owner/Idle");
  EXPECT_EQ(desk.match("", 1, "slot3@ws"), 0);
}

TEST(Preferences, PreferredUsersOutrankTheMachinesOwnRankAtOnce) {
  Desk desk("RANK = TARGET.Tier");
  desk.run("Owner = \"alice\"\n");
  desk.adopt(preferring("prefer alice,bob"));
  const classad::ClassAd& slot = desk.ads.at("slot1_1@ws");
  EXPECT_GT(slot.get_real("CurrentRank"), classad::rank(slot, *classad::parse_ad("[Owner = \"al\"; Tier = 1000]")));
  EXPECT_LT(slot.get_real("CurrentRank"), classad::rank(slot, *classad::parse_ad("[Owner = \"bob\"; Tier = 1]")));
}

TEST(OwnersStatus, SaysWhatRunsAndWhyNothingMoreDoes) {
  Desk desk("use POLICY : Workstation");
  desk.run("Owner = \"ada\"\nCmd = \"/home/ada/sim\\n\"\nRequestCpus = 2\nRequestMemory = 1536\n");
  desk.pass(300s);
  EXPECT_THAT(status_of(desk), HasSubstr("sim\\n for ada (job 1.0), with 2 cores and 1.5 GB: running for 5 minutes"));
  EXPECT_THAT(status_of(desk), HasSubstr("On offer: 2 cores and 2.5 GB."));
  desk.touch();
  desk.slots.set_extra("x", *classad::parse_ad("[OnBattery = true; PresenceProblem = \"no agent\"]"));
  desk.pass(61s);
  for (const char* part :
       {"frozen for the last 1 minute 1 second", "jobs wait for 15 minutes without a touch", "on battery power",
        "Warning: no agent", "given 10 minutes of core time", "10 minutes for ada"}) {
    EXPECT_THAT(status_of(desk), HasSubstr(part));
  }
  const Contribution& given = desk.claims.contribution();
  EXPECT_EQ(must(Contribution::from_stored(given.stored())), given);
}

TEST(Owners, AreThoseAtTheScreenOrThoseNamedAndNeverJobs) {
  const uid_t nobody = must(find_account("nobody")).uid;
  const uid_t stranger = ::geteuid() + 4321;
  const struct {
    const char* config;
    uid_t user;
    bool at_screen, may;
  } cases[] = {
      {"", 0, false, true},
      {"", stranger, false, false},
      {"", stranger, true, true},
      {"", 117, true, false},
      {"SIMULATED_OWNER = True", stranger, true, false},
      {"MACHINE_OWNERS = nobody", stranger, true, false},
      {"MACHINE_OWNERS = nobody", nobody, false, true},
      {"QUEUE_SUPER_USERS = nobody@pool", nobody, false, true},
      {"", 1879048193, true, false},
      {"MACHINE_OWNERS = nobody\nFIRST_JOB_ID = 65000", nobody, true, false},
  };
  for (const auto& each : cases) {
    const Status allowed = check_may_change(each.user, configured(each.config), [&](uid_t) { return each.at_screen; });
    EXPECT_EQ(static_cast<bool>(allowed), each.may) << each.config << " " << each.user;
  }
}

TEST(Owners, ALoginAtASeatCountsAndOneOverSshDoesNot) {
  SKIP_UNLESS(::geteuid() == 0, "only root can have a /run of its own");
  const auto ask_with_loginds_files = [] {
    if (::unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        ::mount("run", "/run", "tmpfs", 0, nullptr) != 0) {
      ::_exit(2);
    }
    must(make_dirs("/run/systemd/users"));
    must(write_file("/run/systemd/users/1001", "STATE=active\nSEATS=seat0\nONLINE_SEATS=seat0\nACTIVE_SEATS=seat0\n"));
    must(write_file("/run/systemd/users/1002", "STATE=active\nSEATS=\nONLINE_SEATS=\nACTIVE_SEATS=\n"));
    ::_exit(sits_at_this_machine(1001) && !sits_at_this_machine(1002) && !sits_at_this_machine(1003) ? 0 : 1);
  };
  EXPECT_EXIT(ask_with_loginds_files(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gleaner::startd
