// shadow/transfer/saved_files.h: the working files that a job keeps between runs, in its spool folder.
// A set is received as saved.1/partial and committed by renaming it to saved.1/RUN.N, so a crash leaves a whole set.
// The 1 is the format's version.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"
#include "wire/transfer.pb.h"

namespace gleaner::shadow {

class SavedFiles {
 public:
  SavedFiles(std::string job_spool, std::uint32_t run) : job_spool_(std::move(job_spool)), run_(run) {}

  // The folder of the newest committed set, or empty.
  Result<std::string> newest() const;
  Status put(const pb::Put& request);
  void drop_partial();

 private:
  std::string dir() const;
  Status commit(const std::string& set);

  std::string job_spool_;
  std::uint32_t run_;
};

}  // namespace gleaner::shadow
