// startd/redirect/listings.h: folders' entries. Those of the system's and the program's folders are kept for the run,
// so that an interpreter's search for its modules costs one round trip a folder, or less on a known trail.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "startd/redirect/files_link.h"
#include "startd/redirect/trails.h"

namespace gleaner::startd {

// Whether the run need never ask about it again.
bool is_unchanging(const pb::FileInfo& info);

class Listings {
 public:
  using Entries = std::vector<pb::FilesReply::Entry>;

  Listings(FilesLink& link, Trails& trails, std::string user) : link_(link), trails_(trails), user_(std::move(user)) {}

  Result<Entries> list(const std::string& path, const pb::FileInfo& folder);
  // Nothing if there is no such name. Sets `lasting` if the answer will not change.
  Result<std::optional<pb::FileInfo>> look_up(const std::string& path, const pb::FileInfo& folder, bool& lasting);
  void forget(const std::string& folder);

 private:
  // Also asks what followed it the last time, and holds those answers until they are wanted.
  Result<pb::FilesReply> ask(const Trails::Question& question);
  void extend_trail(const Trails::Question& question);
  // Null if the folder is not one to keep, or takes more than a page.
  const Entries* kept(const std::string& path, const pb::FileInfo& folder);
  bool is_worth_listing(const std::string& path, const pb::FileInfo& folder) const;

  FilesLink& link_;
  std::map<std::string, std::optional<Entries>> kept_;
  std::size_t kept_bytes_ = 0;
  std::map<std::string, Duration> time_asking_;  // For single names, in large folders that could be kept.

  Trails& trails_;
  std::string user_;
  std::optional<Trails::Question> last_question_;
  std::map<Trails::Question, pb::FilesReply> foreseen_;
};

}  // namespace gleaner::startd
