#include "startd/presence/sysfs.h"

#include <fmt/core.h>
#include <linux/input.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

// Empty if there is none.
std::string sysfs_value(const std::string& dir, std::string_view name) {
  constexpr std::size_t kLongestValue = 65536;
  const auto text = read_file(join_path(dir, name), kLongestValue);
  return text ? std::string(trim(*text)) : "";
}

// A bitmap is hexadecimal words, the lowest last.
std::optional<std::uint64_t> lowest_bits(const std::string& dir, std::string_view name) {
  const auto words = split(sysfs_value(dir, name));
  if (words.empty()) return std::nullopt;
  return std::strtoull(words.back().c_str(), nullptr, 16);
}

std::vector<std::string> devices_of_class(const std::string& sys_dir, std::string_view name) {
  const std::string dir = fmt::format("{}/class/{}", sys_dir, name);
  auto devices = list_dir(dir);
  if (!devices) return {};
  for (std::string& device : *devices) device = join_path(dir, device);
  return std::move(*devices);
}

}  // namespace

InputDeviceInfo describe_input_device(const std::string& sys_dir, const std::string& node) {
  const std::string dir = fmt::format("{}/class/input/{}/device", sys_dir, node);
  InputDeviceInfo info{printable(sysfs_value(dir, "name"))};
  if (info.name.empty()) info.name = node;
  const auto events = lowest_bits(dir, "capabilities/ev");
  if (!events) return info;
  const auto sends = [&events](int type) { return (*events >> type & 1) != 0; };
  const bool is_sensor = (lowest_bits(dir, "properties").value_or(0) >> INPUT_PROP_ACCELEROMETER & 1) != 0;
  const bool types = lowest_bits(dir, "capabilities/key").value_or(0) != 0;  // The lowest are letters and digits.
  info.worked_by_a_person = !is_sensor && (sends(EV_REL) || (sends(EV_KEY) && (types || sends(EV_ABS))));
  return info;
}

bool has_display(const std::string& sys_dir) {
  bool has_ports = false;
  for (const std::string& port : devices_of_class(sys_dir, "drm")) {
    const std::string status = sysfs_value(port, "status");
    if (status == "connected") return true;
    has_ports = has_ports || status == "disconnected";
  }
  // Some drivers, such as NVIDIA's without mode setting, tell of no ports.
  return !has_ports && path_exists(sys_dir + "/class/graphics/fb0");
}

bool runs_on_battery(const std::string& sys_dir) {
  std::vector<std::string> batteries;
  bool has_socket = false;
  for (const std::string& supply : devices_of_class(sys_dir, "power_supply")) {
    if (sysfs_value(supply, "scope") == "Device") continue;  // It powers a mouse, say, and may be slow to answer.
    const std::string type = sysfs_value(supply, "type");
    if (type == "Battery" || type == "UPS") {
      batteries.push_back(supply);
    } else if (const auto online = parse_int(sysfs_value(supply, "online"))) {
      if (*online != 0) return false;
      has_socket = has_socket || type == "Mains";
    }
  }
  return std::ranges::any_of(batteries, [has_socket](const std::string& battery) {
    return sysfs_value(battery, "present") != "0" && (has_socket || sysfs_value(battery, "status") == "Discharging");
  });
}

}  // namespace gleaner::startd
