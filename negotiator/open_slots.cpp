#include "negotiator/open_slots.h"

#include <algorithm>

namespace gleaner::negotiator {

NameStart start_of(std::string_view name) {
  NameStart start{};
  for (std::size_t at = 0; at < sizeof start; ++at) {
    std::uint64_t& word = start.at(at / sizeof word);
    word = word << 8 | (at < name.size() ? static_cast<unsigned char>(name[at]) : 0);
  }
  return start;
}

// What nearly every job and the default policy read. The first job after a start then finds those columns filled.
OpenSlots::OpenSlots() {
  table_.read_ahead({"Arch", "OpSys", "Disk", "Memory", "Cpus", "FileSystemDomain", "HasFileTransfer", "TotalGPUs",
                     "Rank", "Requirements", "Start", "KeyboardIdle", "OnBattery", "OwnerLoadAvg", "MemoryIsShort"});
}

void OpenSlots::read(Row row, const Slot& slot) {
  table_.set(row, slot.ad());
  summaries_.resize(slots_.size());
  summaries_[row] = {slot.free_cores(), start_of(slot.name())};
}

void OpenSlots::update(Slot& slot) {
  if (!slot.open()) return remove(slot);
  const auto [entry, is_new] = rows_.try_emplace(&slot, static_cast<Row>(slots_.size()));
  if (is_new) slots_.push_back(&slot);
  read(entry->second, slot);
  for (const classad::Name& name : slot.dependencies().ticking) {
    if (ticking_.size() < kMaxTicking) ticking_.insert(name);
  }
}

void OpenSlots::remove(const Slot& slot) {
  const auto removed = rows_.extract(&slot);
  if (!removed) return;
  if (Slot* last = slots_.back(); last != &slot) {
    slots_[rows_.at(last) = removed.mapped()] = last;
    read(removed.mapped(), *last);
  }
  slots_.pop_back();
  table_.remove_last();
}

void OpenSlots::reread(const Slot& slot) { read(rows_.at(&slot), slot); }

classad::Table::Rows OpenSlots::rows_of(std::span<Slot* const> slots) const {
  if (slots.data() == slots_.data()) return table_.all();
  classad::Table::Rows rows;
  rows.reserve(slots.size());
  for (const Slot* slot : slots) rows.push_back(rows_.at(slot));
  return rows;
}

bool OpenSlots::may_read_clock(const Demand& demand) const {
  return ticking_.size() == kMaxTicking || std::ranges::any_of(demand.dependencies().target, [this](const auto& name) {
           return ticking_.contains(name);
         });
}

}  // namespace gleaner::negotiator
