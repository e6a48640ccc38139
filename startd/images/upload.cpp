#include "startd/images/upload.h"

#include <sys/stat.h>

#include <array>
#include <bitset>
#include <cstring>
#include <set>

#include "base/digest.h"
#include "base/fd.h"
#include "base/files.h"
#include "startd/images/chunks.h"
#include "startd/images/page_hasher.h"
#include "startd/images/pages.h"

namespace gleaner::startd {
namespace {

constexpr int kExtentsInChunk = 32768;  // At most 29 bytes each, so they fit a chunk.
constexpr int kChunksInCheck = 64;

// Enough of a digest that no one can find two pages with the same.
using PageHash = std::array<std::uint64_t, 3>;

PageHash to_page_hash(std::string_view bytes) {
  PageHash hash;
  std::memcpy(hash.data(), bytes.data(), sizeof hash);
  return hash;
}

bool is_zero(std::string_view page) {
  return page.front() == '\0' && std::memcmp(page.data(), page.data() + 1, page.size() - 1) == 0;
}

class Uploader {
 public:
  Uploader(wire::ShadowCalls& shadow, pb::Manifest& manifest) : shadow_(shadow), sender_(shadow), manifest_(manifest) {}

  Status learn(const pb::Manifest& last) {
    TRY_ASSIGN(const std::set<std::string> lacking, find_lacking(last));
    std::vector<const pb::ChunkName*> tables;
    for (const pb::Pack& pack : last.packs()) {
      if (pack.sparse() || lacking.contains(pack.pages().digest()) || lacking.contains(pack.hashes().digest()))
        continue;
      packs_.push_back({pack});
      tables.push_back(&pack.hashes());
    }
    known_.reserve(tables.size() * kPagesInPack);
    TRY(fetch_chunks(shadow_, tables, [&](std::size_t pack, const std::string& hashes) -> Status {
      packs_[pack].pages = std::min(hashes.size() / kDigestBytes, kPagesInPack);
      for (std::uint32_t slot = 0; slot < packs_[pack].pages; ++slot) {
        known_.push_back({to_page_hash(std::string_view(hashes).substr(slot * kDigestBytes)),
                          static_cast<std::uint32_t>(pack), slot});
      }
      return {};
    }));
    std::ranges::sort(known_, {}, &KnownPage::hash);
    return {};
  }

  Status add_file(int dir, const std::string& name) {
    TRY_ASSIGN(const Fd file, open_beneath(dir, name, O_RDONLY | O_NONBLOCK));
    struct stat info{};
    if (::fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode))
      return system_error("store the image " + name, EINVAL);
    const auto size = static_cast<std::uint64_t>(info.st_size);
    const auto number = static_cast<std::uint32_t>(manifest_.files_size());
    pb::ImageFile& entry = *manifest_.add_files();
    entry.set_name(name);
    entry.set_size(size);

    for (std::uint64_t at = skip_hole(file.get(), 0, size); at < size;
         at = skip_hole(file.get(), at + kPackBytes, size)) {
      at -= at % kImagePageBytes;
      auto block = read_at(file.get(), std::min<std::uint64_t>(kPackBytes, size - at), at);
      if (!block) return system_error("read the image " + name, block.error().code);
      block->resize((block->size() + kImagePageBytes - 1) / kImagePageBytes * kImagePageBytes);
      TRY(add_pages(*block, number, at / kImagePageBytes));
    }
    return {};
  }

  Result<std::uint64_t> finish() {
    TRY(close_pack());
    std::vector<std::uint32_t> numbers;
    for (Pack& pack : packs_) {
      numbers.push_back(manifest_.packs_size());
      if (pack.used.none()) continue;
      pack.name.set_sparse(pack.used.count() * 2 < pack.pages);
      *manifest_.add_packs() = std::move(pack.name);
    }
    std::ranges::stable_sort(extents_, {}, &Extent::pack);
    for (std::size_t next = 0; next < extents_.size();) {
      pb::Extents list;
      for (; next < extents_.size() && list.pack_size() < kExtentsInChunk; ++next) {
        const Extent& extent = extents_[next];
        list.add_pack(numbers[extent.pack]);
        list.add_slot(extent.slot);
        list.add_count(extent.count);
        list.add_file(extent.file);
        list.add_page(extent.page);
      }
      TRY_ASSIGN(*manifest_.add_extents(), sender_.send(list.SerializeAsString()));
    }
    TRY(sender_.flush());
    return sender_.sent_bytes();
  }

 private:
  struct Pack {
    pb::Pack name;
    std::size_t pages = 0;
    std::bitset<kPagesInPack> used;
  };
  struct KnownPage {
    PageHash hash;
    std::uint32_t pack, slot;
  };
  struct Extent {
    std::uint32_t pack, slot, count, file;
    std::uint64_t page;
  };

  Result<std::set<std::string>> find_lacking(const pb::Manifest& last) {
    std::set<std::string> lacking;
    for (auto pack = last.packs().begin(); pack != last.packs().end();) {
      pb::ImagesRequest request;
      pb::ChunkNames& names = *request.mutable_check();
      for (; pack != last.packs().end() && names.names_size() < kChunksInCheck; ++pack) {
        if (pack->sparse()) continue;
        *names.add_names() = pack->pages();
        *names.add_names() = pack->hashes();
      }
      pb::ImagesReply reply;
      TRY(shadow_.call(wire::Channel::images, request, reply));
      if (reply.lacking().names_size() > names.names_size()) return damaged_checkpoint("it lacks more than it has");
      for (const pb::ChunkName& name : reply.lacking().names()) lacking.insert(name.digest().substr(0, kDigestBytes));
    }
    return lacking;
  }

  Status add_pages(std::string_view pages, std::uint32_t file, std::uint64_t first) {
    const auto content = [pages](std::size_t page) { return pages.substr(page * kImagePageBytes, kImagePageBytes); };
    const std::size_t count = pages.size() / kImagePageBytes;
    for (std::size_t from = 0, to = 0; from < count; from = ++to) {
      while (to < count && !is_zero(content(to))) ++to;
      const std::string digests = hasher_.digests(pages.substr(from * kImagePageBytes, (to - from) * kImagePageBytes));
      for (std::size_t page = from; page < to; ++page) {
        const auto digest = std::string_view(digests).substr((page - from) * kDigestBytes, kDigestBytes);
        TRY(add_page(content(page), digest, file, first + page));
      }
    }
    return {};
  }

  Status add_page(std::string_view content, std::string_view digest, std::uint32_t file, std::uint64_t page) {
    const PageHash hash = to_page_hash(digest);
    const auto known = std::ranges::lower_bound(known_, hash, {}, &KnownPage::hash);
    if (known != known_.end() && known->hash == hash) {
      place(known->pack, known->slot, file, page);
      return {};
    }
    if (open_pages_.empty()) {
      packs_.emplace_back();
      open_pages_.reserve(kPackBytes);
    }
    place(packs_.size() - 1, packs_.back().pages++, file, page);
    open_pages_ += content;
    open_hashes_ += digest;
    return open_pages_.size() == kPackBytes ? close_pack() : Status();
  }

  void place(std::uint32_t pack, std::uint32_t slot, std::uint32_t file, std::uint64_t page) {
    packs_[pack].used.set(slot);
    if (!extents_.empty()) {
      Extent& last = extents_.back();
      if (last.pack == pack && last.file == file && last.slot + last.count == slot && last.page + last.count == page) {
        ++last.count;
        return;
      }
    }
    extents_.push_back({pack, slot, 1, file, page});
  }

  Status close_pack() {
    if (open_pages_.empty()) return {};
    pb::Pack& name = packs_.back().name;
    TRY_ASSIGN(*name.mutable_hashes(), sender_.send(std::exchange(open_hashes_, {})));
    TRY_ASSIGN(*name.mutable_pages(),
               sender_.send(std::exchange(open_pages_, {}), ChunkSender::Naming::checksum_if_plain));
    return {};
  }

  wire::ShadowCalls& shadow_;
  ChunkSender sender_;
  PageHasher hasher_;
  pb::Manifest& manifest_;
  std::vector<Pack> packs_;  // The last checkpoint's, and then new ones.
  std::vector<KnownPage> known_;
  std::vector<Extent> extents_;
  std::string open_pages_, open_hashes_;  // Of the last of `packs_`, until it is full.
};

}  // namespace

Result<std::uint64_t> upload_pages(wire::ShadowCalls& shadow, int dir, const pb::Manifest& last,
                                   pb::Manifest& manifest) {
  Uploader uploader(shadow, manifest);
  TRY(uploader.learn(last));
  TRY_ASSIGN(const auto names, list_dir(dir));
  for (const std::string& name : names) TRY(uploader.add_file(dir, name));
  return uploader.finish();
}

}  // namespace gleaner::startd
