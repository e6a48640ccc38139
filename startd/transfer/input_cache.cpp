#include "startd/transfer/input_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

#include "base/clock.h"
#include "base/digest.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{256} << 10;

// Whether the copy has the digest. Entries are checked each time they are used, so they need no syncing.
Result<bool> copy_checked(int from, int to, const InputCache::Content& content,
                          const std::function<bool()>& cancelled) {
  Sha256 hash;
  for (std::uint64_t offset = 0; offset < content.size; offset += kBlockBytes) {
    if (cancelled()) return system_error("copy an input file", ECANCELED);
    const auto block = read_at(from, std::min<std::uint64_t>(kBlockBytes, content.size - offset), offset);
    if (!block || block->empty()) return false;
    hash.update(*block);
    TRY(write_all_at(to, *block, offset));
  }
  return hash.finish() == content.digest;
}

}  // namespace

class InputCache::State {
 public:
  State(Fd dir, std::uint64_t limit) : dir_(std::move(dir)), limit_(limit) {}

  std::uint64_t limit() const { return limit_; }

  Status take_stock() {
    TRY_ASSIGN(const auto names, list_dir(dir_.get()));
    for (const std::string& name : names) {
      struct stat info{};
      if (::fstatat(dir_.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(info.st_mode)) continue;
      entries_[name] = {static_cast<std::uint64_t>(info.st_size), 0};
      used_ += info.st_size;
    }
    make_room(0);
    return {};
  }

  Status fill(const Content& content, int target, const std::function<Status()>& fetch,
              const std::function<bool()>& cancelled) {
    const std::string name = to_hex(sha256(sha256(content.submitter) + content.digest));
    std::unique_lock lock(mutex_);
    while (arriving_.contains(name)) {
      if (cancelled()) return system_error("wait for an input file", ECANCELED);
      arrived_.wait_for(lock, 100ms);
    }
    if (const auto entry = entries_.find(name); entry != entries_.end()) {
      entry->second.last_use = ++uses_;
      const auto file = open_at(dir_.get(), name, O_RDONLY);
      lock.unlock();
      TRY_ASSIGN(const bool good, file ? copy_checked(file->get(), target, content, cancelled) : Result<bool>(false));
      if (good) return {};
      lock.lock();
      if (!arriving_.contains(name)) evict(name);
    }
    const bool ours = arriving_.insert(name).second;
    lock.unlock();
    Status fetched = fetch();
    if (!ours) return fetched;
    if (fetched) keep(name, content, target, cancelled);
    lock.lock();
    arriving_.erase(name);
    arrived_.notify_all();
    return fetched;
  }

 private:
  struct Entry {
    std::uint64_t size;
    std::uint64_t last_use;
  };

  void keep(const std::string& name, const Content& content, int source, const std::function<bool()>& cancelled) {
    std::unique_lock lock(mutex_);
    if (!make_room(content.size)) return;
    used_ += content.size;
    entries_[name] = {content.size, ++uses_};
    lock.unlock();
    const auto file = open_at(dir_.get(), name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    const auto good = file ? copy_checked(source, file->get(), content, cancelled) : Result<bool>(file.error());
    if (good && *good) return;
    if (!good) log::debug("an input file is not cached: {}", one_line(good.error()));
    lock.lock();
    evict(name);
  }

  void evict(const std::string& name) {
    ::unlinkat(dir_.get(), name.c_str(), 0);
    if (const auto gone = entries_.extract(name)) used_ -= gone.mapped().size;
  }

  bool make_room(std::uint64_t size) {
    if (size > limit_) return false;
    while (used_ > limit_ - size) {
      const std::pair<const std::string, Entry>* oldest = nullptr;
      for (const auto& entry : entries_) {
        if (arriving_.contains(entry.first)) continue;
        if (oldest == nullptr || entry.second.last_use < oldest->second.last_use) oldest = &entry;
      }
      if (oldest == nullptr) return false;
      evict(std::string(oldest->first));
    }
    return true;
  }

  const Fd dir_;
  const std::uint64_t limit_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> arriving_;
  std::uint64_t used_ = 0;
  std::uint64_t uses_ = 0;
};

InputCache::InputCache(std::unique_ptr<State> state) : state_(std::move(state)) {}
InputCache::~InputCache() = default;

Result<std::unique_ptr<InputCache>> InputCache::open(const std::string& dir, std::uint64_t limit_bytes) {
  TRY(make_dirs(std::string(parent_of(dir))));
  TRY(make_dirs(dir, 0700));
  TRY_ASSIGN(Fd folder, open_file(dir, O_RDONLY | O_DIRECTORY));
  if (::fchmod(folder.get(), 0700) != 0) return system_error("protect " + dir);
  auto state = std::make_unique<State>(std::move(folder), limit_bytes);
  TRY(state->take_stock());
  return std::unique_ptr<InputCache>(new InputCache(std::move(state)));
}

std::uint64_t InputCache::limit_bytes() const { return state_->limit(); }

Status InputCache::fill(const Content& content, int target, const std::function<Status()>& fetch,
                        const std::function<bool()>& cancelled) {
  return state_->fill(content, target, fetch, cancelled);
}

}  // namespace gleaner::startd
