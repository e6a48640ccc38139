#include "base/log.h"

#include <unistd.h>

#include <array>
#include <ctime>
#include <string>

#include "base/fd.h"
#include "base/text.h"

namespace gleaner::log {
namespace {

std::string g_name = "gleaner";
Level g_least = Level::info;

}  // namespace

void configure(std::string_view name, Level least) {
  g_name = name;
  g_least = least;
}

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  if (level < g_least) return;
  constexpr std::array<std::string_view, 4> kLabels = {"debug: ", "", "warning: ", "error: "};
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  tm local{};
  ::localtime_r(&now.tv_sec, &local);
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%F %T", &local);
  const std::string line = fmt::format("{}.{:03} {}: {}{}\n", stamp.data(), now.tv_nsec / 1'000'000, g_name,
                                       kLabels[static_cast<int>(level)], printable(fmt::vformat(format, arguments)));
  (void)write_all(STDERR_FILENO, line);  // There is nowhere to report that the log failed.
}

}  // namespace gleaner::log
