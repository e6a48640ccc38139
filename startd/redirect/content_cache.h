// startd/redirect/content_cache.h: the workstation's copies of read-only files, shared by its jobs. Safe from any
// thread. Content is checked against its digest when it comes in, and again at its first use after a restart, so no job
// can poison another's. The least recently used goes first; a job that has it open keeps reading it.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/fd.h"
#include "startd/redirect/trails.h"

namespace gleaner::startd {

class ContentCache {
 public:
  struct Key {
    std::string digest;
    std::string scope;  // Empty for what all may read. Otherwise a user, so that knowing a digest gives others nothing.
  };

  // Makes `folder` if need be, for root alone, and takes over what an earlier startd left there.
  static Result<std::unique_ptr<ContentCache>> open(const std::string& folder, std::uint64_t limit_bytes);

  // An invalid descriptor if the content is not here.
  Fd find(const Key& key);
  // A file with no name, on the cache's disk.
  Result<Fd> make_file() const;
  // Takes a file from make_file(). Fails with EBADMSG unless its content has the key's digest.
  // Like find(), it gives a descriptor that can only read.
  Result<Fd> insert(const Key& key, Fd file);

  Trails& trails() { return trails_; }

 private:
  struct Entry {
    std::string name;
    std::uint64_t bytes = 0;
    bool checked = false;
  };

  ContentCache(Fd folder, std::uint64_t limit_bytes) : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}
  void add(Entry entry);
  void drop(const std::string& name);

  const Fd folder_;
  const std::uint64_t limit_bytes_;
  Trails trails_;
  std::mutex mutex_;
  std::uint64_t bytes_ = 0;
  std::list<Entry> by_use_;  // Oldest first.
  std::map<std::string, std::list<Entry>::iterator> by_name_;
};

}  // namespace gleaner::startd
