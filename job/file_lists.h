// job/file_lists.h: what a job's ad says of its files, read alike by both ends of a transfer.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "classad/classad.h"

namespace gleaner::job {

// The names in a list such as TransferInput. Only commas separate them, so they may hold spaces.
std::vector<std::string> file_list_of(const classad::ClassAd& job, const classad::Name& list);

// "https" for https://host/file, and empty for a path.
std::string url_scheme_of(std::string_view name);

// Standard output or error, as file transfer treats it.
struct OutputStream {
  std::string path;  // On the submit host. Empty: it does not go back.
  bool streamed = false;
};
struct OutputStreams {
  OutputStream output, error;
  bool joined = false;  // Both go to one file, which is `output`.
};
OutputStreams output_streams_of(const classad::ClassAd& job);

}  // namespace gleaner::job
