#include "job/file_lists.h"

#include "base/files.h"
#include "base/text.h"
#include "job/attributes.h"

namespace gleaner::job {

std::vector<std::string> file_list_of(const classad::ClassAd& job, const classad::Name& list) {
  std::vector<std::string> names;
  for (const std::string& part : split(job.get_string(list).value_or(""), ",")) {
    if (!trim(part).empty()) names.emplace_back(trim(part));
  }
  return names;
}

std::string url_scheme_of(std::string_view name) {
  const std::string scheme = lower(name.substr(0, name.find("://")));
  const bool plain = scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+.-") == std::string::npos;
  return plain && scheme.size() < name.size() ? scheme : "";
}

OutputStreams output_streams_of(const classad::ClassAd& job) {
  const auto read = [&](const classad::Name& file, const classad::Name& transfer, const classad::Name& stream) {
    const std::string path = job.get_string(file).value_or("");
    if (path.empty() || path == "/dev/null" || !job.get_bool(transfer).value_or(true)) return OutputStream{};
    return OutputStream{join_path(job.get_string(attr::kIwd).value_or(""), path), job.get_bool(stream).value_or(false)};
  };
  OutputStreams streams{read(attr::kOut, attr::kTransferOut, attr::kStreamOut),
                        read(attr::kErr, attr::kTransferErr, attr::kStreamErr)};
  if (!streams.error.path.empty() && normal_path(streams.output.path) == normal_path(streams.error.path)) {
    streams.joined = true;
    streams.output.streamed |= streams.error.streamed;
    streams.error = {};
  }
  return streams;
}

}  // namespace gleaner::job
