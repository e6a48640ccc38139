#include "tests/presence/buses.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "wire/sockets.h"

namespace gleaner::test {

Child start_server(std::vector<std::string> argv) {
  Pipe ready = must(make_pipe());
  Child server =
      must(spawn({.argv = std::move(argv), .fds = {{3, ready.write.get()}}, .parent_death_signal = SIGKILL}));
  ready.write.reset();
  for (char byte = 0; byte != '\n';) {
    must(wire::wait_for(ready.read.get(), POLLIN, BootClock::now() + 1min));
    if (::read(ready.read.get(), &byte, 1) != 1) throw std::runtime_error("a server did not start");
  }
  return server;
}

Child start_bus(const TempDir& dir) {
  const std::string config = dir.write("bus.conf", fmt::format(R"(<busconfig>
  <listen>unix:path={}</listen>
  <policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>)",
                                                               dir / "bus"));
  return start_server({"dbus-daemon", "--nofork", "--config-file=" + config, "--print-address=3"});
}

StandIn::StandIn(const TempDir& dir, const char* name, const char* path, const char* interface, Answer answer)
    : path_(path), interface_(interface), answer_(std::move(answer)) {
  const auto called = [](sd_bus_message* call, void* self, sd_bus_error*) {
    return static_cast<StandIn*>(self)->answer_(call, sd_bus_message_get_member(call));
  };
  if (sd_bus_new(&bus_) < 0 || sd_bus_set_address(bus_, ("unix:path=" + dir / "bus").c_str()) < 0 ||
      sd_bus_set_bus_client(bus_, 1) < 0 || sd_bus_start(bus_) < 0 ||
      sd_bus_add_object(bus_, nullptr, path, called, this) < 0 || sd_bus_request_name(bus_, name, 0) < 0) {
    throw std::runtime_error(fmt::format("cannot become {}", name));
  }
  thread_ = std::jthread([this, socket = sd_bus_get_fd(bus_)](const std::stop_token& stop) {
    for (int status = 0; !stop.stop_requested() && status >= 0;) {
      with_bus([&status](sd_bus* bus) { status = sd_bus_process(bus, nullptr); });
      if (status == 0) (void)wire::wait_for(socket, POLLIN, BootClock::now() + 20ms);
    }
  });
}

StandIn::~StandIn() {
  thread_ = {};
  sd_bus_flush_close_unref(bus_);
}

void StandIn::with_bus(const std::function<void(sd_bus*)>& action) {
  const std::lock_guard lock(mutex_);
  action(bus_);
}

StandInLogind::StandInLogind(const TempDir& dir, std::chrono::seconds delay_limit)
    : delay_limit_(delay_limit),
      service_(dir, "org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager",
               [this](sd_bus_message* call, std::string_view method) { return answer(call, method); }) {}

int StandInLogind::answer(sd_bus_message* call, std::string_view method) {
  const char *first = "", *second = "", *why = "", *mode = "";
  if (method == "Inhibit" && sd_bus_message_read(call, "ssss", &first, &second, &why, &mode) > 0) {
    EXPECT_STREQ(first, "sleep:shutdown");
    EXPECT_STREQ(mode, "delay");
    Pipe lock = must(make_pipe());
    lock_ = std::move(lock.read);
    holder_ = sd_bus_message_get_sender(call);
    return sd_bus_reply_method_return(call, "h", lock.write.get());
  }
  if (method != "Get" || sd_bus_message_read(call, "ss", &first, &second) <= 0) return 0;
  const std::string_view property = second;
  if (property == "IdleHint") return sd_bus_reply_method_return(call, "v", "b", int{idle_hint_});
  if (property == "BlockInhibited") return sd_bus_reply_method_return(call, "v", "s", blocked_.load());
  if (property == "InhibitDelayMaxUSec") return sd_bus_reply_method_return(call, "v", "t", delay_limit_.count());
  return 0;
}

bool StandInLogind::locked() {
  pollfd lock{};
  service_.with_bus([&](sd_bus*) {
    lock.fd = lock_.get();
    ::poll(&lock, 1, 0);
  });
  return lock.fd >= 0 && (lock.revents & POLLHUP) == 0;
}

void StandInLogind::forge(const char* signal) { service_.whisper(holder_, signal, "b", 1); }

void StandInLogind::set(bool idle_hint, const char* blocked) {
  idle_hint_ = idle_hint;
  blocked_ = blocked;
  service_.with_bus([](sd_bus* bus) {
    sd_bus_emit_signal(bus, "/org/freedesktop/login1", "org.freedesktop.DBus.Properties", "PropertiesChanged",
                       "sa{sv}as", "org.freedesktop.login1.Manager", 0, 2, "IdleHint", "BlockInhibited");
  });
}

}  // namespace gleaner::test
