// classad/columns.h (internal): many ads' attributes, by name. A cell is read from its ad when it is first wanted.
#pragma once

#include <unordered_map>
#include <vector>

#include "classad/cell.h"

namespace gleaner::classad {

class Columns {
 public:
  explicit Columns(std::vector<const ClassAd*> ads) : ads_(std::move(ads)) {}

  std::size_t rows() const { return ads_.size(); }
  const ClassAd& ad(std::size_t row) const { return *ads_[row]; }

  // Valid until trim().
  Cell* column(const Name& name) { return columns_.try_emplace(name, ads_.size()).first->second.data(); }
  bool full() const { return columns_.size() * (ads_.size() + kCellsPerName) > kMaxCells; }
  void trim() {
    if (full()) columns_.clear();
  }

  Cell read(const Name& name, std::size_t row) const {
    const Expr* expr = ads_[row]->find(name);
    return expr != nullptr ? Cell::of(*expr) : Cell::of(Cell::Type::absent);
  }

 private:
  // Users choose the names, so their number is bounded: 128 MiB is 64 columns of 120,000 slots.
  static constexpr std::size_t kMaxCells = std::size_t{8} << 20;
  static constexpr std::size_t kCellsPerName = 8;

  std::vector<const ClassAd*> ads_;
  std::unordered_map<Name, std::vector<Cell>> columns_;
};

}  // namespace gleaner::classad
