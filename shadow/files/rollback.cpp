#include "shadow/files/rollback.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/steps.h"
#include "base/text.h"

namespace gleaner::shadow {
namespace {

using Record = pb::UndoRecord;

constexpr std::size_t kMaxRollbackNotes = 20;

// What the records that are to be undone say of one file.
struct History {
  std::optional<std::uint32_t> first_generation;  // At the first change to its content.
  bool made = false;
  bool rewritten = false;
};

struct Found {
  Place place;
  FileStatus status;
  Stamp stamp;
};

bool is_missing(const Diagnostic& problem) { return problem.code == ENOENT || problem.code == ENOTDIR; }

class Rollback {
 public:
  Rollback(Journal& journal, std::uint64_t epoch, bool accept_changes)
      : journal_(journal), ledger_(journal.ledger()), epoch_(epoch), accept_changes_(accept_changes) {}

  Result<RolledBack> run() {
    const Status undone = undo_all();
    if (!undone && !outcome_.conflict) return undone.error();
    return std::move(outcome_);
  }

 private:
  Status undo_all() {
    ledger_.progress().sync_failure = 0;
    if (!journal_.epochs().contains(epoch_)) {
      TRY(conflict(epoch_ == 0 ? "the job must start afresh, but its earlier changes to files can no longer be undone"
                               : "the record of the job's changes to files since its checkpoint is gone"));
      return journal_.restart_at(epoch_);
    }
    TRY(read_histories());
    for (;;) {
      TRY(undo_newest_epoch());
      reach_step("epoch-undone");
      if (journal_.epoch() == epoch_) break;
      TRY(journal_.drop_newest_epoch());
    }
    ledger_.progress().reboot_until_ns = 0;
    return ledger_.save_progress();
  }

  Status read_histories() {
    for (auto number = journal_.epochs().find(epoch_); number != journal_.epochs().end(); ++number) {
      TRY_ASSIGN(const UndoLog log, UndoLog::open(journal_.log_path(*number)));
      for (std::size_t index = 1; index < log.size(); ++index) {
        TRY_ASSIGN(const Record record, log.read(index));
        if (record.kind() != Record::MADE && record.kind() != Record::BASELINE) continue;
        History& history = histories_[record.file().serial()];
        if (!history.first_generation) history.first_generation = record.file().generation();
        history.made |= record.kind() == Record::MADE;
        history.rewritten |= record.kind() == Record::BASELINE && !record.appending();
      }
    }
    return {};
  }

  // Any run of changes to content can be undone twice, but a change of names only if nothing has been undone since.
  Status undo_newest_epoch() {
    std::string data;
    for (std::size_t index = journal_.log().size() - 1; index > 0; --index) {
      TRY_ASSIGN(const Record record, journal_.log().read(index, &data));
      if (changes_names(record)) TRY(commit(index + 1));
      TRY(ledger_.renew_lease());
      if (Status undone = undo(record, data); !undone) {
        // Someone has moved a folder away, or shut the job out of it.
        const int code = undone.error().code;
        const bool in_the_way = is_missing(undone.error()) || code == EACCES || code == EPERM || code == ELOOP ||
                                code == EEXIST || code == ENOTEMPTY;
        if (outcome_.conflict || !in_the_way) return undone;
        TRY(conflict(fmt::format("{} can't be put back as it was: {}", printable(record.path()),
                                 printable(undone.error().cause))));
      }
      reach_step("record-undone");
      if (!changes_names(record)) continue;
      TRY(journal_.sync_file(std::string(parent_of(record.path()))));
      if (!record.to().empty()) TRY(journal_.sync_file(std::string(parent_of(record.to()))));
      TRY(commit(index));
      journal_.discard_kept(record.file().kept());
      journal_.discard_kept(record.replaced().kept());
    }
    return commit(1);
  }

  Status commit(std::size_t remaining) {
    if (journal_.log().size() == remaining) return {};
    TRY(journal_.sync());
    return journal_.log().shrink(remaining);
  }

  Status undo(const Record& record, std::string_view data) {
    switch (record.kind()) {
      case Record::BASELINE:
      case Record::BLOCK:
      case Record::CUT:
        return undo_content(record, data);
      case Record::MODE:
        return undo_mode(record);
      case Record::MADE:
      case Record::LINKED:
        return undo_new_name(record);
      case Record::REMOVED:
        return bring_back(record.path(), record.file());
      case Record::RENAMED:
        TRY(undo_rename(record));
        return record.has_replaced() ? bring_back(record.to(), record.replaced()) : Status();
      default:
        return Diagnostic{.cause = "the job's undo journal has a record of an unknown kind", .code = EPROTO};
    }
  }

  void note(std::string text) {
    if (outcome_.notes.size() < kMaxRollbackNotes && std::ranges::count(outcome_.notes, text) == 0) {
      outcome_.notes.push_back(std::move(text));
    }
  }

  // Succeeds if the job is to go on all the same.
  Status conflict(std::string cause) {
    if (accept_changes_) {
      note(cause + "; going on, as AcceptFileChanges asks");
      return {};
    }
    outcome_.conflict = Diagnostic{.cause = std::move(cause)};
    return *outcome_.conflict;
  }

  Status changed_by_someone(const std::string& path, std::string_view verb) {
    return conflict(
        fmt::format("someone else {} {}, so the job's own changes to it can't be undone", verb, printable(path)));
  }

  bool is_same_file(const Record::File& file, const FileStatus& status) const {
    if ((file.mode() & S_IFMT) != (status.st_mode & S_IFMT)) return false;
    if (const Stamp* stamp = ledger_.find(file.serial())) return stamp->id == status.id;
    // Its stamp was lost in a crash. A file that the job had only just made has no id in its record either.
    const bool cut_short = status.changed_ns() <= ledger_.progress().reboot_until_ns;
    if (ledger_.find_by_id(status.id) != nullptr) return false;
    if (file.id() != 0) return file.id() == status.id && cut_short;
    return cut_short || !status.regular() || status.size() == 0;
  }

  Stamp stamp_from(const Record::File& file, const FileStatus& status) const {
    return {.serial = file.serial(),
            .id = status.id,
            .size = status.size(),
            .modified_ns = status.modified_ns(),
            .epoch = journal_.epoch(),
            .generation = file.generation(),
            .spoiled_generation = file.spoiled_generation(),
            .flags = file.flags()};
  }

  // The job's file at `path`, or nothing if what is there is to be left alone.
  Result<std::optional<Found>> find(const std::string& path, const Record& record) {
    const Record::File& file = record.file();
    const History& history = histories_[file.serial()];
    auto place = Place::find(path);
    const auto status = place ? place->status() : place.error();
    if (!status) {
      if (!is_missing(status.error())) return status.error();
      // It matters only if the job would resume without a file that it had.
      const bool needed = history.rewritten || record.kind() == Record::RENAMED;
      if (needed && !history.made && epoch_ != 0) TRY(changed_by_someone(path, "removed"));
      return std::nullopt;
    }
    if (!is_same_file(file, *status)) {
      if (!status->folder()) TRY(changed_by_someone(path, "replaced"));
      return std::nullopt;
    }
    if (ledger_.find(file.serial()) == nullptr) TRY(ledger_.put(stamp_from(file, *status)));
    TRY_ASSIGN(const Stamp stamp, ledger_.observe(*status, 0));
    if (!history.first_generation || stamp.generation <= *history.first_generation) {
      return Found{std::move(*place), *status, stamp};
    }
    const bool rewritten = history.rewritten || (history.made && (stamp.flags & Stamp::kRewritten) != 0);
    if (rewritten || stamp.spoiled_generation > *history.first_generation) {
      TRY(changed_by_someone(path, "changed"));
    } else if (record.kind() == Record::RENAMED || record.kind() == Record::LINKED) {
      return Found{std::move(*place), *status, stamp};
    } else {
      note(fmt::format("others append to {} too, so it is left as it is, and lines may repeat", printable(path)));
    }
    return std::nullopt;
  }

  Status undo_content(const Record& record, std::string_view data) {
    TRY_ASSIGN(auto found, find(record.path(), record));
    if (!found) return {};
    TRY_ASSIGN(const Fd file, journal_.open_as_owner(found->place, found->status, O_WRONLY));
    TRY(journal_.note_unsynced(record.path()));
    TRY(ledger_.begin_change(found->stamp));
    if (record.kind() == Record::BLOCK) {
      TRY(write_all_at(file.get(), data, record.offset()));
    } else {
      const std::uint64_t size = record.kind() == Record::CUT ? record.offset() : record.file().size();
      if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0) return system_error("truncate " + record.path());
    }
    // Only a file's owner may set its time, and the content matters more.
    if (record.kind() == Record::BASELINE) (void)found->place.set_times(kOmit, from_ns(record.file().modified_ns()));
    TRY_ASSIGN(const FileStatus after, status_at(file.get()));
    return ledger_.end_change(found->stamp, after);
  }

  Status undo_mode(const Record& record) {
    TRY_ASSIGN(const auto found, find(record.path(), record));
    // The kernel may have dropped the set-group-id bit.
    if (!found || (found->status.st_mode & 0777) != (record.new_mode() & 0777)) return {};
    TRY(journal_.note_unsynced(record.path()));
    return found->place.set_mode(record.file().mode());
  }

  Status undo_new_name(const Record& record) {
    TRY_ASSIGN(const auto found, find(record.path(), record));
    if (!found) return {};
    const Status removed = found->place.remove(found->status.folder());
    if (!removed && removed.error().code == ENOTEMPTY) {
      note(fmt::format("the folder {} is left in place, as it holds others' files", printable(record.path())));
      return {};
    }
    TRY(removed);
    return record.kind() == Record::MADE ? ledger_.drop(record.file().serial()) : Status();
  }

  Status undo_rename(const Record& record) {
    TRY_ASSIGN(const Place from, Place::find(record.path()));
    const auto in_place = from.status();
    if (in_place && is_same_file(record.file(), *in_place)) return {};
    TRY_ASSIGN(const auto found, find(record.to(), record));
    if (!found) return {};
    if (in_place) return changed_by_someone(record.path(), "made");
    return found->place.rename_to(from, true);
  }

  Status bring_back(const std::string& path, const Record::File& file) {
    TRY_ASSIGN(const Place place, Place::find(path));
    if (const auto there = place.status()) {
      if (is_same_file(file, *there)) return {};
      const bool untouched = there->id == file.id() && there->modified_ns() == file.modified_ns();
      if (untouched || (there->folder() && S_ISDIR(file.mode()))) return ledger_.put(stamp_from(file, *there));
      return changed_by_someone(path, "made another");
    }
    if (!file.other_name().empty()) {
      TRY_ASSIGN(const Place other, Place::find(file.other_name()));
      TRY_ASSIGN(const FileStatus status, other.status());
      return is_same_file(file, status) ? other.link_to(place) : changed_by_someone(other.path(), "replaced");
    }
    if (!file.kept_as_link()) return remake(place, file);

    const std::string kept = journal_.kept_path(file.kept());
    TRY_ASSIGN(const FileStatus status, status_at(AT_FDCWD, kept));
    if (ledger_.find(file.serial()) == nullptr) {
      Stamp stamp = stamp_from(file, status);
      stamp.size = file.size();
      stamp.modified_ns = file.modified_ns();
      TRY(ledger_.put(stamp));
    }
    if (::linkat(AT_FDCWD, kept.c_str(), place.dir(), place.name(), 0) != 0) return system_error("restore " + path);
    return {};
  }

  // Under another name first, so that a crash leaves either the whole file or none.
  Status remake(const Place& place, const Record::File& file) {
    const std::string name = ".gleaner-" + hex_number(file.serial());
    TRY_ASSIGN(const Place draft, Place::find(join_path(parent_of(place.path()), name)));
    (void)draft.remove(S_ISDIR(file.mode()));
    TRY(draft.make((file.mode() & S_IFMT) | 0700, file.target()));
    if (!file.kept().empty()) {
      TRY_ASSIGN(const FileStatus empty, draft.status());
      TRY_ASSIGN(const Fd from, open_file(journal_.kept_path(file.kept()), O_RDONLY));
      TRY_ASSIGN(const Fd to, draft.open_regular(O_WRONLY, empty.id));
      TRY(copy_content(from.get(), to.get()));
    }
    // The submitter may not be in the group.
    std::ignore = ::fchownat(draft.dir(), draft.name(), -1, file.group(), AT_SYMLINK_NOFOLLOW);
    if (!S_ISLNK(file.mode())) TRY(draft.set_mode(file.mode()));
    TRY(draft.set_times(kOmit, from_ns(file.modified_ns())));
    TRY(journal_.sync_file(draft.path()));
    TRY_ASSIGN(const FileStatus status, draft.status());
    TRY(ledger_.put(stamp_from(file, status)));
    TRY(ledger_.sync());
    return draft.rename_to(place, true);
  }

  Journal& journal_;
  Ledger& ledger_;
  const std::uint64_t epoch_;
  const bool accept_changes_;
  std::map<std::uint64_t, History> histories_;  // By serial.
  RolledBack outcome_;
};

}  // namespace

Result<RolledBack> roll_back(Journal& journal, std::uint64_t epoch, bool accept_changes) {
  return Rollback(journal, epoch, accept_changes).run();
}

}  // namespace gleaner::shadow
