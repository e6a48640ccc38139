#include "tests/presence/hardware.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"

namespace gleaner::test {

void Device::send(int type, int code, int value) const {
  std::array<input_event, 2> events{};  // The second is SYN_REPORT.
  events[0].type = type;
  events[0].code = code;
  events[0].value = value;
  ASSERT_OK(write_all(fifo.get(), {reinterpret_cast<const char*>(events.data()), sizeof events}));
}

bool Device::drained() const {
  int waiting = 0;
  return ::ioctl(fifo.get(), FIONREAD, &waiting) == 0 && waiting == 0;
}

Terminal::Terminal() : master(must(open_file("/dev/ptmx", O_RDWR | O_NOCTTY))) {
  ::unlockpt(master.get());
  path = ::ptsname(master.get());
  slave = must(open_file(path, O_RDWR | O_NOCTTY));
}

void Terminal::type() const {
  ASSERT_OK(write_all(master.get(), "\n"));
  char typed = 0;
  ASSERT_EQ(::read(slave.get(), &typed, 1), 1);
}

void Terminal::print() const { ASSERT_OK(write_all(slave.get(), "output\n")); }

Hardware::Hardware() {
  must(make_dirs(*this / "dev/pts"));
  write("proc/stat", "cpu  100 0 100 5000 0 0 0 0 0 0\ncpu0 100 0 100 5000 0 0 0 0 0 0\n");
  set_memory(50, 0);
}

std::string Hardware::config() const {
  return fmt::format(R"(
SIMULATED_OWNER = False
PRESENCE_SAMPLE_INTERVAL = 1
PRESENCE_DEV_DIR = {0}/dev
PRESENCE_SYS_DIR = {0}/sys
PRESENCE_PROC_DIR = {0}/proc
PRESENCE_SYSTEM_BUS = unix:path={0}/bus
)",
                     path());
}

void Hardware::describe(const std::string& node, const DeviceKind& kind) const {
  for (const auto& [file, value] : {std::pair{"name", kind.name},
                                    {"capabilities/ev", kind.events},
                                    {"capabilities/key", kind.keys},
                                    {"properties", kind.properties}}) {
    write(fmt::format("sys/class/input/{}/device/{}", node, file), fmt::format("{}\n", value));
  }
}

Device Hardware::plug_in(const std::string& node, const DeviceKind& kind) const {
  const std::string made = *this / "new-device";
  EXPECT_EQ(::mkfifo(made.c_str(), 0600), 0);
  Device device{must(open_file(made, O_RDWR))};
  describe(node, kind);
  must(make_dirs(*this / "dev/input"));
  EXPECT_EQ(::rename(made.c_str(), (*this / ("dev/input/" + node)).c_str()), 0);
  return device;
}

void Hardware::unplug(const std::string& node) const {
  must(remove_tree(*this / ("sys/class/input/" + node)));
  must(remove_tree(*this / ("dev/input/" + node)));
}

void Hardware::show_terminal(const std::string& name, const std::string& real_path) const {
  ASSERT_EQ(::symlink(real_path.c_str(), (*this / ("dev/" + name)).c_str()), 0);
}

void Hardware::set_supply(const std::string& name, std::string_view values) const {
  for (const std::string& value : split(values)) {
    const auto parts = split(value, "=");
    replace(fmt::format("sys/class/power_supply/{}/{}", name, parts[0]), parts[1] + "\n");
  }
}

void Hardware::set_memory(int percent_available, double pressure) const {
  replace("proc/meminfo", fmt::format("MemTotal:       10240000 kB\nMemFree:  1024 kB\nMemAvailable:    {} kB\n",
                                      102400 * percent_available));
  replace("proc/pressure/memory", fmt::format("some avg10={:.2f} avg60=0.00 avg300=0.00 total=1\n"
                                              "full avg10=0.00 avg60=0.00 avg300=0.00 total=1\n",
                                              pressure));
}

void Hardware::replace(std::string_view name, std::string_view content) const {
  must(make_dirs(std::string(parent_of(*this / name))));
  ASSERT_EQ(::rename(write("new-file", content).c_str(), (*this / name).c_str()), 0);
}

}  // namespace gleaner::test
