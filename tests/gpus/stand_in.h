// tests/gpus/stand_in.h: a machine's NVIDIA driver, made of a stand-in library and a folder of stand-in device nodes.
#pragma once

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/files.h"
#include "tests/support/testing.h"

namespace gleaner::test {

// The order of the list is not that of the nodes, as is usual.
inline constexpr std::string_view kMixedCards = R"(GPU-aaaaaaaa-0000-4000-8000-000000000001 2 9.0 80000 Big "one"
GPU-bbbbbbbb-0000-4000-8000-000000000002 0 7.5 16000 Small one
GPU-cccccccc-0000-4000-8000-000000000003 1 8.6 24000 Middle one
)";

class StandInDriver {
 public:
  explicit StandInDriver(std::string_view cards) {
    must(write_file(dir_ / "nvml.so", must(read_file(STAND_IN_NVML)), 0755));
    dir_.write("nvml.so.cards", cards);
    for (const char* node : {"nvidia0", "nvidia1", "nvidia2", "nvidiactl"}) {
      dir_.write(join_path("dev", node), fmt::format("{}\n", node));
    }
    dir_.write("dev/nvidia-uvm", "");
    ::chmod(dir_.path().c_str(), 0755);
  }

  std::string devices() const { return dir_ / "dev"; }
  std::string config() const {
    return fmt::format("NVML_LIBRARY = {}\nGPU_DEVICE_DIR = {}\n", dir_ / "nvml.so", devices());
  }

 private:
  TempDir dir_;
};

}  // namespace gleaner::test
