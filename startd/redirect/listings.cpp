#include "startd/redirect/listings.h"

#include <algorithm>

#include "base/files.h"

namespace gleaner::startd {
namespace {

using Entry = pb::FilesReply::Entry;

// As sent, where an entry takes about 80 bytes. In memory it takes three times that.
constexpr std::size_t kMaxKeptBytes = std::size_t{3} << 20;
constexpr std::size_t kMaxListedBytes = std::size_t{96} << 20;

}  // namespace

bool is_unchanging(const pb::FileInfo& info) {
  return info.access() == pb::FileInfo::SYSTEM || info.access() == pb::FileInfo::PROGRAM;
}

Result<pb::FilesReply> Listings::fetch_page(const std::string& path, const std::string& after) {
  pb::FilesRequest request;
  request.set_path(path);
  request.mutable_list()->set_after(after);
  return link_.call(request);
}

const Listings::Entries* Listings::kept(const std::string& path, const pb::FileInfo& folder) {
  if (!is_unchanging(folder)) return nullptr;
  auto found = kept_.find(path);
  if (found == kept_.end()) {
    if (kept_bytes_ > kMaxKeptBytes) {
      kept_.clear();
      kept_bytes_ = 0;
    }
    found = kept_.try_emplace(path).first;
    if (auto page = fetch_page(path, ""); page && !page->more()) {
      kept_bytes_ += page->ByteSizeLong();
      found->second.emplace(std::make_move_iterator(page->mutable_entries()->begin()),
                            std::make_move_iterator(page->mutable_entries()->end()));
    }
    kept_bytes_ += path.size();
  }
  return found->second ? &*found->second : nullptr;
}

Result<Listings::Entries> Listings::list(const std::string& path, const pb::FileInfo& folder) {
  if (const Entries* entries = kept(path, folder)) return *entries;
  Entries entries;
  std::size_t bytes = 0;
  for (bool more = true; more;) {
    TRY_ASSIGN(pb::FilesReply page, fetch_page(path, entries.empty() ? "" : entries.back().name()));
    more = page.more() && page.entries_size() > 0;
    bytes += page.ByteSizeLong() + 32 * static_cast<std::size_t>(page.entries_size());
    for (Entry& entry : *page.mutable_entries()) entries.push_back(std::move(entry));
    if (bytes > kMaxListedBytes) return system_error("list so large a folder", EOVERFLOW);
  }
  return entries;
}

Result<std::optional<pb::FileInfo>> Listings::look_up(const std::string& path, const pb::FileInfo& folder,
                                                      bool& lasting) {
  if (const Entries* entries = kept(std::string(parent_of(path)), folder)) {
    const std::string name(name_of(path));
    const auto found = std::ranges::lower_bound(*entries, name, {}, &Entry::name);
    const bool absent = found == entries->end() || found->name() != name;
    lasting = absent || is_unchanging(found->info());
    if (lasting) return absent ? std::nullopt : std::optional(found->info());
  }
  pb::FilesRequest request;
  request.set_path(path);
  request.mutable_stat();
  const auto reply = link_.call(request);
  if (reply) return reply->info();
  if (reply.error().code == ENOENT) return std::nullopt;
  return reply.error();
}

}  // namespace gleaner::startd
