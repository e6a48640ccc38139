// gleaner-agent: tells this machine's startd when one login's desktop is in use.
#include <fmt/core.h>

#include <csignal>
#include <cstdlib>
#include <list>

#include "agent/session_bus.h"
#include "agent/startd_link.h"
#include "agent/wayland.h"
#include "agent/x11.h"
#include "base/files.h"
#include "base/log.h"
#include "base/version.h"
#include "config/config.h"
#include "config/system_file.h"
#include "wire/client.h"

namespace gleaner::agent {
namespace {

constexpr std::string_view kAgentHelp = R"(Usage: gleaner-agent [--help | --version]

Tells this machine's startd when your desktop is in use, so that jobs keep out of your way. It learns when you touch
the keyboard or mouse, never which keys, and whether a film or a call keeps the screen awake.

Your desktop starts it when you log in, and it ends when you log out. It finds the desktop by WAYLAND_DISPLAY or
DISPLAY, and DBUS_SESSION_BUS_ADDRESS; and the startd by CONDOR_CONFIG, or else the machine's configuration.
)";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Result<std::vector<std::string>> startd_sockets() {
  // A personal pool's owners are simulated, so it is told only if it is asked for by name.
  std::string file = config::main_file();
  if (variable("CONDOR_CONFIG").empty()) file = path_exists(config::kSystemFile) ? config::kSystemFile : "";
  TRY_ASSIGN(const config::Config config, config::load_file(file));
  std::vector<std::string> sockets = config.list("STARTD_NAMES");
  if (sockets.empty()) sockets.emplace_back();
  for (std::string& name : sockets) name = wire::socket_path(config, "startd", name);
  return sockets;
}

Status serve_login() {
  const std::string runtime_dir = variable("XDG_RUNTIME_DIR"), wayland = variable("WAYLAND_DISPLAY");
  const std::string x11 = variable("DISPLAY");
  std::string bus = variable("DBUS_SESSION_BUS_ADDRESS");
  if (wayland.empty() && x11.empty() && bus.empty()) {
    return Diagnostic{"there is no desktop here: WAYLAND_DISPLAY, DISPLAY and DBUS_SESSION_BUS_ADDRESS are unset",
                      "start it from a graphical login; the startd watches terminals by itself"};
  }
  if (bus.empty() && !runtime_dir.empty()) bus = "unix:path=" + join_path(runtime_dir, "bus");
  TRY_ASSIGN(const std::vector<std::string> sockets, startd_sockets());

  wire::Loop loop;
  const auto stop = [&loop] { loop.stop(); };
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) loop.on_signal(number, stop);
  std::list<StartdLink> startds;
  std::string logged_problem;
  Desktop desktop({.touched =
                       [&startds](std::chrono::milliseconds ago) {
                         for (StartdLink& startd : startds) startd.touch(ago);
                       },
                   .changed =
                       [&] {
                         for (StartdLink& startd : startds) startd.report();
                         const std::string problem = desktop.report().problem();
                         if (std::exchange(logged_problem, problem) != problem && !problem.empty()) {
                           log::warning("{}", problem);
                         }
                       }});
  for (const std::string& socket : sockets) startds.emplace_back(loop, socket, desktop);

  // Under Wayland, X11 sees only what is typed into its own windows.
  std::unique_ptr<Display> display;
  if (!wayland.empty()) {
    display = watch_wayland(loop, desktop, join_path(runtime_dir, wayland), stop);
  } else if (!x11.empty()) {
    display = watch_x11(loop, desktop, x11, stop);
  }
  std::optional<SessionBus> session;
  if (!bus.empty()) session.emplace(loop, desktop, bus);
  loop.run();
  return {};
}

int run_agent(const std::vector<std::string>& arguments) {
  if (arguments == std::vector<std::string>{"--version"}) {
    fmt::print("gleaner-agent {}\n", version());
    return 0;
  }
  if (!arguments.empty()) {
    const bool asked = arguments[0] == "--help" || arguments[0] == "-h";
    fmt::print(asked ? stdout : stderr, "{}", kAgentHelp);
    return asked ? 0 : 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  log::configure("agent", log::Level::info);
  const Status served = serve_login();
  if (!served) fmt::print(stderr, "gleaner-agent: {}\n", render(served.error()));
  return served ? 0 : 1;
}

}  // namespace
}  // namespace gleaner::agent

int main(int count, char** words) { return gleaner::agent::run_agent({words + 1, words + count}); }
