// shadow/files/contents.h: the digests of read-only files, and the copies of those that a job's checkpoints need.
#pragma once

#include <set>
#include <string>

#include "shadow/files/place.h"

namespace gleaner::shadow {

Result<std::string> digest_of(const Place& place, const FileStatus& status);

// A file for each content, named by its digest. It appears only once it has been checked and synced.
class StoredContents {
 public:
  explicit StoredContents(std::string folder) : folder_(std::move(folder)) {}

  bool has(const std::string& digest) const;
  Result<Fd> open(const std::string& digest) const;
  // Both fail with EBADMSG if the content has another digest.
  Status copy_in(const std::string& digest, int file) const;
  Status upload(const std::string& digest, std::uint64_t offset, std::string_view data, bool last) const;
  Status keep_only(const std::set<std::string>& digests) const;

 private:
  std::string path_of(const std::string& digest) const;
  Result<Fd> open_draft(int flags) const;
  Status publish(const std::string& digest, int draft) const;

  std::string folder_;
};

}  // namespace gleaner::shadow
