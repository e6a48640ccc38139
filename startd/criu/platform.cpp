#include "startd/criu/platform.h"

#include <fmt/core.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/text.h"
#include "base/version.h"

namespace gleaner::startd {
namespace {

struct Feature {
  std::string name;
  bool present;
};

#if defined(__x86_64__)
struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;

  explicit Leaf(unsigned number, unsigned part = 0) { __get_cpuid_count(number, part, &eax, &ebx, &ecx, &edx); }
};

// Only instructions that a program may have chosen to use. Other bits change with microcode and firmware settings.
std::vector<Feature> processor_features() {
  const std::array<std::pair<unsigned, std::string_view>, 9> registers{{
      {Leaf(1).ecx,
       "0 pni 1 pclmulqdq 9 ssse3 12 fma 13 cx16 19 sse4_1 20 sse4_2 22 movbe 23 popcnt 25 aes 26 xsave 28 avx "
       "29 f16c 30 rdrand"},
      {Leaf(7).ebx,
       "0 fsgsbase 3 bmi1 5 avx2 8 bmi2 11 rtm 16 avx512f 17 avx512dq 18 rdseed 19 adx 21 avx512ifma 23 clflushopt "
       "24 clwb 28 avx512cd 29 sha_ni 30 avx512bw 31 avx512vl"},
      {Leaf(7).ecx,
       "1 avx512vbmi 5 waitpkg 6 avx512_vbmi2 8 gfni 9 vaes 10 vpclmulqdq 11 avx512_vnni 12 avx512_bitalg "
       "14 avx512_vpopcntdq 22 rdpid"},
      {Leaf(7).edx, "8 avx512_vp2intersect 14 serialize 22 amx_bf16 23 avx512_fp16 24 amx_tile 25 amx_int8"},
      {Leaf(7, 1).eax, "4 avx_vnni 5 avx512_bf16 23 avx_ifma"},
      {Leaf(7, 1).edx, "4 avx_vnni_int8 5 avx_ne_convert"},
      {Leaf(0xd, 1).eax, "1 xsavec"},
      {Leaf(0x80000001).ecx, "5 abm 6 sse4a 11 xop 16 fma4"},
      {Leaf(0x80000001).edx, "27 rdtscp"},
  }};
  std::vector<Feature> features;
  for (const auto& [value, bits_and_names] : registers) {
    const std::vector<std::string> words = split(bits_and_names);
    for (std::size_t at = 0; at < words.size(); at += 2) {
      features.push_back({words[at + 1], (value >> parse_int(words[at]).value_or(0) & 1) != 0});
    }
  }
  return features;
}

// The C library keeps this size, and saves the registers in that much of the stack.
std::string register_state() { return fmt::format("xsave={}", Leaf(0xd).ebx); }

std::string features_version_1() {
  return fmt::format("{:08x}-{:08x}-{:04x}", Leaf(1).ecx & 0x76d83203, Leaf(7).ebx & 0xf1af0929, Leaf(7).ecx & 0x5f42);
}
#else
std::vector<Feature> processor_features() {
  std::vector<Feature> features;
  for (const auto& [name, value] : {std::pair{"hwcap", ::getauxval(AT_HWCAP)}, {"hwcap2", ::getauxval(AT_HWCAP2)}}) {
    for (unsigned bit = 0; bit < 8 * sizeof value; ++bit) {
      features.push_back({fmt::format("{}.{}", name, bit), (value >> bit & 1) != 0});
    }
  }
  return features;
}

std::string register_state() { return fmt::format("page={}", ::getpagesize()); }

std::string features_version_1() { return fmt::format("{:x}-{:x}", ::getauxval(AT_HWCAP), ::getauxval(AT_HWCAP2)); }
#endif

}  // namespace

Result<Platform> find_platform(const std::vector<std::string>& ignored) {
  std::vector<Feature> features = processor_features();
  for (const std::string& name : ignored) {
    const auto found = std::ranges::find(features, lower(name), &Feature::name);
    if (found == features.end()) {
      return Diagnostic{printable(name) + " is not an instruction set that checkpoints depend on",
                        "choose among those that `condor_status -af CheckpointPlatform` shows"};
    }
    found->present = false;
  }
  Platform platform{fmt::format("LINUX {} {}", machine_architecture(), register_state()),
                    fmt::format("LINUX {} {} {}", machine_architecture(), features_version_1(), register_state())};
  for (const Feature& feature : features) {
    if (feature.present) platform.words += " " + feature.name;
  }
  return platform;
}

}  // namespace gleaner::startd
