#include "startd/images/chunks.h"

#include <fmt/core.h>
#include <zstd.h>

#include "base/checksum.h"
#include "base/digest.h"
#include "base/text.h"
#include "startd/images/pages.h"

namespace gleaner::startd {
namespace {

constexpr int kCompressionLevel = 1;  // A job is waiting, and so may be the owner.
constexpr int kMaxChunksInRequest = 256;

Result<std::string> open_chunk(const pb::ChunkName& name, std::string data) {
  const bool is_proven_later = name.plain() && name.digest().size() == kChecksumBytes;
  if (data.size() != name.size() || (!is_proven_later && sha256(data) != name.digest())) {
    return changed_chunk(name);
  }
  if (name.plain()) return data;
  const auto size = ZSTD_getFrameContentSize(data.data(), data.size());
  if (size > kPackBytes) return damaged_checkpoint("a chunk is too large");
  std::string content(size, '\0');
  if (ZSTD_decompress(content.data(), content.size(), data.data(), data.size()) != size) {
    return damaged_checkpoint("a chunk can't be decompressed");
  }
  return content;
}

}  // namespace

Diagnostic damaged_checkpoint(std::string_view what) {
  return {.cause = fmt::format("the checkpoint is damaged: {}", what), .code = EBADMSG};
}

Diagnostic changed_chunk(const pb::ChunkName& name) {
  return damaged_checkpoint("the chunk " + to_hex(name.digest()) + " has changed");
}

ImageRequests::~ImageRequests() {
  while (!empty()) (void)next_reply();
}

Result<pb::ImagesReply> ImageRequests::next_reply() {
  const auto ticket = tickets_.front();
  tickets_.pop_front();
  pb::ImagesReply reply;
  TRY(shadow_.wait(ticket, reply));
  return reply;
}

ChunkSender::ChunkSender(wire::ShadowCalls& shadow)
    : requests_(shadow), compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {}

Result<std::string> ChunkSender::compress(std::string_view content) {
  std::string data(ZSTD_compressBound(content.size()), '\0');
  if (!compressor_) return system_error("compress a checkpoint", ENOMEM);
  const std::size_t size =
      ZSTD_compressCCtx(compressor_.get(), data.data(), data.size(), content.data(), content.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0)
    return Diagnostic{fmt::format("cannot compress a checkpoint: {}", ZSTD_getErrorName(size))};
  data.resize(size);
  return data;
}

// Judged from a sample. Memory that is full of measured or computed numbers hardly shrinks.
bool ChunkSender::is_worth_compressing(std::string_view content) {
  constexpr std::size_t kSamples = 8, kSampleBytes = 2048;
  if (content.size() < 4 * kSamples * kSampleBytes) return true;
  std::string sample;
  for (std::size_t i = 0; i < kSamples; ++i) sample += content.substr(i * (content.size() / kSamples), kSampleBytes);
  const auto compressed = compress(sample);
  return !compressed || compressed->size() < sample.size() - sample.size() / 10;
}

Result<pb::ChunkName> ChunkSender::send(std::string content, Naming naming) {
  // Its buffer counts, not its size: it is what is held here.
  batch_bytes_ += content.size() + kImagePageBytes;
  pb::ChunkName name;
  name.set_plain(!is_worth_compressing(content));
  if (!name.plain()) {
    TRY_ASSIGN(content, compress(content));
  }
  name.set_digest(naming == Naming::checksum_if_plain && name.plain() ? checksum(content) : sha256(content));
  name.set_size(content.size());
  pb::Chunk& chunk = *batch_.mutable_put()->add_chunks();
  chunk.set_digest(name.digest());
  chunk.set_data(std::move(content));
  if (batch_bytes_ >= kPackBytes) TRY(transmit());
  return name;
}

Status ChunkSender::transmit() {
  if (requests_.full()) TRY(requests_.next_reply());
  sent_bytes_ += batch_.ByteSizeLong();
  requests_.send(batch_);
  batch_.Clear();
  batch_bytes_ = 0;
  return {};
}

Status ChunkSender::flush() {
  if (batch_bytes_ > 0) TRY(transmit());
  while (!requests_.empty()) TRY(requests_.next_reply());
  return {};
}

Status fetch_chunks(wire::ShadowCalls& shadow, const std::vector<const pb::ChunkName*>& names,
                    const std::function<Status(std::size_t, std::string)>& use) {
  ImageRequests requests(shadow);
  std::deque<int> batch_sizes;
  for (std::size_t asked = 0, used = 0; used < names.size();) {
    while (asked < names.size() && !requests.full()) {
      pb::ImagesRequest request;
      pb::ChunkNames& batch = *request.mutable_get();
      for (std::size_t bytes = 0;
           asked < names.size() && bytes < kPackBytes && batch.names_size() < kMaxChunksInRequest;) {
        bytes += names[asked]->size();
        *batch.add_names() = *names[asked++];
      }
      batch_sizes.push_back(batch.names_size());
      requests.send(request);
    }
    TRY_ASSIGN(pb::ImagesReply reply, requests.next_reply());
    if (reply.chunks().chunks_size() != batch_sizes.front()) return damaged_checkpoint("chunks are missing");
    batch_sizes.pop_front();
    for (pb::Chunk& chunk : *reply.mutable_chunks()->mutable_chunks()) {
      TRY_ASSIGN(std::string content, open_chunk(*names[used], std::move(*chunk.mutable_data())));
      TRY(use(used++, std::move(content)));
    }
  }
  return {};
}

}  // namespace gleaner::startd
