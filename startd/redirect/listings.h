// startd/redirect/listings.h: folders' entries. Those of the system's and the program's folders are kept for the run,
// so that an interpreter's search for its modules costs one round trip a folder.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "startd/redirect/files_link.h"

namespace gleaner::startd {

// Whether the run need never ask about it again.
bool is_unchanging(const pb::FileInfo& info);

class Listings {
 public:
  using Entries = std::vector<pb::FilesReply::Entry>;

  explicit Listings(FilesLink& link) : link_(link) {}

  Result<Entries> list(const std::string& path, const pb::FileInfo& folder);
  // Nothing if there is no such name. Sets `lasting` if the answer will not change.
  Result<std::optional<pb::FileInfo>> look_up(const std::string& path, const pb::FileInfo& folder, bool& lasting);
  void forget(const std::string& folder) { kept_.erase(folder); }

 private:
  Result<pb::FilesReply> fetch_page(const std::string& path, const std::string& after);
  // Null if the folder is not one to keep, or takes more than a page.
  const Entries* kept(const std::string& path, const pb::FileInfo& folder);

  FilesLink& link_;
  std::map<std::string, std::optional<Entries>> kept_;
  std::size_t kept_bytes_ = 0;
};

}  // namespace gleaner::startd
