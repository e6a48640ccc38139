// startd/criu/image_files.h: reading CRIU's images, and the changes that they need before a restore.
// An image is one or two magic numbers and then messages, each after its length. All those numbers take 4 bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/result.h"

namespace gleaner::startd {

struct CriuImage {
  std::string magic;
  std::vector<std::string> messages;

  // With `only_first`, what follows that message is not looked at.
  static Result<CriuImage> read(const std::string& path, bool only_first = false);
  Status write(const std::string& path) const;
};

Diagnostic damaged_image(const std::string& path);

template <class Message>
Result<std::vector<Message>> messages_in(const std::string& path, bool only_first = false) {
  TRY_ASSIGN(const CriuImage image, CriuImage::read(path, only_first));
  std::vector<Message> messages;
  for (const std::string& bytes : image.messages) {
    if (!messages.emplace_back().ParseFromString(bytes)) return damaged_image(path);
  }
  if (only_first && messages.empty()) return damaged_image(path);
  return messages;
}

// The names in `images` that begin with `prefix`, as whole paths.
Result<std::vector<std::string>> images_named(const std::string& images, std::string_view prefix);

// The signals that will be pending for a restored thread, as a mask like those in /proc.
Result<std::uint64_t> signals_in_images(const std::string& images, int process, int thread);

struct IdMapping {
  std::uint32_t inner, host;
};

// Images with no user namespace would come back with this machine's own ids, and are refused.
Status replace_id_maps(const std::string& images, const std::vector<IdMapping>& ids);
// CRIU would leave a periodic timerfd stopped if it had ticks to read, and have an absolute one fire early.
Status mend_timers(const std::string& images);
// CRIU makes a deleted folder again for a moment. It would leave its deleted parents behind, and remove any folder that
// has taken its name. So each gets a name of its own, in the nearest folder that the job still has.
Status rename_deleted_folders(const std::string& images, const std::function<bool(const std::string&)>& is_folder);

}  // namespace gleaner::startd
