// shadow/images/store.h: a job's checkpoints, in its spool folder (wire/images.proto).
// images.1/chunks/DIGEST holds a chunk and images.1/NUMBER a signed manifest; the 1 is the format's version. A manifest
// is written only once its chunks are synced, and the one before it is kept, so no crash or full disk loses the last
// good checkpoint. All state is on disk, and a repeated request is harmless. For one thread at a time.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "wire/images.pb.h"

namespace gleaner::shadow {

class ImageStore {
 public:
  explicit ImageStore(const std::string& job_spool);

  Result<pb::ImagesReply> serve(const pb::ImagesRequest& request);

 private:
  struct Kept {
    std::set<std::string> chunks;
    std::uint64_t oldest_epoch = UINT64_MAX;
  };

  Status check_format() const;
  Result<std::string> chunk_path(const std::string& digest) const;
  std::string manifest_path(std::uint64_t number) const;
  Result<std::vector<std::uint64_t>> numbers() const;  // Newest first.

  Result<pb::ChunkNames> check(const pb::ChunkNames& names) const;
  Status put(const pb::Chunks& chunks) const;
  Result<pb::Chunks> get(const pb::ChunkNames& names) const;
  Result<std::uint64_t> commit(const pb::SignedManifest& signed_manifest) const;
  Status sync_chunks(const pb::Manifest& manifest) const;
  Status find_newest(std::uint64_t before, pb::ImagesReply& reply) const;
  Status fall_back_to(std::uint64_t number) const;
  Result<Kept> take_stock() const;
  Result<std::uint64_t> sweep() const;  // Gives the oldest epoch in use.

  std::string job_spool_, dir_, chunks_;
};

}  // namespace gleaner::shadow
