// startd/images/chunks.h: compressed chunks, to and from the shadow's store, several on their way at once.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "wire/images.pb.h"
#include "wire/shadow_link.h"

struct ZSTD_CCtx_s;

namespace gleaner::startd {

Diagnostic damaged_checkpoint(std::string_view what);
Diagnostic changed_chunk(const pb::ChunkName& name);

// Requests that have been sent, whose replies are taken in order. Those left at the end are waited for and dropped.
class ImageRequests {
 public:
  explicit ImageRequests(wire::ShadowCalls& shadow) : shadow_(shadow) {}
  ImageRequests(const ImageRequests&) = delete;
  ImageRequests& operator=(const ImageRequests&) = delete;
  ~ImageRequests();

  void send(const pb::ImagesRequest& request) { tickets_.push_back(shadow_.send(wire::Channel::images, request)); }
  Result<pb::ImagesReply> next_reply();
  bool empty() const { return tickets_.empty(); }
  bool full() const { return tickets_.size() >= 4; }

 private:
  wire::ShadowCalls& shadow_;
  std::deque<wire::ShadowCalls::Ticket> tickets_;
};

class ChunkSender {
 public:
  explicit ChunkSender(wire::ShadowCalls& shadow);

  // A chunk that is named by its checksum needs some other proof when it comes back. A compressed one always gets a
  // digest, so that root decompresses nothing that a user could have written.
  enum class Naming { digest, checksum_if_plain };
  // `content` is at most kPackBytes.
  Result<pb::ChunkName> send(std::string content, Naming naming = Naming::digest);
  Status flush();
  std::uint64_t sent_bytes() const { return sent_bytes_; }

 private:
  Result<std::string> compress(std::string_view content);
  bool is_worth_compressing(std::string_view content);
  Status transmit();

  ImageRequests requests_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
  pb::ImagesRequest batch_;
  std::size_t batch_bytes_ = 0;
  std::uint64_t sent_bytes_ = 0;
};

// Gives `use` each chunk's place in `names` and its content, in order. A digest has been checked, a checksum not.
Status fetch_chunks(wire::ShadowCalls& shadow, const std::vector<const pb::ChunkName*>& names,
                    const std::function<Status(std::size_t, std::string)>& use);

}  // namespace gleaner::startd
