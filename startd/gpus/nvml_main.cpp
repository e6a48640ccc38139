// gleaner-gpus: prints an ad for each GPU that NVML knows, and a line on standard error for each fault.
// It is a program of its own so that a driver which hangs, crashes or keeps memory does not do so in the startd.
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace gleaner::startd {
namespace {

using Device = void*;
using Text = std::array<char, 128>;  // NVML's longest name or UUID takes 96.

struct DeviceMemory {
  std::uint64_t total, free, used;
};

constexpr int kDone = 0;
constexpr int kNoSuchFunction = 13;
constexpr unsigned kMostDevices = 256;

class Nvml {
 public:
  explicit Nvml(void* library) : library_(library) {}

  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library_, name));
    return function != nullptr ? function(arguments...) : kNoSuchFunction;
  }

  // The same, and says why if it fails.
  template <class... Arguments>
  bool need(const char* name, Arguments... arguments) const {
    const int code = call(name, arguments...);
    if (code == kDone) return true;
    const auto explain = reinterpret_cast<const char* (*)(int)>(::dlsym(library_, "nvmlErrorString"));
    std::fprintf(stderr, "%s fails with error %d (%s)\n", name, code, explain != nullptr ? explain(code) : "unknown");
    return false;
  }

 private:
  void* library_;
};

void print_text(const char* name, const char* text) {
  std::printf("%s = \"", name);
  for (; *text != '\0'; ++text) std::putchar(*text < ' ' || *text == '"' || *text == '\\' ? ' ' : *text);
  std::puts("\"");
}

void describe(const Nvml& nvml, unsigned index) {
  constexpr unsigned kRoom = sizeof(Text) - 1;
  Device device = nullptr;
  Text uuid{}, name{};
  DeviceMemory memory{};
  if (!nvml.need("nvmlDeviceGetHandleByIndex_v2", index, &device) ||
      !nvml.need("nvmlDeviceGetUUID", device, uuid.data(), kRoom)) {
    return;
  }
  print_text("DeviceUuid", uuid.data() + (std::strncmp(uuid.data(), "GPU-", 4) == 0 ? 4 : 0));
  if (nvml.call("nvmlDeviceGetName", device, name.data(), kRoom) == kDone) print_text("DeviceName", name.data());
  if (nvml.call("nvmlDeviceGetMemoryInfo", device, &memory) == kDone) {
    std::printf("GlobalMemoryMb = %llu\n", static_cast<unsigned long long>(memory.total >> 20));
  }
  if (int major = 0, minor = 0; nvml.call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor) == kDone) {
    std::printf("Capability = %d.%d\n", major, minor);
  }
  if (unsigned minor = 0; nvml.call("nvmlDeviceGetMinorNumber", device, &minor) == kDone) {
    std::printf("DeviceMinor = %u\n", minor);
  }
  if (int now = 0, after_reboot = 0; nvml.call("nvmlDeviceGetEccMode", device, &now, &after_reboot) == kDone) {
    std::printf("ECCEnabled = %s\n", now != 0 ? "true" : "false");
  }
  if (int cuda = 0; nvml.call("nvmlSystemGetCudaDriverVersion", &cuda) == kDone) {
    std::printf("MaxSupportedVersion = %d\nDriverVersion = %d.%d\n", cuda, cuda / 1000, cuda % 1000 / 10);
  }
  std::puts("");
}

int list_gpus(const char* library_name) {
  void* library = ::dlopen(library_name, RTLD_NOW);
  if (library == nullptr) {
    const char* cause = ::dlerror();
    const bool has_no_driver = std::strchr(library_name, '/') == nullptr && std::strstr(cause, library_name) == cause &&
                               std::strstr(cause, "No such file") != nullptr;
    if (!has_no_driver) std::fprintf(stderr, "%s\n", cause);
    return has_no_driver ? 0 : 1;
  }
  const Nvml nvml(library);
  unsigned count = 0;
  if (!nvml.need("nvmlInit_v2") || !nvml.need("nvmlDeviceGetCount_v2", &count)) return 1;
  for (unsigned index = 0; index < count && index < kMostDevices; ++index) describe(nvml, index);
  nvml.call("nvmlShutdown");
  return 0;
}

}  // namespace
}  // namespace gleaner::startd

int main(int argc, char** argv) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::fputs("Usage: gleaner-gpus [LIBRARY]\nPrints the GPUs that NVIDIA's management library knows.\n", stderr);
    return 2;
  }
  return gleaner::startd::list_gpus(argc == 2 ? argv[1] : "libnvidia-ml.so.1");
}
