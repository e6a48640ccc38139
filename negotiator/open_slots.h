// negotiator/open_slots.h: the slots that can take a claim, with their ads in a table, so that a demand is tried
// against thousands at once. The table holds attributes and no verdicts.
#pragma once

#include <array>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "classad/table.h"
#include "negotiator/parties.h"

namespace gleaner::negotiator {

// In the order of the names that they begin, so that most comparisons need not visit the names.
using NameStart = std::array<std::uint64_t, 3>;
NameStart start_of(std::string_view name);

class OpenSlots {
 public:
  using Row = classad::Table::Row;
  // What settles a tie between slots.
  struct Summary {
    std::int64_t free_cores = 0;
    NameStart name{};
  };

  OpenSlots();

  // Call whenever a slot's ad has changed. It may move others to different rows.
  void update(Slot& slot);
  void remove(const Slot& slot);
  // Like update(), but every slot keeps its row, even if it has filled up.
  void reread(const Slot& slot);

  std::span<Slot* const> all() const { return slots_; }
  const Summary& summary(Row row) const { return summaries_[row]; }
  classad::Table::Rows rows_of(std::span<Slot* const> slots) const;
  classad::Table& table() { return table_; }
  // False if it reads no attribute that reads the clock in any slot.
  bool may_read_clock(const Demand& demand) const;

 private:
  static constexpr std::size_t kMaxTicking = 256;

  void read(Row row, const Slot& slot);

  std::vector<Slot*> slots_;  // By row.
  std::vector<Summary> summaries_;
  std::unordered_map<const Slot*, Row> rows_;
  classad::Table table_{{}};
  std::set<classad::Name> ticking_;  // In any slot that was ever open.
};

}  // namespace gleaner::negotiator
