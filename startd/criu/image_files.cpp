#include "startd/criu/image_files.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"
#include "startd/criu/criu_images.pb.h"

namespace gleaner::startd {
namespace {

constexpr std::size_t kNumberBytes = sizeof(std::uint32_t);
constexpr std::uint32_t kGhostRemap = 1;

Status edit_files(const std::string& images, const std::function<void(pb::criu::File&)>& edit) {
  const std::string path = join_path(images, "files.img");
  TRY_ASSIGN(CriuImage image, CriuImage::read(path));
  for (std::string& bytes : image.messages) {
    pb::criu::File file;
    if (!file.ParseFromString(bytes)) return damaged_image(path);
    edit(file);
    bytes = file.SerializeAsString();
  }
  return image.write(path);
}

std::uint64_t mask_of(const pb::criu::Core::Signals& signals) {
  std::uint64_t mask = 0;
  for (const auto& signal : signals.queue()) {
    int number = 0;
    std::memcpy(&number, signal.info().data(), std::min(sizeof number, signal.info().size()));
    if (number >= 1 && number <= 64) mask |= std::uint64_t{1} << (number - 1);
  }
  return mask;
}

}  // namespace

Diagnostic damaged_image(const std::string& path) {
  return {.cause = "the checkpoint's " + printable(name_of(path)) + " is damaged"};
}

Result<CriuImage> CriuImage::read(const std::string& path, bool only_first) {
  TRY_ASSIGN(const Fd file, open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  CriuImage image;
  const std::size_t magic_bytes = name_of(path) == "inventory.img" ? kNumberBytes : 2 * kNumberBytes;
  TRY_ASSIGN(image.magic, read_at(file.get(), magic_bytes, 0));
  if (image.magic.size() != magic_bytes) return damaged_image(path);
  for (std::uint64_t offset = magic_bytes; !only_first || image.messages.empty();) {
    TRY_ASSIGN(const std::string length, read_at(file.get(), kNumberBytes, offset));
    if (length.empty()) break;
    std::uint32_t size = 0;
    std::memcpy(&size, length.data(), length.size());
    if (length.size() != kNumberBytes || offset + size > kMaxWholeFile) return damaged_image(path);
    TRY_ASSIGN(std::string message, read_at(file.get(), size, offset + kNumberBytes));
    if (message.size() != size) return damaged_image(path);
    image.messages.push_back(std::move(message));
    offset += kNumberBytes + size;
  }
  return image;
}

Status CriuImage::write(const std::string& path) const {
  std::string bytes = magic;
  for (const std::string& message : messages) {
    const auto size = static_cast<std::uint32_t>(message.size());
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(message);
  }
  return write_file(path, bytes, 0600);
}

Result<std::vector<std::string>> images_named(const std::string& images, std::string_view prefix) {
  TRY_ASSIGN(std::vector<std::string> names, list_dir(images));
  std::erase_if(names, [&](const std::string& name) { return !name.starts_with(prefix); });
  for (std::string& name : names) name = join_path(images, name);
  return names;
}

Result<std::uint64_t> signals_in_images(const std::string& images, int process, int thread) {
  TRY_ASSIGN(const auto first, messages_in<pb::criu::Core>(fmt::format("{}/core-{}.img", images, process), true));
  TRY_ASSIGN(const auto own, messages_in<pb::criu::Core>(fmt::format("{}/core-{}.img", images, thread), true));
  return mask_of(first[0].task().pending()) | mask_of(own[0].thread().pending());
}

Status replace_id_maps(const std::string& images, const std::vector<IdMapping>& ids) {
  TRY_ASSIGN(const auto paths, images_named(images, "userns-"));
  if (paths.size() != 1) return Diagnostic{.cause = "the checkpoint does not have exactly one user namespace"};
  pb::criu::IdMaps maps;
  for (const IdMapping& id : ids) {
    pb::criu::IdMaps::Extent& extent = *maps.add_users();
    extent.set_inner(id.inner);
    extent.set_host(id.host);
    extent.set_count(1);
    *maps.add_groups() = extent;
  }
  TRY_ASSIGN(CriuImage image, CriuImage::read(paths[0]));
  image.messages = {maps.SerializeAsString()};
  return image.write(paths[0]);
}

Status mend_timers(const std::string& images) {
  return edit_files(images, [](pb::criu::File& file) {
    if (!file.has_timer()) return;
    pb::criu::File::Timer& timer = *file.mutable_timer();
    if (timer.ticks() > 0 && timer.left_seconds() == 0 && timer.left_nanoseconds() == 0) {
      timer.set_left_seconds(timer.period_seconds());
      timer.set_left_nanoseconds(timer.period_nanoseconds());
    }
    if (timer.flags() == TFD_TIMER_ABSTIME) timer.set_flags(0);
  });
}

Status rename_deleted_folders(const std::string& images, const std::function<bool(const std::string&)>& is_folder) {
  const std::string path = join_path(images, "remap-fpath.img");
  if (!path_exists(path)) return {};
  TRY_ASSIGN(const auto remaps, messages_in<pb::criu::Remap>(path));
  std::map<std::uint32_t, std::uint32_t> ghost_of;
  for (const pb::criu::Remap& remap : remaps) {
    if (remap.type() != kGhostRemap) continue;
    TRY_ASSIGN(const auto ghost,
               messages_in<pb::criu::Ghost>(fmt::format("{}/ghost-file-{:x}.img", images, remap.stand_in()), true));
    if (S_ISDIR(ghost[0].mode())) ghost_of[remap.file()] = remap.stand_in();
  }
  if (ghost_of.empty()) return {};
  return edit_files(images, [&](pb::criu::File& file) {
    const auto ghost = ghost_of.find(file.id());
    if (ghost == ghost_of.end()) return;
    std::string parent(parent_of(file.named().path()));
    while (parent.size() > 1 && !is_folder(parent)) parent = std::string(parent_of(parent));
    file.mutable_named()->set_path(join_path(parent, fmt::format(".gleaner-deleted-{}", ghost->second)));
  });
}

}  // namespace gleaner::startd
