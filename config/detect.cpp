#include "config/detect.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <set>

#include "base/files.h"
#include "base/user_name.h"
#include "base/version.h"

namespace gleaner::config {
namespace {

// Several defaults are worked out from other knobs, which may in turn be set from those defaults.
// In such a cycle the inner use of a knob sees no value.
std::string setting(std::string_view name, const Macros& macros) {
  thread_local std::set<std::string_view> in_use;
  if (!in_use.insert(name).second) return "";
  const Result<std::string> value = macros.value(name);
  in_use.erase(name);
  return value ? *value : "";
}

std::string full_hostname(const Macros& macros) {
  std::string name = setting("NETWORK_HOSTNAME", macros);
  if (utsname system{}; name.empty() && ::uname(&system) == 0) name = system.nodename;
  if (name.find('.') != std::string::npos) return name;
  const std::string domain = setting("DEFAULT_DOMAIN_NAME", macros);
  return domain.empty() || domain.starts_with('.') ? name + domain : name + "." + domain;
}

std::string hostname(const Macros& macros) {
  const std::string name = setting("FULL_HOSTNAME", macros);
  return name.substr(0, name.find('.'));
}

std::string ip_address(const Macros& macros) {
  std::string wanted = setting("NETWORK_INTERFACE", macros);
  in6_addr ignored{};
  for (const int family : {AF_INET, AF_INET6}) {
    if (::inet_pton(family, wanted.c_str(), &ignored) == 1 && wanted != "0.0.0.0" && wanted != "::") return wanted;
  }
  std::array<char, INET_ADDRSTRLEN> text{"127.0.0.1"};
  ifaddrs* interfaces = nullptr;
  if (::getifaddrs(&interfaces) != 0) return text.data();
  for (const ifaddrs* each = interfaces; each; each = each->ifa_next) {
    if (!each->ifa_addr || each->ifa_addr->sa_family != AF_INET) continue;
    if ((each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(each->ifa_addr)->sin_addr, text.data(), text.size());
    break;
  }
  ::freeifaddrs(interfaces);
  return text.data();
}

long usable_cpus() {
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : ::sysconf(_SC_NPROCESSORS_ONLN);
}

long physical_cpus() {
  std::set<std::string> cores;
  for (long cpu = ::sysconf(_SC_NPROCESSORS_CONF) - 1; cpu >= 0; --cpu) {
    const auto siblings = read_file(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    if (siblings) cores.insert(*siblings);
  }
  return cores.empty() ? ::sysconf(_SC_NPROCESSORS_ONLN) : std::ssize(cores);
}

std::string user_name() { return name_of_user(::geteuid()).value_or(std::to_string(::geteuid())); }

}  // namespace

std::optional<std::string> detect(std::string_view name, const Macros& macros) {
  const auto is = [&](std::string_view other) { return iequals(name, other); };
  if (is("FULL_HOSTNAME")) return full_hostname(macros);
  if (is("HOSTNAME")) return hostname(macros);
  if (is("IP_ADDRESS")) return ip_address(macros);
  if (is("ARCH")) return machine_architecture();
  if (is("DETECTED_CPUS")) return std::to_string(usable_cpus());
  if (is("DETECTED_CORES")) return std::to_string(::sysconf(_SC_NPROCESSORS_ONLN));
  if (is("DETECTED_PHYSICAL_CPUS")) return std::to_string(physical_cpus());
  if (is("DETECTED_MEMORY")) return std::to_string(std::int64_t{::sysconf(_SC_PHYS_PAGES)} * ::getpagesize() >> 20);
  if (is("USERNAME")) return user_name();
  if (is("PID")) return std::to_string(::getpid());
  if (is("PPID")) return std::to_string(::getppid());
  if (is("BIN")) return program_dir();
  if (is("CONDOR_VERSION")) return std::string(kCondorVersion);
  return std::nullopt;
}

}  // namespace gleaner::config
