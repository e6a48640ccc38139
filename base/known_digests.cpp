#include "base/known_digests.h"

#include <ctime>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "base/digest.h"

namespace gleaner {
namespace {

constexpr std::size_t kMaxKnownDigests = 50'000;

using FileVersion = std::tuple<dev_t, ino_t, off_t, time_t, long, time_t, long>;

FileVersion version_of(const struct stat& status) {
  return {status.st_dev,          status.st_ino,         status.st_size,        status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

struct KnownDigest {
  std::mutex reading;
  std::string digest;  // Written under both locks, and read under either.
};

std::mutex digests_mutex;
std::map<FileVersion, std::shared_ptr<KnownDigest>> digests_by_version;

Result<std::string> read_digest(int file, const struct stat& status) {
  TRY_ASSIGN(std::string digest, sha256_of_file(file));
  struct stat after{};
  if (::fstat(file, &after) != 0) return system_error("look at a file");
  if (version_of(after) != version_of(status)) return system_error("read a file that is changing", ESTALE);
  return digest;
}

}  // namespace

std::string known_digest(const struct stat& status) {
  const std::scoped_lock lock(digests_mutex);
  const auto found = digests_by_version.find(version_of(status));
  return found == digests_by_version.end() ? "" : found->second->digest;
}

Result<std::string> learn_digest(int file, const struct stat& status) {
  // File times are coarse, so a file that has only just changed may change again without showing it.
  if (status.st_ctim.tv_sec + 2 >= std::time(nullptr)) return read_digest(file, status);

  std::unique_lock lock(digests_mutex);
  if (digests_by_version.size() >= kMaxKnownDigests) digests_by_version.clear();
  auto& place = digests_by_version[version_of(status)];
  if (!place) place = std::make_shared<KnownDigest>();
  const std::shared_ptr<KnownDigest> known = place;
  lock.unlock();
  const std::scoped_lock turn(known->reading);
  if (!known->digest.empty()) return known->digest;
  TRY_ASSIGN(const std::string digest, read_digest(file, status));
  lock.lock();
  return known->digest = digest;
}

}  // namespace gleaner
