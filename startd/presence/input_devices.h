// startd/presence/input_devices.h: when a keyboard or pointer was last used, from the kernel's evdev devices.
// Which key it was is never looked at.
#pragma once

#include <map>

#include "startd/presence/attendance.h"
#include "startd/presence/inotify.h"
#include "startd/presence/settings.h"

namespace gleaner::startd {

class InputDevices {
 public:
  InputDevices(wire::Loop& loop, const PresenceSettings& settings, Attendance& attendance);

  // Finds what has been plugged in or taken out. Call now and then.
  void scan();

 private:
  struct Device {
    explicit Device(wire::Loop& loop) : rest(loop) {}
    std::string name;
    ino_t inode = 0;
    bool ignored = false;
    std::string problem;  // Why it is not open.
    Fd fd;
    std::optional<wire::Watch> watch;
    wire::Timer rest;
  };

  void open(const std::string& node, Device& device);
  void read(Device& device);
  void report();

  wire::Loop& loop_;
  const PresenceSettings& settings_;
  Attendance& attendance_;
  std::map<std::string, Device> devices_;  // By node, as "event3".
  wire::Timer rescan_;
  Inotify changes_;
};

}  // namespace gleaner::startd
