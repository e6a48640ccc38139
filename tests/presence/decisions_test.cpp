#include <fmt/core.h>

#include "agent/desktop.h"
#include "startd/presence/attendance.h"
#include "startd/presence/load.h"
#include "tests/support/testing.h"

namespace gleaner::startd {
namespace {

using testing::HasSubstr;
using Kind = Attendance::Source::Kind;
using Sight = Attendance::Source::Sight;
using Place = Attendance::Place;

constexpr Time kDawn{1000h};

struct Office {
  Conditions at(Duration time) {
    Conditions conditions;
    attendance.describe(conditions, kDawn + time);
    return conditions;
  }

  int changes = 0;
  Attendance attendance{kDawn, [this] { ++changes; }};
};

TEST(Attendance, ARemoteLoginIsNotTheConsole) {
  Office office;
  office.attendance.touch(Place::console, "mouse", kDawn + 10s);
  office.attendance.touch(Place::afar, "ssh", kDawn + 70s);
  office.attendance.touch(Place::console, "stale news", kDawn + 5s);
  EXPECT_EQ(office.at(100s).keyboard_idle, 30);
  EXPECT_EQ(office.at(100s).console_idle, 90);
  EXPECT_EQ(office.changes, 2);
}

TEST(Attendance, NotKnowingCountsAsBusyUnlessAnotherSourceSees) {
  const struct {
    Sight devices, desktop;
    bool busy;
  } cases[] = {
      {Sight::none, Sight::none, false},  {Sight::blind, Sight::none, true},   {Sight::none, Sight::blind, true},
      {Sight::blind, Sight::blind, true}, {Sight::blind, Sight::clear, false}, {Sight::clear, Sight::blind, false},
  };
  for (const auto& c : cases) {
    Office office;
    office.attendance.set("a", {.kind = Kind::devices, .sight = c.devices}, kDawn);
    office.attendance.set("b", {.kind = Kind::desktop, .sight = c.desktop}, kDawn);
    EXPECT_EQ(office.at(1h).keyboard_idle, c.busy ? 0 : 3600) << &c - cases;
    EXPECT_EQ(office.at(1h).problem.empty(), !c.busy) << &c - cases;
  }
}

TEST(Attendance, QuietIsCountedFromTheEndOfBlindnessOrOfAFilm) {
  for (const Attendance::Source& source :
       {Attendance::Source{.kind = Kind::desktop, .sight = Sight::blind}, Attendance::Source{.in_use = true}}) {
    Office office;
    office.attendance.set("a", source, kDawn);
    office.attendance.set("a", {}, kDawn + 2h);
    EXPECT_EQ(office.at(2h + 7s).console_idle, 7);
  }
}

TEST(Attendance, AStuckInhibitorIsReportedAndIgnoredUntilTheNextTouch) {
  Office office;
  office.attendance.limit_use(2h);
  office.attendance.set("a", {.watched = "the desktop", .in_use = true}, kDawn);
  EXPECT_EQ(office.at(2h).keyboard_idle, 0);
  EXPECT_EQ(office.at(2h).problem, "");
  EXPECT_EQ(office.at(3h).keyboard_idle, 3600);
  EXPECT_THAT(office.at(3h).problem, HasSubstr("the desktop has been held awake"));
  office.attendance.touch(Place::console, "mouse", kDawn + 4h);
  EXPECT_EQ(office.at(5h).keyboard_idle, 0);
}

TEST(Attendance, AStuckCompositorHidesInputSoOnlyDevicesCanOverruleIt) {
  for (const Sight devices : {Sight::none, Sight::clear}) {
    Office office;
    office.attendance.set("a", {.kind = Kind::devices, .sight = devices}, kDawn);
    office.attendance.set(
        "b", {.kind = Kind::desktop, .sight = Sight::clear, .in_use = true, .in_use_hides_input = true}, kDawn);
    EXPECT_EQ(office.at(7h).keyboard_idle, devices == Sight::clear ? 3600 : 0);
  }
}

TEST(Attendance, ASourceThatNeverRestsIsNamed) {
  Office office;
  for (Duration time = 1min; time <= 25h; time += 1min) {
    office.attendance.touch(Place::console, "the joystick", kDawn + time);
    if (time == 23h) {
      EXPECT_EQ(office.at(time).problem, "");
    }
  }
  EXPECT_THAT(office.at(25h).problem, HasSubstr("the joystick may be faulty"));
  EXPECT_EQ(office.at(26h).problem, "");
}

TEST(Attendance, AnIdleHintStuckAtBusyKeepsNobodyOutAndIsReported) {
  Office office;
  office.attendance.hint(true, kDawn);
  office.attendance.hint(false, kDawn + 1h);
  office.attendance.hint(false, kDawn + 2h);
  EXPECT_EQ(office.at(2h).keyboard_idle, 3600);
  EXPECT_EQ(office.at(2h).problem, "");
  office.attendance.hint(false, kDawn + 5h);
  EXPECT_THAT(office.at(5h).problem, HasSubstr("IdleHint is stuck at busy"));
}

TEST(Attendance, AnIdleHintIsNoTouchWhereTheKeyboardIsWatched) {
  Office office;
  office.attendance.set("devices",
                        {.kind = Attendance::Source::Kind::devices, .sight = Attendance::Source::Sight::clear}, kDawn);
  office.attendance.hint(true, kDawn);
  office.attendance.hint(false, kDawn + 60s);
  EXPECT_EQ(office.at(100s).keyboard_idle, 100);
}

TEST(Attendance, AnIdleHintStuckAtIdleHidesNobodyAndIsReported) {
  Office office;
  for (Duration time = 1min; time <= 4min; time += 1min) {
    EXPECT_EQ(office.at(time - 1s).problem, "");
    office.attendance.touch(Place::console, "mouse", kDawn + time - 1s);
    office.attendance.hint(true, kDawn + time);
  }
  EXPECT_EQ(office.at(4min).keyboard_idle, 1);
  EXPECT_THAT(office.at(4min).problem, HasSubstr("IdleHint is stuck at idle"));
  office.attendance.hint(false, kDawn + 5min);
  EXPECT_EQ(office.at(5min).problem, "");
}

TEST(Attendance, ListsAreBounded) {
  Office office;
  for (int number = 0; number < 100; ++number) office.attendance.set(std::to_string(number), {.problem = "x"}, kDawn);
  EXPECT_EQ(office.at(0s).problem, "x; x; x; x; x; x; x; x; and 92 more");
}

// Feeds a meter every five seconds. The rates are in cores.
struct Workload {
  Conditions run(Duration length, const LoadReading& rates) {
    for (const Time end = reading.when + length; reading.when < end;) {
      meter.add(reading);
      reading.when += 5s;
      for (const auto total :
           {&LoadReading::machine, &LoadReading::family, &LoadReading::daemons, &LoadReading::jobs}) {
        reading.*total += 5 * rates.*total;
      }
    }
    meter.add(reading);
    Conditions conditions;
    meter.describe(conditions, reading.when);
    return conditions;
  }

  LoadReading reading{kDawn};
  LoadMeter meter;
};

TEST(LoadMeter, TellsTheOwnersWorkFromGleaners) {
  const struct {
    const char* name;
    LoadReading rates;
    double owner, gleaner;
  } cases[] = {
      {"the owner alone", {.machine = 2}, 2, 0},
      {"both", {.machine = 4, .family = 3, .jobs = 3}, 1, 3},
      {"CRIU, outside the jobs' cgroup", {.machine = 2, .family = 2, .jobs = 1}, 0, 2},
      {"a job's children that nobody waits for", {.machine = 2, .family = 0.5, .daemons = 0.5, .jobs = 1.5}, 0, 2},
      {"no cgroup", {.machine = 3, .family = 2}, 1, 2},
      {"totals that fall as processes die", {.machine = 1, .family = -9, .daemons = -1, .jobs = 1}, 0, 1},
      {"clocks that disagree", {.machine = 1, .family = 1.1}, 0, 1},
  };
  for (const auto& c : cases) {
    const Conditions conditions = Workload().run(5s, c.rates);
    EXPECT_EQ(conditions.owner_load, c.owner) << c.name;
    EXPECT_EQ(conditions.job_load, c.gleaner) << c.name;
  }
}

TEST(LoadMeter, AveragesOverAMinuteAndTimesBusySpells) {
  Workload load;
  EXPECT_EQ(load.run(10min, {}).cpu_busy_time, std::nullopt);
  const Conditions busy = load.run(1min, {.machine = 1});
  EXPECT_EQ(busy.owner_load, 0.63);
  EXPECT_EQ(busy.cpu_busy_time, 15);
  EXPECT_EQ(load.run(1min, {}).cpu_busy_time, std::nullopt);
}

TEST(LoadMeter, MemoryIsShortWhenLittleIsLeftAndForAWhileAfter) {
  for (const auto& [available, pressure, is_short] :
       {std::tuple{500, 80, false}, {90, 5, false}, {90, 10, true}, {15, 0, true}}) {
    Workload load{
        {.when = kDawn, .memory_pressure = 1.0 * pressure, .total_memory = 1000, .available_memory = available}};
    EXPECT_EQ(load.run(0s, {}).memory_is_short, is_short) << available << " " << pressure;
    load.reading.available_memory = 900;
    EXPECT_EQ(load.run(kShortageLasts - 5s, {}).memory_is_short, is_short);
    EXPECT_FALSE(load.run(5s, {}).memory_is_short);
  }
}

TEST(Desktop, OneSourceThatSeesInputIsEnough) {
  using State = agent::Desktop::Source::State;
  agent::Desktop desktop({.changed = [] {}});
  desktop.set("Wayland", {State::absent});
  desktop.set("GNOME", {State::starting});
  EXPECT_EQ(desktop.report().problem(), "");
  desktop.set("GNOME", {State::absent});
  EXPECT_THAT(desktop.report().problem(), HasSubstr("is on offer"));
  desktop.set("Wayland", {.state = State::watching, .sees_input = true, .in_use_hides_input = true});
  EXPECT_TRUE(desktop.report().in_use_hides_input());
  desktop.set("GNOME", {.state = State::watching, .sees_input = true});
  EXPECT_FALSE(desktop.report().in_use_hides_input());
  EXPECT_EQ(desktop.report().watched(), "GNOME, Wayland");
  EXPECT_EQ(desktop.report().problem(), "");
}

}  // namespace
}  // namespace gleaner::startd
