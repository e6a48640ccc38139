#include "shadow/images/store.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/checksum.h"
#include "base/digest.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/log.h"
#include "base/steps.h"
#include "base/text.h"
#include "shadow/transfer/staging.h"

namespace gleaner::shadow {
namespace {

constexpr std::string_view kFolder = "images.1";
constexpr std::size_t kKeptCheckpoints = 2;
constexpr std::size_t kMaxManifestBytes = std::size_t{16} << 20;
constexpr std::size_t kMaxReplyBytes = std::size_t{8} << 20;
constexpr std::size_t kMaxSingleSyncs = 64;

std::vector<const pb::ChunkName*> chunks_of(const pb::Manifest& manifest) {
  std::vector<const pb::ChunkName*> names;
  for (const pb::Pack& pack : manifest.packs()) names.insert(names.end(), {&pack.pages(), &pack.hashes()});
  for (const pb::ChunkName& name : manifest.extents()) names.push_back(&name);
  return names;
}

// Empty if the file is damaged. Any other failure may pass, and says nothing of the checkpoint.
Result<std::string> read_manifest(const std::string& path) {
  auto content = read_file(path, kMaxManifestBytes);
  if (!content && (content.error().code == EIO || content.error().code == EFBIG)) return std::string();
  return content;
}

bool holds_intact(const std::string& path, const std::string& name) {
  const auto file = open_file(path, O_RDONLY);
  struct stat info{};
  if (!file || ::fstat(file->get(), &info) != 0 || std::cmp_greater(info.st_size, kMaxReplyBytes)) return false;
  const auto data = read_at(file->get(), info.st_size, 0);
  return data && is_name_of(name, *data);
}

Diagnostic unstored(const Diagnostic& why) {
  return {.cause = "cannot store the checkpoint on the submit host: " + why.cause,
          .remedy = why.code == ENOSPC || why.code == EDQUOT ? "make room in Gleaner's spool folder there" : why.remedy,
          .code = why.code};
}

}  // namespace

ImageStore::ImageStore(const std::string& job_spool)
    : job_spool_(job_spool), dir_(join_path(job_spool, kFolder)), chunks_(join_path(dir_, "chunks")) {}

Result<pb::ImagesReply> ImageStore::serve(const pb::ImagesRequest& request) {
  TRY(check_format());
  pb::ImagesReply reply;
  if (request.has_check()) {
    TRY_ASSIGN(*reply.mutable_lacking(), check(request.check()));
  } else if (request.has_put()) {
    if (const Status stored = put(request.put()); !stored) return unstored(stored.error());
    reach_step("chunks-stored");
  } else if (request.has_commit()) {
    const auto oldest_epoch = commit(request.commit());
    if (!oldest_epoch) return unstored(oldest_epoch.error());
    reply.set_oldest_epoch(*oldest_epoch);
  } else if (request.has_newest_before()) {
    TRY(find_newest(request.newest_before(), reply));
  } else if (request.has_get()) {
    TRY_ASSIGN(*reply.mutable_chunks(), get(request.get()));
  } else if (request.has_fall_back_to()) {
    TRY(fall_back_to(request.fall_back_to()));
  } else if (request.has_sweep()) {
    TRY(sweep());
  } else {
    return Diagnostic{
        .cause = "the submit host does not know this request", .remedy = "upgrade Gleaner there", .code = ENOSYS};
  }
  return reply;
}

Status ImageStore::check_format() const {
  if (!path_exists(job_spool_)) return {};
  TRY_ASSIGN(const auto names, list_dir(job_spool_));
  for (const std::string& name : names) {
    if (!name.starts_with("images.") || name == kFolder) continue;
    return Diagnostic{.cause = join_path(job_spool_, name) + " was written by a newer Gleaner",
                      .remedy = "upgrade Gleaner on the submit host",
                      .code = ENOTSUP};
  }
  return {};
}

Result<std::string> ImageStore::chunk_path(const std::string& digest) const {
  if (digest.size() != kDigestBytes && digest.size() != kChecksumBytes) return system_error("name a chunk", EINVAL);
  return join_path(chunks_, to_hex(digest));
}

std::string ImageStore::manifest_path(std::uint64_t number) const { return join_path(dir_, std::to_string(number)); }

Result<std::vector<std::uint64_t>> ImageStore::numbers() const {
  const auto names = list_dir(dir_);
  if (!names && names.error().code != ENOENT) return names.error();
  std::vector<std::uint64_t> found;
  if (!names) return found;
  for (const std::string& name : *names) {
    if (const auto number = parse_int(name); number && *number > 0) found.push_back(*number);
  }
  std::ranges::sort(found, std::greater());
  return found;
}

// Reads each one: a new checkpoint must not inherit an old one's decay.
Result<pb::ChunkNames> ImageStore::check(const pb::ChunkNames& names) const {
  pb::ChunkNames lacking;
  for (const pb::ChunkName& name : names.names()) {
    TRY_ASSIGN(const std::string path, chunk_path(name.digest()));
    if (!holds_intact(path, name.digest())) *lacking.add_names() = name;
  }
  return lacking;
}

Status ImageStore::put(const pb::Chunks& chunks) const {
  TRY(make_dirs_durably(chunks_, 0700));
  const std::string partial = join_path(chunks_, "partial");
  for (const pb::Chunk& chunk : chunks.chunks()) {
    TRY_ASSIGN(const std::string path, chunk_path(chunk.digest()));
    const bool present = path_exists(path);
    if (present) {
      // A kept checkpoint may use it, so it is replaced only by the real thing, and then durably.
      if (holds_intact(path, chunk.digest())) continue;
      if (!is_name_of(chunk.digest(), chunk.data())) return system_error("store a chunk under another's name", EINVAL);
      TRY(replace_file_durably(path, chunk.data(), 0600));
      continue;
    }
    TRY_ASSIGN(const Fd file, open_file(partial, O_WRONLY | O_CREAT | O_TRUNC, 0600));
    TRY(write_all(file.get(), chunk.data()));
    ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    if (std::rename(partial.c_str(), path.c_str()) != 0) return system_error("write " + path);
  }
  return {};
}

Result<pb::Chunks> ImageStore::get(const pb::ChunkNames& names) const {
  pb::Chunks chunks;
  std::size_t room = kMaxReplyBytes;
  for (const pb::ChunkName& name : names.names()) {
    TRY_ASSIGN(const std::string path, chunk_path(name.digest()));
    if (name.size() > room) return system_error("send so many chunks at once", EMSGSIZE);
    room -= name.size();
    const auto file = open_file(path, O_RDONLY);
    auto data = file ? read_at(file->get(), name.size(), 0) : Result<std::string>(file.error());
    if (!data && data.error().code != ENOENT && data.error().code != EIO) return data.error();
    if (!data) return Diagnostic{.cause = "the checkpoint is damaged: " + data.error().cause, .code = EBADMSG};
    chunks.add_chunks()->set_data(std::move(*data));
  }
  return chunks;
}

Status ImageStore::sync_chunks(const pb::Manifest& manifest) const {
  TRY_ASSIGN(const Kept kept, take_stock());
  std::vector<std::string> fresh;
  for (const pb::ChunkName* name : chunks_of(manifest)) {
    TRY_ASSIGN(std::string path, chunk_path(name->digest()));
    // A power cut since it was put may have left it short.
    struct stat info{};
    if (::stat(path.c_str(), &info) != 0 || info.st_size != name->size()) return system_error("find " + path, ESTALE);
    if (!kept.chunks.contains(std::string(name_of(path)))) fresh.push_back(std::move(path));
  }
  if (fresh.size() > kMaxSingleSyncs) return sync_file_system(chunks_);
  for (const std::string& path : fresh) TRY(sync_tree(path));
  return sync_dir(chunks_);
}

Result<std::uint64_t> ImageStore::commit(const pb::SignedManifest& signed_manifest) const {
  pb::Manifest manifest;
  if (!manifest.ParseFromString(signed_manifest.manifest())) return system_error("read the manifest", EBADMSG);
  const std::string content = signed_manifest.SerializeAsString();
  TRY(make_dirs_durably(chunks_, 0700));
  TRY_ASSIGN(std::vector<std::uint64_t> present, numbers());
  const std::uint64_t newest = present.empty() ? 0 : present.front();
  if (const auto last = read_file(manifest_path(newest), kMaxManifestBytes); last && *last == content) {
    TRY(sync_dir(dir_));
  } else {
    TRY(sync_chunks(manifest));
    reach_step("committing");
    TRY(replace_file_durably(manifest_path(newest + 1), content, 0600));
    present.insert(present.begin(), newest + 1);
  }

  reach_step("committed");
  // What follows only tidies up, and if it fails, every epoch may still be needed.
  const auto tidy = [&]() -> Result<std::uint64_t> {
    for (std::size_t i = kKeptCheckpoints; i < present.size(); ++i) TRY(remove_tree(manifest_path(present[i])));
    if (present.size() > kKeptCheckpoints) TRY(sync_dir(dir_));
    return sweep();
  };
  const auto oldest_epoch = tidy();
  if (!oldest_epoch) log::warning("{}", one_line(oldest_epoch.error()));
  return oldest_epoch ? std::min(*oldest_epoch, manifest.epoch()) : 0;
}

Status ImageStore::find_newest(std::uint64_t before, pb::ImagesReply& reply) const {
  TRY_ASSIGN(const auto present, numbers());
  const auto found =
      std::ranges::find_if(present, [&](std::uint64_t number) { return before == 0 || number < before; });
  if (found == present.end()) return {};
  pb::StoredCheckpoint& checkpoint = *reply.mutable_checkpoint();
  checkpoint.set_number(*found);
  TRY_ASSIGN(const std::string content, read_manifest(manifest_path(*found)));
  if (content.empty() || !checkpoint.mutable_signed_manifest()->ParseFromString(content)) {
    checkpoint.clear_signed_manifest();
    checkpoint.set_problem(manifest_path(*found) + " is damaged");
  }
  return {};
}

Status ImageStore::fall_back_to(std::uint64_t number) const {
  TRY_ASSIGN(const auto present, numbers());
  if (std::ranges::count(present, number) == 0) return system_error("find " + manifest_path(number), ENOENT);
  for (const std::uint64_t other : present) {
    if (other > number) TRY(remove_tree(manifest_path(other)));
  }
  return sync_dir(dir_);
}

Result<ImageStore::Kept> ImageStore::take_stock() const {
  Kept kept;
  TRY_ASSIGN(const auto present, numbers());
  for (const std::uint64_t number : present) {
    TRY_ASSIGN(const std::string content, read_manifest(manifest_path(number)));
    pb::SignedManifest signed_manifest;
    pb::Manifest manifest;
    if (content.empty() || !signed_manifest.ParseFromString(content) ||
        !manifest.ParseFromString(signed_manifest.manifest()))
      continue;
    kept.oldest_epoch = std::min(kept.oldest_epoch, manifest.epoch());
    for (const pb::ChunkName* name : chunks_of(manifest)) kept.chunks.insert(to_hex(name->digest()));
  }
  return kept;
}

Result<std::uint64_t> ImageStore::sweep() const {
  TRY_ASSIGN(const Kept kept, take_stock());
  if (!path_exists(chunks_)) return kept.oldest_epoch;
  TRY_ASSIGN(const auto chunks, list_dir(chunks_));
  for (const std::string& name : chunks) {
    if (!kept.chunks.contains(name)) ::unlink(join_path(chunks_, name).c_str());
  }
  // Manifests that a crash caught half written.
  TRY_ASSIGN(const auto names, list_dir(dir_));
  for (const std::string& name : names) {
    if (name.find('.') != std::string::npos) ::unlink(join_path(dir_, name).c_str());
  }
  return kept.oldest_epoch;
}

}  // namespace gleaner::shadow
