#include <fmt/core.h>
#include <sys/auxv.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/version.h"
#include "startd/criu/criu.h"

namespace gleaner::startd {
namespace {

#if defined(__x86_64__)
struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;

  explicit Leaf(unsigned number) { __get_cpuid_count(number, 0, &eax, &ebx, &ecx, &edx); }
};

// Only instructions that a program may have chosen to use. Other bits change with microcode and firmware settings.
std::string processor_features() {
  constexpr unsigned kSse3ToRdrand = 0x76d83203;
  constexpr unsigned kBmiToAvx512 = 0xf1af0929;
  constexpr unsigned kLaterAvx512 = 0x5f42;
  const Leaf extended(7);
  return fmt::format("{:08x}-{:08x}-{:04x} xsave={}", Leaf(1).ecx & kSse3ToRdrand, extended.ebx & kBmiToAvx512,
                     extended.ecx & kLaterAvx512, Leaf(0xd).ebx);
}
#else
std::string processor_features() {
  return fmt::format("{:x}-{:x} page={}", ::getauxval(AT_HWCAP), ::getauxval(AT_HWCAP2), ::getpagesize());
}
#endif

}  // namespace

std::string checkpoint_platform() { return fmt::format("LINUX {} {}", machine_architecture(), processor_features()); }

}  // namespace gleaner::startd
