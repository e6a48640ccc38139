#include <fmt/core.h>
#include <unistd.h>
#include <wayland-server.h>

#include <csignal>

#include "agent/desktop.h"
#include "agent/ext-idle-notify-server-header.h"
#include "base/files.h"
#include "tests/presence/buses.h"
#include "tests/presence/watcher.h"
#include "wire/sockets.h"

namespace gleaner::test {
namespace {

// The real program, with no environment but this, so that it can't find the desktop of whoever runs the tests.
Command agent_command(const Hardware& hardware, std::vector<std::string> environment) {
  environment.push_back("CONDOR_CONFIG=" + hardware.write("config", "RUN = " + hardware.path()));
  return {.argv = {bin_dir() + "/gleaner-agent"},
          .environment = std::move(environment),
          .fds = {{STDERR_FILENO, STDERR_FILENO}},
          .parent_death_signal = SIGKILL};
}

void log_out(Child& agent, Watcher& watcher) {
  agent.signal(SIGTERM);
  EXPECT_EQ(agent.wait(), Exit());
  EXPECT_TRUE(watcher.until([&] { return watcher.conditions().sources.find("desktop") == std::string::npos; }));
  EXPECT_EQ(watcher.conditions().problem, "");
}

TEST(Agent, WithNoDesktopItSaysSo) {
  const Hardware hardware;
  Command command = agent_command(hardware, {});
  command.fds.clear();
  const Captured outcome = must(capture(command, 1min));
  EXPECT_EQ(outcome.exit.code, 1);
  EXPECT_THAT(outcome.err, testing::HasSubstr("there is no desktop here"));
}

class Xvfb {
 public:
  Xvfb() {
    while (path_exists(fmt::format("/tmp/.X11-unix/X{}", number_))) ++number_;
    start();
  }
  ~Xvfb() { stop(); }

  void start() {
    server_.emplace(start_server({"Xvfb", fmt::format(":{}", number_), "-displayfd", "3", "-noreset", "-nolisten",
                                  "tcp", "-extension", "GLX", "-screen", "0", "64x64x8"}));
  }
  void stop() {
    signal(SIGCONT);
    signal(SIGTERM);
    server_->wait();
  }
  void signal(int number) const { server_->signal(number); }
  std::string variable() const { return fmt::format("DISPLAY=unix/:{}", number_); }
  void xdotool(std::vector<std::string> words) const {
    words.insert(words.begin(), "xdotool");
    const Captured outcome = must(capture({.argv = words, .environment = std::vector{variable()}}, 1min));
    EXPECT_TRUE(outcome.exit.success()) << outcome.err;
  }

 private:
  int number_ = 1000 + ::getpid() % 30'000;
  std::optional<Child> server_;
};

TEST(Agent, SeesX11ThroughRestartsOfTheDisplayAndOfTheStartd) {
  NEEDS_PROGRAM("Xvfb");
  NEEDS_PROGRAM("xdotool");
  const Hardware hardware;
  Xvfb display;
  Child agent = must(spawn(agent_command(hardware, {display.variable()})));
  std::optional<Watcher> watcher(std::in_place, hardware);
  ASSERT_TRUE(watcher->watches("(X11 display"));
  EXPECT_TRUE(watcher->notices([&] { display.xdotool({"key", "a"}); }));
  // Sooner than its regular question could tell it.
  ASSERT_TRUE(watcher->until([&] { return watcher->conditions().console_idle >= 2; }));
  const Time before = BootClock::now();
  EXPECT_TRUE(watcher->notices([&] { display.xdotool({"mousemove_relative", "3", "3"}); }));
  EXPECT_LT(BootClock::now() - before, agent::kProbeGap - 3s);

  display.stop();
  EXPECT_TRUE(watcher->complains("X11 display"));
  EXPECT_TRUE(watcher->complains("the machine counts as in use"));
  display.start();
  EXPECT_TRUE(watcher->is_content());
  watcher.emplace(hardware);
  ASSERT_TRUE(watcher->watches("(X11 display"));
  EXPECT_TRUE(watcher->notices([&] { display.xdotool({"click", "1"}); }));
  log_out(agent, *watcher);
}

TEST(Agent, ADisplayThatNeverAnswersStallsNothingAndIsReported) {
  NEEDS_PROGRAM("Xvfb");
  const Hardware hardware;
  const Device keyboard = hardware.plug_in("event0", kKeyboard);
  const Xvfb display;
  display.signal(SIGSTOP);
  const Fd deaf = must(wire::listen_local(hardware / "wayland-0"));
  Watcher watcher(hardware);
  Child on_x11 = must(spawn(agent_command(hardware, {display.variable()})));
  Child on_wayland = must(spawn(agent_command(hardware, {"WAYLAND_DISPLAY=" + hardware / "wayland-0"})));
  EXPECT_TRUE(watcher.complains("Wayland display wayland-0 has failed (no answer"));
  EXPECT_TRUE(watcher.complains("X11 display"));
  EXPECT_TRUE(watcher.notices([&] { keyboard.press(); }));
  display.signal(SIGCONT);
  EXPECT_TRUE(watcher.watches("(X11 display"));
  on_wayland.signal(SIGKILL);
  EXPECT_TRUE(watcher.complains("has died"));
}

// The real protocol, from libwayland-server, on the watcher's loop.
class Compositor {
 public:
  Compositor(wire::Loop& loop, const std::string& socket, bool speaks_idle_notify) {
    wl_display_add_socket_fd(display_, must(wire::listen_local(socket)).release());
    wl_global_create(display_, &wl_seat_interface, 1, this, [](wl_client* client, void*, uint32_t, uint32_t id) {
      wl_resource_create(client, &wl_seat_interface, 1, id);
    });
    if (speaks_idle_notify) wl_global_create(display_, &ext_idle_notifier_v1_interface, 1, this, &bind_notifier);
    wl_event_loop* events = wl_display_get_event_loop(display_);
    watch_.emplace(loop, wl_event_loop_get_fd(events)).whenever_readable([this, events] {
      wl_event_loop_dispatch(events, 0);
      wl_display_flush_clients(display_);
    });
  }
  ~Compositor() {
    watch_.reset();
    wl_display_destroy_clients(display_);
    wl_display_destroy(display_);
  }

  bool asked() const { return notification_ != nullptr; }
  void set_idle(bool idle) {
    (idle ? ext_idle_notification_v1_send_idled : ext_idle_notification_v1_send_resumed)(notification_);
    wl_display_flush_clients(display_);
  }

 private:
  static void bind_notifier(wl_client* client, void* self, uint32_t, uint32_t id) {
    static constexpr struct ext_idle_notifier_v1_interface kRequests{
        .get_idle_notification = [](wl_client* asker, wl_resource* notifier, uint32_t new_id, uint32_t, wl_resource*) {
          static_cast<Compositor*>(wl_resource_get_user_data(notifier))->notification_ =
              wl_resource_create(asker, &ext_idle_notification_v1_interface, 1, new_id);
        }};
    wl_resource_set_implementation(wl_resource_create(client, &ext_idle_notifier_v1_interface, 1, id), &kRequests, self,
                                   nullptr);
  }

  wl_display* display_ = wl_display_create();
  wl_resource* notification_ = nullptr;
  std::optional<wire::Watch> watch_;
};

TEST(Agent, SeesWaylandThroughARestartOfTheCompositor) {
  const Hardware hardware;
  Watcher watcher(hardware);
  std::optional<Compositor> compositor(std::in_place, watcher.loop, hardware / "wayland-1", false);
  Child agent =
      must(spawn(agent_command(hardware, {"WAYLAND_DISPLAY=wayland-1", "XDG_RUNTIME_DIR=" + hardware.path()})));
  EXPECT_TRUE(watcher.complains("ext-idle-notify-v1"));

  compositor.emplace(watcher.loop, hardware / "wayland-1", true);
  ASSERT_TRUE(watcher.watches("(Wayland display wayland-1)"));
  ASSERT_TRUE(watcher.until([&] { return compositor->asked(); }));
  compositor->set_idle(true);
  EXPECT_TRUE(watcher.notices([&] { compositor->set_idle(false); }));
  EXPECT_TRUE(watcher.stays_busy());  // Until it says idle, which a film holds back.
  compositor->set_idle(true);
  EXPECT_TRUE(watcher.becomes_idle());
  log_out(agent, watcher);
}

// As Mutter's org.gnome.Mutter.IdleMonitor.xml describes it.
class StandInMutter {
 public:
  explicit StandInMutter(const TempDir& dir)
      : service_(dir, "org.gnome.Mutter.IdleMonitor", "/org/gnome/Mutter/IdleMonitor/Core",
                 "org.gnome.Mutter.IdleMonitor", [this](sd_bus_message* call, std::string_view method) {
                   if (method == "GetIdletime") return sd_bus_reply_method_return(call, "t", std::uint64_t{86'400'000});
                   if (method != "AddUserActiveWatch") return 0;
                   watchers_.emplace_back(sd_bus_message_get_sender(call));
                   return sd_bus_reply_method_return(call, "u", 7);
                 }) {}

  // Fires the watches, and says how many there were. The idle time never shows it, so only they can tell.
  std::size_t touch() {
    std::vector<std::string> fired;
    service_.with_bus([&](sd_bus*) { fired.swap(watchers_); });
    for (const std::string& watcher : fired) service_.whisper(watcher, "WatchFired", "u", 7);
    return fired.size();
  }

 private:
  std::vector<std::string> watchers_;
  StandIn service_;
};

TEST(Agent, SeesGnomesIdleMonitorThroughARestartOfTheShell) {
  NEEDS_PROGRAM("dbus-daemon");
  const Hardware hardware;
  const TempDir session;
  const Child bus = start_bus(session);
  Watcher watcher(hardware);
  std::optional<StandInMutter> mutter(std::in_place, session);
  Child agent = must(spawn(agent_command(hardware, {"DBUS_SESSION_BUS_ADDRESS=unix:path=" + session / "bus"})));
  const auto touch = [&] {
    std::size_t fired = 0;
    EXPECT_TRUE(watcher.until([&] { return (fired = mutter->touch()) > 0; }));
    EXPECT_EQ(fired, 1);
  };
  ASSERT_TRUE(watcher.watches("(GNOME's idle monitor)"));
  EXPECT_TRUE(watcher.notices(touch));
  EXPECT_TRUE(watcher.notices(touch));
  mutter.reset();
  EXPECT_TRUE(watcher.complains("the machine counts as in use"));
  mutter.emplace(session);
  EXPECT_TRUE(watcher.is_content());
  EXPECT_TRUE(watcher.notices(touch));
  log_out(agent, watcher);
}

TEST(Agent, AFilmOrACallIsPresence) {
  NEEDS_PROGRAM("dbus-daemon");
  const Hardware hardware;
  const TempDir session;
  const Child bus = start_bus(session);
  const StandInMutter mutter(session);
  std::atomic<std::uint32_t> gnome_flags = 4;  // A download, which inhibits only sleep.
  std::atomic<bool> kde_inhibited = false;
  StandIn gnome(session, "org.gnome.SessionManager", "/org/gnome/SessionManager", "org.gnome.SessionManager",
                [&](sd_bus_message* call, std::string_view method) {
                  std::uint32_t flags = 0;
                  if (method != "IsInhibited" || sd_bus_message_read(call, "u", &flags) <= 0) return 0;
                  return sd_bus_reply_method_return(call, "b", int{(flags & gnome_flags) != 0});
                });
  std::optional<StandIn> kde(
      std::in_place, session, "org.freedesktop.PowerManagement", "/org/freedesktop/PowerManagement/Inhibit",
      "org.freedesktop.PowerManagement.Inhibit", [&](sd_bus_message* call, std::string_view method) {
        return method == "HasInhibit" ? sd_bus_reply_method_return(call, "b", int{kde_inhibited}) : 0;
      });
  Watcher watcher(hardware);
  Child agent = must(spawn(agent_command(hardware, {"DBUS_SESSION_BUS_ADDRESS=unix:path=" + session / "bus"})));
  ASSERT_TRUE(watcher.watches("the power manager's inhibitors, the session's inhibitors"));
  EXPECT_TRUE(watcher.notices([&] {
    gnome_flags = 8;
    gnome.emit("InhibitorAdded", "o", "/org/gnome/SessionManager/Inhibitor1");
  }));
  EXPECT_TRUE(watcher.stays_busy());
  gnome_flags = 0;
  gnome.emit("InhibitorRemoved", "o", "/org/gnome/SessionManager/Inhibitor1");
  EXPECT_TRUE(watcher.notices([&] {
    kde_inhibited = true;
    kde->emit("HasInhibitChanged", "b", 1);
  }));
  EXPECT_TRUE(watcher.stays_busy());
  kde.reset();
  EXPECT_TRUE(watcher.becomes_idle());
  log_out(agent, watcher);
}

}  // namespace
}  // namespace gleaner::test
