// shadow/files/changes.h: makes a run's changes to the submit host's files, each of them once and each undoably.
// The caller has checked that the paths are writable. A failure carries the errno value for the job.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "shadow/files/journal.h"
#include "wire/files.pb.h"

namespace gleaner::shadow {

class Changes {
 public:
  Changes(Journal& journal, std::uint32_t run) : journal_(journal), run_(run) {}

  // Completes or withdraws the change that an earlier process was killed in.
  Status recover();
  // Runs `change`, which calls one of the functions below, unless this request has been through already.
  Status once(std::uint64_t request, const std::function<Status()>& change);
  // After a new epoch has started.
  void forget_saved();

  Status write(const Place& place, const FileStatus& status, const pb::FilesRequest::Write& write);
  Status change(const Place& place, const FileStatus& status, const pb::FilesRequest::Change& change);
  Status make(const Place& place, mode_t mode, const std::string& target);
  Status link(const Place& from, const FileStatus& status, const Place& to);
  // `other_name` is empty, or a writable path that is thought to be a hard link to the file that goes.
  Status remove(const Place& place, const FileStatus& status, const std::string& other_name);
  Status rename(const Place& from, const FileStatus& status, const Place& to, bool no_replace,
                const std::string& other_name);

 private:
  // What this epoch's records cover of a file. To forget it only costs further records.
  struct Saved {
    std::uint32_t generation = 0;
    std::uint64_t size = 0;  // Nothing beyond this needs saving.
    bool appending = false;
    bool made = false;  // In this epoch, so undoing it needs no content.
    std::set<std::uint64_t> blocks;
  };
  struct OpenFile {
    std::uint64_t id;
    int flags;
    Fd file;
  };

  Result<int> open(const Place& place, const FileStatus& status, int flags);
  pb::UndoRecord new_record(pb::UndoRecord::Kind kind, const std::string& path) const;
  Result<Stamp> prepare(const Place& place, const FileStatus& status, bool appending);
  Status save_blocks(const Place& place, const FileStatus& status, const Stamp& stamp, std::uint64_t from,
                     std::uint64_t to);
  Status append(const Place& place, const FileStatus& status, std::string_view data);
  Status resize(const Place& place, const FileStatus& status, std::uint64_t size);
  Status set_mode(const Place& place, const FileStatus& status, mode_t mode);
  Status set_times(const Place& place, const timespec& accessed, const timespec& modified);
  bool is_new(const Stamp& stamp) const;
  Result<pb::UndoRecord::File> set_aside(const Place& place, const FileStatus& status, const std::string& other_name);
  Status change_names(const pb::UndoRecord& record, const std::function<Status()>& change);
  Status complete(const pb::UndoRecord& record);
  Status withdraw(const pb::UndoRecord& record);

  Journal& journal_;
  std::uint32_t run_;
  std::uint64_t request_ = 0;
  std::map<std::uint64_t, Saved> saved_;  // By serial.
  std::size_t saved_entries_ = 0;
  std::deque<OpenFile> open_files_;  // Kept open because NFS writes a file out at each close.
};

}  // namespace gleaner::shadow
