// startd/images/download.h: a checkpoint's files, put together again from the chunks that its manifest names.
#pragma once

#include "wire/images.pb.h"
#include "wire/shadow_link.h"

namespace gleaner::startd {

// Into the empty folder `dir`. No byte is written that `manifest` does not vouch for.
Status download_pages(wire::ShadowCalls& shadow, const pb::Manifest& manifest, int dir);

}  // namespace gleaner::startd
