#include "startd/images/images.h"

#include <fmt/core.h>

#include "base/allocator.h"
#include "base/random.h"
#include "base/text.h"
#include "startd/images/chunks.h"
#include "startd/images/download.h"
#include "startd/images/upload.h"

namespace gleaner::startd {
namespace {

constexpr std::uint32_t kOldestFormat = 1, kFormat = 2;
constexpr std::string_view kPurpose = "checkpoint manifest";
constexpr std::size_t kMaxManifestBytes = std::size_t{15} << 20;  // Room for an image of over 100 GiB.
constexpr std::size_t kMaxListed = 4;
constexpr int kAttempts = 3;

Result<pb::ImagesReply> ask(wire::ShadowCalls& shadow, const pb::ImagesRequest& request) {
  pb::ImagesReply reply;
  TRY(shadow.call(wire::Channel::images, request, reply));
  return reply;
}

Status sweep(wire::ShadowCalls& shadow) {
  pb::ImagesRequest request;
  request.set_sweep(true);
  TRY(ask(shadow, request));
  return {};
}

std::uint64_t size_of(const pb::Manifest& manifest) {
  std::uint64_t bytes = 0;
  for (const pb::ImageFile& file : manifest.files()) bytes += file.size();
  return bytes;
}

}  // namespace

Images::Images(wire::ShadowCalls& shadow, wire::Credentials credentials, std::string global_job_id, job::RunId run)
    : shadow_(shadow), credentials_(std::move(credentials)), global_job_id_(std::move(global_job_id)), run_(run) {}

Status Images::verify(const pb::StoredCheckpoint& stored, Checkpoint& checkpoint) const {
  if (!stored.problem().empty()) return damaged_checkpoint(printable(stored.problem().substr(0, 1000)));
  const pb::SignedManifest& sealed = stored.signed_manifest();
  const auto signer = credentials_.verify(kPurpose, sealed.manifest(), {sealed.certificate(), sealed.signature()},
                                          wire::Role::checkpoint);
  if (!signer) {
    return Diagnostic{
        .cause = "the checkpoint is not signed by a workstation that may make them: " + signer.error().cause,
        .code = EBADMSG};
  }
  pb::Manifest manifest;
  if (!manifest.ParseFromString(sealed.manifest())) return damaged_checkpoint("its manifest can't be read");
  if (manifest.format() < kOldestFormat || manifest.format() > kFormat) {
    return Diagnostic{
        .cause = fmt::format("the checkpoint is in format {}, and this Gleaner knows {}", manifest.format(), kFormat),
        .remedy = "upgrade Gleaner on this workstation",
        .code = ENOTSUP};
  }
  if (manifest.global_job_id() != global_job_id_ || manifest.run() > run_.number) {
    return Diagnostic{.cause = fmt::format("the checkpoint belongs to run {} of the job {}", manifest.run(),
                                           printable(manifest.global_job_id())),
                      .code = EBADMSG};
  }
  checkpoint.facts = {manifest.epoch(), manifest.files_state(), manifest.platform()};
  checkpoint.run = manifest.run();
  checkpoint.signer = signer->host;
  checkpoint.image_bytes = size_of(manifest);
  checkpoint.manifest = sealed.manifest();
  return {};
}

Result<std::optional<Checkpoint>> Images::newest_before(std::uint64_t number) {
  pb::ImagesRequest request;
  request.set_newest_before(number);
  TRY_ASSIGN(const pb::ImagesReply reply, ask(shadow_, request));
  if (!reply.has_checkpoint()) return std::optional<Checkpoint>();
  Checkpoint checkpoint{.number = reply.checkpoint().number()};
  checkpoint.usable = verify(reply.checkpoint(), checkpoint);
  return std::optional(std::move(checkpoint));
}

Result<std::vector<Checkpoint>> Images::list() {
  std::vector<Checkpoint> found;
  while (found.size() < kMaxListed) {
    TRY_ASSIGN(std::optional<Checkpoint> next, newest_before(found.empty() ? 0 : found.back().number));
    if (!next) break;
    found.push_back(std::move(*next));
  }
  return found;
}

Result<Uploaded> Images::upload(int dir, const CheckpointFacts& facts) {
  if (!credentials_.self().has(wire::Role::checkpoint)) {
    return Diagnostic{.cause = "this workstation may not sign checkpoints",
                      .remedy = "give its certificate the checkpoint role",
                      .code = EPERM};
  }
  for (int attempts = 1;; ++attempts) {
    auto uploaded = try_upload(dir, facts);
    return_freed_buffers();
    if (uploaded || uploaded.error().code == ECANCELED) return uploaded;
    (void)sweep(shadow_);  // The next upload sweeps too.
    if (uploaded.error().code != ESTALE || attempts == kAttempts) return uploaded;
  }
}

Result<Uploaded> Images::try_upload(int dir, const CheckpointFacts& facts) {
  TRY(sweep(shadow_));
  TRY_ASSIGN(const std::optional<Checkpoint> newest, newest_before(0));
  pb::Manifest last;
  if (newest && !newest->usable && newest->usable.error().code == ENOTSUP) return newest->usable.error();
  if (newest && (!last.ParseFromString(newest->manifest) || last.format() != kFormat)) last.Clear();

  pb::Manifest manifest;
  manifest.set_format(kFormat);
  manifest.set_global_job_id(global_job_id_);
  manifest.set_run(run_.number);
  manifest.set_epoch(facts.epoch);
  manifest.set_files_state(facts.files_state);
  manifest.set_platform(facts.platform);
  manifest.set_nonce(random_bytes(16));
  TRY_ASSIGN(const std::uint64_t chunk_bytes, upload_pages(shadow_, dir, last, manifest));
  if (manifest.ByteSizeLong() > kMaxManifestBytes) {
    return Diagnostic{.cause = fmt::format("a checkpoint of {} bytes is too large to store", size_of(manifest)),
                      .remedy = "have the job save its own state, with checkpoint_exit_code",
                      .code = EFBIG};
  }

  pb::ImagesRequest request;
  pb::SignedManifest& sealed = *request.mutable_commit();
  sealed.set_manifest(manifest.SerializeAsString());
  TRY_ASSIGN(const wire::Signature signature, credentials_.sign(kPurpose, sealed.manifest()));
  sealed.set_certificate(signature.certificate);
  sealed.set_signature(signature.bytes);
  TRY_ASSIGN(const pb::ImagesReply reply, ask(shadow_, request));
  return Uploaded{size_of(manifest), chunk_bytes + request.ByteSizeLong(), reply.oldest_epoch()};
}

Status Images::download(const Checkpoint& checkpoint, int dir) {
  TRY(checkpoint.usable);
  pb::Manifest manifest;
  if (!manifest.ParseFromString(checkpoint.manifest)) return damaged_checkpoint("its manifest can't be read");
  Status downloaded = download_pages(shadow_, manifest, dir);
  return_freed_buffers();
  return downloaded;
}

Status Images::fall_back_to(const Checkpoint& checkpoint) {
  pb::ImagesRequest request;
  request.set_fall_back_to(checkpoint.number);
  TRY(ask(shadow_, request));
  return {};
}

}  // namespace gleaner::startd
