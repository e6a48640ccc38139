// collector/roster_file.h: the roster on disk. It is one file, replaced whole, so a copy made at any time is sound.
#pragma once

#include <string>

#include "base/fd.h"
#include "collector/roster.h"
#include "config/config.h"

namespace gleaner::collector {

class RosterFile {
 public:
  static std::string dir_in(const config::Config& config);
  static bool exists(const config::Config& config);
  // Makes and locks its folder, which then stays within reach whatever user this process becomes.
  // Fails with EWOULDBLOCK while another process has it.
  static Result<RosterFile> open(const config::Config& config);

  int folder() const { return folder_.get(); }
  Result<Roster> load() const;  // Empty if there is no file yet. A newer format is refused.
  Status save(const Roster& roster) const;

 private:
  RosterFile(Fd folder, std::string path) : folder_(std::move(folder)), path_(std::move(path)) {}
  std::string reachable_path() const;

  Fd folder_;
  std::string path_;
};

}  // namespace gleaner::collector
