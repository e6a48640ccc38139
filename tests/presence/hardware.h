// tests/presence/hardware.h: a machine's /dev, /sys and /proc, as folders that a test fills.
#pragma once

#include <linux/input.h>

#include "base/fd.h"
#include "tests/support/testing.h"

namespace gleaner::test {

// What sysfs says of a real one of its kind.
struct DeviceKind {
  const char *name, *events, *keys, *properties = "0";
};
inline constexpr DeviceKind kKeyboard{"AT Translated Set 2 keyboard", "120013",
                                      "402000000 3803078f800d001 feffffdfffefffff fffffffffffffffe"};
inline constexpr DeviceKind kMouse{"USB Optical Mouse", "17", "70000 0 0 0 0"};

// A FIFO that carries evdev's records.
struct Device {
  Fd fifo;

  void send(int type, int code, int value) const;
  void press() const { send(EV_KEY, KEY_A, 1); }
  bool drained() const;
};

// A real pseudo-terminal.
struct Terminal {
  Terminal();
  void type() const;  // And has the program on it read that.
  void print() const;

  Fd master, slave;
  std::string path;
};

class Hardware : public TempDir {
 public:
  Hardware();

  // Settings that point a startd here, and at no real bus.
  std::string config() const;

  void describe(const std::string& node, const DeviceKind& kind) const;
  Device plug_in(const std::string& node, const DeviceKind& kind) const;
  void unplug(const std::string& node) const;
  void show_terminal(const std::string& name, const std::string& real_path) const;
  // `values` is as "type=Mains online=1".
  void set_supply(const std::string& name, std::string_view values) const;
  void set_memory(int percent_available, double pressure) const;

 private:
  void replace(std::string_view name, std::string_view content) const;
};

}  // namespace gleaner::test
