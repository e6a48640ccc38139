#include "shadow/files/ledger.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/clock.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/random.h"

namespace gleaner::shadow {
namespace {

constexpr std::uint64_t kMagic = 0x7265'6764'656c'6c67;  // "glledger"
constexpr std::uint32_t kLedgerVersion = 1;
constexpr std::int64_t kMinuteNs = 60'000'000'000;

// No entry straddles a disk's sector, so none is ever half written.
static_assert(sizeof(Progress) == 128 && sizeof(Stamp) == 64);

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::int64_t now_ns() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return to_ns(now);
}

}  // namespace

Boot this_boot() {
  const auto id = read_file("/proc/sys/kernel/random/boot_id");
  Boot boot{.started_ns = now_ns() - BootClock::now().time_since_epoch().count()};
  if (id) std::memcpy(&boot.id, sha256(*id).data(), sizeof boot.id);
  return boot;
}

Diagnostic journal_failure(const Diagnostic& problem) {
  return {.cause = "the job's changes can't be journalled: " + problem.cause,
          .remedy = "check the space and the health of the submit host's spool disk",
          .code = kJournalFailure};
}

Result<Ledger> Ledger::open(const std::string& path, Boot boot) {
  if (!path_exists(path)) {
    TRY(replace_file_durably(path, bytes_of(Progress{.magic = kMagic, .version = kLedgerVersion, .boot = boot.id}),
                             0600));
  }
  TRY_ASSIGN(Fd file, open_file(path, O_RDWR));
  Ledger ledger(std::move(file));
  TRY(ledger.load(path));
  if (Progress& progress = ledger.progress_; progress.boot != boot.id) {
    progress.boot = boot.id;
    progress.run = 0;
    if (progress.reboot_until_ns == 0) progress.reboot_from_ns = progress.lease_from_ns;
    progress.reboot_until_ns = std::max(progress.reboot_until_ns, std::min(progress.lease_until_ns, boot.started_ns));
    progress.lease_until_ns = 0;
    TRY(ledger.save_progress());
  }
  return ledger;
}

Status Ledger::load(const std::string& path) {
  TRY_ASSIGN(const std::string bytes, read_to_end(file_.get(), kMaxWholeFile));
  if (bytes.size() >= sizeof progress_) std::memcpy(static_cast<void*>(&progress_), bytes.data(), sizeof progress_);
  if (progress_.magic != kMagic) return Diagnostic{.cause = path + " is damaged", .code = EBADMSG};
  if (progress_.version != kLedgerVersion) {
    return Diagnostic{.cause = "a newer Gleaner wrote " + path, .remedy = "upgrade the submit host", .code = EPROTO};
  }
  for (std::size_t at = sizeof progress_; at + sizeof(Stamp) <= bytes.size(); at += sizeof(Stamp)) {
    Stamp& stamp = slots_.emplace_back();
    std::memcpy(static_cast<void*>(&stamp), bytes.data() + at, sizeof stamp);
    const std::size_t slot = slots_.size() - 1;
    if (stamp.serial == 0 || by_serial_.contains(stamp.serial) || by_id_.contains(stamp.id)) {
      stamp = {};
      free_slots_.push_back(slot);
    } else {
      by_serial_[stamp.serial] = by_id_[stamp.id] = slot;
    }
  }
  return {};
}

Status Ledger::write(std::string_view bytes, std::uint64_t offset) {
  const Status written = write_all_at(file_.get(), bytes, offset);
  return written ? Status() : journal_failure(written.error());
}

Status Ledger::save_progress() { return write(bytes_of(progress_), 0); }

Status Ledger::write_slot(std::size_t slot) {
  return write(bytes_of(slots_[slot]), sizeof(Progress) + slot * sizeof(Stamp));
}

Status Ledger::sync() {
  if (::fdatasync(file_.get()) != 0) return journal_failure(system_error("sync"));
  return {};
}

Status Ledger::renew_lease() {
  const std::int64_t now = now_ns();
  if (now >= progress_.lease_from_ns && now + kMinuteNs < progress_.lease_until_ns) return {};
  // The margins allow for a file server's clock, and for a slow write.
  progress_.lease_from_ns = now - kMinuteNs;
  progress_.lease_until_ns = now + 2 * kMinuteNs;
  TRY(save_progress());
  return sync();
}

const Stamp* Ledger::find(std::uint64_t serial) const {
  const auto found = by_serial_.find(serial);
  return found == by_serial_.end() ? nullptr : &slots_[found->second];
}

const Stamp* Ledger::find_by_id(std::uint64_t id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : &slots_[found->second];
}

bool Ledger::explains(const Stamp& stamp, const FileStatus& file) const {
  if (!file.regular()) return true;
  if (file.size() == stamp.size && (file.modified_ns() == stamp.modified_ns || file.size() == 0)) return true;
  // In doubt, the end of a shared log is someone else's.
  if ((stamp.flags & Stamp::kShared) != 0 && file.size() > stamp.size) return false;
  const std::int64_t changed = file.changed_ns();
  // A power cut may have lost the stamp's last updates, or the file's.
  if (changed <= progress_.reboot_until_ns &&
      (changed >= progress_.reboot_from_ns || file.modified_ns() <= stamp.modified_ns)) {
    return true;
  }
  return changed <= stamp.unsure_until_ns &&
         (stamp.appending_bytes == 0 || file.size() - stamp.size <= stamp.appending_bytes);
}

Result<Stamp> Ledger::observe(const FileStatus& file, std::uint64_t epoch) {
  const Stamp* known = find_by_id(file.id);
  if (known == nullptr && by_id_.size() >= kMaxFiles) {
    return Diagnostic{.cause = fmt::format("the job has changed over {} files since its checkpoints", kMaxFiles),
                      .remedy = "set a shorter checkpoint_interval, or keep scratch files in /tmp",
                      .code = ENOSPC};
  }
  Stamp stamp = known != nullptr ? *known : Stamp{.serial = random_id() | 1, .id = file.id};
  bool news = false;
  if (known != nullptr && !explains(stamp, file)) {
    ++stamp.generation;
    const bool shared = (stamp.flags & Stamp::kShared) != 0;
    // A shared log also shrinks, when another job takes back its own last lines.
    if (shared || file.size() > stamp.size) {
      stamp.flags |= Stamp::kShared;
    } else {
      stamp.spoiled_generation = stamp.generation;
    }
    news = !shared;
  }
  stamp.epoch = std::max(stamp.epoch, epoch);
  TRY(end_change(stamp, file));
  if (news) TRY(sync());
  return stamp;
}

Status Ledger::begin_change(Stamp& stamp, std::uint32_t appending_bytes) {
  TRY(renew_lease());
  stamp.unsure_until_ns = progress_.lease_until_ns;
  stamp.appending_bytes = appending_bytes;
  return put(stamp);
}

Status Ledger::end_change(Stamp& stamp, const FileStatus& file) {
  stamp.size = file.size();
  stamp.modified_ns = file.modified_ns();
  stamp.unsure_until_ns = 0;
  stamp.appending_bytes = 0;
  return put(stamp);
}

Status Ledger::put(const Stamp& stamp) {
  if (const Stamp* other = find_by_id(stamp.id); other != nullptr && other->serial != stamp.serial) {
    TRY(drop(other->serial));
  }
  const auto [entry, added] = by_serial_.try_emplace(stamp.serial, slots_.size());
  if (added && free_slots_.empty()) {
    slots_.emplace_back();
  } else if (added) {
    entry->second = free_slots_.back();
    free_slots_.pop_back();
  } else if (bytes_of(slots_[entry->second]) == bytes_of(stamp)) {
    return {};
  } else {
    by_id_.erase(slots_[entry->second].id);
  }
  slots_[entry->second] = stamp;
  by_id_[stamp.id] = entry->second;
  return write_slot(entry->second);
}

Status Ledger::drop(std::uint64_t serial) {
  const auto entry = by_serial_.extract(serial);
  if (!entry) return {};
  const std::size_t slot = entry.mapped();
  by_id_.erase(slots_[slot].id);
  slots_[slot] = {};
  free_slots_.push_back(slot);
  return write_slot(slot);
}

Status Ledger::drop_before(std::uint64_t epoch) {
  for (const Stamp& stamp : slots_) {
    if (stamp.epoch < epoch) TRY(drop(stamp.serial));
  }
  return {};
}

}  // namespace gleaner::shadow
