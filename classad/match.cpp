#include "classad/match.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "classad/ascii.h"
#include "classad/evaluator.h"
#include "classad/functions.h"

namespace gleaner::classad {
namespace {

using Kind = Expr::Kind;

Reads reads_of(const Expr& call) {
  const Function* function = static_cast<const TreeNode*>(Node::of(call))->function;
  if (function == nullptr) return Reads::arguments;
  if (function->reads != Reads::clock_if_no_arguments) return function->reads;
  return call.operands().empty() ? Reads::clock : Reads::arguments;
}

// The ad that the left of a dot names outright, if it does.
Keyword side_of(const Expr& select) {
  const Expr& base = select.operands()[0];
  return base.kind() == Kind::attribute ? keyword(base) : Keyword::none;
}

// Where it can't tell which ad will supply a name, it lists both.
class ReferenceFinder {
 public:
  explicit ReferenceFinder(const ClassAd& my) : my_(my) {}

  References find(const Expr& expr) {
    // A list of what is left to do, since attributes can refer to one another to any depth.
    for (pending_.emplace_back(&expr, false); !pending_.empty();) {
      const auto [next, in_listed_ad] = pending_.back();
      pending_.pop_back();
      visit(*next, in_listed_ad);
    }
    found_.mine.assign(mine_.begin(), mine_.end());
    found_.target.assign(target_.begin(), target_.end());
    return std::move(found_);
  }

  std::size_t visited() const { return visited_; }
  bool reads_host() const { return reads_host_; }

 private:
  void visit(const Expr& expr, bool in_listed_ad) {
    ++visited_;
    switch (expr.kind()) {
      case Kind::attribute:
        return reference(expr, my_.contains(expr.name()), !my_.contains(expr.name()), in_listed_ad);
      case Kind::absolute:
        return reference(expr, true, false, in_listed_ad);
      case Kind::select:
        return select(expr, in_listed_ad);
      case Kind::ad:
        for (const Attribute& attribute : expr.ad()) visit(attribute.expr, in_listed_ad);
        return;
      case Kind::call:
        return call(expr, in_listed_ad);
      default:
        for (const Expr& operand : expr.operands()) visit(operand, in_listed_ad);
    }
  }

  void reference(const Expr& expr, bool mine, bool target, bool in_listed_ad) {
    const Name& name = expr.name();
    const Expr* definition = my_.find(name);
    if (const Keyword meaning = keyword(expr); meaning != Keyword::none && (definition == nullptr || target)) {
      (meaning == Keyword::current_time ? found_.reads_clock : found_.dynamic) = true;  // Or a whole ad, as a value.
      if (expr.kind() == Kind::attribute) return;
    }
    if (target || in_listed_ad) target_.insert(name);
    if (!mine && (!in_listed_ad || definition == nullptr)) return;
    mine_.insert(name);
    if (definition != nullptr && followed_.emplace(name, in_listed_ad).second) {
      pending_.emplace_back(definition, in_listed_ad);
    }
  }

  void select(const Expr& expr, bool in_listed_ad) {
    const Keyword side = side_of(expr);
    if (side == Keyword::my || side == Keyword::target) {
      return reference(expr, side == Keyword::my, side == Keyword::target, in_listed_ad);
    }
    // What a nested ad lacks is looked up in the ad that holds it.
    const Expr& base = expr.operands()[0];
    visit(base, in_listed_ad);
    const Expr* nested = base.kind() == Kind::attribute ? my_.find(base.name()) : &base;
    const bool is_mine = nested != nullptr && nested->kind() == Kind::ad;
    if (is_mine && !in_listed_ad && nested->ad().contains(expr.name())) return;
    reference(expr, my_.contains(expr.name()), !is_mine, in_listed_ad);
  }

  void call(const Expr& expr, bool in_listed_ad) {
    const Reads reads = reads_of(expr);
    found_.reads_clock = found_.reads_clock || reads == Reads::clock;
    found_.dynamic = found_.dynamic || reads == Reads::any_attribute;
    reads_host_ = reads_host_ || reads == Reads::host;
    for (const Expr& argument : expr.operands()) {
      const bool first = &argument == expr.operands().data();
      visit(argument, in_listed_ad || (first && reads == Reads::listed_ads));
    }
  }

  const ClassAd& my_;
  References found_;
  std::set<Name> mine_, target_;
  std::set<std::pair<Name, bool>> followed_;
  std::vector<std::pair<const Expr*, bool>> pending_;
  std::size_t visited_ = 0;
  bool reads_host_ = false;
};

bool is_literal(const Expr& expr) { return expr.kind() == Kind::literal; }

// Whether its value is always true, false, undefined or error.
bool is_condition(const Expr& expr) {
  const Expr& inner = expr.unwrapped();
  if (inner.kind() != Kind::unary && inner.kind() != Kind::binary) return false;
  const Op op = inner.op();
  return op == Op::logical_not || op == Op::logical_or || op == Op::logical_and ||
         (op >= Op::equal && op <= Op::greater_equal);
}

// All its work comes out of one evaluation's budget. When that is spent, the rest stays as written.
class Flattener {
 public:
  explicit Flattener(const ClassAd& my) : my_(my), evaluator_(my, nullptr) {}

  Expr fold(const Expr& expr) {
    const Evaluator::Descent descent(evaluator_, 3);
    if (!evaluator_.spend(1)) return expr;
    Expr folded = rebuild(expr);
    return folded.depth() <= kMaxDepth && weight(folded) <= kMaxExpressionBytes ? folded : expr;
  }

 private:
  Expr rebuild(const Expr& expr) {
    const std::span<const Expr> operands = expr.operands();
    switch (expr.kind()) {
      case Kind::attribute:
      case Kind::absolute:
        return substitute(expr);
      case Kind::select:
        return side_of(expr) == Keyword::my ? substitute(expr) : value_if_closed(expr);
      case Kind::subscript:
        return value_if_closed(Expr::subscript(fold(operands[0]), fold(operands[1])));
      case Kind::unary:
        return value_if_constant(Expr::unary(expr.op(), fold(operands[0])));
      case Kind::binary:
        return chain(expr.op(), operands);
      case Kind::conditional:
        return choice(operands);
      case Kind::parentheses: {
        Expr inner = fold(operands[0]);
        return is_literal(inner) || inner.kind() == Kind::parentheses ? inner : Expr::parentheses(std::move(inner));
      }
      case Kind::call:
        return call(expr);
      default:
        return expr;  // Lists and ads are seen as written, by string() for one.
    }
  }

  Expr substitute(const Expr& reference) {
    const Expr* definition = my_.find(reference.name());
    if (definition == nullptr) {
      return reference.kind() == Kind::attribute || keyword(reference) != Keyword::none ? reference : Expr();
    }
    if (definition->kind() == Kind::ad) return reference;
    // While it is being folded it stands for itself, which ends a circle.
    const auto [entry, added] = folded_.try_emplace(reference.name(), reference);
    if (added) entry->second = fold(*definition);
    return entry->second;
  }

  Expr chain(Op op, std::span<const Expr> operands) {
    const bool logical = op == Op::logical_and || op == Op::logical_or;
    const bool deciding = op == Op::logical_or;
    std::vector<Expr> kept;
    for (const Expr& operand : operands) {
      kept.push_back(fold(operand));
      const std::optional<Value> value = kept.back().literal();
      if (!value || (!logical && op != Op::elvis)) continue;
      // What comes after a deciding operand is never evaluated. What comes before may still be an error.
      if (logical ? value->as_bool() == deciding : !value->is_undefined()) break;
      if (logical ? value->as_bool() == !deciding : value->is_undefined()) kept.pop_back();
    }
    if (kept.empty()) return logical ? Expr::of(!deciding) : Expr();
    if (logical && kept.size() == 1 && !is_condition(kept[0])) kept.insert(kept.begin(), Expr::of(!deciding));
    return value_if_constant(Expr::chain(op, std::move(kept)));
  }

  Expr choice(std::span<const Expr> operands) {
    Expr condition = fold(operands[0]);
    const std::optional<Value> value = condition.literal();
    if (!value) return Expr::conditional(std::move(condition), fold(operands[1]), fold(operands[2]));
    const std::optional<bool> truth = value->as_bool();
    return truth ? fold(operands[*truth ? 1 : 2]) : Expr::of(wrong(*value));
  }

  Expr call(const Expr& expr) {
    const Reads reads = reads_of(expr);
    std::vector<Expr> arguments(expr.operands().begin(), expr.operands().end());
    if (reads == Reads::definition || reads == Reads::listed_ads) return expr;  // They see how arguments are written.
    for (Expr& argument : arguments) argument = fold(argument);
    if (equal_folded(expr.name().text(), "ifThenElse") && arguments.size() == 3 && is_literal(arguments[0])) {
      return choice(arguments);
    }
    return value_if_closed(Expr::call(expr.name(), std::move(arguments)));
  }

  Expr value_if_constant(const Expr& expr) {
    const auto constant = [](const Expr& operand) { return is_literal(operand.unwrapped()); };
    const bool is_operator = expr.kind() == Kind::unary || expr.kind() == Kind::binary;
    return is_operator && std::all_of(expr.operands().begin(), expr.operands().end(), constant) ? value(expr) : expr;
  }

  Expr value_if_closed(const Expr& expr) {
    if (evaluator_.spent() || weight(expr) > kMaxExpressionBytes) return expr;
    ReferenceFinder finder(my_);
    const References used = finder.find(expr);
    const bool closed = used.target.empty() && !used.reads_clock && !used.dynamic && !finder.reads_host();
    return evaluator_.spend(finder.visited()) && closed ? value(expr) : expr;
  }

  Expr value(const Expr& expr) {
    const Value result = evaluator_.evaluate(expr, Scope::my);
    const bool has_scope = result.type() == Value::Type::list || result.type() == Value::Type::ad;
    return has_scope || evaluator_.spent() ? expr : Expr::of(result);
  }

  const ClassAd& my_;
  Evaluator evaluator_;
  std::map<Name, Expr> folded_;
};

}  // namespace

bool accepts(const ClassAd& my, const ClassAd& target) {
  static const Name kRequirements("Requirements");
  return my.get_bool(kRequirements, &target).value_or(false);
}

bool matches(const ClassAd& job, const ClassAd& machine) { return accepts(job, machine) && accepts(machine, job); }

double rank(const ClassAd& my, const ClassAd& target) {
  static const Name kRank("Rank");
  const double number = my.get_real(kRank, &target).value_or(0);
  return std::isnan(number) ? 0 : number;
}

References references(const Expr& expr, const ClassAd& my) { return ReferenceFinder(my).find(expr); }

Expr flatten(const Expr& expr, const ClassAd& my) { return Flattener(my).fold(expr); }

}  // namespace gleaner::classad
