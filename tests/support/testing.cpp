#include "tests/support/testing.h"

#include <cstdlib>
#include <thread>

#include "base/files.h"

namespace gleaner::test {

TempDir::TempDir() : path_(must(make_temp_dir("/tmp/gleaner-test-"))) {}

TempDir::~TempDir() { EXPECT_OK(remove_tree(path_)); }

std::string TempDir::write(std::string_view name, std::string_view content, unsigned mode) const {
  std::string path = *this / name;
  must(make_dirs(std::string(parent_of(path))));
  must(write_file(path, content, mode));
  return path;
}

std::string TempDir::read(std::string_view name) const {
  auto content = read_file(*this / name);
  return content ? *content : "<missing>";
}

std::string bin_dir() { return GLEANER_BIN_DIR; }
std::string source_dir() { return GLEANER_SOURCE_DIR; }

bool eventually(const std::function<bool()>& condition, std::chrono::seconds deadline) {
  const auto end = std::chrono::steady_clock::now() + deadline;
  for (std::chrono::milliseconds pause(1); !condition(); pause = std::min(2 * pause, std::chrono::milliseconds(50))) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

bool under_ci() {
  const char* value = std::getenv("CI");
  return value != nullptr && std::string_view(value) == "true";
}

}  // namespace gleaner::test
