// tests/presence/buses.h: a real, private dbus-daemon, and stand-ins for the services that live on one.
#pragma once

#include <systemd/sd-bus.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "base/process.h"
#include "tests/support/testing.h"

namespace gleaner::test {

#define NEEDS_PROGRAM(name) SKIP_UNLESS(::gleaner::find_program(name), name " is not installed")

// Starts a server that writes to descriptor 3 once it is listening, and waits for that.
Child start_server(std::vector<std::string> argv);

// Its socket is `dir`/bus.
Child start_bus(const TempDir& dir);

// Owns a name on that bus, and answers on a thread of its own.
class StandIn {
 public:
  // Replies, and gives what sd-bus gave. 0 is for a method that it does not know.
  using Answer = std::function<int(sd_bus_message*, std::string_view method)>;

  StandIn(const TempDir& dir, const char* name, const char* path, const char* interface, Answer answer);
  ~StandIn();

  // Runs something while no call is being answered.
  void with_bus(const std::function<void(sd_bus*)>& action);
  template <class... Values>
  void emit(const char* signal, const char* types, Values... values) {
    with_bus([&](sd_bus* bus) { EXPECT_GE(sd_bus_emit_signal(bus, path_, interface_, signal, types, values...), 0); });
  }
  // To one caller alone, as with sd_bus_message_get_sender().
  template <class... Values>
  void whisper(const std::string& to, const char* signal, const char* types, Values... values) {
    with_bus([&](sd_bus* bus) {
      sd_bus_message* message = nullptr;
      sd_bus_message_new_signal(bus, &message, path_, interface_, signal);
      sd_bus_message_set_destination(message, to.c_str());
      sd_bus_message_append(message, types, values...);
      EXPECT_GE(sd_bus_send(bus, message, nullptr), 0);
      sd_bus_message_unref(message);
    });
  }

 private:
  const char *path_, *interface_;
  Answer answer_;
  sd_bus* bus_ = nullptr;
  std::mutex mutex_;
  std::jthread thread_;
};

// As org.freedesktop.login1(5) describes it.
class StandInLogind {
 public:
  StandInLogind(const TempDir& dir, std::chrono::seconds delay_limit);

  // Whether a delay lock on sleep and shutdown is held.
  bool locked();
  void announce(const char* signal, bool starting) { service_.emit(signal, "b", int{starting}); }
  // As another program on the bus could.
  void forge(const char* signal);
  void set(bool idle_hint, const char* blocked);

 private:
  int answer(sd_bus_message* call, std::string_view method);

  std::chrono::microseconds delay_limit_;
  std::atomic<bool> idle_hint_ = true;
  std::atomic<const char*> blocked_ = "";
  Fd lock_;
  std::string holder_;
  StandIn service_;
};

}  // namespace gleaner::test
