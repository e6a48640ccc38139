#include "shadow/files/changes.h"

#include <unistd.h>

#include <algorithm>

#include "base/random.h"

namespace gleaner::shadow {
namespace {

using Record = pb::UndoRecord;

// Old content is saved a block at a time, so a database's neighbouring pages share a sync.
constexpr std::uint64_t kBlockBytes = std::uint64_t{64} << 10;
constexpr std::size_t kMaxSavedEntries = 100'000;
constexpr std::size_t kMaxOpenFiles = 4;
// How far into what others have appended meanwhile an interrupted append is looked for.
constexpr std::size_t kMaxAppendSearch = std::size_t{16} << 20;
constexpr timespec kNow{.tv_nsec = UTIME_NOW};

std::optional<FileStatus> status_of(const std::string& path) {
  const auto place = Place::find(path);
  if (!place) return std::nullopt;
  const auto status = place->status();
  return status ? std::optional(*status) : std::nullopt;
}

bool holds(const std::string& path, std::uint64_t id) {
  const auto status = status_of(path);
  return status && status->id == id;
}

bool took_effect(const Record& record) {
  switch (record.kind()) {
    case Record::MADE: {
      const auto status = status_of(record.path());
      return status && (status->st_mode & S_IFMT) == (record.file().mode() & S_IFMT) &&
             (!status->regular() || status->size() == 0);
    }
    case Record::LINKED:
      return holds(record.path(), record.file().id());
    case Record::RENAMED:
      return holds(record.to(), record.file().id());
    default:
      return !holds(record.path(), record.file().id());
  }
}

// A workstation must not be able to leave a program that runs as the submitter.
mode_t harmless(mode_t mode) { return S_ISDIR(mode) ? mode : mode & ~(S_ISUID | S_ISGID); }

}  // namespace

Status Changes::recover() {
  Progress& progress = journal_.ledger().progress();
  TRY_ASSIGN(const Record last, journal_.log().read(journal_.log().size() - 1));
  if (!changes_names(last) || last.run() != run_ || last.request() <= progress.done_request) return {};
  if (!took_effect(last)) return withdraw(last);
  TRY(complete(last));
  progress.done_request = last.request();
  return journal_.ledger().save_progress();
}

Status Changes::once(std::uint64_t request, const std::function<Status()>& change) {
  Progress& progress = journal_.ledger().progress();
  if (request <= progress.done_request) {
    if (request < progress.first_failed_request || request > progress.last_failed_request) return {};
    return system_error("change a file", static_cast<int>(progress.failure));
  }
  if (saved_entries_ > kMaxSavedEntries) forget_saved();
  request_ = request;
  Status changed = change();
  if (!changed) {
    // Of the writes that may come again together, all from the first failure to the last are reported as failed.
    if (progress.failure == 0 || request - progress.last_failed_request > pb::FilesRequest::MAX_OUTSTANDING) {
      progress.first_failed_request = request;
    }
    progress.last_failed_request = request;
    progress.failure = changed.error().code;
  }
  progress.done_request = request;
  TRY(journal_.ledger().save_progress());
  return changed;
}

void Changes::forget_saved() {
  saved_.clear();
  saved_entries_ = 0;
}

Result<int> Changes::open(const Place& place, const FileStatus& status, int flags) {
  for (const OpenFile& open : open_files_) {
    if (open.id == status.id && open.flags == flags) return open.file.get();
  }
  TRY_ASSIGN(Fd file, journal_.open_as_owner(place, status, flags));
  if (open_files_.size() == kMaxOpenFiles) open_files_.pop_front();
  return open_files_.emplace_back(OpenFile{status.id, flags, std::move(file)}).file.get();
}

Record Changes::new_record(Record::Kind kind, const std::string& path) const {
  Record record;
  record.set_kind(kind);
  record.set_run(run_);
  record.set_request(request_);
  record.set_path(path);
  return record;
}

Result<Stamp> Changes::prepare(const Place& place, const FileStatus& status, bool appending) {
  TRY_ASSIGN(Stamp stamp, journal_.ledger().observe(status, journal_.epoch()));
  if (!appending) stamp.flags |= Stamp::kRewritten;
  TRY(journal_.note_unsynced(place.path()));
  if (const auto found = saved_.find(stamp.serial); found != saved_.end()) {
    const Saved& saved = found->second;
    if (saved.generation == stamp.generation && (appending || !saved.appending || saved.made)) return stamp;
    // A shared log will be left alone, so it needs no more records.
    if (appending && saved.appending && stamp.spoiled_generation <= saved.generation) return stamp;
  }
  Record record = new_record(Record::BASELINE, place.path());
  *record.mutable_file() = describe(stamp, status);
  record.set_appending(appending);
  TRY(journal_.add(record));
  saved_[stamp.serial] = {.generation = stamp.generation, .size = status.size(), .appending = appending};
  ++saved_entries_;
  return stamp;
}

// Saves the blocks from `from` up to `to`, which are offsets, unless they are saved already or hold nothing old.
Status Changes::save_blocks(const Place& place, const FileStatus& status, const Stamp& stamp, std::uint64_t from,
                            std::uint64_t to) {
  Saved& saved = saved_.at(stamp.serial);
  to = std::min(to, saved.size);
  for (std::uint64_t block = from / kBlockBytes; from < to && block * kBlockBytes < to; ++block) {
    if (saved.blocks.contains(block)) continue;
    const std::uint64_t first = block;
    while ((block + 1) * kBlockBytes < to && !saved.blocks.contains(block + 1) &&
           (block + 1 - first) * kBlockBytes < UndoLog::kMaxDataBytes) {
      ++block;
    }
    const std::uint64_t offset = first * kBlockBytes;
    TRY_ASSIGN(const int file, open(place, status, O_RDWR));
    TRY_ASSIGN(const std::string old, read_at(file, std::min((block + 1) * kBlockBytes, saved.size) - offset, offset));
    Record record = new_record(Record::BLOCK, place.path());
    *record.mutable_file() = describe(stamp, status);
    record.set_offset(offset);
    TRY(journal_.add(record, old));
    for (std::uint64_t done = first; done <= block; ++done, ++saved_entries_) saved.blocks.insert(done);
  }
  return {};
}

Status Changes::write(const Place& place, const FileStatus& status, const pb::FilesRequest::Write& write) {
  if (write.append()) return append(place, status, write.data());
  TRY_ASSIGN(const int file, open(place, status, O_RDWR));
  TRY_ASSIGN(Stamp stamp, prepare(place, status, false));
  TRY(save_blocks(place, status, stamp, write.offset(), write.offset() + write.data().size()));
  TRY(journal_.ledger().begin_change(stamp));
  Status written = write_all_at(file, write.data(), write.offset());
  TRY_ASSIGN(const FileStatus after, status_at(file));
  TRY(journal_.ledger().end_change(stamp, after));
  return written;
}

Status Changes::append(const Place& place, const FileStatus& status, std::string_view data) {
  Ledger& ledger = journal_.ledger();
  Progress& progress = ledger.progress();
  const bool interrupted = progress.append_request == request_;
  if (interrupted && status.size() > progress.append_offset) {
    TRY_ASSIGN(const int reader, open(place, status, O_RDONLY));
    const std::size_t size = std::min<std::uint64_t>(status.size() - progress.append_offset, kMaxAppendSearch);
    TRY_ASSIGN(const std::string since, read_at(reader, size, progress.append_offset));
    if (since.find(data) != std::string::npos) {
      data = {};
    } else if (data.starts_with(since)) {
      data.remove_prefix(since.size());
    } else {
      progress.append_offset = status.size();
    }
  }
  TRY_ASSIGN(const int file, open(place, status, O_WRONLY | O_APPEND));
  TRY_ASSIGN(Stamp stamp, prepare(place, status, true));
  if (data.empty()) return {};
  if (!interrupted) progress.append_offset = status.size();
  progress.append_request = request_;
  TRY(ledger.save_progress());
  TRY(ledger.begin_change(stamp, data.size()));
  Status written = write_all(file, data);
  TRY_ASSIGN(const FileStatus after, status_at(file));
  TRY(ledger.observe(after, journal_.epoch()));  // Notices if someone else has just appended too.
  return written;
}

Status Changes::change(const Place& place, const FileStatus& status, const pb::FilesRequest::Change& change) {
  if (change.has_size()) {
    if (!status.regular()) return system_error("truncate " + place.path(), status.folder() ? EISDIR : EINVAL);
    TRY(resize(place, status, change.size()));
  }
  if (change.has_mode()) {
    TRY_ASSIGN(const FileStatus resized, place.status());
    TRY(set_mode(place, resized, harmless((status.st_mode & S_IFMT) | (change.mode() & 07777))));
  }
  if (change.touch()) return set_times(place, kNow, kNow);
  if (!change.has_accessed_ns() && !change.has_modified_ns()) return {};
  return set_times(place, change.has_accessed_ns() ? from_ns(change.accessed_ns()) : kOmit,
                   change.has_modified_ns() ? from_ns(change.modified_ns()) : kOmit);
}

Status Changes::resize(const Place& place, const FileStatus& status, std::uint64_t size) {
  TRY_ASSIGN(const int file, open(place, status, O_RDWR));
  // Opening an empty log with O_TRUNC only sets its time, and it can still be shared.
  TRY_ASSIGN(Stamp stamp, prepare(place, status, size == status.size()));
  Saved& saved = saved_.at(stamp.serial);
  if (size < saved.size && size < status.size()) {
    for (auto at = static_cast<off_t>(size); at < static_cast<off_t>(saved.size);) {
      at = ::lseek(file, at, SEEK_DATA);
      if (at < 0 && errno == ENXIO) break;
      const off_t end = at < 0 ? at : ::lseek(file, at, SEEK_HOLE);
      if (end < 0) return system_error("read " + place.path());
      TRY(save_blocks(place, status, stamp, at, end));
      at = end;
    }
    Record record = new_record(Record::CUT, place.path());
    *record.mutable_file() = describe(stamp, status);
    record.set_offset(size);
    TRY(journal_.add(record));
  }
  TRY(journal_.ledger().begin_change(stamp));
  Status resized =
      ::ftruncate(file, static_cast<off_t>(size)) == 0 ? Status() : system_error("truncate " + place.path());
  if (resized) saved.size = std::min(saved.size, size);
  TRY_ASSIGN(const FileStatus after, status_at(file));
  TRY(journal_.ledger().end_change(stamp, after));
  return resized;
}

bool Changes::is_new(const Stamp& stamp) const {
  const auto found = saved_.find(stamp.serial);
  return found != saved_.end() && found->second.made && found->second.generation == stamp.generation;
}

Status Changes::set_mode(const Place& place, const FileStatus& status, mode_t mode) {
  if (mode == status.st_mode) return {};
  TRY_ASSIGN(const Stamp stamp, journal_.ledger().observe(status, journal_.epoch()));
  if (!is_new(stamp)) {
    Record record = new_record(Record::MODE, place.path());
    *record.mutable_file() = describe(stamp, status);
    record.set_new_mode(mode);
    TRY(journal_.add(record));
  }
  TRY(journal_.note_unsynced(place.path()));
  return place.set_mode(mode);
}

Status Changes::set_times(const Place& place, const timespec& accessed, const timespec& modified) {
  TRY_ASSIGN(const FileStatus before, place.status());
  if (!before.regular()) return place.set_times(accessed, modified);
  TRY_ASSIGN(Stamp stamp, prepare(place, before, true));
  TRY(journal_.ledger().begin_change(stamp));
  Status set = place.set_times(accessed, modified);
  TRY_ASSIGN(const FileStatus after, place.status());
  TRY(journal_.ledger().end_change(stamp, after));
  return set;
}

Status Changes::make(const Place& place, mode_t mode, const std::string& target) {
  if (place.status()) return system_error("make " + place.path(), EEXIST);
  Record record = new_record(Record::MADE, place.path());
  record.mutable_file()->set_serial(random_id() | 1);
  record.mutable_file()->set_mode(mode);
  return change_names(record, [&] { return place.make(harmless(mode), target); });
}

Status Changes::link(const Place& from, const FileStatus& status, const Place& to) {
  if (to.status()) return system_error("link " + to.path(), EEXIST);
  TRY_ASSIGN(const Stamp stamp, journal_.ledger().observe(status, journal_.epoch()));
  Record record = new_record(Record::LINKED, to.path());
  *record.mutable_file() = describe(stamp, status);
  return change_names(record, [&] { return from.link_to(to); });
}

Result<Record::File> Changes::set_aside(const Place& place, const FileStatus& status, const std::string& other_name) {
  // NFS would keep the file under another name while it is open here.
  std::erase_if(open_files_, [&](const OpenFile& open) { return open.id == status.id; });
  TRY_ASSIGN(const Stamp stamp, journal_.ledger().observe(status, journal_.epoch()));
  Record::File file = describe(stamp, status);
  file.set_last_name(status.folder() || journal_.count_links(status) == 1);
  if (S_ISLNK(status.st_mode)) {
    TRY_ASSIGN(*file.mutable_target(), link_target_at(place.dir(), place.name()));
  }
  if (file.last_name() && (!status.regular() || is_new(stamp))) return file;
  TRY(journal_.sync_file(place.path()));  // Its content lives on, and can't be found by this name later.
  if (!other_name.empty() && other_name != place.path() && holds(other_name, status.id)) {
    file.set_other_name(other_name);
  } else {
    TRY(journal_.keep(place, status, file));
  }
  return file;
}

Status Changes::remove(const Place& place, const FileStatus& status, const std::string& other_name) {
  Record record = new_record(Record::REMOVED, place.path());
  TRY_ASSIGN(*record.mutable_file(), set_aside(place, status, other_name));
  return change_names(record, [&] { return place.remove(status.folder()); });
}

Status Changes::rename(const Place& from, const FileStatus& status, const Place& to, bool no_replace,
                       const std::string& other_name) {
  const auto replaced = to.status();
  if (replaced && no_replace) return system_error("rename " + from.path(), EEXIST);
  if (replaced && replaced->id == status.id) return {};
  TRY_ASSIGN(const Stamp stamp, journal_.ledger().observe(status, journal_.epoch()));
  Record record = new_record(Record::RENAMED, from.path());
  record.set_to(to.path());
  *record.mutable_file() = describe(stamp, status);
  if (replaced) {
    TRY_ASSIGN(*record.mutable_replaced(), set_aside(to, *replaced, other_name));
  }
  return change_names(record, [&] { return from.rename_to(to, no_replace); });
}

Status Changes::change_names(const Record& record, const std::function<Status()>& change) {
  if (Status added = journal_.add(record); !added) {
    journal_.discard_kept(record.file().kept());
    journal_.discard_kept(record.replaced().kept());
    return added;
  }
  Status changed = change();
  if (!changed) {
    TRY(withdraw(record));
    return changed;
  }
  TRY(journal_.note_unsynced(record));
  return complete(record);
}

Status Changes::complete(const Record& record) {
  if (record.kind() == Record::MADE) {
    const auto status = status_of(record.path());
    if (!status) return system_error("make " + record.path(), ENOENT);
    Stamp stamp{.serial = record.file().serial(), .id = status->id, .epoch = journal_.epoch()};
    if (status->regular()) saved_[stamp.serial] = {.appending = true, .made = true};
    ++saved_entries_;
    return journal_.ledger().end_change(stamp, *status);
  }
  const Record::File& gone = record.kind() == Record::REMOVED ? record.file() : record.replaced();
  saved_.erase(gone.serial());
  return gone.last_name() ? journal_.ledger().drop(gone.serial()) : Status();
}

Status Changes::withdraw(const Record& record) {
  TRY(journal_.log().shrink(journal_.log().size() - 1));
  journal_.discard_kept(record.file().kept());
  journal_.discard_kept(record.replaced().kept());
  return {};
}

}  // namespace gleaner::shadow
