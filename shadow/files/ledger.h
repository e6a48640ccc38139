// shadow/files/ledger.h: what a job last left in each file that it changed, and how far its run has come.
// It tells the job's changes from other people's. Updates go straight to a file, so they outlive the process. They
// are synced only once a minute, under a lease that bounds what a power cut can leave unexplained.
#pragma once

#include <cerrno>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "shadow/files/place.h"

namespace gleaner::shadow {

// A stored format, as is Progress.
struct Stamp {
  static constexpr std::uint32_t kShared = 1;     // Someone else has appended to it.
  static constexpr std::uint32_t kRewritten = 2;  // The job has done more than append.

  std::uint64_t serial = 0;
  std::uint64_t id = 0;
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t unsure_until_ns = 0;      // A change was under way, so differences up to this time are the job's.
  std::uint64_t epoch = 0;               // The last in which the job touched it.
  std::uint32_t appending_bytes = 0;     // If that change was an append.
  std::uint32_t generation = 0;          // Counts the times that someone else was seen to have written.
  std::uint32_t spoiled_generation = 0;  // The last of those that was more than an append.
  std::uint32_t flags = 0;
};

struct Progress {
  std::uint64_t magic = 0;
  std::uint32_t version = 0;
  std::uint32_t run = 0;  // The run that is being served. 0 during a rollback, and after a reboot.
  std::uint64_t boot = 0;
  std::uint64_t unused = 0;
  std::uint64_t newest_epoch = 0;
  std::uint64_t done_request = 0;  // Changes up to this one have been made, or have failed.
  std::uint64_t first_failed_request = 0;
  std::uint64_t last_failed_request = 0;
  std::int64_t failure = 0;
  std::uint64_t append_request = 0;  // The latest append, and where the file ended before it.
  std::uint64_t append_offset = 0;
  std::int64_t lease_until_ns = 0;
  std::int64_t lease_from_ns = 0;
  std::int64_t reboot_from_ns = 0;  // The lease that a reboot cut short, until a rollback has been through.
  std::int64_t reboot_until_ns = 0;
  std::int64_t sync_failure = 0;  // Why a file could not be synced, until a rollback.
};

struct Boot {
  std::uint64_t id = 0;  // Tells one boot of this machine from another.
  std::int64_t started_ns = 0;
};

Boot this_boot();

// The code of a failure to write the journal. It ends the run: the job must not take it for its own file's error.
inline constexpr int kJournalFailure = ENOTRECOVERABLE;
Diagnostic journal_failure(const Diagnostic& problem);

class Ledger {
 public:
  static constexpr std::size_t kMaxFiles = 1'000'000;

  static Result<Ledger> open(const std::string& path, Boot boot);

  Progress& progress() { return progress_; }
  Status save_progress();
  Status sync();
  // Call before changing anything.
  Status renew_lease();

  const Stamp* find(std::uint64_t serial) const;
  const Stamp* find_by_id(std::uint64_t id) const;
  // The file's stamp, which is made if need be. A change by someone else starts a new generation.
  Result<Stamp> observe(const FileStatus& file, std::uint64_t epoch);
  // Around each change to a file's content or times.
  Status begin_change(Stamp& stamp, std::uint32_t appending_bytes = 0);
  Status end_change(Stamp& stamp, const FileStatus& file);
  // Any other stamp with the same id is of a file that has gone, and is dropped.
  Status put(const Stamp& stamp);
  Status drop(std::uint64_t serial);
  Status drop_before(std::uint64_t epoch);

 private:
  explicit Ledger(Fd file) : file_(std::move(file)) {}
  Status load(const std::string& path);
  Status write(std::string_view bytes, std::uint64_t offset);
  Status write_slot(std::size_t slot);
  bool explains(const Stamp& stamp, const FileStatus& file) const;

  Fd file_;
  Progress progress_;
  std::vector<Stamp> slots_;
  std::vector<std::size_t> free_slots_;
  std::map<std::uint64_t, std::size_t> by_serial_, by_id_;
};

}  // namespace gleaner::shadow
