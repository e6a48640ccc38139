#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/files.h"
#include "startd/presence/load.h"
#include "startd/presence/sysfs.h"
#include "startd/presence/terminals.h"
#include "tests/presence/buses.h"
#include "tests/presence/watcher.h"
#include "wire/sockets.h"

namespace gleaner::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

TEST(InputDevices, OnlyThoseThatAPersonWorksCount) {
  const std::pair<DeviceKind, bool> cases[] = {
      {kKeyboard, true},
      {kMouse, true},
      {{"Touchpad", "b", "e520 10000 0 0 0 0", "5"}, true},
      {{"Game pad", "20000b", "7cdb000000000000 0 0 0 0"}, true},
      {{"Accelerometer", "9", "0"}, false},
      {{"Remote's motion sensor", "b", "1 0 0 0 0", "40"}, false},
      {{"Lid Switch", "21", "0"}, false},
      {{"PC Speaker", "40001", "0"}, false},
      {{"Power Button", "3", "10000000000000 0"}, false},
  };
  const Hardware hardware;
  for (const auto& [kind, counts] : cases) {
    hardware.describe("event0", kind);
    EXPECT_EQ(startd::describe_input_device(hardware / "sys", "event0").worked_by_a_person, counts) << kind.name;
  }
  EXPECT_TRUE(startd::describe_input_device(hardware / "sys", "event9").worked_by_a_person);
}

TEST(InputDevices, AreFoundWhenPluggedInAndOnlyTouchesCount) {
  const Hardware hardware;
  Watcher watcher(hardware, "PRESENCE_SAMPLE_INTERVAL = 1h\nPRESENCE_IGNORED_DEVICES = a pen, usb optical mouse");
  const Device keyboard = hardware.plug_in("event0", kKeyboard), ignored = hardware.plug_in("event1", kMouse);
  ASSERT_TRUE(watcher.watches("1 input device,"));
  ASSERT_TRUE(watcher.becomes_idle());
  ignored.send(EV_REL, REL_X, 1);
  keyboard.send(EV_LED, LED_NUML, 1);
  keyboard.send(EV_SW, SW_HEADPHONE_INSERT, 1);
  keyboard.send(EV_KEY, KEY_A, 2);
  ASSERT_TRUE(watcher.until([&] { return keyboard.drained(); }));
  EXPECT_GT(watcher.conditions().console_idle, 0);
  EXPECT_TRUE(watcher.notices([&] { keyboard.press(); }));
  const startd::Conditions touched = watcher.conditions();
  EXPECT_EQ(touched.console_idle, touched.keyboard_idle);

  hardware.unplug("event0");
  const Device successor = hardware.plug_in("event0", {"Trackball", "17", "0"});
  EXPECT_TRUE(watcher.notices([&] { successor.send(EV_REL, REL_Y, -3); }));
  hardware.unplug("event0");
  EXPECT_TRUE(watcher.until([&] { return !watcher.conditions().sources.starts_with("1 input"); }));
  EXPECT_TRUE(watcher.is_content());
}

TEST(InputDevices, AMovingMouseIsHeardOnceASecond) {
  const Hardware hardware;
  const Device mouse = hardware.plug_in("event0", kMouse);
  Watcher watcher(hardware, "PRESENCE_SAMPLE_INTERVAL = 1h");
  ASSERT_TRUE(watcher.becomes_idle());
  const Time began = BootClock::now();
  watcher.changes = 0;
  int moves = 0;
  ASSERT_TRUE(watcher.until([&] {
    mouse.send(EV_REL, REL_X, 1);
    return ++moves == 30;
  }));
  EXPECT_GE(watcher.changes, 1);
  EXPECT_LE(watcher.changes, 1 + whole_seconds(BootClock::now() - began));
}

TEST(InputDevices, AScreenWhoseDriverTellsOfNoPortsIsADisplay) {
  const Hardware hardware;
  hardware.describe("event0", kKeyboard);
  hardware.write("sys/class/graphics/fb0/name", "EFI VGA\n");
  Watcher desktop(hardware);
  EXPECT_TRUE(desktop.complains("the machine counts as in use"));
}

TEST(InputDevices, OneThatCannotBeReadMeansBusyOnlyIfThereIsADisplay) {
  const Hardware hardware;
  hardware.describe("event0", kKeyboard);
  hardware.write("sys/class/drm/card0-HDMI-A-1/status", "disconnected\n");
  Watcher server(hardware);
  EXPECT_TRUE(server.complains("\"AT Translated Set 2 keyboard\" is not watched"));
  EXPECT_TRUE(server.becomes_idle());

  hardware.write("sys/class/drm/card0-HDMI-A-1/status", "connected\n");
  Watcher desktop(hardware);
  EXPECT_TRUE(desktop.complains("the machine counts as in use"));
  EXPECT_TRUE(desktop.stays_busy());
  const Device keyboard = hardware.plug_in("event0", kKeyboard);
  EXPECT_TRUE(desktop.is_content());
  EXPECT_TRUE(desktop.becomes_idle());
}

// Terminals alone, for which a child of the test stands for Gleaner.
struct TerminalRoom {
  TerminalRoom(const Hardware& hardware, const Terminal& jobs)
      : settings{.dev_dir = hardware / "dev"},
        job(must(spawn({.argv = {"sleep", "300"}, .fds = {{3, jobs.master.get()}}}))),
        terminals(loop, settings, attendance, job.pid()) {}

  startd::Conditions conditions() {
    startd::Conditions seen;
    attendance.describe(seen, BootClock::now());
    return seen;
  }

  wire::Loop loop;
  int touches = 0;
  startd::PresenceSettings settings;
  startd::Attendance attendance{BootClock::now() - 1h, [this] { ++touches; }};
  Child job;
  startd::Terminals terminals;
};

TEST(Terminals, TypingCountsButNotOutputNorAJobsOwnTerminal) {
  const Hardware hardware;
  const Terminal login, jobs, console;
  hardware.show_terminal("pts/1", login.path);
  hardware.show_terminal("pts/2", jobs.path);
  hardware.show_terminal("tty1", console.path);
  TerminalRoom room(hardware, jobs);
  room.touches = 0;
  jobs.type();
  login.print();
  run_for(room.loop, 500ms);
  room.terminals.scan();
  EXPECT_EQ(room.touches, 0);

  login.type();
  ASSERT_TRUE(run_until(room.loop, [&] { return room.conditions().keyboard_idle < 3600; }));
  EXPECT_GE(room.conditions().console_idle, 3600);
  console.type();
  EXPECT_TRUE(run_until(room.loop, [&] { return room.conditions().console_idle < 3600; }));
  const int before = room.touches;
  EXPECT_TRUE(run_until(room.loop, [&] {
    login.type();
    return room.touches > before;
  }));
}

TEST(Terminals, OneOfAJobsUserIsAJobsWhoeverStartedIt) {
  const Hardware hardware;
  const Terminal neighbours, jobs;
  TerminalRoom room(hardware, jobs);
  room.settings.first_job_id = ::geteuid();
  room.settings.job_id_count = 1;
  hardware.show_terminal("pts/1", neighbours.path);
  room.terminals.scan();
  neighbours.type();
  run_for(room.loop, 500ms);
  EXPECT_GE(room.conditions().keyboard_idle, 3600);
}

TEST(Terminals, ALoginIsATouchAndSoIsAReadThatWasNotAnnounced) {
  const Hardware hardware;
  const Terminal login, jobs;
  const std::string console = hardware.write("dev/tty2", "");
  const std::array<timespec, 2> next_year{{{std::time(nullptr) + 365 * 86400}, {0, UTIME_OMIT}}};
  TerminalRoom room(hardware, jobs);
  hardware.show_terminal("pts/1", login.path);
  EXPECT_TRUE(run_until(room.loop, [&] { return room.conditions().keyboard_idle < 3600; }));

  ASSERT_EQ(::utimensat(AT_FDCWD, console.c_str(), next_year.data(), 0), 0);
  room.terminals.scan();
  EXPECT_THAT(room.conditions().console_idle, testing::AllOf(testing::Ge(0), testing::Lt(3600)));
  const int touches = room.touches;
  room.terminals.scan();
  EXPECT_EQ(room.touches, touches);
}

TEST(Power, OnlyTheMachinesOwnBatteryCounts) {
  const std::pair<std::vector<const char*>, bool> cases[] = {
      {{}, false},
      {{"type=Battery scope=Device status=Discharging"}, false},
      {{"type=Mains online=0"}, false},
      {{"type=Mains online=0", "type=Battery scope=Device status=Discharging"}, false},
      {{"type=Mains online=1", "type=Battery status=Discharging"}, false},
      {{"type=Mains online=0", "type=Battery status=Unknown"}, true},
      {{"type=Mains online=0", "type=Battery present=0"}, false},
      {{"type=Mains online=0", "type=USB online=1", "type=Battery status=Charging"}, false},
      {{"type=USB online=1 scope=Device", "type=Battery scope=System status=Discharging"}, true},
      {{"type=Battery status=Full"}, false},
  };
  for (const auto& c : cases) {
    const Hardware hardware;
    for (std::size_t i = 0; i < c.first.size(); ++i) hardware.set_supply(std::to_string(i), c.first[i]);
    EXPECT_EQ(startd::runs_on_battery(hardware / "sys"), c.second) << &c - cases;
  }
}

TEST(Power, ASupplyThatHangsStallsNothingAndIsReported) {
  const Hardware hardware;
  hardware.set_supply("BAT0", "type=Battery");
  const std::string status = hardware / "sys/class/power_supply/BAT0/status";
  ASSERT_EQ(::mkfifo(status.c_str(), 0600), 0);
  Fd firmware = must(open_file(status, O_RDWR));
  const Device keyboard = hardware.plug_in("event0", kKeyboard);
  Watcher watcher(hardware);
  watcher.presence.set_working(true);
  hardware.set_memory(5, 42.5);
  EXPECT_TRUE(watcher.notices([&] { keyboard.press(); }));
  EXPECT_TRUE(watcher.complains("the power supply can't be read (no answer)"));
  EXPECT_EQ(watcher.conditions().memory_pressure, 42.5);
  EXPECT_EQ(watcher.conditions().available_memory, 500);
  EXPECT_TRUE(watcher.conditions().memory_is_short);

  hardware.set_supply("BAT0", "status=Discharging");
  firmware.reset();
  EXPECT_TRUE(watcher.until([&] { return watcher.conditions().on_battery; }));
  EXPECT_TRUE(watcher.is_content());
}

TEST(Load, ADescendantsWorkIsGleanersEvenOnceItHasEnded) {
  Pipe done = must(make_pipe());
  const Child master =
      must(spawn({.argv = {"sh", "-c", "sh -c 'ulimit -t 1; while :; do :; done'; echo; exec sleep 300"},
                  .fds = {{1, done.write.get()}}}));
  char byte = 0;
  ASSERT_EQ(::read(done.read.get(), &byte, 1), 1);
  const startd::LoadReading reading = must(startd::read_load({.proc_dir = "/proc"}, master.pid()));
  EXPECT_NEAR(reading.family, 1, 0.5);
  EXPECT_GT(reading.machine, reading.family);
  EXPECT_GT(reading.available_memory, 0);
}

TEST(PresenceSettings, ABadIntervalIsRefused) {
  const auto settings = startd::PresenceSettings::from(must(config::Config::from_text("PRESENCE_SAMPLE_INTERVAL = 0")));
  ASSERT_FALSE(settings);
  EXPECT_THAT(settings.error().cause, HasSubstr("PRESENCE_SAMPLE_INTERVAL"));
}

TEST(Logind, SleepWaitsForJobsAndTheLockIsTakenAgainOnWaking) {
  NEEDS_PROGRAM("dbus-daemon");
  const Hardware hardware;
  const Child bus = start_bus(hardware);
  Watcher watcher(hardware);
  EXPECT_TRUE(watcher.becomes_idle());
  EXPECT_EQ(watcher.conditions().problem, "");  // There is no logind yet, as on many machines.
  StandInLogind logind(hardware, 1s);
  ASSERT_TRUE(watcher.watches("logind"));

  watcher.presence.set_working(true);
  logind.forge("PrepareForShutdown");
  logind.announce("PrepareForSleep", true);
  ASSERT_TRUE(watcher.until([&] { return watcher.sleep_events.size() == 2; }));
  EXPECT_THAT(watcher.sleep_events, ElementsAre("The workstation is going to sleep", "out of time"));
  EXPECT_TRUE(logind.locked());
  watcher.presence.set_working(false);
  EXPECT_TRUE(watcher.until([&] { return !logind.locked(); }));

  watcher.sleep_events.clear();
  EXPECT_TRUE(watcher.notices([&] { logind.announce("PrepareForSleep", false); }));
  ASSERT_TRUE(watcher.until([&] { return logind.locked(); }));
  logind.announce("PrepareForShutdown", true);
  EXPECT_TRUE(watcher.until([&] { return !logind.locked(); }));
  EXPECT_THAT(watcher.sleep_events, ElementsAre("returned", "The workstation is shutting down"));
}

TEST(Logind, AnIdleInhibitorAndAHintThatTurnsAreTheOwner) {
  NEEDS_PROGRAM("dbus-daemon");
  const Hardware hardware;
  const Child bus = start_bus(hardware);
  StandInLogind logind(hardware, 5s);
  Watcher watcher(hardware);
  ASSERT_TRUE(watcher.watches("logind"));
  EXPECT_TRUE(watcher.notices([&] { logind.set(false, "handle-lid-switch"); }));
  EXPECT_TRUE(watcher.notices([&] { logind.set(false, "sleep:idle"); }));
  EXPECT_TRUE(watcher.stays_busy());
  logind.set(false, "");
  EXPECT_TRUE(watcher.becomes_idle());
}

TEST(Logind, ABusThatHangsOrRestartsStallsNothing) {
  NEEDS_PROGRAM("dbus-daemon");
  const Hardware hardware;
  const Device keyboard = hardware.plug_in("event0", kKeyboard);
  std::optional<Child> bus = start_bus(hardware);
  bus->signal(SIGSTOP);
  Watcher watcher(hardware);
  EXPECT_TRUE(watcher.notices([&] { keyboard.press(); }));
  EXPECT_TRUE(watcher.complains("logind may not warn of sleep (no answer"));
  for (int life = 0; life < 2; ++life) {
    bus.reset();
    bus.emplace(start_bus(hardware));
    StandInLogind logind(hardware, 5s);
    ASSERT_TRUE(watcher.until([&] { return logind.locked(); }));
    EXPECT_TRUE(watcher.is_content());
    logind.announce("PrepareForSleep", true);
    ASSERT_TRUE(watcher.until([&] { return !logind.locked(); }));
  }
  EXPECT_TRUE(watcher.until([&] { return watcher.sleep_events.back() == "returned"; }));
}

// A caller of the startd's socket that says what the test likes.
struct Caller {
  Caller(Watcher& watcher, const Hardware& hardware)
      : link(watcher.loop, wire::local_stream(must(wire::connect_local(hardware / "startd.sock"))),
             {.frame = [this](const wire::Frame&) { ++answers; }}) {}

  int answers = 0;
  wire::Link link;
};

TEST(Agents, OneThatFloodsIsSlowedAndReportedWhileOthersAreServed) {
  const Hardware hardware;
  Watcher watcher(hardware);
  Caller flooder(watcher, hardware), honest(watcher, hardware);
  pb::ToStartd touch;
  touch.set_owner_active_ms_ago(UINT64_MAX);
  const Time began = BootClock::now();
  for (int count = 0; count < 20'000; ++count) flooder.link.send(touch);
  EXPECT_TRUE(watcher.complains("floods the startd"));
  touch.set_owner_active_ms_ago(0);
  EXPECT_TRUE(watcher.notices([&] { honest.link.send(touch); }));
  EXPECT_TRUE(watcher.until([&] { return flooder.answers > startd::kMaxReportsInSecond; }));
  EXPECT_LE(flooder.answers, startd::kMaxReportsInSecond * (1 + whole_seconds(BootClock::now() - began)));
}

TEST(Agents, OneThatFallsSilentOrDiesIsBlindAndItsWordsStayText) {
  wire::Loop loop;
  Time now = BootClock::now();
  startd::Attendance attendance(now, [] {});
  startd::Agents agents(loop, attendance);
  auto sockets = must(wire::local_stream_pair());
  wire::Link link(loop, wire::local_stream(std::move(sockets.first)), {});
  const auto after = [&](Duration time) {
    for (const Time end = now + time; now < end;) agents.review(now += 30s);
    startd::Conditions conditions;
    attendance.describe(conditions, now);
    return conditions;
  };
  pb::AgentReport report;
  report.set_sees_input(true);
  report.set_watched("X\n\x1b[2J" + std::string(100'000, 'x'));
  agents.reported(link, report, now);
  EXPECT_THAT(after(0s).sources, testing::AllOf(Not(HasSubstr("\n")), testing::SizeIs(testing::Lt(400))));
  agents.review(now += 8h);  // The machine slept.
  EXPECT_THAT(after(startd::kAgentSilenceLimit).problem, IsEmpty());
  EXPECT_THAT(after(30s).problem, HasSubstr("has gone silent"));
  EXPECT_EQ(after(1h).keyboard_idle, 0);
  agents.reported(link, report, now);
  EXPECT_EQ(after(1min).keyboard_idle, 60);

  agents.forget(link, now);
  EXPECT_THAT(after(1min).problem, HasSubstr("has died"));
  EXPECT_THAT(after(startd::kLostAgentMemory).problem, IsEmpty());
  EXPECT_EQ(after(0s).keyboard_idle, 60);
}

}  // namespace
}  // namespace gleaner::test
