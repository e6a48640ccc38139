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

  void set(std::size_t row, const ClassAd& ad) {
    (row == ads_.size() ? ads_.emplace_back() : ads_.at(row)) = &ad;
    for (auto& [name, cells] : columns_) {
      if (row < cells.size()) cells[row] = Cell();
    }
    for (const Name& name : read_ahead_) column(name)[row] = read(name, row);
  }
  void read_ahead(std::vector<Name> names) { read_ahead_ = std::move(names); }
  void remove_last() { ads_.pop_back(); }

  // Valid until trim(), or until a row is added.
  Cell* column(const Name& name) {
    std::vector<Cell>& cells = columns_[name];
    cells.resize(ads_.size());
    return cells.data();
  }
  bool full() const { return columns_.size() > kMaxColumns || columns_.size() * ads_.size() > kMaxCells; }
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
  static constexpr std::size_t kMaxColumns = 256;

  std::vector<const ClassAd*> ads_;
  std::unordered_map<Name, std::vector<Cell>> columns_;
  std::vector<Name> read_ahead_;
};

}  // namespace gleaner::classad
