// classad/table.h: one ad against many, tens of times faster than pair by pair and with the same results.
// A table reads each attribute of its ads once, into a column, and then applies each operator to a whole column.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "classad/classad.h"

namespace gleaner::classad {

class Table {
 public:
  using Row = std::uint32_t;  // An index into the ads.
  using Rows = std::vector<Row>;

  // The ads must outlive the table. A table is for one thread.
  explicit Table(std::vector<const ClassAd*> ads);
  Table(Table&&) noexcept;
  Table& operator=(Table&&) noexcept;
  ~Table();

  // Call it as soon as a row's ad changes. The row after the last is added.
  void set(Row row, const ClassAd& ad);
  void remove_last();
  // From now on set() reads these attributes at once, while the ad is in the cache, and not when they are first wanted.
  void read_ahead(std::vector<Name> names);
  Rows all() const;

  // Those of `rows`, in their order, for which accepts(one, row) holds; or accepts(row, one).
  Rows accepted_by(const ClassAd& one, std::span<const Row> rows);
  Rows accepting(const ClassAd& one, std::span<const Row> rows);

  // For each of `rows`, rank(one, row); or rank(row, one).
  std::vector<double> ranked_by(const ClassAd& one, std::span<const Row> rows);
  std::vector<double> ranking(const ClassAd& one, std::span<const Row> rows);

  // For each of `rows`, evaluate(expr, one, &row); or evaluate(expr, row, &one).
  std::vector<Value> evaluate_in(const ClassAd& one, const Expr& expr, std::span<const Row> rows);
  std::vector<Value> evaluate_in_rows(const ClassAd& one, const Expr& expr, std::span<const Row> rows);

  // How many results were worked out pair by pair after all, as those that involve a list or a nested ad mostly are.
  std::size_t slow_results() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gleaner::classad
