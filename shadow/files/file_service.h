// shadow/files/file_service.h: the submit host's end of a standard job's redirected file system.
// Synchronous, for one call at a time per job. The process may be killed at any point: a new service for the same run
// takes up where this one stopped, and repeated requests are harmless. Requests are untrusted input.
// It holds at most 6 descriptors between calls, and depends on neither the working directory nor the umask.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "classad/classad.h"
#include "job/ids.h"
#include "wire/files.pb.h"

namespace gleaner::shadow {

class FileService {
 public:
  // Touches no file. `spool` is the job's own folder, the same for all its runs; the service makes and uses only
  // `spool`/files. Nothing at or under `spool` or `private_folders` is ever served.
  FileService(job::RunId run, const classad::ClassAd& job, std::string spool, std::vector<std::string> private_folders);
  ~FileService();

  // Errors that the job should see are in the reply. A failure here goes to the starter as a failure frame.
  Result<pb::FilesReply> handle(std::uint64_t request_number, const pb::FilesRequest& request);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace gleaner::shadow
