#include "startd/presence/input_devices.h"

#include <fmt/core.h>
#include <linux/input.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "base/files.h"
#include "base/text.h"
#include "startd/presence/sysfs.h"

namespace gleaner::startd {
namespace {

// A device leaves /dev before it leaves /sys, and meanwhile looks like one that we may not read.
constexpr Duration kDeviceSettles = 50ms;
constexpr int kKeyRepeat = 2;
constexpr int kEvdevReadsPerTurn = 64;
// After a device has said something that is no touch, so that one that babbles costs little.
constexpr Duration kRestAfterNoise = 10ms;

// Not a switch, a light or a sound, nor the repeats of a key that a book is lying on.
bool is_touch(const input_event& event) {
  return event.type == EV_REL || event.type == EV_ABS || (event.type == EV_KEY && event.value != kKeyRepeat);
}

}  // namespace

InputDevices::InputDevices(wire::Loop& loop, const PresenceSettings& settings, Attendance& attendance)
    : loop_(loop), settings_(settings), attendance_(attendance), rescan_(loop), changes_(loop, [this](int) {
        if (!rescan_.pending()) rescan_.after(kDeviceSettles, [this] { scan(); });
      }) {
  scan();
}

void InputDevices::scan() {
  const std::string dir = settings_.dev_dir + "/input";
  if (changes_.add(dir, IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB) < 0) changes_.add(settings_.dev_dir, IN_CREATE);
  // A container may be kept from devices that the machine has.
  std::set<std::string> nodes;
  for (const auto& names : {list_dir(dir), list_dir(settings_.sys_dir + "/class/input")}) {
    if (names) nodes.insert(names->begin(), names->end());
  }
  std::erase_if(devices_, [&nodes](const auto& entry) { return !nodes.contains(entry.first); });
  for (const std::string& node : nodes) {
    if (!node.starts_with("event")) continue;
    struct stat info{};
    ::stat(join_path(dir, node).c_str(), &info);
    if (const auto known = devices_.find(node); known != devices_.end()) {
      const Device& device = known->second;
      if (device.inode == info.st_ino && device.problem.empty()) continue;
      devices_.erase(known);
    }
    Device& device = devices_.try_emplace(node, loop_).first->second;
    device.inode = info.st_ino;
    open(node, device);
  }
  report();
}

void InputDevices::open(const std::string& node, Device& device) {
  const InputDeviceInfo info = describe_input_device(settings_.sys_dir, node);
  device.name = info.name;
  device.ignored = !info.worked_by_a_person || std::ranges::count(settings_.ignored_devices, lower(info.name)) != 0;
  if (device.ignored) return;
  auto fd = open_file(fmt::format("{}/input/{}", settings_.dev_dir, node), O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat kind{};
  if (!fd) {
    device.problem = fd.error().cause;
  } else if (::fstat(fd->get(), &kind) != 0 || !(S_ISCHR(kind.st_mode) || S_ISFIFO(kind.st_mode))) {
    device.problem = node + " is not a device";
  } else {
    device.fd = std::move(*fd);
    device.rest.after(0s, [this, &device] { read(device); });
  }
}

void InputDevices::read(Device& device) {
  std::array<input_event, 64> events{};
  bool heard = false, touched = false;
  for (int turn = 0; turn < kEvdevReadsPerTurn; ++turn) {
    const ssize_t size = ::read(device.fd.get(), events.data(), sizeof events);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (size <= 0) {
      device.watch.reset();
      device.fd.reset();
      if (size < 0 && errno == ENODEV) {  // Unplugged.
        device.ignored = true;
        device.inode = 0;
      } else {
        device.problem = device.name + " has stopped answering";
      }
      break;
    }
    heard = true;
    touched = touched || std::ranges::any_of(std::span(events.data(), size / sizeof(input_event)), is_touch);
  }
  ::explicit_bzero(events.data(), sizeof events);
  if (touched) attendance_.touch(Attendance::Place::console, "the device \"" + device.name + "\"", BootClock::now());
  if (!device.fd) return report();
  if (heard) {
    device.watch.reset();  // Or the loop would wake for each of a mouse's thousand events a second.
    return device.rest.after(touched ? kRestAfterTouch : kRestAfterNoise, [this, &device] { read(device); });
  }
  if (!device.watch) device.watch.emplace(loop_, device.fd.get());
  device.watch->when_readable([this, &device] { read(device); });
}

void InputDevices::report() {
  using Source = Attendance::Source;
  Source source{.kind = Source::Kind::devices};
  const auto count = std::ranges::count_if(devices_, [](const auto& entry) { return bool{entry.second.fd}; });
  if (count > 0) {
    source.watched = fmt::format("{} input device{}", count, count == 1 ? "" : "s");
    source.sight = Source::Sight::clear;
  }
  const auto unread = std::ranges::find_if(devices_, [](const auto& entry) { return !entry.second.problem.empty(); });
  if (unread != devices_.end()) {
    // Servers list keyboards too, but without a display nobody sits at them.
    source.sight = has_display(settings_.sys_dir) ? Source::Sight::blind : Source::Sight::none;
    source.problem = fmt::format(
        "the input device \"{}\" is not watched ({}): let the startd read it, or name it in PRESENCE_IGNORED_DEVICES",
        unread->second.name, unread->second.problem);
  }
  attendance_.set("devices", std::move(source), BootClock::now());
}

}  // namespace gleaner::startd
