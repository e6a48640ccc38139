// startd/images/upload.h: turns a folder of images into chunks in the store, and the manifest's account of them.
// It holds 24 bytes for each page of the last checkpoint, which is 0.6% of its size, and a few chunks.
#pragma once

#include <cstdint>

#include "wire/images.pb.h"
#include "wire/shadow_link.h"

namespace gleaner::startd {

// Fills in the files, packs and extents of `manifest`, and gives the bytes sent. Pages that `last`, a verified
// manifest or an empty one, has in intact chunks are not sent again.
Result<std::uint64_t> upload_pages(wire::ShadowCalls& shadow, int dir, const pb::Manifest& last,
                                   pb::Manifest& manifest);

}  // namespace gleaner::startd
