// shadow/files/undo_log.h: one epoch's undo records, in a file of their own.
// Each record is checksummed and synced as it is added, so only the last can be torn, and that one is dropped.
// Damage anywhere else is an error, as is a newer format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fd.h"
#include "wire/undo.pb.h"

namespace gleaner::shadow {

class UndoLog {
 public:
  static constexpr std::size_t kMaxDataBytes = std::size_t{4} << 20;

  // Appears whole, with its first record, or not at all.
  static Result<UndoLog> create(const std::string& path, const pb::UndoRecord& first);
  static Result<UndoLog> open(const std::string& path);
  static Result<pb::UndoRecord> first_record(const std::string& path);

  std::size_t size() const { return offsets_.size() - 1; }
  Result<pb::UndoRecord> read(std::size_t index, std::string* data = nullptr) const;
  Status add(const pb::UndoRecord& record, std::string_view data = {});
  // Durably drops all but the first `count` records.
  Status shrink(std::size_t count);

 private:
  UndoLog(std::string path, Fd file);
  static Result<UndoLog> open_empty(const std::string& path);
  Result<pb::UndoRecord> read_from(std::uint64_t offset, std::string* data, std::uint64_t* end) const;
  Status scan();

  std::string path_;
  Fd file_;
  std::vector<std::uint64_t> offsets_;  // Of each record, and of the end.
};

}  // namespace gleaner::shadow
