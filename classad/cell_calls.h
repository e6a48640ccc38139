// classad/cell_calls.h (internal): calls of built-in functions, for a table. They run the functions' own code, and
// remember the results, since many jobs ask the same of each machine.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "classad/cell.h"

namespace gleaner::classad {

class CellCalls {
 public:
  // A call that takes more of an evaluation's budget is left to the plain evaluator.
  static constexpr std::size_t kMaxSteps = 4096, kMaxBytes = 16 << 10;

  // The function depends on its arguments alone. An argument may be a tree: a list of literals.
  Cells call(const Function& function, std::span<const Cells> arguments, Lanes lanes, Cell* out);
  // The strings in earlier results may go.
  void trim();

 private:
  static constexpr std::size_t kMaxMemos = 64, kMaxRemembered = 1 << 18;

  // The results of one function for one argument that varies, by that argument's bits.
  struct Memo {
    struct Entry {
      Cell::Type type;
      Expr argument;  // Held, so that no other string gets its address.
      Cell result;
    };
    const Function* function;
    std::size_t varying;
    std::vector<Expr> others;
    std::unordered_map<std::int64_t, Entry> entries;
  };

  Cell run(const Function& function, std::span<const Expr> arguments);
  Cell run_in_lane(const Function& function, std::span<const Cells> arguments, Lane lane);
  Memo* memo_for(const Function& function, std::span<const Cells> arguments);

  std::vector<Memo> memos_;
  std::size_t remembered_ = 0;
  std::vector<Expr> strings_;  // What the results point to.
  std::vector<Expr> scratch_;
};

}  // namespace gleaner::classad
