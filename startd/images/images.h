// startd/images/images.h: one job's checkpoints, to and from its shadow. The library is gleaner_images.
// A checkpoint is a folder of plain files: CRIU's images and the packed /tmp (tree.h). It travels as compressed chunks
// that the shadow does not already have, under a manifest that this host signs. The shadow's user controls the store,
// so nothing comes back from it but what a host with the checkpoint role signed for this very job.
// Calls block, never hold an image in memory, and are for one thread at a time. A cancelled one fails with ECANCELED.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "job/ids.h"
#include "wire/identity.h"
#include "wire/shadow_link.h"

namespace gleaner::pb {
class StoredCheckpoint;
}

namespace gleaner::startd {

// What belongs with the images, and is signed with them.
struct CheckpointFacts {
  std::uint64_t epoch = 0;  // Of the file system's journal.
  std::string files_state;  // The file system's own. At most 8 MiB.
  std::string platform;     // CheckpointPlatform.
};

struct Uploaded {
  std::uint64_t image_bytes = 0;   // Of the files as they are.
  std::uint64_t sent_bytes = 0;    // Of the manifest and the chunks that had to be sent.
  std::uint64_t oldest_epoch = 0;  // No kept checkpoint needs an earlier one.
};

struct Checkpoint {
  std::uint64_t number = 0;  // In the store.
  Status usable;             // If not, why it is refused, and the rest is empty.
  CheckpointFacts facts;
  std::uint32_t run = 0;  // The run that made it.
  std::string signer;
  std::uint64_t image_bytes = 0;
  std::string manifest;  // For download().
};

class Images {
 public:
  // `shadow` must outlive this. `global_job_id` comes from the schedd's ad.
  Images(wire::ShadowCalls& shadow, wire::Credentials credentials, std::string global_job_id, job::RunId run);

  // Stores the plain files in the folder `dir`. Once it succeeds the checkpoint is committed, and of the earlier ones
  // only one is kept. If it fails, they are as they were.
  Result<Uploaded> upload(int dir, const CheckpointFacts& facts);

  // Newest first. Empty if the job has none.
  Result<std::vector<Checkpoint>> list();
  // Into the empty folder `dir`, with mode 0600. Fails with EBADMSG if the stored checkpoint is damaged.
  Status download(const Checkpoint& checkpoint, int dir);
  // Drops the checkpoints newer than this one. Call it before rolling the job's files back to an older checkpoint.
  Status fall_back_to(const Checkpoint& checkpoint);

 private:
  Result<Uploaded> try_upload(int dir, const CheckpointFacts& facts);
  Result<std::optional<Checkpoint>> newest_before(std::uint64_t number);
  Status verify(const pb::StoredCheckpoint& stored, Checkpoint& checkpoint) const;

  wire::ShadowCalls& shadow_;
  wire::Credentials credentials_;
  std::string global_job_id_;
  job::RunId run_;
};

}  // namespace gleaner::startd
