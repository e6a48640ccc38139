// startd/presence/sysfs.h: what /sys says of the machine's hardware.
#pragma once

#include <string>

namespace gleaner::startd {

struct InputDeviceInfo {
  std::string name;
  // A keyboard, a pointer or a game pad, or of unknown kind. Not a sensor, a switch, a speaker or a lone button.
  bool worked_by_a_person = true;
};
// `node` is as "event3".
InputDeviceInfo describe_input_device(const std::string& sys_dir, const std::string& node);

bool has_display(const std::string& sys_dir);

// Asks the firmware, which can be slow.
bool runs_on_battery(const std::string& sys_dir);

}  // namespace gleaner::startd
