#include "shadow/files/journal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/random.h"
#include "base/steps.h"
#include "base/text.h"

namespace gleaner::shadow {
namespace {

using Record = pb::UndoRecord;

constexpr std::size_t kMaxUnsynced = 4096;
constexpr std::string_view kLogSuffix = ".undo";

// Kept files are named EPOCH-RANDOM, and EPOCH-RANDOM-ID if they are links to a file that has other names.
std::optional<std::uint64_t> kept_epoch(std::string_view name) { return parse_hex_number(name.substr(0, 16)); }
std::optional<std::uint64_t> kept_id(std::string_view name) {
  return name.size() > 34 ? parse_hex_number(name.substr(34)) : std::nullopt;
}

bool has_gone(const Diagnostic& problem) {
  return problem.code == ENOENT || problem.code == ENOTDIR || problem.code == ELOOP || problem.code == ESTALE;
}

void rename_within(std::set<std::string>& paths, const std::string& from, const std::string& to) {
  std::vector<std::string> moved;
  for (auto at = paths.lower_bound(from); at != paths.end() && at->starts_with(from); ++at) {
    if (is_within(*at, from)) moved.push_back(*at);
  }
  for (const std::string& path : moved) paths.erase(path);
  for (const std::string& path : moved) paths.insert(to + path.substr(from.size()));
}

}  // namespace

Record::File describe(const Stamp& stamp, const FileStatus& status) {
  Record::File file;
  file.set_serial(stamp.serial);
  file.set_id(status.id);
  file.set_mode(status.st_mode);
  file.set_group(status.st_gid);
  file.set_size(status.size());
  file.set_modified_ns(status.modified_ns());
  file.set_generation(stamp.generation);
  file.set_spoiled_generation(stamp.spoiled_generation);
  file.set_flags(stamp.flags);
  return file;
}

bool changes_names(const Record& record) {
  return record.kind() == Record::MADE || record.kind() == Record::LINKED || record.kind() == Record::REMOVED ||
         record.kind() == Record::RENAMED;
}

Result<Journal> Journal::open(const std::string& folder, Boot boot) {
  if (!path_exists(folder + "/ledger")) {
    TRY(make_dirs(folder + "/kept", 0700));
    TRY(sync_dir(std::string(parent_of(folder))));
  }
  TRY_ASSIGN(Ledger ledger, Ledger::open(folder + "/ledger", boot));
  Journal journal(folder, std::move(ledger));
  TRY(journal.load());
  return journal;
}

Status Journal::load() {
  TRY(restore_loosened_mode());
  TRY_ASSIGN(const auto names, list_dir(folder_));
  for (const std::string_view name : names) {
    const auto number = parse_hex_number(name.substr(0, 16));
    if (number && name.substr(16) == kLogSuffix) epochs_.insert(*number);
  }
  TRY_ASSIGN(const auto kept, list_dir(kept_path("")));
  for (const std::string& name : kept) {
    if (const auto id = kept_id(name)) ++kept_links_[*id];
  }
  if (epochs_.empty()) return restart_at(0);
  TRY_ASSIGN(log_, UndoLog::open(log_path(epoch())));
  // What an earlier process left unsynced.
  for (std::size_t index = 1; index < log_->size(); ++index) {
    TRY_ASSIGN(const Record record, log_->read(index));
    // The last rename may not have happened.
    if (index + 1 == log_->size() && record.kind() == Record::RENAMED) TRY(sync_noted());
    TRY(note_unsynced(record));
  }
  return {};
}

std::string Journal::log_path(std::uint64_t epoch) const {
  return fmt::format("{}/{}{}", folder_, hex_number(epoch), kLogSuffix);
}

Status Journal::add(const Record& record, std::string_view data) {
  // Records find files by path, so earlier changes of names must be on the disk. New files don't depend on each other.
  if (record.kind() != Record::MADE || !only_creations_unsynced_) TRY(sync_folders());
  TRY(ledger_.renew_lease());
  if (const Status added = log_->add(record, data); !added) return journal_failure(added.error());
  return {};
}

Status Journal::note_unsynced(const Record& record) {
  if (!changes_names(record)) return note_unsynced(record.path());
  if (record.kind() == Record::RENAMED) {
    rename_within(unsynced_files_, record.path(), record.to());
    rename_within(unsynced_folders_, record.path(), record.to());
    unsynced_folders_.emplace(parent_of(record.to()));
  }
  unsynced_folders_.emplace(parent_of(record.path()));
  if (record.kind() == Record::MADE) return note_unsynced(record.path());
  if (record.kind() == Record::REMOVED) unsynced_files_.erase(record.path());
  only_creations_unsynced_ = false;
  return unsynced_folders_.size() > kMaxUnsynced ? sync_folders() : Status();
}

Status Journal::note_unsynced(const std::string& path) {
  if (unsynced_files_.size() >= kMaxUnsynced && !unsynced_files_.contains(path)) TRY(sync_noted());
  unsynced_files_.insert(path);
  return {};
}

Status Journal::sync_file(const std::string& path) {
  const auto opened = [&]() -> Result<Fd> {
    TRY_ASSIGN(const Place place, Place::find(path));
    TRY_ASSIGN(const FileStatus status, place.status());
    if (status.folder()) return open_beneath(place.dir(), place.name(), O_RDONLY | O_DIRECTORY);
    if (!status.regular()) return Fd();
    auto file = open_as_owner(place, status, O_RDONLY);
    return file ? std::move(file) : place.open_regular(O_WRONLY, status.id);
  }();
  if (!opened && opened.error().code == EACCES) {
    ::sync();  // The job has shut itself out, and there is no narrower way.
  } else if (!opened && !has_gone(opened.error())) {
    return opened.error();
  } else if (opened && *opened && ::fsync(opened->get()) != 0 && errno != EINVAL) {
    // The kernel reports lost data only once, and the next try would succeed.
    const Diagnostic problem = system_error("sync " + path);
    ledger_.progress().sync_failure = problem.code;
    TRY(ledger_.save_progress());
    return problem;
  }
  return {};
}

Status Journal::sync_folders() {
  for (const std::string& path : unsynced_folders_) TRY(sync_file(path));
  unsynced_folders_.clear();
  only_creations_unsynced_ = true;
  return {};
}

Status Journal::sync() {
  if (const auto code = static_cast<int>(ledger_.progress().sync_failure)) {
    return system_error("sync a file that the job wrote", code);
  }
  return sync_noted();
}

Status Journal::sync_noted() {
  for (const std::string& path : unsynced_files_) TRY(sync_file(path));
  unsynced_files_.clear();
  TRY(sync_folders());
  return ledger_.sync();
}

Status Journal::start_epoch(const std::vector<std::string>& digests) {
  // A number is never used twice, so a checkpoint whose epoch was rolled back can't be taken for a later one.
  const std::uint64_t next = std::max(ledger_.progress().newest_epoch, epoch()) + 1;
  ledger_.progress().newest_epoch = next;
  TRY(ledger_.save_progress());
  TRY(sync());
  reach_step("files-synced");
  Record first;
  for (const std::string& digest : digests) first.add_digests(digest);
  auto created = UndoLog::create(log_path(next), first);
  if (!created) {
    ::unlink(log_path(next).c_str());
    return journal_failure(created.error());
  }
  log_ = std::move(*created);
  epochs_.insert(next);
  reach_step("epoch-started");
  return {};
}

Result<std::set<std::string>> Journal::needed_digests() const {
  std::set<std::string> digests;
  for (const std::uint64_t number : epochs_) {
    TRY_ASSIGN(const Record first, UndoLog::first_record(log_path(number)));
    digests.insert(first.digests().begin(), first.digests().end());
  }
  return digests;
}

Status Journal::forget_before(std::uint64_t oldest) {
  oldest = std::min(oldest, epoch());
  // One at a time from the oldest, so that a crash leaves no gap.
  while (*epochs_.begin() < oldest) {
    TRY(remove_tree(log_path(*epochs_.begin())));
    epochs_.erase(epochs_.begin());
    reach_step("epoch-dropped");
    TRY(sync_dir(folder_));
  }
  TRY(ledger_.drop_before(oldest));
  return discard_kept_unless(oldest, epoch());
}

Status Journal::drop_newest_epoch() {
  assert(epochs_.size() > 1);
  TRY_ASSIGN(UndoLog previous, UndoLog::open(log_path(*std::next(epochs_.rbegin()))));
  TRY(remove_tree(log_path(epoch())));
  log_ = std::move(previous);
  epochs_.erase(epoch());
  TRY(sync_dir(folder_));
  return discard_kept_unless(0, epoch());
}

Status Journal::restart_at(std::uint64_t number) {
  for (const std::uint64_t old : epochs_) TRY(remove_tree(log_path(old)));
  TRY(discard_kept_unless(1, 0));
  TRY(ledger_.drop_before(UINT64_MAX));
  TRY_ASSIGN(log_, UndoLog::create(log_path(number), Record()));
  epochs_ = {number};
  return {};
}

Status Journal::keep(const Place& place, const FileStatus& status, Record::File& file) {
  std::string name = hex_number(epoch()) + "-" + hex_number(random_id());
  const std::string link_name = file.last_name() ? name : name + "-" + hex_number(status.id);
  if (::linkat(place.dir(), place.name(), AT_FDCWD, kept_path(link_name).c_str(), 0) == 0) {
    name = link_name;
    file.set_kept_as_link(true);
    if (!file.last_name()) ++kept_links_[status.id];
  } else if (!status.regular()) {
    return {};  // The record says all that there is to it.
  }
  TRY_ASSIGN(const Fd from, file.kept_as_link() ? Result<Fd>(Fd()) : open_as_owner(place, status, O_RDONLY));
  const Status kept = [&]() -> Status {
    if (from) {
      TRY_ASSIGN(const Fd to, open_file(kept_path(name), O_WRONLY | O_CREAT | O_EXCL, 0600));
      TRY(copy_content(from.get(), to.get()));
      if (::fdatasync(to.get()) != 0) return system_error("sync a copy of " + place.path());
    }
    return sync_dir(kept_path(""));
  }();
  if (!kept) {
    discard_kept(name);
    return journal_failure(kept.error());
  }
  file.set_kept(name);
  return {};
}

void Journal::discard_kept(const std::string& name) {
  if (name.empty() || ::unlink(kept_path(name).c_str()) != 0) return;
  if (const auto id = kept_id(name); id && --kept_links_[*id] == 0) kept_links_.erase(*id);
}

Status Journal::discard_kept_unless(std::uint64_t oldest, std::uint64_t newest) {
  TRY_ASSIGN(const auto names, list_dir(kept_path("")));
  for (const std::string& name : names) {
    if (const auto number = kept_epoch(name); number && (*number < oldest || *number > newest)) discard_kept(name);
  }
  return {};
}

std::uint32_t Journal::count_links(const FileStatus& status) const {
  const auto links = static_cast<std::uint32_t>(status.st_nlink);
  const auto kept = kept_links_.find(status.id);
  return kept != kept_links_.end() && kept->second < links ? links - kept->second : links;
}

Result<Fd> Journal::open_as_owner(const Place& place, const FileStatus& status, int flags) const {
  auto file = place.open_regular(flags, status.id);
  const bool denied = !file && file.error().code == EACCES;
  if (!denied || status.st_uid != ::geteuid() || (status.st_mode & 0600) == 0600) return file;
  // A note to the next process, in case this one is killed before it has put the mode back.
  const Status noted = write_file(folder_ + "/loosened", hex_number(status.st_mode) + place.path(), 0600);
  if (!noted) return journal_failure(noted.error());
  if (place.set_mode(status.st_mode | 0600)) file = place.open_regular(flags, status.id);
  TRY(restore_loosened_mode());
  return file;
}

Status Journal::restore_loosened_mode() const {
  const auto note = read_file(folder_ + "/loosened");
  if (!note) return {};
  if (const auto mode = parse_hex_number(note->substr(0, 16)); mode && note->size() > 16) {
    if (const auto place = Place::find(note->substr(16))) {
      const auto status = place->status();
      if (status && status->st_mode == (*mode | 0600)) TRY(place->set_mode(*mode));
    }
  }
  return remove_tree(folder_ + "/loosened");
}

}  // namespace gleaner::shadow
