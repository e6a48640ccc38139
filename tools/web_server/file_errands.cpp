// The errands that read a job's files.
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "base/files.h"
#include "job/attributes.h"
#include "tools/listing.h"
#include "tools/submit_sink.h"
#include "tools/web_server/errand.h"
#include "web/jobs.h"
#include "wire/convert.h"

namespace gleaner::tools::web_server {
namespace {

constexpr std::int64_t kUsualOutputBytes = std::int64_t{64} << 10;
constexpr std::int64_t kMaxOutputBytes = std::int64_t{1} << 20;
constexpr std::size_t kMaxFilesListed = 10'000;

// `place` is from O_PATH. The job's owner chose it, and merely to open a device such as /dev/watchdog has effects.
Result<PlainFile> as_plain_file(const Result<Fd>& place, const std::string& path) {
  if (!place) return file_refusal(place.error());
  struct stat info{};
  if (::fstat(place->get(), &info) != 0) return system_error("look at " + path);
  if (!S_ISREG(info.st_mode)) return refusal(Refusal::not_found, {path + " is not a plain file"});
  Result<Fd> opened = open_file(fmt::format("/proc/self/fd/{}", place->get()), O_RDONLY | O_NONBLOCK);
  if (!opened) return file_refusal(system_error("open " + path, opened.error().code));
  return PlainFile{std::move(*opened), info.st_size};
}

// Follows no link, so that a job can't steer its user to another file.
Result<Fd> open_in_job_folder(Errand& errand, const std::string& path, int flags) {
  if (path != "." && !is_path_beneath(path)) {
    return refusal(Refusal::bad_request, {fmt::format("\"{}\" is not a path beneath the job's folder", path)});
  }
  TRY_ASSIGN(const FoundJob job, find_job(errand));
  const Result<Fd> folder = open_file(text_of(job.ad, job::attr::kIwd), O_PATH | O_DIRECTORY);
  if (!folder) return file_refusal(folder.error());
  Result<Fd> opened = open_beneath(folder->get(), path, flags);
  return opened ? std::move(opened) : file_refusal(opened.error());
}

// The other universes write straight to the submit host's files.
bool output_is_away(const FoundJob& job) {
  using job::Universe;
  const web::JobRow row = web::JobRow::from(job.ad);
  return job.in_queue && (row.status == job::JobStatus::running || row.status == job::JobStatus::suspended) &&
         row.universe != Universe::standard && row.universe != Universe::local && row.universe != Universe::scheduler;
}

Response output_response(std::string bytes, std::int64_t next_offset) {
  return {.type = std::string(web::kTextType), .body = std::move(bytes), .next_offset = next_offset};
}

Result<Response> read_output(const std::string& path, const pb::Peek& part, bool may_yet_be_written) {
  const Result<PlainFile> file = open_plain_file(path);
  if (!file && may_yet_be_written && file.error().code == static_cast<int>(Refusal::not_found)) {
    return output_response("", 0);
  }
  TRY(file);
  const std::int64_t start =
      std::clamp<std::int64_t>(part.offset() < 0 ? file->size - part.limit() : part.offset(), 0, file->size);
  TRY_ASSIGN(const std::string bytes, read_at(file->fd.get(), part.limit(), start));
  return output_response(bytes, start + std::ssize(bytes));
}

}  // namespace

Diagnostic file_refusal(const Diagnostic& problem) {
  switch (problem.code) {
    case EACCES:
    case EPERM:
    case EROFS:
      return refusal(Refusal::forbidden, problem);
    case ELOOP:
      return refusal(Refusal::forbidden, {"the path has a symbolic link in it, and those are not followed"});
    case ENOENT:
    case ENOTDIR:
    case ENXIO:
    case ENAMETOOLONG:
      return refusal(Refusal::not_found, problem);
    case EEXIST:
      return refusal(Refusal::wrong_state, problem);
    default:
      return problem;
  }
}

Result<PlainFile> open_plain_file(const std::string& path) { return as_plain_file(open_file(path, O_PATH), path); }

Result<PlainFile> open_job_file(Errand& errand) {
  return as_plain_file(open_in_job_folder(errand, errand.call.path, O_PATH), errand.call.path);
}

Result<Response> get_output(Errand& errand) {
  TRY_ASSIGN(const std::string stream, errand.call.choice("stream", {"stdout", "stderr"}));
  TRY_ASSIGN(const auto offset, errand.call.number("offset", 0, INT64_MAX));
  TRY_ASSIGN(const auto limit, errand.call.number("limit", 1, kMaxOutputBytes));
  pb::PeekJob request;
  pb::Peek& part = *request.mutable_peek();
  part.set_standard_error(stream == "stderr");
  part.set_offset(offset.value_or(-1));
  part.set_limit(static_cast<std::uint32_t>(limit.value_or(kUsualOutputBytes)));

  TRY_ASSIGN(FoundJob job, find_job(errand));
  const std::string name = text_of(job.ad, part.standard_error() ? job::attr::kErr : job::attr::kOut);
  if (name.empty() || name == "/dev/null") {
    return refusal(Refusal::not_found,
                   {"the job's " + stream + " goes to no file",
                    fmt::format("submit it with {} = FILE", stream == "stderr" ? "error" : "output")});
  }
  if (output_is_away(job)) {
    wire::to_wire(id_of(job.ad), request.mutable_job());
    const Result<pb::Peeked> peeked = errand.schedd.peek(request);
    if (peeked && peeked->problem().empty()) return output_response(peeked->data(), peeked->next_offset());
    if (!peeked && text_of(job.ad, job::attr::kOwner) != new_submission().owner) {
      return refusal(Refusal::forbidden, peeked.error());
    }
    TRY_ASSIGN(job, find_job(errand));  // It may have just ended.
    if (output_is_away(job)) {
      return refusal(Refusal::wrong_state, {peeked ? peeked->problem() : peeked.error().cause,
                                            "try again: the job may be just starting or ending"});
    }
  }
  return read_output(join_path(text_of(job.ad, job::attr::kIwd), name), part, job.in_queue);
}

Result<Response> list_files(Errand& errand) {
  const std::string path = errand.call.text("folder");
  TRY_ASSIGN(const Fd folder, open_in_job_folder(errand, path.empty() ? "." : path, O_RDONLY | O_DIRECTORY));
  TRY_ASSIGN(const std::vector<std::string> names, list_dir(folder.get()));
  Json files = Json::array();
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMaxFilesListed))) {
    struct stat info{};
    if (::fstatat(folder.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) continue;
    const bool is_folder = S_ISDIR(info.st_mode);
    if (!is_folder && !S_ISREG(info.st_mode)) continue;
    files.push_back({{"name", name}, {"is_folder", is_folder}, {"bytes", info.st_size}, {"modified", info.st_mtime}});
  }
  return web::json_response({{"files", std::move(files)}, {"more", names.size() > kMaxFilesListed}});
}

}  // namespace gleaner::tools::web_server
