#include "startd/redirect/listings.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/files.h"

namespace gleaner::startd {
namespace {

using Entry = pb::FilesReply::Entry;

// As sent, where an entry takes about 80 bytes. In memory it takes three times that.
constexpr std::size_t kMaxKeptBytes = std::size_t{3} << 20;
constexpr std::size_t kMaxListedBytes = std::size_t{96} << 20;
// What listing costs the submit host, for each byte of a folder's size. An entry takes about 30 of those.
constexpr Duration kListingTimePerByte = 300ns;
constexpr std::uint64_t kSmallFolderBytes = 8192;
constexpr std::size_t kQuestionsAhead = 31;
constexpr std::size_t kMaxForeseenBytes = std::size_t{1} << 20;

pb::FilesRequest to_request(const Trails::Question& question) {
  pb::FilesRequest request;
  request.set_path(question.path);
  if (question.listing) {
    request.mutable_list();
  } else {
    request.mutable_stat();
  }
  return request;
}

}  // namespace

bool is_unchanging(const pb::FileInfo& info) {
  return info.access() == pb::FileInfo::SYSTEM || info.access() == pb::FileInfo::PROGRAM;
}

Result<pb::FilesReply> Listings::ask(const Trails::Question& question) {
  if (auto answer = foreseen_.extract(question)) return std::move(answer.mapped());
  std::vector<Trails::Question> ahead = trails_.following(user_, question, kQuestionsAhead);
  std::erase_if(ahead, [this](const Trails::Question& next) { return next.listing && kept_.contains(next.path); });
  std::vector<pb::FilesRequest> guesses;
  std::ranges::transform(ahead, std::back_inserter(guesses), to_request);
  if (!ahead.empty()) foreseen_.clear();
  std::size_t bytes = 0;
  return link_.call_and_guess(to_request(question), guesses, [&](std::size_t index, pb::FilesReply reply) {
    bytes += reply.ByteSizeLong();
    // This job may be served otherwise than the last.
    if (bytes > kMaxForeseenBytes || (!ahead[index].listing && !is_unchanging(reply.info()))) return;
    foreseen_[ahead[index]] = std::move(reply);
  });
}

void Listings::extend_trail(const Trails::Question& question) {
  if (last_question_) trails_.note(user_, *last_question_, question);
  last_question_ = question;
}

void Listings::forget(const std::string& folder) {
  kept_.erase(folder);
  foreseen_.clear();
}

const Listings::Entries* Listings::kept(const std::string& path, const pb::FileInfo& folder) {
  if (!is_unchanging(folder)) return nullptr;
  auto found = kept_.find(path);
  if (found == kept_.end()) {
    if (kept_bytes_ > kMaxKeptBytes) {
      kept_.clear();
      time_asking_.clear();
      kept_bytes_ = 0;
    }
    found = kept_.try_emplace(path).first;
    const Trails::Question question{.path = path, .listing = true};
    if (auto page = ask(question); page && !page->more()) {
      extend_trail(question);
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
  pb::FilesRequest request = to_request({.path = path, .listing = true});
  for (bool more = true; more;) {
    if (!entries.empty()) request.mutable_list()->set_after(entries.back().name());
    TRY_ASSIGN(pb::FilesReply page, link_.call(request));
    more = page.more() && page.entries_size() > 0;
    bytes += page.ByteSizeLong() + 32 * static_cast<std::size_t>(page.entries_size());
    for (Entry& entry : *page.mutable_entries()) entries.push_back(std::move(entry));
    if (bytes > kMaxListedBytes) return system_error("list so large a folder", EOVERFLOW);
  }
  return entries;
}

// A job may want one name in /usr/bin, or hundreds. So a large folder is listed once asking has cost as much.
bool Listings::is_worth_listing(const std::string& path, const pb::FileInfo& folder) const {
  if (folder.size() <= kSmallFolderBytes || kept_.contains(path)) return true;
  const auto spent = time_asking_.find(path);
  return spent != time_asking_.end() && std::cmp_greater(spent->second / kListingTimePerByte, folder.size());
}

Result<std::optional<pb::FileInfo>> Listings::look_up(const std::string& path, const pb::FileInfo& folder,
                                                      bool& lasting) {
  const std::string parent(parent_of(path));
  const bool worth_listing = is_worth_listing(parent, folder);
  if (const Entries* entries = worth_listing ? kept(parent, folder) : nullptr) {
    const std::string name(name_of(path));
    const auto found = std::ranges::lower_bound(*entries, name, {}, &Entry::name);
    const bool absent = found == entries->end() || found->name() != name;
    lasting = absent || is_unchanging(found->info());
    if (lasting) return absent ? std::nullopt : std::optional(found->info());
  }
  const Time asked = BootClock::now();
  const auto reply = ask({path});
  if (!worth_listing && is_unchanging(folder)) time_asking_[parent] += BootClock::now() - asked;
  if (reply && is_unchanging(reply->info())) extend_trail({path});
  if (reply) return reply->info();
  if (reply.error().code == ENOENT) return std::nullopt;
  return reply.error();
}

}  // namespace gleaner::startd
