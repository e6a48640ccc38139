#include "negotiator/open_slots.h"

#include <algorithm>

namespace gleaner::negotiator {

void OpenSlots::update(Slot& slot) {
  if (!slot.open()) return remove(slot);
  const auto [entry, is_new] = rows_.try_emplace(&slot, static_cast<Row>(slots_.size()));
  if (is_new) slots_.push_back(&slot);
  table_.set(entry->second, slot.ad());
  for (const classad::Name& name : slot.dependencies().ticking) {
    if (ticking_.size() < kMaxTicking) ticking_.insert(name);
  }
}

void OpenSlots::remove(const Slot& slot) {
  const auto removed = rows_.extract(&slot);
  if (!removed) return;
  if (Slot* last = slots_.back(); last != &slot) {
    slots_[rows_.at(last) = removed.mapped()] = last;
    table_.set(removed.mapped(), last->ad());
  }
  slots_.pop_back();
  table_.remove_last();
}

void OpenSlots::reread(const Slot& slot) { table_.set(rows_.at(&slot), slot.ad()); }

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
