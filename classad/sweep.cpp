#include "classad/sweep.h"

#include <algorithm>
#include <numeric>

#include "classad/functions.h"

namespace gleaner::classad {
namespace {

// The plain evaluator descends up to twice for a node, and a function descends a little further.
constexpr int kMaxSweepDepth = 100;
static_assert(4 * kMaxSweepDepth < kMaxEvaluationDepth);
// For a node: itself, the reading of its value if that is a string, and the search for its name on both sides.
constexpr std::size_t kStepsPerNode = 4 + 3 * Cell::kLongestString / Evaluator::kBytesPerStep;
constexpr std::size_t kMaxSweepSteps = kMaxEvaluationSteps / 2;
static_assert(kMaxSweepSteps / CellCalls::kMaxSteps * CellCalls::kMaxBytes < kMaxEvaluationBytes / 2);
constexpr std::size_t kMaxSweepArguments = 16;
// Rows whose definitions differ more than this are quicker done one by one.
constexpr std::size_t kMaxDefinitions = 64;

constexpr Cell kUnknownCell{Cell::Type::unknown, 0};
constexpr Cell kUndefinedCell{Cell::Type::undefined, 0};

void settle(const Cells& results, Lanes lanes, Cell* out) {
  if (!results.uniform()) return;
  const Cell all = results[0];
  for (const Lane lane : lanes) out[lane] = all;
}

// What a condition gives when it is neither true nor false.
Cell undecided(Cell condition) {
  return condition.type == Cell::Type::string ? Cell::of(Cell::Type::error) : condition;
}

bool is_list_of_literals(const Expr& expr) {
  const auto is_literal_item = [](const Expr& item) { return item.kind() == Expr::Kind::literal; };
  return expr.kind() == Expr::Kind::list && std::ranges::all_of(expr.operands(), is_literal_item);
}

}  // namespace

class Sweep::Loan {
 public:
  explicit Loan(Sweep& sweep) : sweep_(sweep), first_(sweep.spaces_lent_) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { sweep_.spaces_lent_ = first_; }

  Space& take() {
    if (sweep_.spaces_lent_ == sweep_.spaces_.size()) sweep_.spaces_.push_back(std::make_unique<Space>());
    return *sweep_.spaces_[sweep_.spaces_lent_++];
  }

 private:
  Sweep& sweep_;
  std::size_t first_;
};

Sweep::Sweep(Columns& columns) : columns_(columns) { std::iota(all_lanes_.begin(), all_lanes_.end(), 0); }

Lanes Sweep::begin(const ClassAd& one, std::span<const std::uint32_t> rows) {
  columns_.trim();
  calls_.trim();
  one_ = &one;
  rows_ = rows;
  steps_ = 0;
  return Lanes(all_lanes_).first(rows.size());
}

Cells Sweep::run(const Expr& expr, Side side, const ClassAd& one, std::span<const std::uint32_t> rows) {
  return evaluate(expr, side, begin(one, rows), results_.data());
}

Cells Sweep::run(const Name& attribute, Side side, const ClassAd& one, std::span<const std::uint32_t> rows) {
  const Lanes lanes = begin(one, rows);
  return side == Side::one ? of_one(attribute, false, lanes, results_.data())
                           : of_row(attribute, false, kUndefinedCell, lanes, results_.data());
}

Cells Sweep::evaluate(const Expr& expr, Side side, Lanes lanes, Cell* out) {
  const Cell cell = Cell::of(expr);
  if (cell.type == Cell::Type::tree) return evaluate_tree(*cell.node(), side, lanes, out);
  return (steps_ += kStepsPerNode) > kMaxSweepSteps ? kUnknownCell : cell;
}

Cells Sweep::evaluate_tree(const Node& any, Side side, Lanes lanes, Cell* out) {
  if ((steps_ += kStepsPerNode) > kMaxSweepSteps || depth_ == kMaxSweepDepth || any.kind == Expr::Kind::ad) {
    return kUnknownCell;
  }
  const auto& node = static_cast<const TreeNode&>(any);
  Cells results = kUnknownCell;
  ++depth_;
  switch (node.kind) {
    case Expr::Kind::attribute:
    case Expr::Kind::absolute:
    case Expr::Kind::select:
      results = reference(node, side, lanes, out);
      break;
    case Expr::Kind::unary:
      results = combine_cells(node.op, evaluate(node.operands[0], side, lanes, out), lanes, out);
      break;
    case Expr::Kind::binary:
      results = node.op == Op::logical_and || node.op == Op::logical_or ? logic(node, side, lanes, out)
                : node.op == Op::elvis                                  ? elvis(node, side, lanes, out)
                                                                        : chain(node, side, lanes, out);
      break;
    case Expr::Kind::conditional:
      results = choose(node, side, lanes, out);
      break;
    case Expr::Kind::parentheses:
      results = evaluate(node.operands[0], side, lanes, out);
      break;
    case Expr::Kind::call:
      results = call(node, side, lanes, out);
      break;
    default:
      break;
  }
  --depth_;
  return results;
}

Cells Sweep::reference(const TreeNode& node, Side side, Lanes lanes, Cell* out) {
  if (node.name.text().size() > Cell::kLongestString) return kUnknownCell;
  if (node.kind == Expr::Kind::select) {
    const Expr& base = node.operands[0];
    const Keyword named = base.kind() == Expr::Kind::attribute ? keyword(base) : Keyword::none;
    if (named != Keyword::my && named != Keyword::target) return kUnknownCell;
    if (named == Keyword::target) side = side == Side::one ? Side::row : Side::one;
  }
  if (node.keyword == Keyword::none) {
    const bool or_other = node.kind == Expr::Kind::attribute;
    return side == Side::one ? of_one(node.name, or_other, lanes, out)
                             : of_row(node.name, or_other, kUndefinedCell, lanes, out);
  }
  const Cell meaning = node.keyword == Keyword::current_time ? Cell::of(current_time()) : kUnknownCell;
  if (side == Side::row) return of_row(node.name, false, meaning, lanes, out);
  return one_->contains(node.name) ? of_one(node.name, false, lanes, out) : meaning;
}

Cells Sweep::of_one(const Name& name, bool or_of_row, Lanes lanes, Cell* out) {
  if (const Expr* definition = one_->find(name)) return evaluate(*definition, Side::one, lanes, out);
  return or_of_row ? of_row(name, false, kUndefinedCell, lanes, out) : kUndefinedCell;
}

Cells Sweep::of_row(const Name& name, bool or_of_one, Cell otherwise, Lanes lanes, Cell* out) {
  if (columns_.full() || (steps_ += kStepsPerNode) > kMaxSweepSteps) return kUnknownCell;
  Cell* column = columns_.column(name);
  const std::uint32_t* rows = rows_.data();
  bool all_values = true;
  for (const Lane lane : lanes) {
    const Cell* cell = &column[rows[lane]];
    out[lane] = *cell;
    all_values &= cell->type > Cell::Type::tree;
  }
  if (all_values) return Cells(out);
  Loan loan(*this);
  Space& space = loan.take();
  std::size_t absent = 0;
  std::size_t trees = 0;
  for (const Lane lane : lanes) {
    if (out[lane].type == Cell::Type::unread) out[lane] = column[rows[lane]] = columns_.read(name, rows[lane]);
    const Cell::Type type = out[lane].type;
    space.first[absent] = space.second[trees] = lane;
    absent += type == Cell::Type::absent ? 1 : 0;
    trees += type == Cell::Type::tree ? 1 : 0;
  }
  if (absent > 0) {
    const Lanes lacking(space.first.data(), absent);
    const Cells found = or_of_one ? of_one(name, false, lacking, out) : otherwise;
    if (absent == lanes.size()) return found;
    settle(found, lacking, out);
  }
  evaluate_trees(std::span(space.second).first(trees), out);
  return Cells(out);
}

// Ads share their equal expressions, so the rows mostly fall into a few groups with one tree each.
void Sweep::evaluate_trees(std::span<Lane> lanes, Cell* out) {
  Loan loan(*this);
  std::array<Lane, kLanes>& group = loan.take().first;
  const std::size_t steps_before = steps_;
  std::size_t most_steps = steps_;
  for (std::size_t groups = 0; !lanes.empty() && groups < kMaxDefinitions; ++groups) {
    const Cell tree = out[lanes[0]];
    std::size_t members = 0;
    std::size_t others = 0;
    for (const Lane lane : lanes) {
      const std::size_t member = out[lane].bits == tree.bits ? 1 : 0;
      group[members] = lanes[others] = lane;
      members += member;
      others += 1 - member;
    }
    lanes = lanes.first(others);
    steps_ = steps_before;
    settle(evaluate_tree(*tree.node(), Side::row, {group.data(), members}, out), {group.data(), members}, out);
    most_steps = std::max(most_steps, steps_);
  }
  steps_ = most_steps;
  settle(kUnknownCell, lanes, out);
}

Cells Sweep::chain(const TreeNode& node, Side side, Lanes lanes, Cell* out) {
  Loan loan(*this);
  Cell* right = loan.take().cells.data();
  Cells results = evaluate(node.operands[0], side, lanes, out);
  for (const Expr& operand : std::span(node.operands).subspan(1)) {
    if (steps_ > kMaxSweepSteps) return kUnknownCell;
    results = combine_cells(node.op, results, evaluate(operand, side, lanes, right), lanes, out);
  }
  return results;
}

Cells Sweep::logic(const TreeNode& node, Side side, Lanes lanes, Cell* out) {
  const bool deciding = node.op == Op::logical_or;
  const Cell decided = Cell::of(deciding);
  Loan loan(*this);
  Space& space = loan.take();
  settle(Cell::of(!deciding), lanes, out);
  for (const Expr& operand : node.operands) {
    const Cells values = evaluate(operand, side, lanes, space.cells.data());
    if (values.uniform() && values[0].as_bool() == !deciding) continue;
    settle(values, lanes, space.cells.data());
    std::size_t open = 0;
    for (const Lane lane : lanes) {
      const Cell& value = space.cells[lane];
      space.first[open] = lane;
      if (value.integral()) {
        // Without a branch on the value, which no processor could predict.
        const bool goes_on = (value.bits != 0) != deciding;
        out[lane + (kSpareLane - lane) * (goes_on ? 1 : 0)] = decided;
        open += goes_on ? 1 : 0;
      } else if (value.type == Cell::Type::undefined) {
        out[lane] = kUndefinedCell;
        ++open;
      } else if (value.as_bool() == !deciding) {
        ++open;
      } else {
        out[lane] = value.numeric() ? decided : undecided(value);
      }
    }
    if (open == 0) break;
    lanes = {space.first.data(), open};
  }
  return Cells(out);
}

Cells Sweep::elvis(const TreeNode& node, Side side, Lanes lanes, Cell* out) {
  Loan loan(*this);
  Space& space = loan.take();
  for (const Expr& operand : node.operands) {
    settle(evaluate(operand, side, lanes, out), lanes, out);
    std::size_t open = 0;
    for (const Lane lane : lanes) {
      if (out[lane].type == Cell::Type::undefined) space.first[open++] = lane;
    }
    if (open == 0) break;
    lanes = {space.first.data(), open};
  }
  return Cells(out);
}

Cells Sweep::choose(const TreeNode& node, Side side, Lanes lanes, Cell* out) {
  const Cells conditions = evaluate(node.operands[0], side, lanes, out);
  if (conditions.uniform()) {
    const std::optional<bool> truth = conditions[0].as_bool();
    return truth ? evaluate(node.operands[*truth ? 1 : 2], side, lanes, out) : undecided(conditions[0]);
  }
  Loan loan(*this);
  Space& space = loan.take();
  std::size_t yes = 0;
  std::size_t no = 0;
  for (const Lane lane : lanes) {
    if (const std::optional<bool> truth = out[lane].as_bool()) {
      (*truth ? space.first[yes++] : space.second[no++]) = lane;
    } else {
      out[lane] = undecided(out[lane]);
    }
  }
  for (const auto& [branch, taken] : {std::pair(1, Lanes(space.first.data(), yes)), {2, {space.second.data(), no}}}) {
    if (!taken.empty()) settle(evaluate(node.operands[branch], side, taken, out), taken, out);
  }
  return Cells(out);
}

Cells Sweep::call(const TreeNode& node, Side side, Lanes lanes, Cell* out) {
  const Function* function = node.function;
  const std::size_t count = node.operands.size();
  if (function == nullptr || count < function->fewest || count > function->most) return Cell::of(Cell::Type::error);
  if (function->name == "ifThenElse") return choose(node, side, lanes, out);
  if (function->name == "time") return Cell::of(current_time());
  steps_ += CellCalls::kMaxSteps;
  if (function->reads != Reads::arguments || count > kMaxSweepArguments) return kUnknownCell;
  Loan loan(*this);
  std::vector<Cells> arguments;
  arguments.reserve(count);
  for (const Expr& operand : node.operands) {
    arguments.push_back(is_list_of_literals(operand) ? Cell::of(operand)
                                                     : evaluate(operand, side, lanes, loan.take().cells.data()));
  }
  return steps_ > kMaxSweepSteps ? kUnknownCell : calls_.call(*function, arguments, lanes, out);
}

}  // namespace gleaner::classad
