#include "startd/images/download.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/files.h"
#include "startd/images/chunks.h"
#include "startd/images/page_hasher.h"
#include "startd/images/pages.h"

namespace gleaner::startd {
namespace {

// Writes one pack's pages wherever the extents from `next` on put them.
Status place_pages(int dir, const pb::Manifest& manifest, const pb::Extents& extents, int& next,
                   std::string_view pages) {
  const std::uint32_t pack = extents.pack(next);
  Fd file;
  for (int first = next; next < extents.pack_size() && extents.pack(next) == pack; ++next) {
    const std::uint64_t from = std::uint64_t{extents.slot(next)} * kImagePageBytes;
    const std::uint64_t bytes = std::uint64_t{extents.count(next)} * kImagePageBytes;
    if (extents.file(next) >= static_cast<std::uint32_t>(manifest.files_size()) || from + bytes > pages.size()) {
      return damaged_checkpoint("an extent is out of bounds");
    }
    const pb::ImageFile& image = manifest.files(static_cast<int>(extents.file(next)));
    if (extents.page(next) > image.size() / kImagePageBytes) return damaged_checkpoint("an extent is out of bounds");
    if (next == first || extents.file(next) != extents.file(next - 1)) {
      TRY_ASSIGN(file, open_beneath(dir, image.name(), O_WRONLY));
    }
    const std::uint64_t to = extents.page(next) * kImagePageBytes;
    if (const Status written = write_all_at(file.get(), pages.substr(from, std::min(bytes, image.size() - to)), to);
        !written) {
      return system_error("write the image " + image.name(), written.error().code);
    }
  }
  return {};
}

Status download_extents(wire::ShadowCalls& shadow, int dir, const pb::Manifest& manifest, const pb::ChunkName& name,
                        PageHasher& hasher) {
  pb::Extents extents;
  TRY(fetch_chunks(shadow, {&name}, [&](std::size_t, const std::string& content) -> Status {
    return extents.ParseFromString(content) ? Status() : damaged_checkpoint("its extents can't be read");
  }));
  const int count = extents.pack_size();
  if (extents.slot_size() != count || extents.count_size() != count || extents.file_size() != count ||
      extents.page_size() != count) {
    return damaged_checkpoint("its extents can't be read");
  }
  std::vector<const pb::ChunkName*> chunks;  // For each pack, its digests and then its pages.
  for (int i = 0; i < count; ++i) {
    if (extents.pack(i) >= static_cast<std::uint32_t>(manifest.packs_size()))
      return damaged_checkpoint("a pack is missing");
    const pb::Pack& pack = manifest.packs(static_cast<int>(extents.pack(i)));
    if (i == 0 || extents.pack(i) != extents.pack(i - 1)) chunks.insert(chunks.end(), {&pack.hashes(), &pack.pages()});
  }
  int next = 0;
  std::string digests;
  return fetch_chunks(shadow, chunks, [&](std::size_t index, std::string content) -> Status {
    if (index % 2 == 0) {
      digests = std::move(content);
      return {};
    }
    const bool proven = chunks[index]->digest().size() == kDigestBytes ||
                        (content.size() % kImagePageBytes == 0 && hasher.digests(content) == digests);
    return proven ? place_pages(dir, manifest, extents, next, content) : changed_chunk(*chunks[index]);
  });
}

}  // namespace

Status download_pages(wire::ShadowCalls& shadow, const pb::Manifest& manifest, int dir) {
  for (const pb::ImageFile& image : manifest.files()) {
    if (!is_path_beneath(image.name()) || name_of(image.name()) != image.name())
      return damaged_checkpoint("a name is wrong");
    TRY_ASSIGN(const Fd file, open_beneath(dir, image.name(), O_WRONLY | O_CREAT | O_EXCL, 0600));
    if (::ftruncate(file.get(), static_cast<off_t>(image.size())) != 0)
      return system_error("write the image " + image.name());
  }
  PageHasher hasher;
  for (const pb::ChunkName& extents : manifest.extents()) TRY(download_extents(shadow, dir, manifest, extents, hasher));
  return {};
}

}  // namespace gleaner::startd
