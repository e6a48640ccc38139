#include "base/version.h"

#include <fmt/core.h>
#include <sys/utsname.h>

namespace gleaner {

std::string_view version() { return GLEANER_VERSION; }

std::string condor_version_line() { return fmt::format("$CondorVersion: {} Gleaner {} $", kCondorVersion, version()); }

std::string condor_platform_line() { return fmt::format("$CondorPlatform: {}-Linux $", machine_architecture()); }

std::string machine_architecture() {
  utsname system{};
  ::uname(&system);
  const std::string_view machine = system.machine;
  return machine == "x86_64" ? "X86_64" : std::string(machine);
}

}  // namespace gleaner
