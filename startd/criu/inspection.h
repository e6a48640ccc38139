// startd/criu/inspection.h: the second defence, after a checkpoint's signature. CRIU restores as root whatever images
// describe, so they may describe only what a job in its sandbox can have.
#pragma once

#include "startd/criu/criu.h"

namespace gleaner::startd {

inline constexpr const char* kWatchesFiles = "the job watches files with inotify or fanotify";
inline constexpr const char* kUseVanilla =
    "run it in the vanilla universe, with checkpoint_exit_code if it can save its state";

// Checks the kinds of image and descriptor, the namespaces, the mounts and the credentials. It changes nothing.
Status inspect_images(const CriuJob& job);

}  // namespace gleaner::startd
