#include "startd/redirect/content_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/digest.h"
#include "base/files.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

constexpr std::uint64_t kLeastBytes = 4096;  // What even an empty file is taken to cost.

std::string file_name(const ContentCache::Key& key) {
  return to_hex(key.scope.empty() ? key.digest : sha256(key.digest + key.scope));
}

bool has_digest(int file, const std::string& digest) {
  const auto actual = sha256_of_file(file);
  return actual && *actual == digest;
}

}  // namespace

Result<std::unique_ptr<ContentCache>> ContentCache::open(const std::string& folder, std::uint64_t limit_bytes) {
  TRY(make_dirs(folder, 0700));
  TRY_ASSIGN(Fd dir, open_file(folder, O_RDONLY | O_DIRECTORY));
  if (::fchmod(dir.get(), 0700) != 0) return system_error("protect " + folder);
  TRY_ASSIGN(const auto names, list_dir(dir.get()));
  std::multimap<std::time_t, Entry> by_time;
  for (const std::string& name : names) {
    struct stat status{};
    if (name.size() == 2 * kDigestBytes && ::fstatat(dir.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
      by_time.emplace(status.st_mtime, Entry{.name = name, .bytes = static_cast<std::uint64_t>(status.st_size)});
    }
  }
  std::unique_ptr<ContentCache> cache(new ContentCache(std::move(dir), limit_bytes));
  for (auto& [time, entry] : by_time) cache->add(std::move(entry));
  return cache;
}

Fd ContentCache::find(const Key& key) {
  const std::string name = file_name(key);
  std::unique_lock lock(mutex_);
  auto found = by_name_.find(name);
  if (found == by_name_.end()) return {};
  auto file = open_at(folder_.get(), name, O_RDONLY | O_NOFOLLOW);
  if (!file) {
    if (file.error().code == ENOENT) drop(name);
    return {};
  }
  by_use_.splice(by_use_.end(), by_use_, found->second);
  if (found->second->checked) return std::move(*file);

  // Nothing here is synced, so a power cut may have damaged it.
  lock.unlock();
  const bool sound = has_digest(file->get(), key.digest);
  ::futimens(file->get(), nullptr);  // For the order of use after the next restart.
  lock.lock();
  if (!sound) {
    drop(name);
    return {};
  }
  if (found = by_name_.find(name); found != by_name_.end()) found->second->checked = true;
  return std::move(*file);
}

Result<Fd> ContentCache::make_file() const { return open_at(folder_.get(), ".", O_TMPFILE | O_RDWR, 0600); }

Result<Fd> ContentCache::insert(const Key& key, Fd file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0 || !has_digest(file.get(), key.digest)) {
    return system_error("cache a file that does not match its digest", EBADMSG);
  }
  const auto bytes = static_cast<std::uint64_t>(status.st_size);
  const std::string name = file_name(key);
  const std::string source = "/proc/thread-self/fd/" + std::to_string(file.get());
  const std::scoped_lock lock(mutex_);
  // If it can't be kept, the caller still has its copy.
  if (bytes <= limit_bytes_ && !by_name_.contains(name) &&
      ::linkat(AT_FDCWD, source.c_str(), folder_.get(), name.c_str(), AT_SYMLINK_FOLLOW) == 0) {
    add({.name = name, .bytes = bytes, .checked = true});
  }
  return open_file(source, O_RDONLY);
}

void ContentCache::add(Entry entry) {
  entry.bytes = std::max(entry.bytes, kLeastBytes);
  bytes_ += entry.bytes;
  const auto added = by_use_.insert(by_use_.end(), std::move(entry));
  by_name_.emplace(added->name, added);
  while (bytes_ > limit_bytes_) drop(std::string(by_use_.front().name));
}

void ContentCache::drop(const std::string& name) {
  const auto entry = by_name_.extract(name);
  if (!entry) return;
  ::unlinkat(folder_.get(), name.c_str(), 0);
  bytes_ -= entry.mapped()->bytes;
  by_use_.erase(entry.mapped());
}

}  // namespace gleaner::startd
