#include <fmt/core.h>

#include <cstdlib>

#include "tests/negotiator/lab.h"
#include "tests/support/testing.h"

namespace gleaner::negotiator {
namespace {

using testing::HasSubstr;

struct Terms {
  std::string name = "class", user = "bob", group, machine = "a";
  std::int64_t cores = 0;
  UnixTime from = 0, until = 0;
  std::int64_t notice = 7200;
  std::uint32_t days = 0, from_minute = 0, to_minute = 0;

  pb::Reservation made() const {
    pb::Reservation reservation;
    reservation.set_name(name);
    if (!user.empty()) reservation.add_users(user);
    if (!group.empty()) reservation.add_groups(group);
    if (!machine.empty()) reservation.add_machines(machine);
    reservation.set_cores(cores);
    reservation.set_from(from);
    reservation.set_until(until);
    reservation.set_notice(notice);
    if (days == 0) return reservation;
    reservation.mutable_weekly()->set_days(days);
    reservation.mutable_weekly()->set_from(from_minute);
    reservation.mutable_weekly()->set_to(to_minute);
    return reservation;
  }
};

class InBerlin : public testing::Test {
 protected:
  InBerlin() {
    if (const char* zone = std::getenv("TZ")) before_ = zone;
    ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    ::tzset();
  }
  ~InBerlin() override {
    before_ ? ::setenv("TZ", before_->c_str(), 1) : ::unsetenv("TZ");
    ::tzset();
  }
  static UnixTime utc(const char* text) {
    std::tm at{};
    ::strptime(text, "%Y-%m-%d %H:%M", &at);
    return ::timegm(&at);
  }

 private:
  std::optional<std::string> before_;
};

TEST_F(InBerlin, AWeeklyReservationKeepsToTheWallClock) {
  constexpr std::uint32_t kSunday = 1, kMonday = 2, kSaturday = 64;
  const struct {
    std::uint32_t days, from, to;
    const char *now, *start, *end;
  } cases[] = {
      {kMonday, 540, 720, "2027-03-22 07:00", "2027-03-22 08:00", "2027-03-22 11:00"},
      {kMonday, 540, 720, "2027-03-22 10:59", "2027-03-22 08:00", "2027-03-22 11:00"},
      {kMonday, 540, 720, "2027-03-22 11:00", "2027-03-29 07:00", "2027-03-29 10:00"},
      {kMonday, 0, 1440, "2027-01-03 23:30", "2027-01-03 23:00", "2027-01-04 23:00"},
      // Nights that are an hour short and an hour long.
      {kSaturday, 1200, 360, "2027-03-28 03:00", "2027-03-27 19:00", "2027-03-28 04:00"},
      {kSaturday, 1200, 360, "2027-10-29 00:00", "2027-10-30 18:00", "2027-10-31 05:00"},
      // 02:30 is skipped, and later comes twice.
      {kSunday, 150, 300, "2027-03-27 00:00", "2027-03-28 01:30", "2027-03-28 03:00"},
      {kSunday, 150, 180, "2027-03-27 00:00", "2027-04-04 00:30", "2027-04-04 01:00"},
      {kSunday, 150, 300, "2027-10-30 00:00", "2027-10-31 00:30", "2027-10-31 04:00"},
  };
  for (const auto& c : cases) {
    const Terms terms{.days = c.days, .from_minute = c.from, .to_minute = c.to};
    EXPECT_EQ(period_of(terms.made(), utc(c.now)), (Period{utc(c.start), utc(c.end)})) << c.now;
  }
  const Terms term{.from = utc("2027-06-01 00:00"), .until = utc("2027-06-10 00:00"), .days = kMonday, .to_minute = 60};
  EXPECT_EQ(period_of(term.made(), 0), (Period{utc("2027-06-06 22:00"), utc("2027-06-06 23:00")}));
  EXPECT_EQ(period_of(term.made(), utc("2027-06-07 00:00")), std::nullopt);
}

TEST_F(InBerlin, TheCalendarRefusesWhatItCannotKeep) {
  const UnixTime now = utc("2027-01-01 00:00");
  Calendar calendar;
  test::must(calendar.add(Terms{.machine = "A", .days = 2, .from_minute = 540, .to_minute = 720}.made(), now));
  const std::pair<Terms, std::string_view> cases[] = {
      {{.machine = "b"}, "already a reservation class"},
      {{.name = "two words"}, "can't be a name"},
      {{.name = "x", .user = "\n"}, "\"\\n\" can't be a name"},
      {{.name = "x", .user = ""}, "for nobody"},
      {{.name = "x", .machine = ""}, "sets nothing aside"},
      {{.name = "x", .cores = -1}, "out of range"},
      {{.name = "x", .from = INT64_MAX}, "out of range"},
      {{.name = "x", .days = 1, .from_minute = 2000}, "out of range"},
      {{.name = "x", .until = now}, "never be in force"},
      {{.name = "x", .from = utc("2031-03-03 10:59"), .until = utc("2031-03-03 15:00")}, "class has a for some"},
      {{.name = "x", .days = 1, .from_minute = 1200, .to_minute = 541}, "class has a for some"},
  };
  for (const auto& [terms, want] : cases) {
    const Status added = calendar.add(terms.made(), now);
    ASSERT_FALSE(added) << want;
    EXPECT_THAT(added.error().cause, HasSubstr(want));
  }
  EXPECT_TRUE(calendar.add(Terms{.name = "after", .days = 2, .from_minute = 720, .to_minute = 540}.made(), now));
  EXPECT_TRUE(calendar.cancel("class", now));
  EXPECT_FALSE(calendar.cancel("class", now));
  EXPECT_EQ(Calendar(calendar.stored()).all().size(), 1U);
}

void book(Lab& lab, const Terms& terms) {
  Calendar calendar = lab.matchmaker().reservations().calendar();
  test::must(calendar.add(terms.made(), lab.now().wall));
  lab.matchmaker().reservations().set_calendar(calendar);
  lab.pass({});
}

constexpr UnixTime hour(int number) { return Lab::kOpening + UnixTime{3600} * number; }

TEST(Reservations, OthersUseTheRoomBeforehandOnlyIfTheyWillBeGone) {
  const struct {
    Duration at;
    std::string_view job;
    bool starts;
  } cases[] = {
      {0h, "", true},
      {0h, "AllowedExecuteDuration = 18001", true},
      {3h, "", false},
      {4h, "AllowedExecuteDuration = 3600", true},
      {4h, "AllowedExecuteDuration = 3601", false},
      {4h, "JobUniverse = 1", true},
      {4h, R"(User = "bob@lab")", true},
      {5h, "JobUniverse = 1", false},
      {5h, "AllowedExecuteDuration = 1", false},
      {5h, R"(AccountingGroup = "bob")", false},
      {5h, R"(AccountingGroup = "Physics.optics.ada")", true},
      {5h, R"(AccountingGroup = "physicstwo.ada")", false},
      {5h, R"(User = "physics.ada@lab")", false},
      {6h, "", true},
  };
  for (const auto& [at, job, starts] : cases) {
    Lab lab;
    lab.machine("a", 1);
    book(lab, {.group = "physics", .from = hour(5), .until = hour(6)});
    lab.pass(at);
    lab.submit("job", 1, 1min, job);
    EXPECT_EQ(lab.starts("job"), starts ? 1 : 0) << job;
    EXPECT_EQ(lab.reasons("job").starts_with("The reservation class has the room"), !starts) << job;
  }
}

TEST(Reservations, ClaimsStopAtTheNoticeAndTheRestLeaveAtTheStartAndAllComeBackAtTheEnd) {
  Lab lab;
  lab.machine("a", 2);
  lab.submit("long", 1, Lab::kForEver);
  lab.submit("short", 1000, 10min);
  book(lab, {.from = hour(5), .until = hour(6)});
  lab.pass(5h - 1s);
  EXPECT_EQ(lab.running(), "a: long");
  lab.pass(1s);
  EXPECT_EQ(lab.running(), "a:");
  lab.pass(1h);
  EXPECT_EQ(lab.running(), "a: long short");
  EXPECT_EQ(lab.evictions("short"), 0);
}

TEST(Reservations, CoresAreFoundWhereLeastIsLostAndFollowTheOwners) {
  Lab lab;
  for (const char* host : {"a", "b"}) {
    lab.machine(host, 3);
    lab.submit(host, 3, Lab::kForEver, host[0] == 'b' ? "JobUniverse = 1" : "");
  }
  book(lab, {.machine = "", .cores = 2});
  EXPECT_EQ(lab.running(), "a: a a a | b: b b b");
  lab.submit("bob", 5, Lab::kForEver, R"(User = "bob@lab")");
  EXPECT_EQ(lab.running(), "a: a a a | b: b bob bob");
  lab.owner_returns("b");
  EXPECT_EQ(lab.running(), "a: a bob bob | b:");
  const pb::Reservations listed = lab.matchmaker().reservations().listed(lab.now().wall);
  EXPECT_EQ(listed.entries(0).cores(), 2);
  EXPECT_THAT(listed.entries(0).machines(), testing::ElementsAre("a"));
}

TEST(Reservations, JobsThatHaveJustStartedAreNotTakenForTheHolders) {
  Lab lab;
  lab.machine("a", 4);
  book(lab, {.cores = 1});
  lab.submit("ada", 9, 1h);
  EXPECT_EQ(lab.running(), "a: ada ada ada");
}

TEST(Reservations, HoldersUseTheirOwnRoomFirst) {
  for (const int cores : {0, 1}) {
    Lab lab;
    lab.machine("a", 1);
    lab.machine("b", 4);
    book(lab, {.machine = "b", .cores = cores});
    lab.submit("bob", 1, 1h, R"(User = "bob@lab")");
    EXPECT_EQ(lab.running(), "a: | b: bob");
  }
}

TEST(Reservations, TheFirstMachineToComeBackIsNotClearedForCoresThatAreElsewhere) {
  Lab lab;
  lab.machine("a", 2);
  lab.submit("ada", 2, Lab::kForEver);
  lab.machine("b", 2);
  book(lab, {.machine = "", .cores = 2});
  lab.submit("bob", 5, Lab::kForEver, R"(User = "bob@lab")");
  lab.reconnect();
  lab.pass(1h);
  EXPECT_EQ(lab.running(), "a: ada ada | b: bob bob");
  EXPECT_EQ(lab.evictions("ada"), 0);
  lab.owner_returns("b");
  EXPECT_EQ(lab.running(), "a: bob bob | b:");
}

TEST(Reservations, TwoOnOneMachineEachKeepTheirCoresAndMemory) {
  Lab lab("PREEMPTION_REQUIREMENTS = True");
  lab.machine("a", 5);
  book(lab, {.name = "one", .cores = 2});
  book(lab, {.name = "two", .user = "eve@lab", .cores = 2});
  lab.submit("greedy", 1, Lab::kForEver, "RequestMemory = 1025");
  lab.submit("bob", 9, Lab::kForEver, R"(User = "bob@lab")");
  lab.pass(1h);
  EXPECT_EQ(lab.running(), "a: bob bob bob");
  lab.submit("eve", 9, Lab::kForEver, R"(User = "eve@lab")");
  EXPECT_EQ(lab.running(), "a: bob bob bob eve eve");
}

TEST(Reservations, NoRoomIsHeldOrTakenOnAMachineThatIsReservedForOthers) {
  Lab lab("PREEMPTION_REQUIREMENTS = True");
  lab.machine("a", 2, "Rank = TARGET.Tier");
  book(lab, {});
  lab.submit("bob", 1000, 10min, R"(User = "bob@lab")");
  lab.submit("big", 1, 1h, "RequestCpus = 2; Tier = 1");
  lab.pass(1h);
  EXPECT_EQ(lab.starts("big"), 0);
  EXPECT_DOUBLE_EQ(lab.use(), 1);
  EXPECT_THAT(lab.reasons("big"), HasSubstr("until it is cancelled"));
}

TEST(Reservations, CoresGoWhereTheHoldersJobsCanRunAndAreClearedForNoOthers) {
  Lab lab;
  lab.machine("a", 2, R"(Requirements = TARGET.User =?= "ada@lab")");
  lab.machine("b", 2);
  lab.submit("others", 4, Lab::kForEver, R"(User = "ada@lab")");
  book(lab, {.machine = "", .cores = 2});
  lab.submit("hopeless", 1, Lab::kForEver, R"(User = "bob@lab"; Requirements = false)");
  lab.pass(1min);
  EXPECT_EQ(lab.evictions("others"), 0);
  lab.submit("holders", 2, Lab::kForEver, R"(User = "bob@lab")");
  lab.pass(1min);
  EXPECT_EQ(lab.running(), "a: others others | b: holders holders");
}

TEST(Reservations, AMachineThatTakesOnlySomeJobsStillLendsItsCores) {
  Lab lab;
  lab.machine("a", 2, R"(Requirements = TARGET.Project =?= "course")");
  lab.machine("b", 2, "KeyboardIdle = 0; Requirements = KeyboardIdle > 900 && TARGET.RequestCpus > 0");
  book(lab, {.machine = "", .cores = 4});
  EXPECT_EQ(lab.matchmaker().reservations().listed(lab.now().wall).entries(0).cores(), 2);
}

}  // namespace
}  // namespace gleaner::negotiator
