// shadow/files/journal.h: a job's undo journal, and the state that making changes and undoing them share.
// Its folder holds the ledger, an undo log for each epoch, and the files that the job removed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shadow/files/ledger.h"
#include "shadow/files/undo_log.h"

namespace gleaner::shadow {

class Journal {
 public:
  static Result<Journal> open(const std::string& folder, Boot boot);

  Ledger& ledger() { return ledger_; }
  UndoLog& log() { return *log_; }  // The newest epoch's.
  const std::set<std::uint64_t>& epochs() const { return epochs_; }
  std::uint64_t epoch() const { return *epochs_.rbegin(); }
  std::string log_path(std::uint64_t epoch) const;

  // Adds a record, once the changes that it builds on are durable.
  Status add(const pb::UndoRecord& record, std::string_view data = {});
  // Notes what sync() must sync once a record's change, or its undoing, has been made.
  Status note_unsynced(const pb::UndoRecord& record);
  Status note_unsynced(const std::string& path);
  Status sync_file(const std::string& path);
  Status sync();  // Once any sync has failed, so does this, until a rollback.

  // Syncs first. `digests` name the stored contents that the epoch needs.
  Status start_epoch(const std::vector<std::string>& digests);
  Result<std::set<std::string>> needed_digests() const;
  Status forget_before(std::uint64_t oldest);
  // For an epoch whose records have all been undone.
  Status drop_newest_epoch();
  // Gives up all records, and makes the files' present state that of this epoch.
  Status restart_at(std::uint64_t number);

  // Keeps a file that is about to be removed: as a hard link if that can be, or else as a copy.
  Status keep(const Place& place, const FileStatus& status, pb::UndoRecord::File& file);
  std::string kept_path(const std::string& name) const { return folder_ + "/kept/" + name; }
  void discard_kept(const std::string& name);
  // The number of a file's names, without the journal's own.
  std::uint32_t count_links(const FileStatus& status) const;

  // A job may hold a file open whose mode now denies it. So the file's owner gets in whatever the mode, as with NFS.
  Result<Fd> open_as_owner(const Place& place, const FileStatus& status, int flags) const;

 private:
  Journal(std::string folder, Ledger ledger) : folder_(std::move(folder)), ledger_(std::move(ledger)) {}
  Status load();
  Status restore_loosened_mode() const;
  Status sync_folders();
  Status sync_noted();
  Status discard_kept_unless(std::uint64_t oldest, std::uint64_t newest);

  std::string folder_;
  Ledger ledger_;
  std::set<std::uint64_t> epochs_;
  std::optional<UndoLog> log_;
  std::map<std::uint64_t, std::uint32_t> kept_links_;  // By id, for files that had other names.
  std::set<std::string> unsynced_files_, unsynced_folders_;
  bool only_creations_unsynced_ = true;
};

// The parts of a record that describe a file.
pb::UndoRecord::File describe(const Stamp& stamp, const FileStatus& status);
bool changes_names(const pb::UndoRecord& record);

}  // namespace gleaner::shadow
