// classad/sweep.h (internal): evaluates one expression between one ad and a block of a table's rows, a node at a time.
// It mirrors classad/evaluator.cpp for scalars. Anything else makes a row's result unknown, and so does coming near a
// bound of evaluation, so that the plain evaluator alone decides what passes one.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "classad/cell_calls.h"
#include "classad/columns.h"

namespace gleaner::classad {

enum class Side : std::uint8_t { one, row };  // Which ad is MY.

class Sweep {
 public:
  static constexpr std::size_t kLanes = 512;

  explicit Sweep(Columns& columns);

  // The results are valid until the next call.
  Cells run(const Expr& expr, Side side, const ClassAd& one, std::span<const std::uint32_t> rows);
  Cells run(const Name& attribute, Side side, const ClassAd& one, std::span<const std::uint32_t> rows);

 private:
  static constexpr std::size_t kSpareLane = kLanes;  // Takes the writes that are not wanted.

  // A node's working space, lent for as long as it is being evaluated.
  struct Space {
    std::array<Cell, kLanes + 1> cells;
    std::array<Lane, kLanes> first, second;
  };
  class Loan;

  Lanes begin(const ClassAd& one, std::span<const std::uint32_t> rows);

  // Each gives its results for `lanes`, in `out` unless they are uniform, and leaves the other lanes of `out` alone.
  Cells evaluate(const Expr& expr, Side side, Lanes lanes, Cell* out);
  Cells evaluate_tree(const Node& any, Side side, Lanes lanes, Cell* out);
  Cells reference(const TreeNode& node, Side side, Lanes lanes, Cell* out);
  Cells of_one(const Name& name, bool or_of_row, Lanes lanes, Cell* out);
  Cells of_row(const Name& name, bool or_of_one, Cell otherwise, Lanes lanes, Cell* out);
  void evaluate_trees(std::span<Lane> lanes, Cell* out);
  Cells chain(const TreeNode& node, Side side, Lanes lanes, Cell* out);
  Cells logic(const TreeNode& node, Side side, Lanes lanes, Cell* out);
  Cells elvis(const TreeNode& node, Side side, Lanes lanes, Cell* out);
  Cells choose(const TreeNode& node, Side side, Lanes lanes, Cell* out);
  Cells call(const TreeNode& node, Side side, Lanes lanes, Cell* out);

  Columns& columns_;
  CellCalls calls_;
  const ClassAd* one_ = nullptr;
  std::span<const std::uint32_t> rows_;  // By lane.
  std::array<Lane, kLanes> all_lanes_{};
  std::array<Cell, kLanes + 1> results_;
  std::vector<std::unique_ptr<Space>> spaces_;
  std::size_t spaces_lent_ = 0;
  int depth_ = 0;
  std::size_t steps_ = 0;  // No row's own evaluation has taken more.
};

}  // namespace gleaner::classad
