#include "shadow/files/contents.h"

#include <unistd.h>

#include <cstdio>

#include "base/digest.h"
#include "base/files.h"
#include "base/known_digests.h"
#include "base/text.h"

namespace gleaner::shadow {

Result<std::string> digest_of(const Place& place, const FileStatus& status) {
  if (std::string digest = known_digest(status); !digest.empty()) return digest;
  TRY_ASSIGN(const Fd file, place.open_regular(O_RDONLY, status.id));
  return learn_digest(file.get(), status);
}

std::string StoredContents::path_of(const std::string& digest) const { return folder_ + "/" + to_hex(digest); }

bool StoredContents::has(const std::string& digest) const { return path_exists(path_of(digest)); }

Result<Fd> StoredContents::open(const std::string& digest) const { return open_file(path_of(digest), O_RDONLY); }

Result<Fd> StoredContents::open_draft(int flags) const {
  TRY(make_dirs(folder_, 0700));
  return open_file(folder_ + "/draft", O_RDWR | O_CREAT | flags, 0600);
}

Status StoredContents::publish(const std::string& digest, int draft) const {
  TRY_ASSIGN(const std::string actual, sha256_of_file(draft));
  if (actual != digest) return system_error("store a read-only file, which has changed", EBADMSG);
  if (::fdatasync(draft) != 0 || ::rename((folder_ + "/draft").c_str(), path_of(digest).c_str()) != 0) {
    return system_error("store a read-only file in " + folder_);
  }
  return sync_dir(folder_);
}

Status StoredContents::copy_in(const std::string& digest, int file) const {
  TRY_ASSIGN(const Fd draft, open_draft(O_TRUNC));
  Status stored = copy_content(file, draft.get());
  if (stored) stored = publish(digest, draft.get());
  if (!stored) ::unlink((folder_ + "/draft").c_str());
  return stored;
}

Status StoredContents::upload(const std::string& digest, std::uint64_t offset, std::string_view data, bool last) const {
  if (has(digest)) return {};
  TRY_ASSIGN(const Fd draft, open_draft(offset == 0 ? O_TRUNC : 0));
  TRY(write_all_at(draft.get(), data, offset));
  return last ? publish(digest, draft.get()) : Status();
}

Status StoredContents::keep_only(const std::set<std::string>& digests) const {
  if (!path_exists(folder_)) return {};
  TRY_ASSIGN(const auto names, list_dir(folder_));
  std::set<std::string> unneeded(names.begin(), names.end());
  for (const std::string& digest : digests) unneeded.erase(to_hex(digest));
  for (const std::string& name : unneeded) TRY(remove_tree(folder_ + "/" + name));
  return {};
}

}  // namespace gleaner::shadow
