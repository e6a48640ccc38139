// shadow/files/served_tree.h: the submit host's files as one job may see them. Every path from a workstation comes
// through here. A refusal carries the errno value for the job, and a remedy if the submitter should hear of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shadow/files/place.h"
#include "shadow/files/served_paths.h"

namespace gleaner::shadow {

struct ServedFile {
  Place place;
  FileStatus status;
  Access access;
};

class ServedTree {
 public:
  explicit ServedTree(ServedPaths paths) : paths_(std::move(paths)) {}

  const ServedPaths& paths() const { return paths_; }
  // An `id` other than 0 must match.
  Result<ServedFile> find(const std::string& path, std::uint64_t id = 0) const;
  // Where the job may make, change or remove something.
  Result<Place> find_writable(const std::string& path) const;
  // A folder that the job sees even if the submit host has none, or hides it.
  static pb::FileInfo bare_folder(const std::string& path);
  Status list(const std::string& path, const std::string& after, pb::FilesReply& reply);

 private:
  std::optional<Access> access_to(const std::string& path, const FileStatus& status) const;
  Diagnostic not_served(const std::string& path) const;

  ServedPaths paths_;
  std::string listed_path_;  // The folder whose pages are being read.
  std::vector<std::string> listed_names_;
};

// Of `name` in `dir`.
Result<pb::FileInfo> info_of(int dir, const std::string& name, const FileStatus& status, Access access);
// Whether workstations may copy the whole file and pin it.
bool is_cached(const FileStatus& status, Access access);

}  // namespace gleaner::shadow
